import json
import multiprocessing
import os
import random
import subprocess
import sys
import time
from pathlib import Path

from agent.cli.main import run
from agent.store import get_store
from agent.store.record import Record
from tests.scripted import DOUBLE, TRIPLE, call, error, fenced, role_in

GENERATE = ["generate", "Double it.", "--example", "2 => 4"]
OUTAGE = error(503, "down", {"Retry-After": "999"})
MACHINE = """
import os
from agent import WorkflowAgentBuilder

def pay(argument: str):
    with open("paid", "a") as file:
        file.write("x")
    if not os.path.exists("healthy"):
        raise KeyboardInterrupt
    return "paid", "PAID"

def finish(argument: str):
    return "done", "DONE"

builder = WorkflowAgentBuilder().add_state_and_transitions("INIT", {pay})
builder.add_state_and_transitions("PAID", {finish}).add_end_state("DONE")
"""


def test_after_an_outage_no_finished_call_is_made_again(cli, server, each_store):
    # The evaluator's node makes two calls, and the second fails.
    server.set(interface=OUTAGE)
    stopped = cli("generate", "Double it.", "--seed", 3)
    assert stopped.code == 3 and "agentsm resume" in stopped.err
    del server.replies["interface"]
    server.set(judge=OUTAGE)
    assert cli("resume").code == 3
    server.set(judge='{"verdict": "success"}')
    done = json.loads(cli("resume", "--json").out)
    assert (done["result"], done["usage"]["model_calls"]) == (DOUBLE, 4)
    assert (len(server.prompts["evaluator"]), len(server.prompts["generator"])) == (1, 1)
    assert "seed" in server.bodies[-1]
    assert "no run is unfinished" in cli("resume").err
    assert cli("resume", done["run_id"], "-o", "s.py").code == 0 and os.access("s.py", os.X_OK)


def test_max_gives_an_exhausted_run_more_attempts(cli, server, each_store):
    server.set(generator=fenced(TRIPLE, TRIPLE, DOUBLE))
    run_id = json.loads(cli(*GENERATE, "--max", 2, "--json").out)["run_id"]
    assert "with --max 7" in cli("resume", run_id).err
    done = json.loads(cli("resume", "--max", 4, "--json").out)
    assert (done["result"], done["attempts"], done["max_attempts"]) == (DOUBLE, 3, 4)

    counting = ["retry", "Count.", "--run", "echo x >> n; wc -l < n", "--check", "grep -q 3"]
    assert cli(*counting, "--max", 1).code == 1
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    assert cli("resume", "--max", 5, "--yes").out.strip() == "3"

    assert cli("retry", "2+2", "--fail-rate", 0.3, "--seed", 7, "--max", 1).code == 1
    assert cli("resume", "--max", 2).out == "4\n"


def test_max_also_holds_for_a_run_that_was_cut_short(cli, server):
    server.set(generator=[*fenced(TRIPLE), OUTAGE, *fenced(TRIPLE, DOUBLE)])
    assert cli(*GENERATE, "--max", 2).code == 3
    assert cli("resume", "--max", 3).out == DOUBLE


def test_an_unreadable_reply_is_not_replayed(cli, server):
    server.set(evaluator=["no", "no", '{"verdict": "clear"}'])
    assert cli("generate", "Double it.").code == 3
    assert cli("resume").out == DOUBLE


def test_data_on_disk_is_read_again_and_every_check_is_kept(cli, server):
    Path("log").write_bytes(b"a\r\n" * 500_000)
    server.set(program=OUTAGE)
    command = ["retry", "count", "--input", "log", "--check", "grep -x 500000", "--check", "true"]
    assert cli(*command).code == cli(*command).code == 3
    server.set(program=fenced("print(len(input()))", "print(sys.stdin.read().count('a'))"))
    assert cli("resume").out == "500000\n"
    Path("log").write_text("other")
    assert "has changed" in cli("resume").err


def test_select_is_repeated_from_its_replies(cli, server):
    server.set(call=[call("select", selector="li"), OUTAGE, call("validate"), call("result")])
    assert cli("select", "--want=a", "--agent", stdin="<li>a<li>b").code == 3
    assert (cli("resume").out, len(server.bodies)) == ("li\n", 4)


