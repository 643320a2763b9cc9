"""classify_task, then generate_dialogue for talk or generate_action for an order.

hear_intents comes last, so that a reply need not wait for it.
"""

from typing import Literal

from langgraph.graph import END, START

from agent.core.graph import MachineGraph
from agent.machines.npc.nodes import classify_task, generate_action, generate_dialogue, hear_intents
from agent.machines.npc.state import NpcInput, NpcOutput, NpcState, Task


def after_classification(state: NpcState) -> Task:
    return "ACTION" if state["is_in_doubt"] else state["task"]


def after_action(state: NpcState) -> Literal["it was talk", "read"]:
    return "it was talk" if state["task"] == "DIALOGUE" else "read"


def after_dialogue(state: NpcState) -> Literal["try again", "passed or last attempt"]:
    return "try again" if state["status"] == "pending" else "passed or last attempt"


def build_graph() -> MachineGraph:
    graph = MachineGraph(NpcState, input_schema=NpcInput, output_schema=NpcOutput)
    graph.add_agents(classify_task, generate_dialogue, generate_action, hear_intents)

    graph.add_edge(START, "classify_task")
    graph.add_conditional_edges(
        "classify_task",
        after_classification,
        {"DIALOGUE": "generate_dialogue", "ACTION": "generate_action", "EVENT": END},
    )
    graph.add_conditional_edges(
        "generate_dialogue",
        after_dialogue,
        {"try again": "generate_dialogue", "passed or last attempt": "hear_intents"},
    )
    graph.add_conditional_edges(
        "generate_action",
        after_action,
        {"it was talk": "generate_dialogue", "read": "hear_intents"},
    )
    graph.add_edge("hear_intents", END)
    return graph
