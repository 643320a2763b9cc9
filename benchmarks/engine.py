"""The engine's speed against a native build and when busy, its memory, and a run's profile."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated

import psutil
import typer

from agent.bench.tasks import SHIPPED
from agent.core.budget import Budget
from agent.core.events import discard
from agent.core.settings import Settings
from agent.core.text import size_text
from agent.models.downloads import LocalModel, obtain
from agent.models.engine import running_engines, stop_engines, use_engine
from agent.models.engine_builds import Build, builds_to_try
from agent.models.engine_client import EngineClient
from agent.models.engine_speed import Speed, measure_speed
from agent.runtime.settings import load_settings
from benchmarks.startup import AGENTSM, command, report, seconds

MAX_ENGINE_BYTES = 3.5e9
PROFILED_JOBS = 2
_TICK = 0.05  # seconds; CPU time is counted in hundredths


def _speed(model: LocalModel, builds: list[Build], *, busy: bool = False) -> Speed:
    budget = Budget(1800)
    with use_engine(model, builds, budget, discard) as engine:
        spinner = subprocess.Popen([sys.executable, "-c", "while True: pass"]) if busy else None
        try:
            return measure_speed(EngineClient(engine, budget))
        finally:
            if spinner:
                spinner.kill()
                spinner.wait()
            stop_engines(model.path)


def _native_speed(model: LocalModel, program: Path, threads: int) -> tuple[float, float]:
    """From llama.cpp's own benchmark, with its own defaults: a prompt, and four samples of it."""
    sizes = ["-npp", "256", "-ntg", "40", "-npl", "4", "-pps", "-kvu", "-c", "2048"]
    options = ["-m", str(model.path), "-t", str(threads), *sizes, "--output-format", "jsonl"]
    printed = subprocess.run([program, *options], capture_output=True, text=True, check=True)
    lines = (printed.stdout + printed.stderr).splitlines()
    row = json.loads(next(line for line in lines if line.startswith("{")))
    return row["speed_pp"], row["speed_tg"]


def _against(name: str, ours: Speed, theirs: tuple[float, float], target: float) -> bool:
    pairs = zip(("prompt", "four samples"), (ours.prompt, ours.four_samples), theirs, strict=True)
    met = [
        report(f"{name}, {work}", f"{a:.1f} / {b:.1f} tokens/s = {a / b:.2f}x", a / b >= target)
        for work, a, b in pairs
    ]
    return all(met)


def _peak_memory(pid: int) -> int:
    status = Path(f"/proc/{pid}/status")
    if not status.exists():
        return psutil.Process(pid).memory_info().rss
    return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024


def _is_reused(model: str) -> bool:
    def ask(task: str) -> float:
        options = ["--model", model, "--check", "cat", "--seed", "1", "--no-log"]
        return seconds(command(AGENTSM, "retry", task, *options))

    cold = ask("Say hello.")
    [engine] = running_engines()
    warm = ask("Say goodbye.")
    reused = running_engines() == [engine]
    return report("second command", f"{warm:.1f} s after {cold:.1f} s, on the same engine", reused)


def _profile_runs(model: str) -> bool:
    """The share of whole commands in which the engine uses no CPU."""
    engine = psutil.Process(running_engines()[0].pid)
    ticks = idle = 0
    for line in (SHIPPED / "file-jobs.jsonl").read_text("utf-8").splitlines()[:PROFILED_JOBS]:
        job = json.loads(line)
        options = ["--examples", "/dev/stdin", "--model", model, "--seed", "1", "--max", "1"]
        with subprocess.Popen(
            [AGENTSM, "generate", job["requirement"], *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as process:
            process.stdin.write(json.dumps(job["examples"]).encode())
            process.stdin.close()
            while process.poll() is None:
                used = sum(engine.cpu_times()[:2])
                time.sleep(_TICK)
                ticks += 1
                idle += sum(engine.cpu_times()[:2]) - used < _TICK / 4
    figure = f"{idle * _TICK:.1f} s / {ticks * _TICK:.1f} s = {idle / ticks:.1%}"
    return report("outside the engine", figure, idle / ticks < 0.05)


def main(
    model: Annotated[str | None, typer.Option(help="A catalog name or a GGUF file.")] = None,
    native: Annotated[
        Path | None, typer.Option(help="A llama-batched-bench that was built for this CPU.")
    ] = None,
) -> None:
    local, builds = obtain(model, discard), builds_to_try(load_settings(Settings()).engine)
    stop_engines()
    print(f"{local.name} on {builds[0].label}", flush=True)
    ours = _speed(local, builds)
    idle = ours.prompt, ours.four_samples
    results = [_against("beside a busy process", _speed(local, builds, busy=True), idle, 0.5)]
    if native:
        theirs = _native_speed(local, native, psutil.cpu_count() or 1)
        results.append(_against("against the native build", ours, theirs, 0.9))
        _against("the bundled engine against it", _speed(local, [Build()]), theirs, 0.9)
    name = f"local:{model or local.name}"
    results += [_is_reused(name), _profile_runs(name)]
    peak = _peak_memory(running_engines()[0].pid)
    results.append(report("engine's peak memory", size_text(peak), peak < MAX_ENGINE_BYTES))
    raise typer.Exit(0 if all(results) else 1)


if __name__ == "__main__":
    typer.run(main)
