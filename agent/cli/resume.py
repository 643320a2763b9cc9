"""`agentsm resume`."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent.cli import inputs, options
from agent.cli.delivery import Machine, run_machine, say_cost
from agent.cli.display import Display
from agent.cli.run_file import load_quietly, terminal_lent
from agent.core.errors import UsageError
from agent.core.outcome import Outcome
from agent.core.text import one_line, printable

if TYPE_CHECKING:
    from agent.runs.runner import Run


def resume(
    context: typer.Context,
    run_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Default: the newest unfinished run.")
    ] = None,
    max: Annotated[
        int | None, typer.Option("--max", metavar="N", help="A new, higher limit on its attempts.")
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Repeat an interrupted command or function.")
    ] = False,
    output: options.Output = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    timeout: options.Timeout = None,
    max_tokens: options.MaxTokens = None,
    best_effort: options.BestEffort = False,
    no_sandbox: options.NoSandbox = False,
    json: options.Json = False,
    events: options.Events = False,
    quiet: options.Quiet = False,
    debug: options.Debug = False,
) -> None:
    """Go on with a run that was stopped, without paying again for what it had done."""
    from agent.runs import resuming
    from agent.runs.about import Resuming
    from agent.runs.record import Record
    from agent.runs.stored_settings import settings_to_resume
    from agent.runs.workflow import settings_of

    flags = dict(context.params)
    if output and output != Path("-"):
        flags["output"] = output.absolute()  # the run may move to the folder that it began in
    ask_consent = partial(_ask_consent, yes)
    record: Any = None
    agent: Any = None

    def defaults() -> dict[str, Any]:
        nonlocal record, agent
        record = Record(resuming.run_to_resume(run_id, max is not None))
        record.claim()
        earlier = resuming.check_resumable(record, max)
        if earlier.status == "success":
            return {}
        resuming.prepare_place(earlier, ask_consent)
        agent = load_quietly(earlier.request["file"]) if earlier.machine == "run" else None
        settings = settings_to_resume(
            earlier.settings, flags, agent and settings_of(agent)["model"]
        )
        return settings | {"log": True, "record": record, "resuming": Resuming(max, ask_consent)}

    def start(run: "Run", display: Display) -> Outcome:
        earlier = record.earlier
        if earlier.status == "success":
            display.say(f"run {record.run_id} was already accepted")
            accepted: Outcome = earlier.outcome
            return accepted
        display.say(f"resuming {earlier.machine} run {record.run_id}")
        return resuming.resume(run, earlier, agent, max, partial(terminal_lent, display))

    machine = Machine(
        start,
        say_cost,
        how_to_check="a check, and start a new run",
        executable=lambda: record.earlier.machine == "generate",
        defaults=defaults,
    )
    try:
        run_machine(flags, machine)
    finally:
        if record:
            record.release()


def _ask_consent(given: bool, what: str) -> None:
    if given:
        return
    if inputs.on_terminal():
        print(f"{printable(what)}.\nGo on? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise UsageError(f"{one_line(what, 1000)}; add --yes to go on")
