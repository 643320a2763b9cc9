"""INIT → SELECTED_NON_EMPTY → VALIDATED → DONE. Any new selector has to be validated again."""

from typing import Any

from agent.machines.select.nodes import Functions
from agent.machines.workflow.gate import Gate, by_name


def build_gate(functions: Functions | type[Functions]) -> Gate:
    """The class itself will do for a drawing."""
    f: Any = functions
    states = {
        "INIT": {f.focus, f.select},
        "SELECTED_NON_EMPTY": {f.focus, f.select, f.validate},
        "VALIDATED": {f.focus, f.select, f.validate, f.result},
        "DONE": set(),
    }
    return Gate({name: by_name(name, allowed) for name, allowed in states.items()})
