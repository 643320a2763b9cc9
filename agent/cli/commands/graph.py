"""`agentsm graph`."""

from typing import Annotated

import typer

from agent.cli.ui.output import print_result, stdout_to_stderr
from agent.core.errors import UsageError
from agent.core.local_options import LocalOptions
from agent.machines.workflow.options import WorkflowOptions

_FILE = "a Python file with a WorkflowAgentBuilder"


def graph(name: Annotated[str, typer.Argument(help=f"A machine's name, or {_FILE}")]) -> None:
    """Print a machine as a Mermaid diagram.

    agentsm graph retry
    agentsm graph refund_desk.py
    """
    from agent.machines.registry import load_machine, served_machines

    if name.isidentifier() and name not in served_machines():
        known = ", ".join(served_machines())
        raise UsageError(f"no machine is called {name!r}; use {known}, or {_FILE}")
    machine = load_machine(name if name in served_machines() else "run")
    print_result(
        machine.draw(
            LocalOptions(around_user_code=stdout_to_stderr).having(WorkflowOptions, file=name)
        )
    )
