"""Kills the refund desk at random points, and checks that the money is still right.

A scripted model stands in, since the subject is the store. Each command runs in a forked
process, which gets SIGKILL at a random line of agentsm's or the desk's own code.
"""

import json
import os
import random
import signal
import sys
import tempfile
import threading
from collections import Counter
from contextlib import chdir
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from agent.cli.main import run
from agent.core.settings import Settings
from agent.machines.workflow import graph, machine  # noqa: F401 - loaded once, before the forks
from agent.store import checkpoints, close_stores, get_store, history  # noqa: F401
from benchmarks.busy_desk import Clerk
from benchmarks.stores import each_store

ROOT = Path(__file__).parents[1]
DESK = ROOT / "examples/refund_desk.py"
_TRACED = (str(DESK), *(str(ROOT / "agent" / each) for each in ("machines", "store", "runtime")))


def command(arguments: list[str], kill_at: int | None = None) -> dict | None:
    """What it prints with --json, and how many lines it ran. None if it was killed."""
    close_stores()
    if (child := os.fork()) == 0:
        try:
            _in_child(arguments, kill_at)
        finally:
            os._exit(0)
    if os.WIFSIGNALED(os.waitpid(child, 0)[1]):
        return None
    return json.loads(Path("out").read_bytes()) | json.loads(Path("lines").read_bytes())


def _in_child(arguments: list[str], kill_at: int | None) -> None:
    lines, paying = count(), []

    def trace(frame, *_):
        if not frame.f_code.co_filename.startswith(_TRACED):
            return None
        number = next(lines)
        if frame.f_code.co_name in ("refund", "pay"):
            paying.append(number)
        if number == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.stdin = Path(os.devnull).open()  # noqa: SIM115
    sys.stdout, sys.stderr = Path("out").open("w"), Path("err").open("w")  # noqa: SIM115
    machine.RunWorkflow.defaults = lambda *_: Settings(model_object=Clerk())
    threading.settrace(trace)
    sys.settrace(trace)
    run([*arguments, "--json"])
    sys.settrace(None)
    sys.stdout.flush()
    Path("lines").write_text(json.dumps({"lines": next(lines), "paying": paying}))


def _payments() -> list[str]:
    log = Path("refunds.log")
    return log.read_text().splitlines() if log.exists() else []


def _answer(told: dict, flag: str) -> list[str]:
    return ["resume", told["pending"]["id"], "--yes", flag]


def trial(kills: dict[str, int], approves: bool) -> list[str]:
    """One refund, with each named command killed once. Returns what happened, faults too."""
    Path("refunds.log").unlink(missing_ok=True)
    get_store().sql("DELETE FROM agentsm_keys")  # each trial is for the same order
    kills, notes = dict(kills), []
    before = {each["run_id"] for each in history.recent_runs(1)}
    told = command(["run", str(DESK), "Order 1042 is broken."], kills.pop("run", None))
    if not (new := {each["run_id"] for each in history.recent_runs(1)} - before):
        return ["FAULT: paid with no run"] if _payments() else ["killed before it was recorded"]
    resume, was_approved = ["resume", new.pop(), "--yes"], False
    for _ in range(8):
        if _payments() and not was_approved:
            return ["FAULT: paid without approval"]
        if told is None:
            told = command(resume, kills.pop("resume", None))
        elif told["status"] != "waiting":
            break
        elif told["pending"]["kind"] == "repeat":
            # The person looks at the books, as the question asks them to.
            notes.append("asked, and it was paid" if _payments() else "asked, and it was not paid")
            told = command(_answer(told, "--happened=Paid." if _payments() else "--approve"))
        else:
            was_approved = approves
            answer = "--approve" if approves else "--deny=no"
            told = command(_answer(told, answer), kills.pop("answer", None))
    paid, status = len(_payments()), told and told["status"]
    if paid > 1:
        return ["FAULT: paid twice"]
    # A run that was killed just after its end is refused by `resume`, which names that end.
    ended = history.recent_runs(1)[0]["status"]
    if paid != approves or ended != ("success" if approves else "failed"):
        return [f"FAULT: {paid} paid, and the run is {ended} ({status}: {told and told['error']})"]
    return notes or ["paid" if paid else "declined"]


def trials(number: int, seed: int) -> Counter:
    """A quarter of the kills fall near the payment, which is a tiny part of the lines."""
    rng, tally = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        history.recent_runs(1)
        first = command(["run", str(DESK), "Order 1042 is broken."])
        second = command(["resume", first["run_id"], "--yes", "--approve"])
        for turn in range(number):
            near = rng.randrange(second["paying"][0] - 30, second["paying"][-1] + 30)
            kills = [
                {"run": rng.randrange(first["lines"])},
                {"answer": near},
                {"answer": rng.randrange(second["lines"])},
                {"answer": rng.randrange(second["lines"]), "resume": rng.randrange(first["lines"])},
            ][turn % 4]
            for note in trial(kills, approves=turn % 4 == 1 or rng.random() < 0.8):
                tally[f"{note} at {kills}" if note.startswith("FAULT") else note] += 1
    return tally


def main(number: Annotated[int, typer.Option("--trials")] = 200, seed: int = 0) -> None:
    faults = 0
    for name in each_store():
        tally = trials(number, seed)
        print(name, dict(tally), flush=True)
        faults += sum(times for note, times in tally.items() if note.startswith("FAULT"))
    raise typer.Exit(bool(faults))


if __name__ == "__main__":
    typer.run(main)
