"""Turns results into Markdown tables and a chart. Every interval is 95%."""

import math
import random
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from statistics import NormalDist, median
from typing import TypeVar

from agent.bench.tasks import QUESTION_SUITES
from benchmarks.results import DOUBTS, Result
from benchmarks.samples import UNSAMPLED

K = TypeVar("K", bound=Hashable)
Runs = Sequence[Result]

_NAMES = {
    "one-shot": "one shot",
    "opinion-loop": "opinion loop",
    "no-examples": "agentsm, no examples",
    "agentsm": "agentsm",
}
_TIMED = {
    "files": "file job",
    "joins": "table job",
    "databases": "question on a database",
    "tables": "question on a table",
}
_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 2000


def wilson(hits: int, total: int) -> tuple[float, float]:
    middle = (hits + _Z**2 / 2) / (total + _Z**2)
    reach = _Z / (total + _Z**2) * math.sqrt(hits * (total - hits) / total + _Z**2 / 4)
    return max(0.0, middle - reach), min(1.0, middle + reach)


def _share(hits: int, total: int) -> str:
    if not total:
        return "none accepted"
    low, high = wilson(hits, total)
    return f"{hits}/{total}, {hits / total:.0%} ({low * 100:.0f} to {high * 100:.0f})"


def _solved(runs: Runs) -> tuple[int, int]:
    return sum(run.right for run in runs), len(runs)


def _precision(runs: Runs) -> tuple[int, int]:
    return _solved([run for run in runs if run.accepted])


def _per_solved(runs: Runs, field: str) -> float:
    """Failed runs are paid for too."""
    solved, _ = _solved(runs)
    return sum(getattr(run, field) for run in runs) / solved if solved else math.inf


def _cost(runs: Runs, field: str) -> str:
    """The interval is a bootstrap over tasks, which keeps a task's seeds together."""
    tasks = list(_grouped(runs, lambda run: run.task).values())
    chance = random.Random(0)
    draws = sorted(
        _per_solved([run for task in chance.choices(tasks, k=len(tasks)) for run in task], field)
        for _ in range(_RESAMPLES)
    )
    cut = _RESAMPLES // 40
    value, low, high = (
        "∞" if math.isinf(each) else f"{each:,.0f}"
        for each in (_per_solved(runs, field), draws[cut], draws[-cut - 1])
    )
    return f"{value} ({low} to {high})"


