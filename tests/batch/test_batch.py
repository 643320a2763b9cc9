import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.scripted import DOUBLE, error

OUTAGE = error(503, "down", {"Retry-After": "999"})


def write(*lines):
    rows = (each if isinstance(each, str) else json.dumps(each) for each in lines)
    Path("in.jsonl").write_text("".join(f"{row}\n" for row in rows), errors="surrogateescape")


def ask(task, **fields):
    return {"machine": "retry", "input": task, **fields}


def results(text=None):
    return list(map(json.loads, (text or Path("out").read_text()).splitlines()))


def test_each_machine_runs_and_a_bad_line_fails_alone(cli, server):
    write(
        "\ufeff" + json.dumps(ask("2+2", id="sum")) + "\r",
        "",
        "{oops",
        ask("2+2", run="touch ran", id=7),
        {"machine": "run", "input": "m.py"},
        '{"machine": "retry", "input": "caf\udce9"}',
        {"machine": "generate", "input": "Double it.", "examples": ["2 => 4"]},
        {"machine": "select", "input": "<li>a<li>b", "want": ["a"]},
        {"machine": "npc", "input": "Open the door."},
    )
    done = cli("batch", "in.jsonl")
    assert done.code == 1 and not Path("ran").exists()
    assert [(r["line"], r["id"], r["result"]) for r in results(done.out)] == [
        (1, "sum", "4"),
        (3, None, None),
        (4, 7, None),
        (5, None, None),
        (6, None, None),
        (7, None, DOUBLE),
        (8, None, "li"),
        (9, None, "open door"),
    ]
    assert all(f"line {r['line']}" in r["error"] for r in results(done.out)[1:5])


def test_lines_run_at_once_and_come_out_in_order(cli, server):
    together = threading.Barrier(4, timeout=60)

    def wait_for_the_others(_):
        together.wait()

    server.intercept = wait_for_the_others
    write(*(ask(f"Name city {n}.") for n in range(4)), ask("1+1"))
    done = cli("batch", "in.jsonl", "--jobs", 5)
    assert done.code == 0 and [r["result"] for r in results(done.out)] == ["Paris"] * 4 + ["2"]


def test_a_sessions_turns_keep_their_order(cli, server):
    write(*({"machine": "npc", "text": f"Who is <{n}>?", "session": "s"} for n in range(6)))
    assert cli("batch", "in.jsonl", "--jobs", 6).code == 0
    assert all(f"<{n}>" in prompt[-9:] for n, prompt in enumerate(server.prompts["dialogue"]))


def test_a_second_run_redoes_only_what_changed_or_broke(cli, server):
    def run_ids(*flags):
        cli("batch", "in.jsonl", "-o", "out", *flags)
        return [each["run_id"] for each in results()]

    write(ask("1+1"), ask("1+1"), ask("1/0"), ask("Name a city."), ask("2+2"), ask("3+3"))
    server.set(method=OUTAGE)
    first = run_ids()
    assert len(set(first)) == 6 and results()[3]["status"] == "model_error"
    del server.replies["method"]
    Path("out").write_text(Path("out").read_text()[:-20])
    write(
        ask("0+0"), ask("1+1"), ask("1+1"), ask("1/0"), ask("Name a city."), ask("2+3"), ask("3+3")
    )
    second = run_ids()
    assert [each in first for each in second] == [False, True, True, True, True, False, False]
    assert [r["line"] for r in results()] == [*range(1, 8)] and results()[4]["result"] == "Paris"
    assert run_ids("--jobs", 2) == second and not Path("out.partial").exists()
    assert not set(run_ids("--seed", 2)) & set(second)


