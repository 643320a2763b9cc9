"""`agentsm graph`."""

from typing import Annotated

import typer

from agent.cli.output import print_result
from agent.core.errors import UsageError

_MACHINES = ("generate", "retry")


def graph(name: Annotated[str, typer.Argument(help=" or ".join(_MACHINES))]) -> None:
    """Print a machine as a Mermaid diagram."""
    if name not in _MACHINES:
        raise UsageError(f"no machine is called {name!r}; use {' or '.join(_MACHINES)}")

    from agent.studio import GRAPHS

    drawing = GRAPHS[name].get_graph().draw_mermaid(with_styles=False)
    print_result(drawing.replace("&nbsp;", "").replace("\t", "    "))