def _grouped(runs: Runs, key: Callable[[Result], K]) -> dict[K, list[Result]]:
    groups: dict[K, list[Result]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return groups


def _by_source_and_method(runs: Runs) -> dict[str, dict[str, list[Result]]]:
    tasks = [run for run in runs if run.suite != "requests"]
    return {
        source: _grouped(
            sorted(some, key=lambda run: list(_NAMES).index(run.method)), lambda run: run.method
        )
        for source, some in _grouped(tasks, lambda run: run.source).items()
    }


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


def _methods_table(runs: Runs) -> str:
    heads = ["Tasks", "Method", "Solved", "Precision", "Tokens per solved", "Seconds per solved"]
    rows = [
        [
            *(source, _NAMES[method], _share(*_solved(some)), _share(*_precision(some))),
            *(_cost(some, "tokens"), _cost(some, "seconds")),
        ]
        for source, methods in _by_source_and_method(runs).items()
        for method, some in methods.items()
    ]
    return _table(heads, rows)


def _evidence_table(runs: Runs) -> str:
    accepted = [run for run in runs if run.evidence and run.suite != "requests"]
    levels = _grouped(accepted, lambda run: str(run.evidence))
    rows = [[f"`{level}`", _share(*_solved(some))] for level, some in levels.items()]
    return _table(["Evidence", "Right"], rows)


def _doubts_table(runs: Runs) -> str:
    others = ("requests", "problems", *QUESTION_SUITES)
    scripts = [run for run in runs if run.evidence and run.suite not in others]
    rows = [
        [f"`{key}`"]
        + [_share(*_solved([r for r in scripts if (key in r.doubts) == has])) for has in (1, 0)]
        for key in DOUBTS
    ]
    return _table(["Accepted scripts", "Right with it", "Right without"], rows)


def _other_lines(runs: Runs) -> list[str]:
    groups = _grouped(runs, lambda run: (run.suite, run.method))
    lines = []
    for suite, what in (("shell", "shell tasks"), ("requests", "vague or impossible requests")):
        if some := groups.get((suite, "no-examples")):
            rejected = sum(run.status == "rejected" for run in some)
            lines.append(f"The evaluator rejected {rejected} of {len(some)} {what}.")
    ours, theirs = (groups.get(("shell", method), []) for method in ("agentsm", "opinion-loop"))
    if _solved(ours)[0] and _solved(theirs)[0]:
        ratio = _per_solved(ours, "seconds") / _per_solved(theirs, "seconds")
        lines.append(f"Seconds per solved shell task: {ratio:.2f}× the opinion loop's.")
    ours, theirs = (groups.get(("functions", method), []) for method in ("agentsm", "one-shot"))
    if len(ours) == len(theirs) and _solved(theirs)[0]:
        lines.append(f"Functions solved: {_solved(ours)[0] / _solved(theirs)[0]:.2f}× one shot.")
    for suite, what in _TIMED.items():
        plain = {run.task: run.seconds for run in groups.get((suite, "one-shot"), [])}
        solved = [run for run in groups.get((suite, "agentsm"), []) if run.right]
        if ratios := [run.seconds / plain[run.task] for run in solved if plain.get(run.task)]:
            lines.append(f"The median solved {what} took {median(ratios):.1f}× one plain reply.")
    if unsampled := sum(run.status == UNSAMPLED for run in runs):
        lines.append(f"{unsampled} runs need samples that are not stored, and count as unsolved.")
    return lines


def _draw(runs: Runs, model: str, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    sources = _by_source_and_method(runs)
    heights = [len(methods) for methods in sources.values()]
    figure = Figure(figsize=(8, 0.9 + 0.3 * sum(heights) + 0.4 * len(heights)), layout="tight")
    grid = figure.subplots(
        len(sources), 2, sharex=True, sharey="row", squeeze=False, height_ratios=heights
    )
    for row, (source, methods) in zip(grid, sources.items(), strict=True):
        for axes, name, measure in zip(
            row, ("solved", "precision"), (_solved, _precision), strict=True
        ):
            for method, some in methods.items():
                hits, total = measure(some)
                share, (low, high) = (hits / total, wilson(hits, total)) if total else (0, (0, 0))
                axes.barh(
                    _NAMES[method],
                    100 * share,
                    xerr=[[100 * max(0, share - low)], [100 * max(0, high - share)]],
                    color="#2a7ab0" if "agentsm" in _NAMES[method] else "#b0b0b0",
                )
            axes.set_title(f"{source}: {name}, %", loc="left", fontsize=10)
            axes.set_xlim(0, 100)
            axes.spines[["top", "right"]].set_visible(False)
        row[0].invert_yaxis()
    figure.suptitle(f"{model}, with 95% intervals", parse_math=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "agentsm"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def progress_line(run: Result) -> str:
    verdict = "right" if run.right else "WRONG" if run.accepted else run.status
    name = run.task.partition("@")[0]
    return f"{name} {run.method}: {verdict}, attempt {run.attempts}, {run.seconds:.0f} s"


def write(runs: Runs, model: str, folder: Path) -> str:
    parts = [
        f"Model: {model}",
        _methods_table(runs),
        _evidence_table(runs),
        _doubts_table(runs),
        *_other_lines(runs),
    ]
    text = "\n\n".join(parts)
    (folder / "report.md").write_text(text + "\n", "utf-8")
    if _by_source_and_method(runs):
        _draw(runs, model, folder / "chart.svg")
    return text
