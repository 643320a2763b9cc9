"""Commit fc9a963 wrote the format-1 files. Format 2's store is that one, with three more runs.

Format 3's has a served case besides, whose approval no server has acted on yet.
"""

import json
import shutil
from pathlib import Path

import pytest

from agent.core.paths import store_file
from agent.machines.workflow.repeating import idempotency_key, once_call
from tests.scripted import DOUBLE, call, fenced

HERE = Path(__file__).parent


@pytest.fixture(params=sorted(HERE.glob("*.sqlite3")), ids=lambda path: path.name)
def stored(request, cli, server):
    """Each run's id, by its input; for the first eight, also by its machine and status."""
    store_file().parent.mkdir(parents=True)
    shutil.copy(request.param, store_file())
    runs = json.loads(cli("runs", "list", "--json").out)
    assert len(runs) == {"format-1": 8, "format-2": 11, "format-3": 12}[request.param.stem]
    by_input = {run["input"]: run["run_id"] for run in runs}
    return by_input | {(run["machine"], run["status"]): run["run_id"] for run in runs[-8:]}


def test_the_history_and_a_characters_memory_open(cli, server, stored):
    shown = cli("runs", "show", stored["generate", "max_attempts"]).out
    assert "printed '6', expected '4'" in shown
    assert cli("resume", stored["retry", "success"]).out == "4\n"
    cli("npc", "What do I like?", "--session", "save")
    assert "I like plums." in server.prompts["dialogue"][0]


def test_generate_resumes(cli, server, stored):
    assert cli("resume", stored["generate", "model_error"]).out == DOUBLE
    assert not server.prompts["generator"]
    assert cli("resume", stored["generate", "max_attempts"], "--max", 2).out == DOUBLE


def test_retry_resumes_with_its_data_and_its_commands(cli, server, stored):
    assert cli("resume", stored["retry", "model_error"]).out == "3\n"
    assert not server.prompts["program"]
    assert cli("resume", stored["retry", "max_attempts"], "--max", 2).code == 1
    Path("healthy").touch()
    assert cli("resume", stored["retry", "max_attempts"], "--max", 3).out.strip() == "2"


def test_select_resumes_and_asks_again_for_its_replies(cli, server, stored):
    server.set(call=[call("select", selector="li"), call("validate"), call("result")])
    assert (cli("resume", stored["select", "model_error"]).out, len(server.bodies)) == ("li\n", 3)


def test_a_workflow_goes_on_after_its_finished_function(cli, server, stored):
    shutil.copy(HERE / "machine.py", ".")
    server.set(call=call("finish"))
    assert cli("resume", stored["run", "model_error"]).out == "done\n"
    assert not Path("paid").exists()


@pytest.mark.parametrize("stored", [HERE / "format-2.sqlite3"], indirect=True)
@pytest.mark.parametrize("kind", ["approval", "repeat"])
def test_a_waiting_workflow_keeps_its_question_and_its_data(cli, stored, kind):
    shutil.copy(HERE / "desk.py", ".")
    Path("bank").mkdir()
    asked = cli("resume", stored[f"desk.py {kind}"], "--json")
    assert (asked.code, json.loads(asked.out)["pending"]["kind"]) == (7, kind)
    assert cli("resume", stored[f"desk.py {kind}"], "--approve").out == "paid\n"
    assert Path("bank/paid").read_text() == "39\n"


@pytest.mark.parametrize("stored", [HERE / "format-2.sqlite3"], indirect=True)
def test_a_large_input_is_whole(cli, server, stored):
    server.set(program=fenced("import sys\nprint(len(sys.stdin.readlines()))"))
    assert cli("resume", stored["Count the lines."], "--max", 2).out == "3000\n"


def test_the_idempotency_key_is_the_released_one():
    """Or a payment that failed before an upgrade could be made twice."""
    this = once_call("pay", {"to": "é", "amount": 40}) | {"data": "same"}
    earlier = [this, this | {"error": "raised"}]
    assert (
        idempotency_key("case-1", this, earlier, takes_data=True)
        == "844cf37b-b960-5a59-a4be-1890d896c910"
    )


def test_a_batchs_results_are_set_aside_and_not_lost(cli):
    shutil.copy(HERE / "format-1-results.jsonl", "out")
    Path("in.jsonl").write_text('{"machine": "retry", "input": "2+2"}\n')
    model = ["--model", "m", "--base-url", "http://127.0.0.1:9"]  # arithmetic calls no model
    flags = ["--check", "grep -q 4", "--max", 2, "--timeout", 50, *model]
    assert "1 of 1 accepted" in cli("batch", "in.jsonl", "-o", "out", *flags).err
    assert Path("out.earlier").read_text() == (HERE / "format-1-results.jsonl").read_text()
