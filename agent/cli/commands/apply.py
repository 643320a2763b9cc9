"""`agentsm apply`."""

import fcntl
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import inputs, options
from agent.cli.run_command import Command

# All that follows the script is the script's, even `--help`.
PARSING = {"allow_interspersed_args": False}


@options.shared(
    "inputs packages timeout no_sandbox no_log json",
    options.MESSAGES,
    first="yes inputs packages json",
    inputs="Another file or folder for the script to see. Repeatable.",
    timeout="For the script. Default: 3600.",
    no_sandbox="Run the script unconfined, on a copy of the files.",
    no_log="Record no run. It can still be undone.",
    json="Print the whole plan as one JSON object.",
)
def apply(
    flags: options.Flags,
    script: Annotated[Path, typer.Argument(help="A Python file. agentsm's flags come before it.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(help="The script's own. It sees the files and folders that they name."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Carry out the plan unasked.")] = False,
) -> None:
    """Show what a script would do to your files, and do it if you say yes.

    agentsm apply tidy.py photos/
    agentsm apply --yes --input names.csv tidy.py photos/ --lower
    """
    with (command := Command(flags)).running(lambda *_: None):
        from agent.cli.ui.plan import perform

        if misplaced := {"--yes", "--json"} & {*(arguments or ())}:
            command.display.warn(f"{min(misplaced)} follows the script, so it is the script's")
        command.display.show_activity("running the script on a private view")
        perform(command, "apply", yes, script=script, arguments=arguments or (), stdin=_stdin())


def _stdin() -> int | None:
    """A pipe or a file is passed on, unless the script could write through it."""
    if not inputs.stdin_holds_data():
        return None
    access = fcntl.fcntl(sys.stdin, fcntl.F_GETFL) & os.O_ACCMODE
    return sys.stdin.fileno() if access == os.O_RDONLY else None
