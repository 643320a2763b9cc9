"""Start-up cost as ratios measured in one run, and the engine's memory. Takes a model name."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from agent.core.text import size_text
from agent.models.engine import running_engines, stop_engines

AGENTSM = str(Path(sys.executable).with_name("agentsm"))
ROUNDS = 15
MOST_ENGINE_BYTES = 3.5e9


def command(*words):
    return lambda: subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=True)


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def report(name, figure, met):
    print(f"{name}: {figure}: {'met' if met else 'MISSED'}", flush=True)
    return met


def compare(name, ours, baseline, target, count=ROUNDS):
    """Taken in turns, so that a busy machine slows both alike. The first round warms caches."""
    rounds = [(seconds(ours), seconds(baseline)) for _ in range(count + 1)][1:]
    mine, theirs = map(statistics.median, zip(*rounds, strict=True))
    figure = f"{mine:.3f} s / {theirs:.3f} s = {mine / theirs:.2f}x (target {target}x)"
    return report(name, figure, mine / theirs <= target)


def peak_memory(pid):
    status = Path(f"/proc/{pid}/status")
    if not status.exists():
        return psutil.Process(pid).memory_info().rss
    return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024


def measure_engine(model):
    def ask(task):
        return command(AGENTSM, "retry", task, "--model", model, "--check", "cat", "--seed", "1")

    stop_engines()
    cold = seconds(ask("Say hello."))
    [engine] = running_engines()
    warm = seconds(ask("Say goodbye."))
    reused = running_engines() == [engine]
    report("second command", f"{warm:.1f} s after {cold:.1f} s, on the same engine", reused)
    # Long, unrelated prompts fill the slots and the prompt cache.
    for word in ("apple", "river", "stone", "cloud", "tiger", "piano"):
        ask(f"Say the word that repeats here: {f'{word} ' * 700}")()
    peak = peak_memory(engine.pid)
    return report("engine's peak memory", size_text(peak), peak < MOST_ENGINE_BYTES) and reused


def main(model="local:smollm2-1.7b"):
    results = [
        compare(
            "agentsm --help",
            command(AGENTSM, "--help"),
            command(sys.executable, "-c", "import typer, rich.console"),
            2,
        ),
        compare(
            "agentsm retry 2+2",
            command(AGENTSM, "retry", "2+2"),
            command(sys.executable, "-c", "import langgraph.graph"),
            1.3,
        ),
        measure_engine(model),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
