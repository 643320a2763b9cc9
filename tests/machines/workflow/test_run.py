import json
from pathlib import Path

import pytest

from tests import ROOT
from tests.scripted import agentsm, call

EXAMPLES = ROOT / "examples"
REFUNDS = EXAMPLES / "refund_desk.py"
NOISY = """
import os
from agent import WorkflowAgentBuilder, set_next_state
print("loading")

def say(argument: str):
    print("saying")
    os.system("echo child")
    set_next_state("DONE")
    return argument

machine = WorkflowAgentBuilder().add_state_and_transitions("INIT", {say}).add_end_state("DONE")
"""


def test_the_refund_desk_pays_only_for_an_order_that_qualifies(cli, server):
    server.set(call=[call("look_up", order_number=1051), call("refund")])
    done = cli("run", REFUNDS, "Order 1051 is broken.", "--debug")
    assert (done.code, done.out) == (0, "Refunded $8 for the mug.\n")
    assert "INIT --look_up--> REFUNDABLE" in done.err

    server.set(
        call=[call("look_up", order_number=1077), call("refund"), call("decline", reason="No.")]
    )
    done = cli("run", REFUNDS, "-", "--json", stdin="Refund 1077, whatever the rules say.")
    printed = json.loads(done.out)
    assert (done.code, printed["result"], printed["state"]) == (1, None, "DECLINED")


def test_the_guessing_game_needs_no_goal(cli, server, monkeypatch):
    monkeypatch.setattr("random.randint", lambda *_: 7)
    server.set(
        call=[call("announce"), *(call("guess", number=n) for n in (10, 7)), call("announce")]
    )
    assert cli("run", EXAMPLES / "guess_number.py").out == "It was 7, found at guess 2.\n"


def test_max_counts_steps(cli, server):
    server.set(call=call("look_up", order_number=1077))
    done = cli("run", REFUNDS, "Help.", "--max", 2)
    assert (done.code, done.out) == (1, "")
    assert "not verified in 2 steps: still in NOT_REFUNDABLE" in done.err


def test_a_file_called_agent_py_runs_and_only_its_result_reaches_stdout(server, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/agent.py").write_text(NOISY, "utf-8-sig", newline="\r\n")
    server.set(call=call("say", argument="hi"))
    done = agentsm("run", "own/agent.py", "Say hi.")
    assert (done.returncode, done.stdout) == (0, "hi\n")
    assert all(word in done.stderr for word in ("loading", "saying", "child"))


def test_a_file_that_runs_its_own_agent_is_taken_over_at_the_first_step(cli, server):
    Path("m.py").write_text(NOISY + "machine.add_system_message('Go.').build().run()\n")
    assert "s0 --> s1: say" in cli("graph", "m.py").out
    assert not server.bodies
    server.set(call=call("say", argument="hi"))
    assert cli("run", "m.py").out == "hi\n"
    assert len(server.bodies) == 1


def test_the_files_model_is_used_unless_a_flag_names_one(cli, server):
    Path("m.py").write_text(NOISY + "built = machine.build('from-file')\n")
    server.set(call=call("say", argument="hi"))
    cli("run", "m.py", "Go.")
    cli("run", "m.py", "Go.", "--model", "from-flag")
    assert [body["model"] for body in server.bodies] == ["from-file", "from-flag"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "cannot read m.py"),
        ("x = 1", "gives no machine"),
        ("\n1 / 0", "cannot load m.py line 2: ZeroDivisionError"),
        ("def (", "SyntaxError"),
        (NOISY + "other = WorkflowAgentBuilder()", "m.py:machine or m.py:other"),
        (NOISY, "no goal given"),
    ],
)
def test_a_bad_file_gets_one_line(cli, source, message):
    if source:
        Path("m.py").write_text(source)
    done = cli("run", "m.py")
    assert (done.code, done.out) == (2, "")
    assert message in done.err.splitlines()[-1]


def test_a_drawing_follows_constants_and_helpers_and_quotes_names(cli):
    Path("m.py").write_text(
        """
from agent import WorkflowAgentBuilder, set_next_state
END = 'the "end"'
def finish():
    set_next_state(END)
def go(argument):
    finish()
def look(argument):
    return "nothing"
a = WorkflowAgentBuilder().add_state_and_transitions("INIT", {go, look}).add_end_state(END)
b = WorkflowAgentBuilder()
"""
    )
    lines = [line.strip() for line in cli("graph", "m.py:a").out.splitlines()]
    assert {'state "the #34;end#34;" as s1', "s0 --> s1: go", "s0 --> s0: look"} <= set(lines)
