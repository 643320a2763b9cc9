"""`agentsm batch`."""

import secrets
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from agent.cli import inputs, options
from agent.cli.ui.output import check_destination, is_stream, print_json
from agent.core.errors import UsageError
from agent.core.local_options import LocalOptions

# A queued line carries these settings itself, each under this key.
_IN_THE_LINE = {"max": "max_attempts", "seed": "seed", "require": "require"}


@options.shared(
    "output jobs check characters",
    options.CHARACTER,
    options.RUN,
    options.CHECKED,
    options.MESSAGES,
    output="Results. A second run reuses them.",
)
def batch(
    flags: options.Flags,
    file: Annotated[
        Path, typer.Argument(help='Lines such as {"machine": "retry", "input": "2+2"}. - is stdin.')
    ],
    queue: Annotated[
        bool, typer.Option("--queue", help="Hand the lines to `agentsm worker`s, and collect them.")
    ] = False,
    run: options.RunCommand = None,
) -> None:
    """Run many lines, and write one JSON result for each, in order."""
    from agent.batch.lines import count_lines, read_lines
    from agent.batch.local import Threads, setup_digest
    from agent.batch.ordering import results_in_order
    from agent.batch.queue import open_queue, queue_url
    from agent.batch.results import open_results
    from agent.cli.ui.batch_progress import BatchProgress
    from agent.machines.npc.service import NpcService
    from agent.machines.shared.arguments import check_commands
    from agent.runtime.runner import Runner
    from agent.runtime.settings import load_settings

    settings = load_settings(flags.settings)
    local = replace(flags.local, run=inputs.run_command(run))
    output = None if flags.output == Path("-") else flags.output
    if queue:
        _refuse_the_workers_flags(replace(flags, local=local))
    if output:
        if is_stream(output):
            raise UsageError("-o needs a regular file, to reuse it; drop -o to use stdout")
        check_destination(output)
    data = inputs.read_source_bytes(file)
    total = count_lines(data, "stdin" if str(file) == "-" else str(file))
    on_screen = not output and sys.stdout.isatty()
    progress = BatchProgress(total, quiet=flags.quiet, results_on_screen=on_screen)
    if queue:  # all that can be refused is, before -o is touched
        queue_url()
        defaults = {key: getattr(flags.settings, name) for name, key in _IN_THE_LINE.items()}
        lines = read_lines(data, "queue", defaults)
    else:
        check_commands(local.run, local.check)
        local.once(NpcService)
        count = flags.threads(Runner(settings).is_embedded)
        lines = read_lines(data, setup_digest(settings, local), {})

    with ExitStack() as stack:
        kept = stack.enter_context(open_results(output)) if output else None
        if queue:
            batch_id = kept.batch_id if kept else secrets.token_hex(8)
            performer: Any = stack.enter_context(open_queue(batch_id, progress.warn))
            progress.say("queued; the results come from each `agentsm worker` on this database")
        else:
            threads = Threads(count, partial(Runner, settings, local, progress.listen))
            performer = stack.enter_context(closing(threads))
        stack.enter_context(progress)
        for result in results_in_order(lines, performer, kept, progress.count):
            kept.write(result) if kept else print_json(result)
    if queue:
        performer.drop_results()

    reused = f", {progress.reused:,} reused" if progress.reused else ""
    progress.say(f"{progress.accepted:,} of {total:,} accepted{reused}")
    raise typer.Exit(progress.accepted != total)


def _refuse_the_workers_flags(flags: options.Flags) -> None:
    local = (
        name for name, value in vars(flags.local).items() if value != vars(LocalOptions())[name]
    )
    settings = (name for name in flags.settings.values() if name not in _IN_THE_LINE)
    for name in (*["jobs"] * bool(flags.jobs), *local, *settings):
        flag = "no-log" if name == "log" else name.replace("_", "-")
        fix = "workers run no commands" if name in ("run", "check") else "give it to the worker"
        raise UsageError(f"--{flag} has no effect with --queue; {fix}")
