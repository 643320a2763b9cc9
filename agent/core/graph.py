"""The StateGraph that machines are made of."""

from collections.abc import Callable
from typing import Any

from langgraph.graph import StateGraph
from langgraph.runtime import Runtime

from agent.core.context import Context


class MachineGraph(StateGraph[Any, Any, Any, Any]):
    fallback: Callable[[], Context] | None = None  # for when it is invoked with no context

    def add_agents(self, *agents: Callable[[Any, Any], Any]) -> None:
        """Each is a function of the state and the context, and becomes the node of its name."""
        for agent in agents:
            self.add_node(agent.__name__, self._node(agent))

    def _node(self, agent: Callable[[Any, Any], Any]) -> Any:
        def node(state: Any, runtime: Runtime[Any]) -> Any:
            context = runtime.context
            if self.fallback and not isinstance(context, Context):
                context = self.fallback()
            context.budget.seconds_left()
            return agent(state, context)

        return node
