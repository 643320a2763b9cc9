"""An answer is for one question, and a call is made with what that question showed."""

import asyncio
import contextlib
import functools
import json
import os
import pty
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, SecretStr

from agent import AgentError, needs_approval, once
from tests.machines.workflow.test_pauses import machine, payments
from tests.scripted import agentsm, call, scripted

PAYER = """
from pydantic import BaseModel
from agent import *

@needs_approval
@once
def pay(amount: int):
    print(amount, file=open("refunds.log", "a"))
    return "paid", "DONE" if amount > 1000 else "INIT"

builder = WorkflowAgentBuilder().add_state_and_transitions("INIT", {pay}).add_end_state("DONE")
"""
TWO_PAYMENTS = [call("pay", amount=40), call("pay", amount=4800)]
DESK = """
from pydantic import BaseModel, Field
from uuid import uuid4
from agent import *

class Line(BaseModel):
    price: int = 0

class Case(BaseModel):
    line: Line = Line()
    tags: set[str] = set()

def look_up(case: Case):
    case.line, case.tags = Line(price=40), set("abcdefgh")
    return "found", "FOUND"

@needs_approval
def pay(case: Case):
    print(sum(dict(case.line).values()), file=open("refunds.log", "a"))
    return "paid", "DONE"

builder = WorkflowAgentBuilder().with_data(Case).add_state_and_transitions("INIT", {look_up})
builder.add_state_and_transitions("FOUND", {pay}).add_end_state("DONE")
"""


class Case(BaseModel):
    amount: int = 40


@pytest.fixture
def waiting(cli, server):
    def waiting(source=PAYER, calls=TWO_PAYMENTS):
        Path("m.py").write_text(source)
        server.set(call=calls)
        done = cli("run", "m.py", "Pay.", "--json")
        assert done.code == 7, done.err
        return json.loads(done.out)

    return waiting


@pytest.mark.parametrize("name", ["run", "question", "short"])
def test_a_second_approval_does_not_answer_the_next_question(cli, waiting, each_store, name):
    told = waiting()
    first = told["pending"]["id"]
    given = {"run": told["run_id"], "question": first, "short": first[:5] + first[16:]}[name]
    assert cli("resume", given, "--approve", "--yes").code == 7
    late = cli("resume", given, "--approve", "--yes", "--json")
    second = json.loads(late.out)["pending"]["id"]
    assert (late.code, payments()) == (2, ["40"]) and second != first
    assert "pay(amount=4800)" in late.err and f"resume {second} --approve" in late.err
    assert f"question {first}, about pay, was approved by" in late.err
    assert cli("resume", f"{told['run_id']}.000000", "--approve", "--yes").code == 2
    assert f"question {second}: waiting" in cli("runs", "show", first).out
    assert cli("resume", second, "--approve", "--yes").code == 0
    again = cli("resume", second, "--approve", "--yes")
    assert (again.code, again.out, payments()) == (2, "", ["40", "4800"])
    assert "was approved by" in again.err and cli("resume", second).out == "paid\n"


@pytest.mark.parametrize("then", [call("pay", amount=40), call("pay", amount=4800), "nonsense"])
def test_a_late_approval_is_told_of_the_denial(cli, waiting, monkeypatch, then):
    run = waiting(calls=[TWO_PAYMENTS[0], then])["run_id"]
    monkeypatch.setenv("LOGNAME", "ada")
    assert cli("resume", run, "--deny", "It was dropped.").code in (1, 3, 7)
    monkeypatch.setenv("LOGNAME", "bob")
    late = cli("resume", run, "--approve")
    assert late.code == 2 and not payments()
    assert "denied by ada@" in late.err and "(It was dropped.)" in late.err


def test_the_events_of_an_approved_call_reach_stdout(cli, waiting):
    done = cli("resume", waiting()["run_id"], "--approve", "--events")
    events = [json.loads(line) for line in done.out.splitlines()]
    assert [each["text"] for each in events if each["type"] == "call"] == ["paid"]


