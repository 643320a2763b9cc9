"""execute_task → verify_result, and round through handle_error until success or the last try."""

from typing import Literal

from langgraph.graph import END, START

from agent.core.graph import MachineGraph
from agent.machines.retry.nodes import execute_task, handle_error, verify_result
from agent.machines.retry.state import AgentState, RetryInput, RetryState


def after_verification(state: RetryState) -> Literal["success", "failed"]:
    return "success" if state["status"] == "success" else "failed"


def after_error(state: RetryState) -> Literal["try again", "give up"]:
    return "try again" if state["status"] == "pending" else "give up"


def build_graph() -> MachineGraph:
    graph = MachineGraph(RetryState, input_schema=RetryInput, output_schema=AgentState)
    graph.add_agents(execute_task, verify_result, handle_error)

    graph.add_edge(START, "execute_task")
    graph.add_edge("execute_task", "verify_result")
    graph.add_conditional_edges(
        "verify_result", after_verification, {"success": END, "failed": "handle_error"}
    )
    graph.add_conditional_edges(
        "handle_error", after_error, {"try again": "execute_task", "give up": END}
    )
    return graph
