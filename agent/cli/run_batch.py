"""Takes a batch from its lines to its results, its progress and an exit code."""

import secrets
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from typing import Any, NoReturn

import typer

from agent.batch.lines import Line
from agent.batch.local import Threads
from agent.batch.ordering import Result, results_in_order
from agent.batch.queue import open_queue
from agent.batch.results import open_results
from agent.batch.spreadsheets.writing import results_beside
from agent.cli.options import Flags
from agent.cli.ui.batch_progress import BatchProgress
from agent.cli.ui.display import Display
from agent.cli.ui.output import cannot_write, check_destination, is_stream, print_json, write_result
from agent.core.errors import UsageError
from agent.machines.retry.options import RetryOptions
from agent.machines.shared.arguments import check_commands
from agent.runtime.runner import Runner


def run_batch(
    flags: Flags,
    lines: Iterable[Line],
    total: int,
    *,
    queue: bool = False,
    as_spreadsheet: Callable[[list[Result]], bytes] | None = None,
) -> NoReturn:
    """Every usage error is raised before -o is touched."""
    if output := flags.output_file:
        if is_stream(output):
            raise UsageError("-o needs a regular file, to reuse it; drop -o to use stdout")
        check_destination(output)
    sheet = output if as_spreadsheet else None
    if sheet:
        check_destination(output := results_beside(sheet))
    results: list[Result] = []
    check_commands(flags.local.of(RetryOptions).run, flags.local.of(RetryOptions).check)
    count = 0 if queue else flags.threads(Runner(flags.settings).is_embedded)
    on_screen = not output and sys.stdout.isatty()
    display = Display(quiet=flags.quiet)
    progress = BatchProgress(total, display, results_on_screen=on_screen)
    with closing(display), ExitStack() as stack:
        say = (lambda _: None) if sheet else display.say  # only the old spreadsheet is named
        kept = stack.enter_context(open_results(output, say)) if output else None
        if queue:
            batch_id = kept.batch_id if kept else secrets.token_hex(8)
            performer: Any = stack.enter_context(open_queue(batch_id, progress.warn))
            display.say("queued; the results come from each `agentsm worker` on this database")
        else:
            threads = Threads(count, flags.settings, flags.local, progress.listen, kept)
            performer = stack.enter_context(closing(threads))
        progress.start()
        for result in results_in_order(lines, performer, kept, progress.count):
            if kept:
                kept.write(result)
            else:
                print_json(result)
            results += [result] if sheet else []
        set_aside = kept.set_aside() if kept else 0
    if queue:
        performer.drop_results()

    if sheet and as_spreadsheet:
        try:
            display.say(write_result(sheet, as_spreadsheet(results), executable=False))
        except OSError as error:
            raise UsageError(f"{cannot_write(sheet, error)}; fix that and run again") from None
    if kept and set_aside:
        display.say(f"earlier results that no longer apply: {set_aside:,}, in {kept.earlier}")
    reused = f", {progress.reused:,} reused" if progress.reused else ""
    others = (
        f"; the others are at the top of {sheet}" if sheet and 0 < progress.accepted < total else ""
    )
    display.say(f"{progress.accepted:,} of {total:,} accepted{reused}{others}")
    raise typer.Exit(progress.accepted != total)