def test_results_that_wait_behind_a_slow_line_survive_a_kill(cli, server):
    server.intercept = lambda body: "slow" in str(body) and server.closing.wait()
    write(ask("Name a slow city."), ask("Name a city."))
    with subprocess.Popen(
        [sys.executable, "-m", "agent", "batch", "in.jsonl", "-qo", "out"]
    ) as batch:
        try:
            while not (Path("out.partial").exists() and "Paris" in Path("out.partial").read_text()):
                assert batch.poll() is None
                time.sleep(0.02)
            assert "another batch" in cli("batch", "in.jsonl", "-o", "out").err
        finally:
            batch.kill()
    server.intercept = lambda body: None
    assert "2 of 2 accepted, 1 reused" in cli("batch", "in.jsonl", "-o", "out").err


def test_commands_come_from_flags(cli):
    write(ask("2+2"), ask("2+3"))
    done = cli("batch", "in.jsonl", "--check", "grep -q 4", "--max", 1)
    assert [r["status"] for r in results(done.out)] == ["success", "max_attempts"]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (b"\n", [], "has no lines"),
        (json.dumps([ask("1+1")], indent=2).encode(), [], "not JSON Lines"),
        (json.dumps(ask("1+1")).encode("utf-16"), [], "UTF-16"),
        (json.dumps(ask("1+1")).encode(), ["-o", "in.jsonl"], "which is an input"),
        (json.dumps(ask("1+1")).encode(), ["--queue"], "set AGENTSM_DATABASE_URL"),
        (json.dumps(ask("1+1")).encode(), ["--queue", "--run", "ls"], "workers run no commands"),
    ],
)
def test_a_wrong_file_or_flag_gets_one_line_and_changes_nothing(cli, content, flags, message):
    Path("in.jsonl").write_bytes(content)
    done = cli("batch", "in.jsonl", *flags)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1) and message in done.err
    assert Path("in.jsonl").read_bytes() == content


def test_a_mistaken_second_run_loses_no_accepted_result(cli, server):
    write(ask("Name a city."), ask("Name a town."))
    Path("other.jsonl").write_text(json.dumps(ask("2+2")))
    cli("batch", "in.jsonl", "-o", "out")
    accepted, server.intercept = results(), lambda _: error(404, "no such model")
    assert "out.earlier" in cli("batch", "in.jsonl", "-o", "out", "--model", "typo").err
    cli("batch", "other.jsonl", "-o", "out")
    assert cli("batch", "in.jsonl", "-o", "out").code == 0 and results() == accepted


def test_higher_limits_pay_only_for_the_new_attempts(cli, server):
    write(ask("Name a city."), ask("Name a town."))
    server.set(judge=['{"verdict": "success"}', '{"verdict": "failed"}'])
    assert cli("batch", "in.jsonl", "-o", "out", "--max", 1, "--jobs", 1).code == 1
    server.set(text="Bath", judge='{"verdict": "success"}')
    assert cli("batch", "in.jsonl", "-o", "out", "--max", 3, "--timeout", 99).code == 0
    assert [r["attempts"] for r in results()] == [1, 2] and len(server.prompts["text"]) == 3
    assert not Path("out.earlier").exists()


@pytest.mark.parametrize(
    "place", ["agent.store.record.Record.finish", "agent.batch.results.Results.keep"]
)
def test_after_a_kill_nothing_is_paid_or_stored_twice(cli, server, place):
    write({"machine": "npc", "input": "How are you?", "session": "s"}, ask("Name a city."))
    script = (
        "import os, sys, unittest.mock as mock\nfrom agent.cli.main import run\n"
        f"with mock.patch({place!r}, lambda *_: os._exit(9)): run(sys.argv[1:])"
    )
    command = ["batch", "in.jsonl", "-o", "out", "--jobs", "1"]
    assert subprocess.run([sys.executable, "-c", script, *command]).returncode == 9
    assert cli(*command).code == 0 and results()[0]["content"] == "I am well. And you?"
    assert len(server.prompts["dialogue"]) == 1
    assert "erased: 1" in cli("npc", "--session", "s", "--forget").err


def test_a_line_cannot_require_less_than_the_flag(cli, server):
    write(ask("Name a city.", require="judged"))
    assert results(cli("batch", "in.jsonl", "--require", "examples").out)[0]["result"] is None
