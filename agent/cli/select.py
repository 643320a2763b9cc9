"""`agentsm select`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agent.cli import inputs, options
from agent.cli.delivery import Machine, cost_of, run_machine
from agent.cli.display import Display
from agent.core.errors import UsageError
from agent.core.outcome import Outcome
from agent.core.text import one_line

if TYPE_CHECKING:
    from agent.runs.runner import Run


def select(
    context: typer.Context,
    page: Annotated[str | None, typer.Argument(help="An HTML file. - reads it from stdin.")] = None,
    want: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="The text of an element to match. Give two or more."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option("--not", metavar="TEXT", help="The text of one to leave out. Repeatable."),
    ] = None,
    extract: Annotated[
        bool, typer.Option("--extract", help="Print the matched texts, one to a line.")
    ] = False,
    agent: Annotated[
        bool, typer.Option("--agent", help="Let the model find the selector, and not code.")
    ] = False,
    output: options.Output = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    profile: options.Profile = None,
    max: Annotated[
        int | None, typer.Option("--max", metavar="N", help="The model's most steps. Default: 15.")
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
    """Find one CSS selector for some elements of a page, and the others of their kind."""

    def start(run: "Run", _: Display) -> Outcome:
        from agent.runs.selecting import run_select

        if page is None and inputs.on_terminal():
            raise UsageError("no page given; pass an HTML file, or pipe one in")
        if page and page.startswith(("http://", "https://")):
            raise UsageError("select reads a file and not a URL; use `curl -sL URL | agentsm …`")
        source = inputs.read_source_bytes(Path(page or "-"))
        found = run_select(run, source, want or (), exclude or (), agent=agent, max_steps=max)
        if extract and found.status == "success":
            return replace(found, result="".join(f"{text}\n" for text in found.details["texts"]))
        return found

    run_machine(context.params, Machine(start, _summarise, attempt_name="step"))


def _summarise(display: Display, outcome: Outcome) -> None:
    if texts := outcome.details["texts"]:
        last = f", to {one_line(texts[-1], 40)!r}" if len(texts) > 1 else ""
        display.say(f"{len(texts):,} matched, from {one_line(texts[0], 40)!r}{last}", "green")
    if outcome.model:
        display.say(
            f"step {outcome.attempts} of {outcome.max_attempts} · {cost_of(outcome)}",
            "dim",
        )
