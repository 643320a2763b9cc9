"""`agentsm undo`."""

from typing import Annotated

import typer

from agent.cli import options
from agent.cli.run_command import Command


@options.shared(
    "no_log json",
    options.MESSAGES,
    first="yes json",
    no_log="Record no run. It can still be undone.",
    json="Print the whole plan as one JSON object.",
)
def undo(
    flags: options.Flags,
    run_id: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="A run's id, or its start. Default: the last change."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Carry out the plan unasked.")] = False,
) -> None:
    """Put back the files that apply changed, or that -o replaced.

    agentsm undo
    agentsm undo 3f9c --yes
    """
    with (command := Command(flags)).running(lambda *_: None):
        from agent.cli.ui.plan import perform

        perform(command, "undo", yes, change_id=run_id)
