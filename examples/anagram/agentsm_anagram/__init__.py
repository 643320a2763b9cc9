"""A machine in a package of its own: the model proposes an anagram, and code checks its letters."""

from pathlib import Path
from typing import Any, TypedDict

from langgraph.graph import END, START
from pydantic import Field

from agentsm import Context, Machine, MachineGraph, MachineInput


class AnagramRequest(MachineInput):
    input: str = Field(min_length=2, max_length=40, description="A word.")


class State(TypedDict, total=False):
    input: str
    max_attempts: int
    attempts: int
    status: str
    result: str
    evidence: str
    error: str | None


def propose(state: State, context: Context) -> State:
    attempt = state.get("attempts", 0) + 1
    reply = context.ask("anagram/propose", attempt, word=state["input"])
    return {"attempts": attempt, "status": "pending", "result": reply.strip(" .\"'").lower()}


def check(state: State, context: Context) -> State:
    word, proposal = state["input"].lower(), state["result"]
    if proposal != word and sorted(proposal) == sorted(word):
        return {"status": "success", "evidence": "computed", "error": None}
    is_last = state["attempts"] >= state["max_attempts"]
    error = f"{proposal[:60]!r} is no anagram of {word!r}"
    return {"status": "max_attempts" if is_last else "pending", "error": error}


def after_check(state: State) -> Any:
    return "propose" if state["status"] == "pending" else END


class Anagram(Machine[AnagramRequest]):
    """Finds another order of a word's letters."""

    name = "anagram"
    Input = AnagramRequest
    prompts = Path(__file__).with_name("prompts")

    def graph(self) -> MachineGraph:
        graph = MachineGraph(State)
        graph.add_agents(propose, check)
        graph.add_edge(START, "propose")
        graph.add_edge("propose", "check")
        graph.add_conditional_edges("check", after_check, ["propose", END])
        return graph
