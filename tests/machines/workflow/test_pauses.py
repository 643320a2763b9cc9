"""Kept data, approvals, calls that run at most once, and the user's turn."""

import asyncio
import functools
import json
import os
import pty
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel, SecretStr

from agent import AgentError, WorkflowAgentBuilder, ask_user, needs_approval, once, set_next_state
from agent.core.errors import StoreError
from tests import ROOT
from tests.scripted import call, scripted

DESK = ROOT / "examples/refund_desk.py"
KETTLE = [call("look_up", order_number=1042), call("refund"), call("decline", reason="No.")]


class Books(BaseModel):
    owed: Decimal = Decimal(0)
    days: list[date] = []


def machine(*functions, data=None):
    builder = WorkflowAgentBuilder().add_state_and_transitions("INIT", functions)
    return (builder.with_data(data) if data else builder).add_end_state("DONE")


def payments():
    return Path("refunds.log").read_text().splitlines() if Path("refunds.log").exists() else []


def waiting_refund(cli, server):
    server.set(call=KETTLE)
    done = cli("run", DESK, "Order 1042 is broken.", "--json")
    told = json.loads(done.out)
    assert (done.code, told["status"], told["result"], payments()) == (7, "waiting", None, [])
    assert f"resume {told['pending']['id']} --approve" in done.err and '"price": 39' in done.err
    return told["run_id"]


def test_data_is_hidden_from_the_model_kept_with_a_move_and_dropped_with_an_error():
    def add(books: "Books | None", amount: int):
        books.owed += amount
        books.days.append(date(2026, 1, 1))
        if amount < 0:
            raise ValueError("no")
        return "added"

    forged = call("add", amount=1, books={"owed": 500})
    model = scripted(call=[call("add", amount=5), call("add", amount=-1), forged])
    agent = machine(add, data=Books).build(model)
    assert [agent.step()[:5] for _ in range(3)] == ["added", "no", "Wrong"]
    assert "books" not in model.script.prompts["call"][0]
    agent.data.days.clear()
    agent.trigger("add", [2])
    assert agent.data == Books(owed=7, days=[date(2026, 1, 1)] * 2)


def test_data_that_would_not_come_back_whole_is_refused():
    class Login(BaseModel):
        password: SecretStr | None = None

    def log_in(login: Login):
        login.password = SecretStr("hunter2")

    with pytest.raises(AgentError, match=r"Login\.password would change"):
        machine(log_in, data=Login).build().trigger("log_in", [])


def test_an_approved_refund_is_paid_once_with_the_data_of_before(cli, server, each_store):
    run = waiting_refund(cli, server)
    assert cli("resume", run, "--yes").code == 7 and not payments()
    assert cli("resume", run, "--yes", "--say", "yes").code == 2
    assert "deleted: 0" in cli("runs", "prune", "--all").out
    done = cli("resume", run, "--approve", "--file", DESK, "--json")
    told = json.loads(done.out)
    assert (done.code, told["result"]) == (0, "Refunded $39 for the kettle.")
    assert told["data"]["price"] == 39 and "pending" not in told and "anew" not in done.err
    assert cli("resume", run, "--approve").code == 2 and cli("resume", run, "--deny", "x").code == 2
    assert len(payments()) == 1 and len(server.prompts["call"]) == 2


def test_a_denied_call_is_not_made_and_not_asked_about_again(cli, server):
    run = waiting_refund(cli, server)
    server.set(call=KETTLE[1:])
    assert cli("resume", run, "--deny", "It was dropped.").code == 1
    assert "It was dropped." in server.prompts["call"][-1] and not payments()


