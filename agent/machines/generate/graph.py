"""evaluator → generator → verifier, and round through the rewriter until one passes."""

from typing import Literal

from langgraph.graph import END, START

from agent.core.graph import MachineGraph
from agent.machines.generate.nodes import ask_user, evaluator, generator, rewriter, verifier
from agent.machines.generate.state import GenerateInput, GenerateOutput, GenerateState


def after_evaluation(
    state: GenerateState,
) -> Literal["REQUIREMENTS_EVALUATED", "REQUIREMENTS_REJECTED"]:
    return "REQUIREMENTS_REJECTED" if state["status"] == "rejected" else "REQUIREMENTS_EVALUATED"


def after_verification(
    state: GenerateState,
) -> Literal[
    "MORE_SAMPLES_NEEDED", "SOLUTION_REJECTED", "scripts disagree", "verified or last attempt"
]:
    if state.get("next_batch"):
        return "MORE_SAMPLES_NEEDED"
    if state["question"]:
        return "scripts disagree"
    return "SOLUTION_REJECTED" if state["status"] == "pending" else "verified or last attempt"


def build_graph() -> MachineGraph:
    graph = MachineGraph(GenerateState, input_schema=GenerateInput, output_schema=GenerateOutput)
    graph.add_agents(evaluator, generator, verifier, ask_user, rewriter)

    graph.add_edge(START, "evaluator")
    graph.add_conditional_edges(
        "evaluator",
        after_evaluation,
        {"REQUIREMENTS_EVALUATED": "generator", "REQUIREMENTS_REJECTED": END},
    )
    graph.add_edge("generator", "verifier")
    graph.add_conditional_edges(
        "verifier",
        after_verification,
        {
            "MORE_SAMPLES_NEEDED": "generator",
            "SOLUTION_REJECTED": "rewriter",
            "scripts disagree": "ask_user",
            "verified or last attempt": END,
        },
    )
    graph.add_edge("ask_user", "verifier")
    graph.add_edge("rewriter", "generator")
    return graph
