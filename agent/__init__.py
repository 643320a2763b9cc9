"""LLM agents as state machines: a model proposes, and a machine checks.

The names in `__all__` are the public API. They load on first use.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agent.api.functions import agenerate_script as agenerate_script
    from agent.api.functions import aload_session as aload_session
    from agent.api.functions import anpc as anpc
    from agent.api.functions import aretry as aretry
    from agent.api.functions import asave_session as asave_session
    from agent.api.functions import aselect as aselect
    from agent.api.functions import generate_script as generate_script
    from agent.api.functions import load_session as load_session
    from agent.api.functions import npc as npc
    from agent.api.functions import retry as retry
    from agent.api.functions import save_session as save_session
    from agent.api.functions import select as select
    from agent.api.graphs import create_agent as create_agent
    from agent.api.graphs import create_agent_executor as create_agent_executor
    from agent.api.options import RunOptions as RunOptions
    from agent.builder import WorkflowAgent as WorkflowAgent
    from agent.builder import WorkflowAgentBuilder as WorkflowAgentBuilder
    from agent.core.context import Context as Context
    from agent.core.errors import AgentError as AgentError
    from agent.core.errors import NotFoundError as NotFoundError
    from agent.core.events import Event as Event
    from agent.core.graph import MachineGraph as MachineGraph
    from agent.core.machine import Machine as Machine
    from agent.core.machine import MachineInput as MachineInput
    from agent.core.outcome import Evidence as Evidence
    from agent.core.outcome import Outcome as Outcome
    from agent.core.outcome import Usage as Usage
    from agent.core.profiles import ProfileName as ProfileName
    from agent.machines.retry.state import AgentState as AgentState
    from agent.machines.retry.unreliable import unreliable_tool as unreliable_tool
    from agent.machines.workflow.gate import set_next_state as set_next_state
    from agent.machines.workflow.guards import needs_approval as needs_approval
    from agent.machines.workflow.guards import once as once
    from agent.machines.workflow.pausing import Pending as Pending
    from agent.machines.workflow.pausing import ask_user as ask_user

_NO_WINDOWS = "agentsm runs on Linux and macOS; on Windows, install it inside WSL"
_NAMES = {
    "api.functions": "agenerate_script anpc aretry aselect generate_script npc retry select "
    "aload_session asave_session load_session save_session",
    "api.graphs": "create_agent create_agent_executor",
    "api.options": "RunOptions",
    "builder": "WorkflowAgent WorkflowAgentBuilder",
    "core.context": "Context",
    "core.errors": "AgentError NotFoundError",
    "core.events": "Event",
    "core.graph": "MachineGraph",
    "core.machine": "Machine MachineInput",
    "core.outcome": "Evidence Outcome Usage",
    "core.profiles": "ProfileName",
    "machines.retry.state": "AgentState",
    "machines.retry.unreliable": "unreliable_tool",
    "machines.workflow.gate": "set_next_state",
    "machines.workflow.guards": "needs_approval once",
    "machines.workflow.pausing": "Pending ask_user",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'agent' has no attribute {name!r}")
    if sys.platform == "win32":
        raise ImportError(_NO_WINDOWS)
    return getattr(import_module(f"agent.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