def test_an_answer_is_for_one_question_and_for_the_call_that_was_shown(cli, server):
    source = (
        "from agent import *\n"
        "@needs_approval\n"
        "def pay(amount: int = 5):\n"
        "    print(amount, file=open('refunds.log', 'a'))\n"
        "b = WorkflowAgentBuilder().add_state_and_transitions('INIT', {pay}).add_end_state('DONE')"
    )
    Path("m.py").write_text(source)
    server.set(call=call("pay"))
    run = json.loads(cli("run", "m.py", "Pay.", "--json").out)["run_id"]
    Path("m.py").write_text(source.replace("= 5", "= 500"))
    done = cli("resume", run, "--approve", "--json")
    assert done.code == 7 and "pay(amount=500)" in done.err and not payments()
    asked = json.loads(done.out)["pending"]["id"]
    assert cli("resume", asked, "--approve").code == 7 and payments() == ["500"]


def test_the_user_is_asked_and_answers_later(cli, server):
    server.set(
        call=[
            call("look_up", order_number=None),
            call("look_up", order_number=1051),
            call("refund"),
        ]
    )
    told = json.loads(cli("run", DESK, "It broke.", "--json").out)
    assert (told["pending"]["kind"], told["pending"]["text"]) == (
        "reply",
        "I can't find that order. What is its number?",
    )
    assert cli("resume", told["run_id"], "--approve").code == 2
    assert cli("resume", told["run_id"], "--say", "It is 1051").out == "Refunded $8 for the mug.\n"
    assert "It is 1051" in server.prompts["call"][1]


def test_a_run_that_is_not_recorded_cannot_wait(cli, server):
    server.set(call=KETTLE)
    done = cli("run", DESK, "Order 1042.", "--no-log")
    assert done.code == 2 and "--no-log" in done.err and not payments()


@pytest.mark.parametrize(
    ("typed", "code", "paid"), [("y\n", 0, 1), ("n\nno\n", 1, 0), ("\n", 7, 0)]
)
def test_a_terminal_is_asked(server, typed, code, paid):
    server.set(call=KETTLE)
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    command = [sys.executable, "-m", "agent", "run", DESK, "Order 1042.", "-q"]
    done = subprocess.run(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, timeout=120)
    assert (done.returncode, len(payments())) == (code, paid)
    assert b"Approve refund()?" in os.read(ours, 10_000)


@pytest.mark.parametrize(("amount", "waits"), [("100", False), (101, True), (0, True)])
def test_a_predicate_gets_converted_arguments_and_one_that_raises_means_asking(amount, waits):
    @needs_approval(when=lambda amount: 100 / amount < 1)
    def pay(amount: int, note: str = ""):
        return "paid", "DONE"

    agent = machine(pay).build(scripted(call=call("pay", amount=amount)))
    agent.run()
    assert (agent.pending is not None, agent.current_state == "INIT") == (waits, waits)


def test_a_call_that_raised_runs_again_only_on_a_persons_word_and_with_the_same_key():
    keys = []

    @once
    def pay(amount: int, idempotency_key: str):
        keys.append(idempotency_key)
        if len(keys) < 3:
            raise TimeoutError("no answer")
        return "paid"

    model = scripted(call=[call("pay", amount=5), call("pay", amount=6), call("pay", amount=6)])
    agent = machine(pay).build(model)
    assert "no answer" in agent.run() and agent.pending.kind == "repeat"
    assert "idempotency_key" not in model.script.prompts["call"][0]
    with pytest.raises(AgentError, match="approve"):
        agent.step()
    agent.approve()
    agent.deny("enough")
    agent.run()  # the model tries another amount
    assert agent.pending.arguments == {"amount": 6} and len(keys) == 2
    assert agent.approve() == "paid" and keys[0] == keys[1] != keys[2]
    agent.run()
    assert "has run already" in agent.pending.text and len(keys) == 3


def test_no_other_function_gets_round_a_guard():
    paid = []

    @needs_approval
    def pay():
        paid.append(1)

    def helper():
        pay()

    def hidden():
        return pay()

    @functools.wraps(pay)
    def logged():
        return pay()

    for function in (helper, hidden):
        with pytest.raises(AgentError, match="skip its guard"):
            machine(function).build().trigger(function.__name__, [])
    agent = machine(logged).build()
    assert agent.trigger("pay", []) == "Approve pay()?" and not paid
    agent.approve()
    assert paid == [1]


