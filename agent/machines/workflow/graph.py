"""choose_call → make_call, round and round until an end state. The user's states are data."""

from typing import Any, Literal

from langgraph.graph import END, START

from agent.core.graph import MachineGraph
from agent.machines.workflow.calling import make_call
from agent.machines.workflow.choosing import choose_call
from agent.machines.workflow.state import WorkflowState
from agent.machines.workflow.waiting import wait_for_person

Next = Literal["ask a person", "a call is due", "next step", "stop"]


def at_start(state: WorkflowState) -> Next:
    if state.get("only_store"):
        return "stop"
    return "next step" if (due := after_call(state)) == "stop" else due


def after_call(state: WorkflowState) -> Next:
    if state.get("pending"):
        return "ask a person"
    if state["calls"]:
        return "a call is due"
    return "next step" if state["status"] == "pending" and not state["one_step"] else "stop"


def build_graph() -> MachineGraph:
    graph = MachineGraph(WorkflowState)
    graph.add_agents(choose_call, make_call, wait_for_person)

    onward: dict[Any, str] = {
        "ask a person": "wait_for_person",
        "a call is due": "make_call",
        "next step": "choose_call",
        "stop": END,
    }
    graph.add_conditional_edges(START, at_start, onward)
    graph.add_edge("choose_call", "make_call")
    graph.add_conditional_edges("make_call", after_call, onward)
    graph.add_conditional_edges("wait_for_person", after_call, onward)
    return graph
