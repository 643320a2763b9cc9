"""execute_task → verify_result, and round through handle_error until success or the last try."""

from collections.abc import Callable
from typing import Any, Literal

from langgraph.graph import END, START, StateGraph

from agent.graphs.context import as_node
from agent.graphs.retry.nodes import execute_task, handle_error, verify_result
from agent.graphs.retry.state import AgentState, RetryContext, RetryInput, RetryState


def after_verification(state: RetryState) -> Literal["success", "failed"]:
    return "success" if state["status"] == "success" else "failed"


def after_error(state: RetryState) -> Literal["try again", "give up"]:
    return "try again" if state["status"] == "pending" else "give up"


def build_graph(
    fallback: Callable[[], RetryContext] | None = None,
) -> StateGraph[Any, Any, Any, Any]:
    graph = StateGraph(RetryState, input_schema=RetryInput, output_schema=AgentState)
    for step in (execute_task, verify_result, handle_error):
        graph.add_node(step.__name__, as_node(step, fallback))

    graph.add_edge(START, "execute_task")
    graph.add_edge("execute_task", "verify_result")
    graph.add_conditional_edges(
        "verify_result", after_verification, {"success": END, "failed": "handle_error"}
    )
    graph.add_conditional_edges(
        "handle_error", after_error, {"try again": "execute_task", "give up": END}
    )
    return graph
