"""`agentsm graph`."""

from typing import Annotated

import typer

from agent.cli.output import print_result
from agent.cli.run_file import load_quietly
from agent.core.errors import UsageError

_GRAPHS = ("generate", "retry", "npc")
_CHOICES = f"{', '.join(_GRAPHS)}, select, or a Python file with a WorkflowAgentBuilder"


def graph(name: Annotated[str, typer.Argument(help=_CHOICES)]) -> None:
    """Print a machine as a Mermaid diagram."""
    if name in _GRAPHS:
        from agent.studio import GRAPHS

        drawing = GRAPHS[name].get_graph().draw_mermaid(with_styles=False)
        print_result(drawing.replace("&nbsp;", "").replace("\t", "    "))
        return
    if name != "select" and name.isidentifier():
        raise UsageError(f"no machine is called {name!r}; use {_CHOICES}")

    from agent.graphs.select.graph import build_gate
    from agent.graphs.select.nodes import Functions
    from agent.graphs.workflow.drawing import draw
    from agent.runs.workflow import gate_of

    gate = build_gate(Functions) if name == "select" else gate_of(load_quietly(name))
    print_result(draw(gate))
