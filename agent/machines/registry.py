"""Finds a machine by its name. Only the one that is asked for is imported."""

from functools import cache
from pkgutil import resolve_name
from typing import Any, cast

from agent.core.errors import UsageError
from agent.core.machine import Machine
from agent.core.text import one_line

_SERVED = {
    "generate": "agent.machines.generate.machine:Generate",
    "retry": "agent.machines.retry.machine:Retry",
    "select": "agent.machines.select.machine:Select",
    "npc": "agent.machines.npc.machine:Npc",
}
_COMMAND_ONLY = {
    "run": "agent.machines.workflow.machine:RunWorkflow",
    "verify": "agent.machines.verify.machine:Verify",
    "apply": "agent.machines.apply.machine:Apply",
    "undo": "agent.machines.apply.machine:Undo",
}


@cache
def served_machines() -> dict[str, str]:
    """Those that routes and batch lines may name. No other package can replace one of ours."""
    from importlib.metadata import entry_points

    installed = {each.name: each.value for each in entry_points(group="agentsm.machines")}
    return _SERVED | {k: v for k, v in installed.items() if k not in _SERVED | _COMMAND_ONLY}


def tool_machines() -> list[str]:
    """Those that a coding agent may call."""
    return [name for name in _COMMAND_ONLY | served_machines() if load_machine(name).is_tool]


@cache
def load_machine(name: str) -> Machine[Any]:
    if path := (_SERVED | _COMMAND_ONLY).get(name):
        return cast(Machine[Any], resolve_name(path)())
    if name not in served_machines():
        raise UsageError(f"no machine is called {one_line(name, 60)!r}; install its package")
    try:
        machine: Machine[Any] = resolve_name(path := served_machines()[name])()
        if machine.name != name or not machine.Input.max_bytes:
            raise ValueError(f"it needs the name {name!r}, and a MachineInput")
    except Exception as error:
        cause = one_line(f"{type(error).__name__}: {error}")
        raise UsageError(f"cannot load {path} ({cause}); fix or uninstall its package") from error
    return machine
