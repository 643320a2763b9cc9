"""The generate machine's state. Plain data, so that it checkpoints."""

from typing import Any, Literal, NotRequired, TypedDict

from agent.core.checks import Example, Invocation
from agent.core.outcome import Evidence
from agent.machines.shared.programs import Program


class Survivor(TypedDict):
    """A script that ran cleanly on the derived invocations."""

    source: str
    behaviour: str | None  # a digest; None when two runs of it differ
    mended: NotRequired[list[str]]


class Question(TypedDict):
    """An input on which the surviving scripts disagree."""

    invocation: Invocation
    command: str
    outputs: list[str]


class GenerateInput(TypedDict):
    requirements: str
    max_attempts: NotRequired[int]
    examples: NotRequired[list[Example]]
    test: NotRequired[str | None]
    start: NotRequired[str | None]
    keep_behaviour: NotRequired[bool]


class GenerateOutput(TypedDict):
    status: Literal["pending", "success", "rejected", "failed", "max_attempts"]
    result: str | None
    evidence: Evidence | None
    attempts: int
    error: str | None


class GenerateState(GenerateOutput):
    requirements: str  # the user's own words, which the verifier checks against
    max_attempts: int
    examples: list[Example]
    test: str | None
    start: NotRequired[str | None]  # the user's script, to change
    keep_behaviour: NotRequired[bool]
    has_harness: NotRequired[bool]  # whether a check in the context fails an empty script
    revised: str | None
    usage: str | None
    invocations: list[Invocation]
    invocations_suspect: bool
    programs: list[Program]
    survivors: list[Survivor]
    batches: int  # requests for scripts so far; an attempt may make two
    question: Question | None
    questions_left: int
    last_rejected: str | None
    candidate: str | None  # the best script that did not pass
    candidate_score: float
    seen: NotRequired[list[str]]  # a digest of each script so far
    objections: NotRequired[dict[str, str]]  # the judge's, by digest
    stalls: NotRequired[int]  # attempts in a row that brought nothing new
    details: NotRequired[dict[str, Any]]


def has_checks(state: GenerateState) -> bool:
    """Whether the user's checks show what a script does. A linter alone does not."""
    return bool(state.get("examples") or state.get("has_harness")) or state.get("test") is not None
