"""Compares agentsm with two baselines on one model. docs/benchmarks.md has the method."""

import hashlib
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import agent
from agent.bench import tasks
from agent.bench.tasks import Task
from agent.cli import options
from agent.core.context import Context
from agent.core.errors import AgentError, UsageError
from agent.core.settings import Settings
from agent.runtime.prompts import shipped_prompts
from agent.runtime.runner import Runner
from agent.runtime.settings import load_settings, settings_json
from benchmarks import methods, report
from benchmarks.results import Result, append_result, read_results
from benchmarks.samples import UNSAMPLED, SampleStore, StoredRun

# Suite, method and seed, in the order that they run.
PLAN = [
    ("files", "agentsm", 1),
    ("files", "one-shot", 1),
    *((suite, method, 1) for suite in tasks.TABLE_SUITES for method in ("agentsm", "one-shot")),
    ("shell", "agentsm", 1),
    ("shell", "one-shot", 1),
    ("shell", "opinion-loop", 1),
    ("shell", "no-examples", 1),
    ("shell", "agentsm", 2),
    ("requests", "no-examples", 1),
    ("functions", "agentsm", 1),
    ("functions", "one-shot", 1),
    ("problems", "agentsm", 1),
    ("problems", "one-shot", 1),
    ("functions", "opinion-loop", 1),
    ("problems", "opinion-loop", 1),
]
SIZES = {"functions": 40, "problems": 50}
# The quick tier: agentsm alone, on this many tasks of each suite, with one attempt for each.
QUICK_SIZES = {
    "files": 3,
    "joins": 1,
    "databases": 3,
    "tables": 3,
    "shell": 4,
    "functions": 4,
    "problems": 3,
}
QUICK_ATTEMPTS = 1


@options.shared("model base_url profile judge_model prompts")
def main(
    flags: options.Flags,
    data: Annotated[Path, typer.Option(help="A folder of task files.")] = tasks.SHIPPED,
    out: Annotated[Path, typer.Option(help="Where results are kept.")] = Path("build/bench"),
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="SUITE[:METHOD[:SEED]]", help="Run just this part. Repeatable."),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=1, help="Tasks per suite. Default: 40 functions, 50 problems, all others."
        ),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="agentsm alone, on a few tasks, with one attempt.")
    ] = False,
    rescore: Annotated[
        bool, typer.Option("--rescore", help="Use stored samples only, and ask no model.")
    ] = False,
) -> None:
    """Runs what is not yet in --out, and then writes the table and the chart there."""
    settings = load_settings(
        replace(flags.settings, max=QUICK_ATTEMPTS if quick else None, log=False)
    )
    jobs = list(_jobs(tasks.load(data), only or [], limit, quick))
    label = _load_model(settings, rescore)
    store = SampleStore(out / "samples", label, offline=rescore)
    setup = _setup(label, settings)
    out.mkdir(parents=True, exist_ok=True)
    path = out / "results.jsonl"
    stored = read_results(path)
    done = {(r.task, r.method, r.seed): r for r in stored if r.setup == setup}
    if stored and not done:
        print(f"{path} is from another model, settings or code; scoring again", file=sys.stderr)

    def result_of(task: Task, method: str, seed: int) -> Result:
        key = task.key, method, seed
        if key not in done:
            first = result_of(task, "one-shot", seed) if method == "opinion-loop" else None
            # Only the evaluator's verdict counts for these.
            limit = {"max": 1} if task.suite == "requests" else {}
            seeded = replace(settings, seed=seed, **limit)
            done[key] = _measure(task, method, seeded, store, setup, first)
            if done[key].status != UNSAMPLED:
                append_result(path, done[key])
            print(report.progress_line(done[key]), file=sys.stderr)
        return done[key]

    left = sum((task.key, method, seed) not in done for task, method, seed in jobs)
    print(f"{label}: {left} of {len(jobs)} runs to do", file=sys.stderr)
    results = [result_of(*job) for job in jobs]
    print(report.write(results, label, out))


def _jobs(
    suites: dict[str, list[Task]], only: list[str], limit: int | None, quick: bool
) -> Iterator[tuple[Task, str, int]]:
    parts = {f"{suite}:{method}:{seed}:": (suite, method, seed) for suite, method, seed in PLAN}
    for prefix in only:
        if not any(name.startswith(f"{prefix}:") and parts[name][0] in suites for name in parts):
            known = ", ".join(name[:-1] for name in parts if parts[name][0] in suites)
            raise UsageError(f"--only {prefix} names no part of this data; use {known}")
    for name, (suite, method, seed) in parts.items():
        is_wanted = not only or any(name.startswith(f"{prefix}:") for prefix in only)
        if is_wanted and (not quick or (method, seed) == ("agentsm", 1)):
            for task in suites.get(suite, [])[
                : limit or (QUICK_SIZES if quick else SIZES).get(suite)
            ]:
                yield task, method, seed


def _load_model(settings: Settings, rescore: bool) -> str:
    run = Runner(settings, emit=_say_downloads)
    if rescore:
        run.model.ensure_ready()
    else:
        methods.warm_up(run)
    return str(run.model.label)


def _say_downloads(event: dict[str, object]) -> None:
    if event["type"] in ("download", "warning"):
        print(event["message"], file=sys.stderr)


def _setup(label: str, settings: Settings) -> str:
    """Results are reused only while this is the same."""
    digest = hashlib.sha256(f"{label} {settings_json(settings)}".encode())
    here = Path(__file__).parent
    folders = [Path(agent.__file__).parent, shipped_prompts(), here / "prompts", settings.prompts]
    files = [path for folder in filter(None, folders) for path in sorted(folder.rglob("*"))]
    for path in [*files, here / "methods.py"]:
        if path.suffix in (".py", ".jinja", ".toml"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _measure(
    task: Task,
    method: str,
    settings: Settings,
    store: SampleStore,
    setup: str,
    first: Result | None,
) -> Result:
    run = StoredRun(settings, store, task.question.job(with_checks=method == "agentsm"))
    answer = methods.answer(method, run, task.question, (first and first.answer) or "")
    usage = run.budget.usage
    sandbox = Runner(settings).context(Context).sandbox  # with a clock of its own
    return Result(
        setup=setup,
        suite=task.suite,
        source=task.source,
        task=task.key,
        method=method,
        seed=settings.seed or 0,
        status=UNSAMPLED if run.is_unsampled else answer.status,
        right=answer.text is not None and task.is_right(answer.text, sandbox),
        evidence=answer.evidence,
        attempts=answer.attempts,
        tokens=usage.total_tokens + (first.tokens if first else 0),
        seconds=usage.seconds + run.recalled_seconds + (first.seconds if first else 0),
        answer=answer.text,
        error=answer.error,
        doubts=answer.doubts,
    )


if __name__ == "__main__":
    try:
        typer.run(main)
    except (AgentError, OSError) as error:
        sys.exit(f"error: {error}")
