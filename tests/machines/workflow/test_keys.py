"""A @once key holds across runs, and a person can say what became of a call that broke off."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel

from agent import AgentError, WorkflowAgentBuilder, needs_approval, once
from tests.machines.workflow.test_pauses import machine, payments
from tests.scripted import call, scripted

CRASHING = """
from pydantic import BaseModel
from agent import *

class Case(BaseModel):
    receipt: str = ""

@once(key=lambda order: order)
def pay(order: int, case: Case):
    print(order, file=open("refunds.log", "a"), flush=True)
    if order:
        raise KeyboardInterrupt
    return "paid", "PAID" if order else "FREE"

builder = WorkflowAgentBuilder().with_data(Case).add_state_and_transitions("INIT", {pay})
builder.add_end_state("PAID").add_end_state("FREE")
"""


class Case(BaseModel):
    receipt: str = ""


def paying(paid, *failures):
    failures = list(failures)

    @once(key=lambda order: order)
    def pay(order: int | str | None, note: str = "", *, idempotency_key: str):
        paid.append((order, idempotency_key))
        if failures and (failure := failures.pop(0)):
            raise failure
        return "paid"

    return machine(pay, data=Case)


@pytest.mark.parametrize("recorded", [True, False])
def test_racing_runs_for_one_order_pay_once(each_store, recorded):
    paid, together = [], threading.Barrier(6)

    def all_are_here():
        return together.wait(60) < 0

    # The predicate runs after the first look at the key, so all six have found it free.
    @needs_approval(when=all_are_here)
    @once(key=lambda order: order)
    def pay(order: int):
        paid.append(order)
        return "paid"

    def run(number):
        return machine(pay).build(run_id=f"r{number}" if recorded else None).trigger("pay", [7])

    with ThreadPoolExecutor(6) as pool:
        texts = sorted(each[:7] for each in pool.map(run, range(6)))
    assert (paid, texts) == ([7], ["Not run"] * 5 + ["paid"])


def test_two_approvals_for_one_order_pay_once():
    paid = []

    @needs_approval
    @once(key=lambda order: order)
    def pay(order: int):
        paid.append(order)

    first, second, third = (machine(pay).build(run_id=name) for name in "abc")
    assert first.trigger("pay", [7]) == second.trigger("pay", [7]) == "Approve pay(order=7)?"
    first.approve()
    assert second.approve()[:7] == third.trigger("pay", [7])[:7] == "Not run"
    assert (paid, second.pending, third.pending) == ([7], None, None)


def test_a_model_that_insists_on_a_taken_key_must_choose_another_function():
    @once(key=lambda order: order)
    def pay(order: int):
        return "paid", "DONE"

    def decline():
        return "declined", "DONE"

    builder = WorkflowAgentBuilder().add_state_and_transitions("INIT", {pay, decline})
    builder.add_end_state("DONE")
    assert builder.build().trigger("pay", [7]) == "paid"
    model = scripted(call=[call("pay", order=7), call("pay", order=7), call("decline")])
    assert builder.build(model).run() == "declined"
    assert ["- pay(" in each for each in model.script.prompts["call"]] == [True, True, False]


def test_a_key_outlasts_pruning_and_other_arguments(cli, each_store):
    builder = paying(paid := [])
    agent = builder.build(run_id="a")
    assert [agent.trigger("pay", each)[:4] for each in ([7], [8], ["7", "again"], [None])] == [
        *("paid", "paid", "Not ", "Not ")
    ]
    assert "deleted: 1" in cli("runs", "prune", "--all").out
    for name in "ab":
        assert builder.build(run_id=name).trigger("pay", [7])[:7] == "Not run"
    assert [order for order, _ in paid] == [7, 8] and paid[0][1] != paid[1][1]


class Part(BaseModel):
    amounts: set[Decimal]


@pytest.mark.parametrize(
    ("first", "equal", "other"),
    [
        (1040, 1040.0, 104),
        ((7, Decimal("39")), (7, Decimal("39.00")), (7, Decimal("39.01"))),
        (Part(amounts={"1.50", "100"}), Part(amounts={"1E2", "1.5"}), Part(amounts={"1.5", "1"})),
        tuple(datetime.fromisoformat(f"2026-01-01T{t}") for t in ("10:00Z", "11:00+01", "11:00Z")),
    ],
)
def test_equal_keys_are_one_however_they_are_spelled(first, equal, other):
    @once(key=lambda case: (first, equal, other)[case])
    def pay(case: int):
        return "paid"

    texts = [machine(pay).build().trigger("pay", [case])[:7] for case in range(3)]
    assert texts == ["paid", "Not run", "paid"]


def test_a_call_in_doubt_keeps_its_key_until_it_is_known_not_to_have_happened(each_store):
    builder = paying(paid := [], TimeoutError(), None, TimeoutError())
    first, second = (builder.build(run_id=name) for name in "ab")
    first.trigger("pay", [7])
    first.deny()
    assert second.trigger("pay", [7])[:7] == "Not run"
    first.trigger("pay", [8])
    with pytest.raises(AgentError, match="has not been started"):
        first.happened("paid")
    first.approve()
    assert "may have taken effect" in first.trigger("pay", [7, "reworded"])
    first.approve()
    assert "did not take effect (no trace)" in first.not_happened(reason="no trace")
    assert second.trigger("pay", [7]) == "paid" and first.trigger("pay", [7])[:7] == "Not run"
    assert [order for order, _ in paid] == [7, 8, 7, 7] and paid[0] == paid[2] == paid[3]


def test_after_it_did_not_happen_the_model_may_call_again_unasked():
    started = []

    @once
    def pay(account: str):
        started.append(account)
        return ("paid", "DONE") if account == "right" else 1 / 0

    agent = machine(pay).build(scripted(call=[call("pay", account=a) for a in ("wrong", "right")]))
    agent.run()
    agent.not_happened()
    assert (agent.run(), started) == ("paid", ["wrong", "right"])


def test_a_program_says_that_it_happened(each_store):
    builder = paying(paid := [], KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        builder.build(run_id="a").trigger("pay", [7])
    agent = builder.build(run_id="a")
    for wrong in ({"state": "NOWHERE"}, {"data": {"price": 1}}, {"data": {"receipt": []}}):
        with pytest.raises(AgentError, match=r"NOWHERE|price|receipt"):
            agent.happened("paid", **wrong)
    assert agent.happened("It was paid.", data={"receipt": "r-1"}) == "It was paid."
    assert builder.build(run_id="a").data.receipt == "r-1" and agent.current_state == "INIT"
    assert agent.trigger("pay", [7])[:7] == "Not run" and len(paid) == 1


def test_the_command_line_says_that_it_happened_and_who_and_why(cli, server):
    Path("m.py").write_text(CRASHING)
    server.set(call=call("pay", order=7))
    run = json.loads(cli("run", "m.py", "Pay.", "--json").out)["run_id"]
    asked = cli("resume", run)
    assert asked.code == 7 and '--happened "RESULT" --state PAID|FREE' in asked.err
    assert "may lead to PAID or FREE" in cli("resume", run, "--happened", "Paid.").err
    assert cli("resume", run, "--happened", "Paid.", "--state", "PAID", "--data", "[").code == 2
    flags = [
        "--state",
        "PAID",
        "--data",
        '{"receipt": "r-1"}',
        "--by",
        "Ada",
        "--reason",
        "I looked",
    ]
    done = json.loads(cli("resume", run, "--happened", "Paid.", *flags, "--json").out)
    assert (done["result"], done["data"], payments()) == ("Paid.", {"receipt": "r-1"}, ["7"])
    assert "marked as happened by Ada" in cli("resume", run, "--approve", "--by", "Bob").err
    shown = cli("runs", "show", run).out
    assert "happened, by Ada at 20" in shown and "(I looked)" in shown
    assert "too late: approve, by Bob" in shown


def test_an_answer_that_could_not_be_acted_on_whole_is_not_stored():
    class Paid(BaseModel):
        case: Case = Case()

    @once
    def pay():
        raise TimeoutError

    (agent := machine(pay, data=Paid).build(run_id="a")).trigger("pay", [])
    for wrong in ({"by": 42}, {"reason": ["seen"]}, {"question": agent.pending}, {"result": 39}):
        with pytest.raises(AgentError, match="is no text"):
            agent.happened(**{"result": "paid"} | wrong)
    with pytest.raises(AgentError, match=r"no field 'case\.recipe'"):
        agent.happened("paid", data={"case": {"recipe": "r-1"}})
    assert agent.happened("paid", reason=None, data={"case": {"receipt": "r-1"}}) == "paid"
    assert agent.data.case.receipt == "r-1"