def test_of_answers_at_the_same_time_one_counts(waiting, each_store):
    run = waiting()["run_id"]
    with ThreadPoolExecutor(3) as pool:
        done = pool.map(lambda _: agentsm("resume", run, "--approve", "--yes"), range(3))
    assert (sorted(each.returncode for each in done), payments()) == ([2, 2, 7], ["40"])


def test_what_is_typed_ahead_does_not_answer_a_later_question(server):
    Path("m.py").write_text(PAYER)
    server.set(call=TWO_PAYMENTS)
    ours, theirs = pty.openpty()
    os.write(ours, b"y\ny\n")
    command = [sys.executable, "-m", "agent", "run", "m.py", "Pay.", "-q"]
    with subprocess.Popen(command, stdin=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"4800" not in shown:
            shown += os.read(ours, 1000)
        os.write(ours, b"\n")
    assert (process.returncode, payments()) == (7, ["40"])


def test_a_programs_answer_is_for_one_question(each_store):
    paid = []

    @needs_approval
    def pay(amount: int):
        paid.append(amount)

    def restored():
        return machine(pay).build(scripted(call=TWO_PAYMENTS[len(paid) :]), run_id="case.1")

    restored().run()
    first = restored().pending.id
    restored().approve(by="ada")
    restored().run()
    agent = restored()
    assert agent.pending.id not in (first, "case.1")
    for late in (restored().approve, lambda: agent.approve(first), lambda: agent.deny("", first)):
        with pytest.raises(AgentError, match="was approved by ada"):
            late()
    assert paid == [40]
    asyncio.run(restored().aapprove(agent.pending.id))
    assert paid == [40, 4800]


def test_an_approval_is_spent_by_a_call_that_broke_off():
    started = []

    @needs_approval
    def pay():
        started.append(1)
        raise KeyboardInterrupt

    agent = machine(pay).build(run_id="case")
    agent.trigger("pay", [])
    with pytest.raises(KeyboardInterrupt):
        agent.approve()
    assert (machine(pay).build(run_id="case").run(), started) == ("Approve pay()?", [1])


def test_a_failed_call_keeps_its_key_only_with_its_data():
    keys = []

    def correct(amount: int, case: Case):
        case.amount = amount

    @once
    def pay(case: Case, idempotency_key: str):
        keys.append(idempotency_key)
        raise TimeoutError

    agent = machine(correct, pay, data=Case).build(run_id="case")
    agent.trigger("pay", [])
    agent.approve()
    agent.deny()
    agent.trigger("correct", [4800])
    assert '"amount": 4800' in agent.trigger("pay", []) and len(keys) == 2
    agent.approve()
    agent.approve()
    assert keys[0] == keys[1] != keys[2] == keys[3]


@pytest.mark.parametrize(("old", "new"), [("price", "cost"), ("line", "row")])
def test_a_renamed_field_stops_the_run_until_it_is_restored(cli, waiting, old, new):
    run = waiting(DESK, [call("look_up"), call("pay")])["run_id"]
    Path("m.py").write_text(DESK.replace(old, new))
    done = cli("resume", run, "--approve")
    assert done.code == 2 and f"{old}, which" in done.err and not payments()
    Path("m.py").write_text(DESK)
    assert (cli("resume", run, "--approve").code, payments()) == (0, ["40"])


def test_an_added_field_is_asked_about_once(cli, waiting):
    run = waiting(DESK, [call("look_up"), call("pay")])["run_id"]
    added = "    ref: str = Field(default_factory=lambda: uuid4().hex)\n    tags:"
    Path("m.py").write_text(
        DESK.replace("= 0\n", "= 0\n    fee: int = 9\n").replace("    tags:", added)
    )
    done = cli("resume", run, "--approve", "--json")
    pending = json.loads(done.out)["pending"]
    assert done.code == 7 and '"fee": 9' in pending["text"] and not payments()
    # In another process, where a set has another order.
    assert (agentsm("resume", pending["id"], "--approve").returncode, payments()) == (0, ["49"])


def test_after_pruning_no_call_of_that_run_id_is_repeated_unasked(cli, each_store):
    keys = []

    @once
    def pay(amount: int, idempotency_key: str):
        keys.append(idempotency_key)

    stale, agent = (machine(pay).build(run_id="case") for _ in range(2))
    for amount in (1, 2):
        agent.trigger("pay", [amount])
    assert "deleted: 1" in cli("runs", "prune", "--all").out
    assert "was pruned" in stale.trigger("pay", [1])
    stale.deny()
    cli("runs", "prune", "--all")
    for amount in (1, 2):
        agent = machine(pay).build(run_id="case")
        assert "was pruned" in agent.trigger("pay", [amount]) and len(keys) == 1 + amount
        agent.approve()
    assert len(set(keys)) == 4


def limited(amount: int = Field(gt=0, le=100), tags: list[str] = Field(default_factory=list)):  # noqa: B008
    return f"{amount} {tags}"


def annotated(amount: Annotated[int, Field(gt=0, le=100)], tags: Annotated[list, Field([])]):
    return f"{amount} {tags}"


@pytest.mark.parametrize("function", [limited, annotated])
def test_a_fields_limits_and_default_hold(function):
    name = function.__name__
    model = scripted(call=[call(name, amount=500), call(name), call(name, amount=100)])
    agent = machine(function).build(model)
    assert [agent.step()[:6] for _ in range(3)] == ["Wrong ", "Wrong ", "100 []"]
    assert '"maximum": 100' in model.script.prompts["call"][0]


def test_a_default_that_differs_each_time_is_the_one_that_was_shown():
    @needs_approval
    @once
    def pay(ref: uuid.UUID = Field(default_factory=uuid.uuid4)):  # noqa: B008
        return str(ref)

    agent = machine(pay).build()
    agent.trigger("pay", [])
    assert agent.pending.arguments["ref"] == agent.approve()
    assert "has run already" in agent.trigger("pay", [])


@pytest.mark.parametrize(("amount", "waits"), [(5, False), (40, True), (0, True)])
def test_an_async_predicate_is_awaited_and_the_question_shows_the_data(amount, waits):
    async def is_large(case):
        await asyncio.sleep(0)
        return 25 / case.amount < 1

    @needs_approval(when=is_large)
    def pay(case: Case):
        return "paid", "DONE"

    expected = f'data: {{"amount": {amount}}}\nApprove pay()?' if waits else "paid"
    builder = machine(pay, data=Case(amount=amount))
    assert builder.build(scripted(call=call("pay"))).run() == expected
    assert asyncio.run(builder.build(scripted(call=call("pay"))).arun()) == expected


def test_a_number_that_no_limit_holds_for_is_refused():
    @needs_approval(when=lambda amount: amount > 25)
    def pay(amount: float):
        return "paid"

    assert machine(pay).build(scripted(call=call("pay", amount="nan"))).step()[:5] == "Wrong"


def test_a_triggered_call_gets_its_arguments_as_they_were_given():
    @once
    def log_in(password: SecretStr):
        return password.get_secret_value()

    assert machine(log_in).build().trigger("log_in", ["hunter2"]) == "hunter2"
    assert "would change" in machine(log_in).build().trigger("log_in", [SecretStr("hunter2")])


def test_a_decorator_that_retries_does_not_repeat_a_once_call():
    started = []

    @once
    def pay():
        started.append(1)
        raise TimeoutError

    @functools.wraps(pay)
    def retrying():
        with contextlib.suppress(TimeoutError):
            return pay()
        return pay()

    with pytest.raises(AgentError, match="skip its guard"):
        machine(retrying).build().trigger("pay", [])
    assert started == [1]
