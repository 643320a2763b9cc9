import json
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial

import pytest

from agent.batch.lines import Line
from agent.batch.queue import open_queue
from agent.store import get_store
from tests.batch.test_batch import ask, results, write
from tests.scripted import agentsm, role_in


@pytest.fixture
def start_worker(postgres, server):
    def start(model):
        command = [
            sys.executable,
            "-m",
            "agent",
            "worker",
            "-q",
            "--stalled-after=3",
            "--model",
            model,
        ]
        worker = stack.enter_context(subprocess.Popen(command))
        stack.callback(worker.kill)
        return worker

    with ExitStack() as stack:
        yield start


def count(table):
    with get_store().transaction() as database:
        return database.execute_sql(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_with_3_workers_and_one_killed_each_of_300_jobs_has_one_result(server, start_worker):
    killed = []

    def answer(body):
        prompt = str(body["messages"])
        if body["model"] == "doomed" and role_in(body) == "judge" and len(server.bodies) > 20:
            killed.append(re.search(r"<(\d+)>", prompt)[1])
            workers[0].kill()
            workers[0].wait()
        return re.search(r"<(\d+)>", prompt)[1] if role_in(body) == "text" else None

    server.intercept = answer
    workers = [start_worker(model) for model in ("doomed", "second", "third")]
    write(*(ask(f"Say <{n}>.", id=n) for n in range(300)))
    done = agentsm("batch", "in.jsonl", "--queue", "-o", "out")
    assert done.returncode == 0, done.stderr
    assert [(r["id"], r["result"]) for r in results()] == [(n, str(n)) for n in range(300)]
    assert count("agentsm_runs") == len({r["run_id"] for r in results()}) == 300
    assert count("agentsm_results") == 0

    # The job that was killed at its verdict went on from there.
    prompts = [str(body["messages"]) for body in server.bodies if role_in(body) == "text"]
    solved = Counter(re.search(r"<(\d+)>", each)[1] for each in prompts)
    assert solved[killed[0]] == 1 and results()[int(killed[0])]["model"] != "doomed"


def test_a_worker_refuses_a_job_that_names_a_command_and_runs_a_repeated_job_once(
    server, start_worker, tmp_path
):
    def deliver(number, outcome):
        outcomes[number] = outcome
        both.release()

    outcomes, both = {}, threading.Semaphore(0)
    lines = [
        Line(1, key="a", fields=ask("Name a city.")),
        Line(1, key="a", fields=ask("Name a city.")),
        Line(2, key="b", fields=ask("2+2", run="touch ran")),
    ]
    with open_queue("batch", pytest.fail) as queue:
        for line in lines:
            queue.submit(line, partial(deliver, line.number), None)
        worker = start_worker("own")
        assert both.acquire(timeout=120) and both.acquire(timeout=120)
    worker.terminate()
    assert worker.wait(60) == 0
    assert (outcomes[1]["result"], outcomes[1]["model"]) == ("Paris", "own")
    assert "'run' is unknown" in json.dumps(outcomes[2]) and not (tmp_path / "ran").exists()
    assert len(server.prompts["text"]) == 1


@pytest.mark.parametrize("trouble", ["paused", "draining", "disconnected"])
def test_a_live_job_is_not_handed_out_again(server, start_worker, trouble):
    def hold(body):
        if body["model"] == "first" and not began.is_set():
            began.set()
            may_end.wait(120)

    began, may_end, ended = threading.Event(), threading.Event(), threading.Semaphore(0)
    server.intercept = hold
    with open_queue("batch", lambda _: None) as queue:
        queue.submit(Line(1, key="a", fields=ask("Name a city.")), lambda _: ended.release(), None)
        first = start_worker("first")
        assert began.wait(120)
        if trouble == "disconnected":
            with get_store().transaction() as database:
                database.execute_sql(
                    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                    " WHERE datname = current_database() AND pid != pg_backend_pid()"
                )
        else:
            first.send_signal(signal.SIGSTOP if trouble == "paused" else signal.SIGTERM)
            start_worker("second")
            while last_id("procrastinate_jobs") < 9:
                time.sleep(0.2)  # each of the second worker's searches for stalled jobs is a job
        with get_store().transaction() as database:
            tries = "SELECT status, attempts FROM procrastinate_jobs WHERE id = 1"
            seen = f"exit code {first.poll()}, models {[b['model'] for b in server.bodies]}"
            assert database.execute_sql(tries).fetchall() == [("doing", 0)], seen
        first.send_signal(signal.SIGCONT)
        may_end.set()
        assert ended.acquire(timeout=120) and {b["model"] for b in server.bodies} == {"first"}
    if trouble == "disconnected":
        write(ask("2+2"))
        assert agentsm("batch", "in.jsonl", "--queue").returncode == 0 and first.poll() is None


def last_id(table):
    with get_store().transaction() as database:
        return database.execute_sql(f"SELECT last_value FROM {table}_id_seq").fetchone()[0]
