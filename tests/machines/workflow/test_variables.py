"""What a transition keeps outside the machine's data."""

import json
import sys
from pathlib import Path

import pytest

from agent import AgentError, needs_approval
from tests.machines.workflow.test_pauses import machine
from tests.scripted import call

SOURCE = """
import functools, json, sqlite3, os
from agent import *
{top}

def look_up():
    {write}
    return {text}, "FOUND"

{guard}
def pay():
    return f"Paid {{{read}}}.", "DONE"

builder = WorkflowAgentBuilder().add_state_and_transitions("INIT", {{look_up}})
builder.add_state_and_transitions("FOUND", {{pay}}).add_end_state("DONE")
"""
SETTER = "order = None\ndef put(value):\n    global order\n    order = value\nget = lambda: order"
CLOSURE = """
def make():
    order = None
    def put(value):
        nonlocal order
        order = value
    return put, lambda: order
put, get = make()
"""
LOST = {
    "global": ("order = None", "global order; order = 7", "order"),
    "undefined": ("", "global order; order = 7", "order"),
    "dictionary": ("kept = {}", "kept['order'] = 7", "kept.get('order')"),
    "list": ("kept = []", "kept.append(7)", "sum(kept)"),
    "helper": (SETTER, "put(7)", "get()"),
    "closure": (CLOSURE, "put(7)", "get()"),
    "class": ("class Kept: order = None", "Kept.order = 7", "Kept.order"),
    "object": ("class Kept: order = None\nkept = Kept()", "kept.order = 7", "kept.order"),
    "function": ("", "look_up.order = 7", "getattr(look_up, 'order', None)"),
    "module": ("import neighbour", "neighbour.order = 7", "neighbour.order"),
    "foreign": ("order = None", "global order; order = os.stat('.')", "order"),
}
CONNECT = """
db = None
def ask():
    global db
    db = db or sqlite3.connect(":memory:", check_same_thread=False)
    return db.execute("SELECT 7").fetchone()[0]
"""
ON_DISK = "kept = json.load(open('kept')) if os.path.exists('kept') else []"
HARMLESS = {
    "constant": ("PRICES = {1: 7}", "PRICES[1]", "PRICES[1]"),
    "not read": ("order = None", "global order; order = 1", "7"),
    "log": ("log = []", "log.append(1)", "log.append(2) or 7"),
    "connection": (CONNECT, "ask()", "ask()"),
    "cache": ("price = functools.cache(lambda: 7)", "price()", "price()"),
    "on disk": (ON_DISK, "kept.append(7); print(kept, file=open('kept', 'w'))", "kept[0]"),
}


def resumed(cli, server, parts, answer="--approve"):
    top, write, read = parts
    text, guard = ("'found'", "@needs_approval") if answer == "--approve" else ("ask_user('?')", "")
    Path("m.py").write_text(SOURCE.format(top=top, write=write, read=read, text=text, guard=guard))
    Path("neighbour.py").write_text("order = None")
    server.set(call=[call("look_up"), call("pay")])
    started = cli("run", "m.py", "Pay.", "--json")
    assert started.code == 7, started.err
    sys.modules.pop("neighbour", None)
    return cli("resume", json.loads(started.out)["run_id"], answer)


@pytest.mark.parametrize("kind", LOST)
def test_a_call_that_reads_a_lost_variable_is_not_made(cli, server, kind):
    done = resumed(cli, server, LOST[kind])
    assert (done.code, done.out) == (2, "") and "with_data" in done.err


def test_a_run_that_stops_after_its_answer_no_longer_waits(cli, server):
    done = resumed(cli, server, LOST["global"], "--say=7")
    assert (done.code, done.out) == (2, "") and "pay uses the variable order" in done.err
    assert "waiting" not in cli("runs", "list").out


@pytest.mark.parametrize("kind", HARMLESS)
def test_a_run_that_has_lost_nothing_goes_on(cli, server, kind):
    done = resumed(cli, server, HARMLESS[kind])
    assert (done.code, done.out) == (0, "Paid 7.\n") and "warning" not in done.err


def test_a_programs_object_must_be_the_one_that_was_changed():
    class Desk:
        def __init__(self):
            self.orders = []

        def look_up(self, number: int):
            self.orders.append(number)

        @needs_approval
        def pay(self):
            return f"Paid {self.orders[:1]}."

    def restored(desk):
        return machine(desk.look_up, desk.pay).build(run_id="case")

    restored(desk := Desk()).trigger("look_up", [7])
    restored(desk).trigger("pay", [])
    with pytest.raises(AgentError, match=r"variable orders.*with_data"):
        restored(Desk()).approve()
    desk.orders.append(8)  # as another run of a server would
    assert restored(desk).approve() == "Paid [7]."
