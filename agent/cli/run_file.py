"""`agentsm run`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent.cli import inputs, options
from agent.cli.delivery import Machine, cost_of, run_machine
from agent.cli.display import Display
from agent.cli.output import stdout_to_stderr
from agent.core.errors import UsageError
from agent.core.outcome import Outcome

if TYPE_CHECKING:
    from agent.runs.runner import Run
    from agent.runs.workflow import WorkflowAgent


def run(
    context: typer.Context,
    machine: Annotated[
        str, typer.Argument(help="A Python file with a WorkflowAgentBuilder, or FILE:VARIABLE.")
    ],
    goal: Annotated[
        str | None,
        typer.Argument(help="What to do, unless the file says so itself. - reads it from stdin."),
    ] = None,
    output: options.Output = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    profile: options.Profile = None,
    max: Annotated[
        int | None,
        typer.Option("--max", metavar="N", help="The most steps. Default: the file's, or 100."),
    ] = None,
    timeout: options.Timeout = None,
    max_tokens: options.MaxTokens = None,
    seed: options.Seed = None,
    prompts: options.Prompts = None,
    no_log: options.NoLog = False,
    json: options.Json = False,
    events: options.Events = False,
    quiet: options.Quiet = False,
    debug: options.Debug = False,
) -> None:
    """Run your own machine, whose state decides which functions the model may call."""
    loaded = cache(partial(load_quietly, machine))

    def defaults() -> dict[str, Any]:
        from agent.runs.workflow import settings_of

        # The file's timeout is for one step, and its URL is for its own model.
        overruled = {"timeout", "base_url"} if model else {"timeout"}
        return {k: v for k, v in settings_of(loaded()).items() if k not in overruled}

    def start(started: "Run", display: Display) -> Outcome:
        from agent.runs.workflow import run_workflow

        text = goal
        if goal == "-":
            text = inputs.read_source(Path("-"))
        elif goal is None and not loaded().messages:
            text = inputs.main_text(None, "What is the goal?", "Win the game.")
        elif goal is None and inputs.stdin_holds_data():
            display.warn("stdin was not read. To make it the goal, add - after the file")
        if text is not None and not text.strip():
            raise UsageError("no goal given; pass some text after the file")
        lent = partial(terminal_lent, display)
        return run_workflow(started, loaded(), machine, text and text.strip(), max, lent)

    run_machine(context.params, Machine(start, _summarise, defaults=defaults, attempt_name="step"))


def load_quietly(reference: str) -> "WorkflowAgent":
    from agent.runs.machine_file import load_agent

    with stdout_to_stderr():
        return load_agent(reference)


@contextmanager
def terminal_lent(display: Display) -> Iterator[None]:
    display.close()  # the live line would write over a function's prompt
    try:
        with stdout_to_stderr():
            yield
    except SystemExit as ending:  # its code could be 0, though no end state was reached
        raise UsageError(
            "a function of the machine exited; return an end state instead"
        ) from ending


def _summarise(display: Display, outcome: Outcome) -> None:
    display.say(
        f"{outcome.details['state']} · step {outcome.attempts} of {outcome.max_attempts}"
        f" · {cost_of(outcome)}",
        "red" if outcome.exit_code else "green",
    )
