"""choose_call → make_call, round and round until an end state. The user's states are data."""

from typing import Any, Literal

from langgraph.graph import END, START, StateGraph

from agent.graphs.context import as_node
from agent.graphs.workflow.nodes import choose_call, make_call
from agent.graphs.workflow.state import WorkflowState


def after_call(state: WorkflowState) -> Literal["another call", "next step", "stop"]:
    if state["calls"]:
        return "another call"
    return "next step" if state["status"] == "pending" and not state["one_step"] else "stop"


def build_graph() -> StateGraph[Any, Any, Any, Any]:
    graph = StateGraph(WorkflowState)
    for step in (choose_call, make_call):
        graph.add_node(step.__name__, as_node(step, None))

    graph.add_edge(START, "choose_call")
    graph.add_edge("choose_call", "make_call")
    graph.add_conditional_edges(
        "make_call",
        after_call,
        {"another call": "make_call", "next step": "choose_call", "stop": END},
    )
    return graph
