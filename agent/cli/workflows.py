"""The flag with which `serve`, `mcp` and `worker` offer the user's own machines."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from agent.cli.options import Flags
from agent.cli.ui.output import stdout_to_stderr

if TYPE_CHECKING:
    from agent.runtime.cases import ServedWorkflow

Workflows = Annotated[
    list[str] | None,
    typer.Option("--workflow", metavar="[NAME=]FILE", help="A workflow of your own. Repeatable."),
]


def load(references: list[str] | None, flags: Flags) -> list["ServedWorkflow"]:
    if not references:
        return []
    from agent.runtime.cases import served_workflows

    local = replace(flags.local, around_user_code=stdout_to_stderr)
    return served_workflows(references, flags.settings, local)
