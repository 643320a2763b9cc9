"""choose_call → make_call, round and round until an end state. The user's states are data."""

from typing import Literal

from langgraph.graph import END, START

from agent.core.graph import MachineGraph
from agent.machines.workflow.nodes import choose_call, make_call
from agent.machines.workflow.state import WorkflowState


def after_call(state: WorkflowState) -> Literal["another call", "next step", "stop"]:
    if state["calls"]:
        return "another call"
    return "next step" if state["status"] == "pending" and not state["one_step"] else "stop"


def build_graph() -> MachineGraph:
    graph = MachineGraph(WorkflowState)
    graph.add_agents(choose_call, make_call)

    graph.add_edge(START, "choose_call")
    graph.add_edge("choose_call", "make_call")
    graph.add_conditional_edges(
        "make_call",
        after_call,
        {"another call": "make_call", "next step": "choose_call", "stop": END},
    )
    return graph
