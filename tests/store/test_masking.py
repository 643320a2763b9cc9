"""A key is not stored, and a run that goes on has the real value or stops."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.batch.queue import _result_of
from agent.core.keys import without_keys
from agent.core.paths import store_file
from agent.store.masking import masked, shown, unmasked
from tests.scripted import call, error

NAME, KEY, MARK = "POSTGRES_PASSWORD", 'hunter2"hünter2', "<POSTGRES_PASSWORD>"
OUTAGE = error(503, "down", {"Retry-After": "999"})
MACHINE = """
import json
from pydantic import BaseModel
from agent import *

class Case(BaseModel):
    notes: dict[str, str] = {}

def note(text: str, case: Case):
    case.notes[text] = text
    return "noted", "NOTED"

@needs_approval
@once
def connect(text: object, case: Case):
    print(json.dumps([text, case.notes]), file=open("got", "w"))
    return "connected", "DONE"

builder = WorkflowAgentBuilder().with_data(Case).add_state_and_transitions("INIT", {note})
builder.add_state_and_transitions("NOTED", {connect}).add_end_state("DONE")
"""


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv(NAME, KEY)


def waiting(cli, server, text, argument=None):
    Path("m.py").write_text(MACHINE)
    server.set(call=[call("note", text=text), call("connect", text=argument or text)])
    done = cli("run", "m.py", "Connect.", "--json")
    assert done.code == 7, done.err
    return json.loads(done.out)


def is_stored(word):
    return any(word in path.read_bytes() for path in store_file().parent.glob("*.*"))


def test_any_text_comes_back_whole():
    parts = st.sampled_from([KEY, MARK, masked(KEY), masked(MARK), NAME, "<", ">", "#", "x"])

    @given(st.lists(parts).map("".join))
    def check(text):
        assert KEY not in masked(text) and unmasked(masked(text)) == text
        assert shown(masked(text)) == without_keys(text)

    check()


def test_a_resumed_call_gets_the_real_value(cli, server, each_store):
    told = waiting(cli, server, KEY)
    assert "hunter2" not in json.dumps(told["pending"]) and not is_stored(b"hunter2")
    assert json.loads(cli("runs", "show", "--json").out)["data"] == {"notes": {MARK: MARK}}
    assert cli("resume", told["run_id"], "--approve", "--yes").code == 0
    assert json.loads(Path("got").read_text()) == [KEY, {KEY: KEY}] and not is_stored(b"hunter2")


@pytest.mark.parametrize("other", ["", "another-password"])
def test_without_that_value_the_run_stops_and_still_waits(cli, server, monkeypatch, other):
    run = waiting(cli, server, KEY)["run_id"]
    monkeypatch.setenv(NAME, other)
    done = cli("resume", run, "--approve")
    assert done.code == 2 and f"set {NAME}" in done.err and not Path("got").exists()
    monkeypatch.setenv(NAME, KEY)
    assert cli("resume", run, "--approve").code == 0


def test_a_mark_that_somebody_wrote_stays_text(cli, server):
    text = f"{MARK} {masked(KEY)}"
    forged = {"agentsm:escaped": json.dumps(masked(KEY)).replace("<", "\\u003c")}
    assert cli("resume", waiting(cli, server, text, forged)["run_id"], "--approve").code == 0
    assert json.loads(Path("got").read_text()) == [forged, {text: text}]


def test_a_mark_of_an_earlier_release_stops_the_run_unless_it_is_in_a_command(
    cli, server, monkeypatch
):
    with monkeypatch.context() as earlier:
        for module in ("record", "checkpoints"):
            earlier.setattr(f"agent.store.{module}.masked", without_keys)
        run = waiting(cli, server, KEY)["run_id"]
        command = f"test -e healthy && echo '{KEY}' > got"
        assert cli("retry", "2+2", "--check", command, "--max", 1).code == 1
    assert "earlier release" in cli("resume", run, "--approve").err
    Path("healthy").touch()
    assert (cli("resume", "--max", 2).code, Path("got").read_text()) == (0, f"{KEY}\n")


def test_a_resumed_command_gets_its_data_and_the_result_is_whole(cli, server, monkeypatch):
    command = f"test -e healthy && echo '{KEY} {MARK}' && cat"
    arguments = [f"Say {KEY}", "--input", "-", "--run", command, "--check", "true"]
    assert cli("retry", *arguments, "--max", 1, stdin=KEY).code == 1
    Path("healthy").touch()
    done = json.loads(cli("resume", "--max", 2, "--json").out)
    assert done["result"].split() == [KEY, MARK, KEY] and not is_stored(b"hunter2")
    assert json.loads(cli("resume", done["run_id"], "--json").out)["result"] == done["result"]
    monkeypatch.delenv(NAME)
    assert cli("resume", done["run_id"]).code == 2


def test_a_stored_reply_is_replayed_whole(cli, server):
    replies = [call("select", selector=f"li:not([a='{KEY}'])"), OUTAGE]
    server.set(call=[*replies, call("validate"), call("result")])
    assert cli("select", "--want=a", "--agent", stdin="<li>a<li>b").code == 3
    assert (KEY in cli("resume").out, len(server.bodies)) == (True, 4)


def test_a_workers_result_is_whole_or_not_accepted(monkeypatch):
    stored = masked({"status": "success", "result": KEY, "run_id": "r"})
    assert _result_of(stored)["result"] == KEY
    monkeypatch.delenv(NAME)
    assert (_result_of(stored)["status"], _result_of(stored)["result"]) == ("usage_error", None)