def test_a_call_is_not_made_if_it_cannot_be_recorded(cli, server, monkeypatch):
    def fail(*_):
        raise StoreError("the disk is full")

    monkeypatch.setattr("langgraph.checkpoint.sqlite.SqliteSaver.put", fail)
    server.set(call=[call("look_up", order_number=1051), call("refund")])
    done = cli("run", DESK, "Order 1051.")
    assert done.code == 2 and "the disk is full" in done.err and not payments()


def test_an_agent_with_a_run_id_is_restored(cli, each_store):
    paid = []

    def owe(amount: int, books: Books):
        books.owed += amount
        return ask_user("To whom?")

    @once
    @needs_approval
    def pay(to: str, books: Books):
        paid.append((to, books.owed))
        if len(paid) == 1:
            raise KeyboardInterrupt
        return "paid", "DONE"

    def restored():
        model = scripted(call=call("pay", to="Ada"))
        return machine(owe, pay, data=Books).build(model, run_id="case-1")

    restored().add_message({"role": "user", "content": "Pay up."})
    restored().trigger("owe", [5])
    restored().say("Ada")
    assert restored().run() == 'data: {"owed": "5", "days": []}\nApprove pay(to="Ada")?'
    assert "belongs to a program" in cli("resume", "case-1", "--approve").err
    stale = restored()
    with pytest.raises(KeyboardInterrupt):
        restored().approve()
    agent = restored()
    assert agent.pending.kind == "repeat"
    with pytest.raises(AgentError, match="another process"):
        stale.approve()
    assert agent.approve() == agent.run() == "paid" and paid == [("Ada", 5)] * 2
    ended = restored()
    assert (ended.current_state, ended.data.owed) == ("DONE", 5)
    assert [each["content"] for each in ended.messages] == ["Pay up.", "Ada", None, "paid"]
    assert json.loads(cli("runs", "show", "case-1", "--json").out)["status"] == "success"


def test_async_transitions_run_on_the_callers_loop_or_on_one_of_their_own():
    loops = []

    async def wait(books: Books):
        await asyncio.sleep(0)
        loops.append(asyncio.get_running_loop())
        agent.trigger("add", [])
        return "waited"

    def add(books: Books):
        books.owed += 1

    @needs_approval
    async def end():
        loops.append(asyncio.get_running_loop())
        set_next_state("DONE")
        return "ended"

    async def main():
        assert agent.step() == agent.step() == "waited" and loops[0] is loops[1]
        assert (await agent.arun()).endswith("Approve end()?")
        assert await agent.aapprove() == "ended"
        assert loops[2:] == [asyncio.get_running_loop()] * 2

    calls = [call("wait"), call("wait"), call("add"), call("wait"), call("end")]
    agent = machine(wait, add, end, data=Books).build(scripted(call=calls))
    asyncio.run(main())
    assert (agent.current_state, agent.data.owed) == ("DONE", 4)


def test_a_cancelled_call_counts_as_started():
    async def main():
        started = asyncio.Event()

        @once
        async def pay():
            started.set()
            await asyncio.sleep(60)

        agent = machine(pay).build(scripted(call=call("pay")))
        stepping = asyncio.create_task(agent.arun())
        await started.wait()
        stepping.cancel()
        assert "may have taken effect" in await agent.arun()

    asyncio.run(main())


def test_kills_at_random_points_leave_the_money_right(each_store):
    script = "from benchmarks.kills import *; print(json.dumps(trials(6, 1)))"
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    notes = json.loads(done.stdout)
    assert sum(notes.values()) >= 6 and not [each for each in notes if "FAULT" in each]
    assert any(each.startswith("asked") for each in notes)
