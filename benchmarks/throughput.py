"""Measures batches, workers and recording. docs/benchmarks.md has the method."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from tests.scripted import ScriptedServer

AGENTSM = [sys.executable, "-m", "agent"]
WAVES = 10  # lines for each job that runs at once
ROUNDS = 21


def main(
    only: Annotated[
        list[str] | None, typer.Option(help="recording, size, jobs or workers. Repeatable.")
    ] = None,
) -> None:
    parts = {"recording": _recording, "size": _size, "jobs": _jobs, "workers": _workers}
    for name in only or parts:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.pop("AGENTSM_DATABASE_URL", None)
            os.environ["XDG_DATA_HOME"] = folder
            parts[name](Path(folder))


def _measure(*arguments: object) -> tuple[float, int]:
    """Seconds, and peak memory."""
    began = time.perf_counter()
    process = subprocess.Popen([*AGENTSM, *map(str, arguments), "-q"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise SystemExit(f"error: `agentsm {arguments[0]}` failed")
    return time.perf_counter() - began, usage.ru_maxrss


def _batch(folder: Path, tasks: list[str], *flags: object) -> tuple[float, int]:
    lines = (json.dumps({"machine": "retry", "input": task}) + "\n" for task in tasks)
    (folder / "in.jsonl").write_text("".join(lines))
    (folder / "out.jsonl").unlink(missing_ok=True)
    return _measure("batch", folder / "in.jsonl", "-o", folder / "out.jsonl", *flags)


def _recording(_: Path) -> None:
    pairs = [
        (_measure("retry", "2+2")[0], _measure("retry", "2+2", "--no-log")[0])
        for _ in range(ROUNDS)
    ]
    logged, bare = map(statistics.median, zip(*pairs, strict=True))
    print(f"recording adds {logged / bare - 1:.1%} ({logged:.3f} s against {bare:.3f} s)")


def _size(folder: Path) -> None:
    small, large = (_batch(folder, [f"{n}*7+1" for n in range(size)]) for size in (1000, 10_000))
    print(
        f"10,000 lines against 1,000: {large[0] / small[0]:.1f}× the time "
        f"({large[0]:.0f} s, {small[0]:.1f} s), {large[1] / small[1]:.2f}× the memory"
    )


@contextmanager
def _slow_model() -> Iterator[list[str]]:
    with ScriptedServer() as server:
        server.intercept = lambda _: time.sleep(1)
        yield ["--base-url", server.url, "--model", "scripted"]


def _lines_per_second(folder: Path, at_once: int, *flags: object) -> float:
    tasks = [f"Name city number {n}." for n in range(WAVES * at_once)]
    return len(tasks) / _batch(folder, tasks, *flags)[0]


def _jobs(folder: Path) -> None:
    with _slow_model() as model:
        one, many = (_lines_per_second(folder, n, "--jobs", n, *model) for n in (1, 16))
    print(f"--jobs 16 against --jobs 1: {many / one:.1f}× ({many:.2f} and {one:.2f} lines/s)")


def _workers(folder: Path) -> None:
    os.environ["AGENTSM_DATABASE_URL"] = os.environ["AGENTSM_TEST_DATABASE_URL"]
    rates = []
    with _slow_model() as model, ExitStack() as stack:
        for total, more in ((1, 1), (4, 3)):
            for _ in range(more):
                command = [*AGENTSM, "worker", "--jobs", "1", *model]
                worker = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE))
                stack.callback(worker.terminate)
                next(line for line in worker.stderr if line.startswith(b"waiting"))
            rates.append(_lines_per_second(folder, total, "--queue"))
    one, four = rates
    print(f"4 workers against 1: {four / one:.1f}× ({four:.2f} and {one:.2f} lines/s)")


if __name__ == "__main__":
    typer.run(main)
