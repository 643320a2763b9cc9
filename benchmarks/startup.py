"""Start-up cost, as ratios measured in one run."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

AGENTSM = str(Path(sys.executable).with_name("agentsm"))
ROUNDS = 15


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


def main():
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
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
