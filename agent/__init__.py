"""LLM agents as state machines: a model proposes, and a machine checks.

The names in `__all__` are the public API. They load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agent.api import create_agent, create_agent_executor, generate_script, retry
    from agent.core.errors import AgentError
    from agent.core.outcome import Outcome
    from agent.graphs.retry.state import AgentState
    from agent.graphs.retry.unreliable import unreliable_tool
    from agent.graphs.workflow.gate import set_next_state
    from agent.runs.workflow import WorkflowAgent, WorkflowAgentBuilder

__all__ = [
    "AgentError",
    "AgentState",
    "Outcome",
    "WorkflowAgent",
    "WorkflowAgentBuilder",
    "create_agent",
    "create_agent_executor",
    "generate_script",
    "retry",
    "set_next_state",
    "unreliable_tool",
]

_HOMES = {
    "AgentError": "agent.core.errors",
    "AgentState": "agent.graphs.retry.state",
    "Outcome": "agent.core.outcome",
    "WorkflowAgent": "agent.runs.workflow",
    "WorkflowAgentBuilder": "agent.runs.workflow",
    "set_next_state": "agent.graphs.workflow.gate",
    "unreliable_tool": "agent.graphs.retry.unreliable",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'agent' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "agent.api")), name)


def __dir__() -> list[str]:
    return __all__
