"""Dependencies, reading a run from outside, and what a typed program sees."""

import asyncio
import inspect
import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pytest

import agent
from agent import AgentError, NotFoundError, needs_approval, once
from agent.core.paths import store_file
from agent.store import close_stores, get_store
from tests import ROOT
from tests.machines.workflow.test_pauses import machine
from tests.scripted import call, scripted

# Only what the signatures name is read, which saves most of mypy's time.
MYPY_SETTINGS = """
[mypy]
strict = true
follow_imports = skip
cache_dir = /dev/null
[mypy-agent,agentsm,agent.builder,agent.machines.workflow.*,pydantic,pydantic.main]
follow_imports = silent
"""
TYPED = """
from typing import assert_type
from pydantic import BaseModel
from agentsm import Pending, WorkflowAgent, WorkflowAgentBuilder, once

class Case(BaseModel):
    price: int = 0

@once(key=lambda case: case.price)
def pay(case: Case) -> str:
    return "paid"

desk = WorkflowAgentBuilder().with_data(Case).add_end_state("DONE").build()
assert_type(desk, WorkflowAgent[Case])
assert_type(WorkflowAgentBuilder().with_data(Case()).build().data, Case)
assert_type(desk.pending, Pending | None)
assert_type(pay(Case()), str)
unchained = WorkflowAgentBuilder()
unchained.with_data(Case)
unchained.build().data.price
desk.data.prize
"""


@dataclass
class Bank:
    password: str
    limit: int = 25


class Paying(Protocol):
    def pay(self) -> str: ...


def test_a_dependency_comes_by_type_and_is_neither_shown_nor_stored():
    class Branch(Bank):
        pass

    @needs_approval(when=lambda amount, bank: amount > bank.limit)
    @once
    def pay(bank: "Bank | None", amount: int):
        return f"paid from {id(bank)}", "DONE"

    forged = call("pay", amount=40, bank={"password": "x", "limit": 99})
    model, bank = scripted(call=[forged, call("pay", amount=40)]), Branch("hunter2hunter2")
    desk = machine(pay).build(model, run_id="a", dependencies=[bank])
    assert desk.step().startswith("Wrong") and desk.step() == "Approve pay(amount=40)?"
    assert desk.approve() == f"paid from {id(bank)}"
    assert "bank" not in model.script.prompts["call"][0]
    close_stores()
    assert b"hunter2" not in store_file().read_bytes() and b"paid from" in store_file().read_bytes()


def test_a_mapping_gives_a_protocol_its_object():
    class Fake:
        def pay(self):
            return "faked"

    def pay(bank: Paying):
        return bank.pay()

    assert machine(pay).build(dependencies={Paying: Fake()}).trigger("pay", []) == "faked"
    with pytest.raises(AgentError, match="dependencies="):
        machine(pay).build()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([Bank("a"), Bank("b")], "2 dependencies fit"),
        (["url"], "a str cannot"),
        (Bank("a"), "a list"),
    ],
)
def test_dependencies_that_would_be_guessed_at_are_refused(given, message):
    def pay(bank: Bank, to: str):
        return to

    with pytest.raises(AgentError, match=message):
        machine(pay).build(dependencies=given)


def test_looking_up_a_mistyped_id_creates_nothing(cli, each_store):
    builder = machine(print)
    with pytest.raises(NotFoundError):
        builder.build(run_id="typo", must_exist=True)
    assert builder.build(run_id="typo").current_state == "INIT"
    assert json.loads(cli("runs", "list", "--json").out) == []


def test_a_run_is_read_while_its_call_is_under_way(each_store):
    began, may_end = threading.Event(), threading.Event()

    @once
    def pay():
        began.set()
        may_end.wait(60)
        return "paid", "DONE"

    desk = machine(pay).build(scripted(call=call("pay")), run_id="a")
    desk.add_message({"role": "user", "content": "Pay."})
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(desk.run)
        assert began.wait(60)
        seen = machine(pay).build(run_id="a", must_exist=True)
        may_end.set()
    assert (seen.current_state, seen.pending, len(seen.messages)) == ("INIT", None, 1)
    assert running.result() == "paid"


def test_of_two_programs_that_approve_the_second_is_told_who_was_first(cli, each_store):
    began, may_end = threading.Event(), threading.Event()

    @needs_approval
    def pay():
        began.set()
        may_end.wait(60)

    machine(pay).build(run_id="a").trigger("pay", [])
    ada, bob = (machine(pay).build(run_id="a") for _ in range(2))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(ada.approve, by="Ada", reason="It is broken.")
        assert began.wait(60)
        with pytest.raises(AgentError, match=r"approved by Ada at .* \(It is broken.\)"):
            bob.deny("No.", by="Bob")
        may_end.set()
    run = json.loads(cli("runs", "show", "a", "--json").out)
    assert [each["by"] for each in run["answers"] + run["late_answers"]] == ["Ada", "Bob"]


def test_each_of_our_types_in_a_workflows_signatures_is_exported():
    classes = agent.WorkflowAgent, agent.WorkflowAgentBuilder, agent.Pending
    members = [
        getattr(member, "fget", member)
        for each in classes
        for name, member in inspect.getmembers(each)
        if name == "__init__" or not name.startswith("_")
    ]
    written = [
        str(hint)
        for each in (*members, agent.once, agent.needs_approval, agent.ask_user)
        for name, hint in getattr(each, "__annotations__", {}).items()
        if not name.startswith("_")
    ]
    others = {"Any", "BaseChatModel", "Callable", "Iterable", "Literal", "Mapping", "None", "Self"}
    named = set(re.findall(r"\b[A-Z]\w+", " ".join(written))) - {"Sequence", "DataT", "ModelT"}
    assert "Pending" in named and named - others <= set(agent.__all__)


def test_mypy_knows_the_type_of_the_data():
    Path("typed.py").write_text(TYPED)
    Path("mypy.ini").write_text(MYPY_SETTINGS)
    command = [sys.executable, "-m", "mypy", "typed.py"]
    done = subprocess.run(command, env=os.environ | {"MYPYPATH": str(ROOT)}, capture_output=True)
    [error] = re.findall(r"error: (.*)", done.stdout.decode())
    assert '"Case" has no attribute "prize"' in error


def test_a_step_writes_a_checkpoint_after_each_node_and_no_other(each_store):
    def checkpoints():
        return get_store().sql("SELECT count(*) FROM checkpoints")[0][0]

    def count(amount: int):
        return f"counted {amount}"

    model = scripted(call=[call("count", amount=n) for n in range(3)])
    (stepped := machine(count).build(model, run_id="a")).step()
    before = checkpoints()
    assert [stepped.step(), stepped.step()] == ["counted 1", "counted 2"]
    assert checkpoints() == before + 4
    assert machine(count).build(run_id="a").messages == stepped.messages


def test_more_async_steps_than_the_loop_has_threads_all_finish():
    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        together = asyncio.Barrier(3)

        async def look_up():
            await together.wait()
            return await asyncio.to_thread(str, "found"), "DONE"

        agents = [machine(look_up).build(scripted(call=call("look_up"))) for _ in range(3)]
        return await asyncio.wait_for(asyncio.gather(*(each.arun() for each in agents)), 120)

    assert asyncio.run(main()) == ["found"] * 3
