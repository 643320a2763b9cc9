"""`agentsm batch`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import inputs, options
from agent.core.errors import UsageError
from agent.machines.retry.options import RetryOptions

# A queued line carries these settings itself, each under this key.
_IN_THE_LINE = {"max": "max_attempts", "seed": "seed", "require": "require"}


@options.shared(
    "output jobs check characters",
    options.CHARACTER,
    options.RUN,
    options.CHECKED,
    options.MESSAGES,
    first="output jobs model max quiet",
    output="Write the results here. A second run reuses them.",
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
    """Run each job of a JSON Lines file, and write the results in order.

    agentsm batch jobs.jsonl
    agentsm batch jobs.jsonl --jobs 8 -o results.jsonl
    """
    from agent.batch.lines import Setup, count_lines, read_lines
    from agent.batch.local import setup_digest
    from agent.batch.queue import queue_url
    from agent.cli.run_batch import run_batch
    from agent.machines.npc.character.service import NpcService
    from agent.runtime.settings import load_settings

    settings = load_settings(flags.settings)
    flags = replace(flags, local=flags.local.having(RetryOptions, run=inputs.run_command(run)))
    if queue:
        _refuse_the_workers_flags(flags)
    data = inputs.read_source_bytes(file)
    total = count_lines(data, "stdin" if str(file) == "-" else str(file))
    if queue:
        queue_url()
        defaults = {key: getattr(flags.settings, name) for name, key in _IN_THE_LINE.items()}
        lines = read_lines(data, Setup("queue", "queue"), defaults, flags.settings.require)
    else:
        flags.local.once(NpcService)  # so that a wrong file is reported now
        lines = read_lines(data, setup_digest(settings, flags.local), {}, settings.require)
    run_batch(replace(flags, settings=settings), lines, total, queue=queue)


def _refuse_the_workers_flags(flags: options.Flags) -> None:
    own = ((vars(flags.local.of(kind)), vars(kind())) for kind in options.MACHINES_OPTIONS)
    local = [name for given, default in own for name in given if given[name] != default[name]]
    local += ["no_sandbox"] if flags.local.no_sandbox else []
    settings = [name for name in flags.settings.values() if name not in _IN_THE_LINE]
    if refused := ["jobs"] if flags.jobs else local + settings:
        flag = "no-log" if refused[0] == "log" else refused[0].replace("_", "-")
        fix = "workers run no commands" if flag in ("run", "check") else "give it to the worker"
        raise UsageError(f"--{flag} has no effect with --queue; {fix}")
