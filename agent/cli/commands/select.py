"""`agentsm select`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import inputs, options
from agent.cli.run_command import Command, cost_of
from agent.cli.ui.display import Display
from agent.core.errors import UsageError
from agent.core.outcome import Outcome
from agent.core.text import one_line


@options.shared("output", options.RUN, options.RESULT, max="The model's most steps. Default: 15.")
def select(
    flags: options.Flags,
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
) -> None:
    """Find one CSS selector for some elements of a page, and the others of their kind."""
    with (command := Command(flags)).running(_summarise, attempt_name="step"):
        from agent.machines.select.machine import SelectRequest
        from agent.machines.select.page import decoded

        if page is None and inputs.on_terminal():
            raise UsageError("no page given; pass an HTML file, or pipe one in")
        if page and page.startswith(("http://", "https://")):
            raise UsageError("select reads a file and not a URL; use `curl -sL URL | agentsm …`")
        html = decoded(inputs.read_source_bytes(Path(page or "-")))
        fields = {"input": html, "want": want or [], "not": exclude or [], "agent": agent}
        request = SelectRequest.model_validate(fields | {"max_attempts": flags.settings.max})
        command.perform("select", request)
        if extract and (found := command.outcome).status == "success":
            texts = "".join(f"{text}\n" for text in found.details["texts"])
            command.outcome = replace(found, result=texts)


def _summarise(display: Display, outcome: Outcome) -> None:
    if texts := outcome.details["texts"]:
        last = f", to {one_line(texts[-1], 40)!r}" if len(texts) > 1 else ""
        display.say(f"{len(texts):,} matched, from {one_line(texts[0], 40)!r}{last}", "green")
    if outcome.model:
        display.say(
            f"step {outcome.attempts} of {outcome.max_attempts} · {cost_of(outcome)}",
            "dim",
        )
