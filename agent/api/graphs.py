"""The retry graph, for whoever invokes it with no runner."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agent.api.call import blocking
from agent.api.options import settings_of
from agent.core.local_options import LocalOptions
from agent.machines.registry import load_machine
from agent.machines.retry.options import RetryOptions
from agent.runtime.runner import standalone

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langgraph.graph import StateGraph
    from langgraph.graph.state import CompiledStateGraph


def create_agent(
    model: str | BaseChatModel | None = None, *, tool: Callable[[str], object] | None = None
) -> StateGraph[Any, Any, Any, Any]:
    """The retry graph, to extend or to compile with your own checkpointer.

    No runner watches it, so errors are raised, and the time limit holds for each node.
    """
    local = LocalOptions().having(RetryOptions, tool=blocking(tool))
    return standalone(load_machine("retry"), settings_of(model), local)


def create_agent_executor(
    model: str | BaseChatModel | None = None, *, tool: Callable[[str], object] | None = None
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """The retry graph, compiled: `.invoke({"task": "2+2"})` returns an AgentState."""
    return create_agent(model, tool=tool).compile()
