"""`agentsm batch`."""

import secrets
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent.cli import inputs, options
from agent.cli.flags import cast_of, jobs_of, settings_of
from agent.cli.output import check_destination, is_stream, print_json
from agent.core.errors import UsageError

if TYPE_CHECKING:
    from agent.cli.tally import Tally
    from agent.core.settings import Settings
    from agent.runs.batch.local import Threads

_FOR_THE_WORKER = (
    "jobs run check world lore character characters player model base_url judge_model profile"
    " timeout max_tokens prompts no_sandbox no_log"
)


def batch(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(help='Lines such as {"machine": "retry", "input": "2+2"}. - is stdin.')
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Results. A second run reuses them.",
            readable=False,
        ),
    ] = None,
    jobs: options.Jobs = None,
    queue: Annotated[
        bool, typer.Option("--queue", help="Hand the lines to `agentsm worker`s, and collect them.")
    ] = False,
    check: options.Check = None,
    run: options.RunCommand = None,
    world: options.World = None,
    lore: options.Lore = None,
    character: options.Character = None,
    characters: options.Characters = None,
    player: options.Player = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    judge_model: options.JudgeModel = None,
    profile: options.Profile = None,
    require: options.Require = None,
    max: options.Max = None,
    timeout: options.Timeout = None,
    max_tokens: options.MaxTokens = None,
    seed: options.Seed = None,
    prompts: options.Prompts = None,
    no_sandbox: options.NoSandbox = False,
    no_log: options.NoLog = False,
    quiet: options.Quiet = False,
    debug: options.Debug = False,
) -> None:
    """Run many lines, and write one JSON result for each, in order."""
    from agent.cli.tally import Tally
    from agent.runs.batch.lines import count_lines, read_lines
    from agent.runs.batch.ordering import results_in_order
    from agent.runs.batch.queue import open_queue, queue_url
    from agent.runs.batch.results import open_results
    from agent.runs.batch.setup import setup_digest

    flags = context.params | {"run": inputs.run_command(run), "check": check or None}
    settings = settings_of(flags)
    output = None if output == Path("-") else output
    _check_flags(flags, output)
    data = inputs.read_source_bytes(file)
    total = count_lines(data, "stdin" if str(file) == "-" else str(file))
    tally = Tally(total, quiet=quiet, results_on_screen=not output and sys.stdout.isatty())
    defaults = {"max_attempts": max, "seed": seed, "require": require}

    with ExitStack() as stack:
        threads = None if queue else _threads(flags, settings, tally)
        if queue:
            queue_url()  # before -o is touched
        setup = "queue" if queue else setup_digest(settings, flags)
        kept = stack.enter_context(open_results(output)) if output else None
        if threads:
            performer: Any = stack.enter_context(closing(threads))
        else:
            batch_id = kept.batch_id if kept else secrets.token_hex(8)
            performer = stack.enter_context(open_queue(batch_id, tally.warn))
            tally.say("queued; the results come from each `agentsm worker` on this database")
        stack.enter_context(tally)
        lines = read_lines(data, setup, defaults if queue else {})
        for result in results_in_order(lines, performer, kept, tally.count):
            kept.write(result) if kept else print_json(result)
    if queue:
        performer.drop_results()

    reused = f", {tally.reused:,} reused" if tally.reused else ""
    tally.say(f"{tally.accepted:,} of {total:,} accepted{reused}")
    raise typer.Exit(tally.accepted != total)


def _check_flags(flags: dict[str, Any], output: Path | None) -> None:
    for name in _FOR_THE_WORKER.split():
        if flags["queue"] and flags[name] not in (None, False):
            fix = "workers run no commands" if name in ("run", "check") else "give it to the worker"
            raise UsageError(f"--{name.replace('_', '-')} has no effect with --queue; {fix}")
    if output:
        if is_stream(output):
            raise UsageError("-o needs a regular file, to reuse it; drop -o to use stdout")
        check_destination(output)


def _threads(flags: dict[str, Any], settings: "Settings", tally: "Tally") -> "Threads":
    from agent.runs.batch.local import Threads
    from agent.runs.given_checks import check_commands
    from agent.runs.jobs import AnyJob
    from agent.runs.performing import Stage
    from agent.runs.runner import Run

    check_commands(flags["run"], flags["check"] or ())

    def new_run(job: AnyJob) -> Run:
        return Run(job.settings(settings), emit=tally.listen, no_sandbox=flags["no_sandbox"])

    stage = Stage(cast_of(flags), flags["run"], flags["check"] or ())
    return Threads(jobs_of(flags, Run(settings).is_embedded), stage, new_run)