def test_a_running_run_is_locked_and_its_killed_command_needs_consent(cli, each_store):
    command = "echo x >> ran; test -e healthy || exec sleep 60; echo 4"
    arguments = [sys.executable, "-m", "agent", "retry", "2+2", "--run", command]
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            while not Path("ran").exists():
                assert process.poll() is None
                time.sleep(0.02)
            (listed,) = json.loads(cli("runs", "list", "--json").out)
            assert listed["status"] == "running"
            assert "still running" in cli("resume", listed["run_id"], "--yes").err
            assert cli("runs", "prune", "--all").out == "runs deleted: 0\n"
        finally:
            os.killpg(process.pid, 9)
    while "interrupted" not in cli("runs", "list").out:
        time.sleep(0.02)
    Path("healthy").touch()
    refused = cli("resume")
    assert (refused.code, Path("ran").read_text()) == (2, "x\n") and "add --yes" in refused.err
    assert (cli("resume", "--yes").out, Path("ran").read_text()) == ("4\n", "x\nx\n")


def test_an_interrupted_transition_needs_consent_and_a_finished_one_is_not_repeated(cli, server):
    Path("m.py").write_text(MACHINE)
    server.set(call=[call("pay", argument=""), OUTAGE, call("finish", argument="")])
    assert cli("run", "m.py", "Pay.").code == 130
    Path("healthy").touch()
    assert "add --yes" in cli("resume").err
    assert cli("resume", "--yes").code == 3
    assert (cli("resume").out, Path("paid").read_text()) == ("done\n", "xx")
    assert server.prompts["call"][-1].count("Pay.") == 1


def test_a_key_is_not_sent_to_a_stored_url_that_it_was_not_given_for(cli, server, monkeypatch):
    monkeypatch.setenv("AGENTSM_API_KEY", "the-first-key")
    server.set(judge=[OUTAGE, '{"verdict": "success"}'])
    cli(*GENERATE, "--base-url", server.url)
    monkeypatch.setenv("AGENTSM_API_KEY", "another-servers-key")
    assert "add --base-url" in cli("resume").err
    monkeypatch.setenv("AGENTSM_API_KEY", "the-first-key")
    assert cli("resume").out == DOUBLE and set(server.keys) == {"Bearer the-first-key"}


def test_a_nodes_writes_are_stored_all_or_not_at_all():
    with get_store().checkpoints() as saver:
        statements = []
        saver.conn.set_trace_callback(statements.append)
        place = {"thread_id": "t", "checkpoint_ns": "", "checkpoint_id": "c"}
        saver.put_writes({"configurable": place}, [("a", 1), ("b", 2)], "task")
    assert [each.split()[0] for each in statements[-4:]] == ["BEGIN", "INSERT", "INSERT", "COMMIT"]


def doomed(environment, began):
    os.environ.clear()
    os.environ.update(environment)
    begin = Record.begin
    Record.begin = lambda *arguments: (begin(*arguments), began.send(None))
    run([*GENERATE, "-q", "-o", os.devnull])
    began.send(None)


def test_killed_at_50_random_moments_each_run_resumes_to_the_same_result(cli, server, each_store):
    def without_memory(body):
        """So that a repeated request gets the same reply."""
        prompt = json.dumps(body["messages"])
        if role_in(body) == "generator":
            return fenced(DOUBLE if "REWRITTEN" in prompt else TRIPLE)[0]
        return None

    server.intercept = without_memory
    processes = multiprocessing.get_context("forkserver")
    warm = [
        "agent.machines.generate.graph",
        "agent.models.exchange",
        "openai.resources",
        "httpcore2",
        "agent.sandbox.execute",
        "agent.sandbox.seccomp",
        "agent.store.checkpoints",
        "agent.store.sqlite",
        "agent.store.postgres",
        "tests.conftest",
        __name__,
    ]
    processes.set_forkserver_preload(warm)

    def start():
        ours, theirs = processes.Pipe()
        process = processes.Process(target=doomed, args=(dict(os.environ), theirs))
        process.start()
        assert ours.poll(120) and ours.recv() is None
        return process, ours

    process, pipe = start()
    began = time.monotonic()
    pipe.recv()
    seconds, calls = time.monotonic() - began, len(server.bodies)
    process.join()

    rng, cut_short = random.Random(0), 0
    for _ in range(50):
        server.bodies.clear()
        process, _ = start()
        time.sleep(rng.random() * seconds)
        process.kill()
        process.join()
        while (newest := json.loads(cli("runs", "list", "--json").out)[0])["status"] == "running":
            time.sleep(0.01)  # PostgreSQL takes a moment to notice
        cut_short += newest["status"] == "interrupted"
        done = json.loads(cli("resume", newest["run_id"], "--json").out)
        assert (done["error"], done["result"], done["attempts"]) == (None, DOUBLE, 2)
        assert calls <= len(server.bodies) <= calls + 1  # only the one that was under way
    assert cut_short
