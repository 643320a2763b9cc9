"""The generate machine's state. Plain data, so that it checkpoints."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict

from agent.core.checks import Example, Invocation
from agent.core.context import Context
from agent.core.outcome import Evidence
from agent.data.reading import Reading
from agent.machines.shared.programs import Program

if TYPE_CHECKING:  # sqlglot is slow to import
    from agent.machines.generate.queries import TableJob


class Survivor(TypedDict):
    """A script that ran cleanly on the derived invocations."""

    source: str
    behaviour: str | None  # a digest; None when two runs of it differ
    mended: NotRequired[list[str]]
    query: NotRequired[str]


class Question(TypedDict):
    """An input on which the surviving scripts disagree."""

    invocation: Invocation
    command: str
    outputs: list[str]


class Rule(TypedDict):
    """Something that the request states, with an input that tests it."""

    text: str
    invocation: Invocation
    expected: dict[str, Any]  # by the model: its stdout, files_after or files_left


class GenerateInput(TypedDict):
    requirements: str
    max_attempts: NotRequired[int]
    examples: NotRequired[list[Example]]
    test: NotRequired[str | None]
    start: NotRequired[str | None]
    has_crlf: NotRequired[bool]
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
    has_crlf: NotRequired[bool]  # whether that came with CRLF, which the result then gets
    keep_behaviour: NotRequired[bool]
    has_harness: NotRequired[bool]  # whether a check in the context fails an empty script
    revised: str | None
    usage: str | None
    invocations: list[Invocation]
    invocations_suspect: bool
    programs: list[Program]
    survivors: list[Survivor]
    batches: int  # requests for scripts so far; an attempt may make two
    by_query: NotRequired[bool]  # whether queries are tried before Python
    query_batches: NotRequired[int]
    rules: NotRequired[list[Rule]]
    question: Question | None
    questions_left: int
    last_rejected: str | None
    candidate: str | None  # the best script that did not pass
    candidate_score: float
    seen: NotRequired[list[str]]  # a digest of each script so far
    objections: NotRequired[dict[str, str]]  # the judge's, by digest
    stalls: NotRequired[int]  # attempts in a row that brought nothing new
    details: NotRequired[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class GenerateContext(Context):
    reading: Reading = field(default_factory=Reading)
    asks_of_rules: bool = False  # whether to ask, even without --ask, where a rule is in dispute
    table_jobs: "dict[str, TableJob | None]" = field(default_factory=dict)  # each is loaded once


def has_checks(state: GenerateState) -> bool:
    """Whether the user's checks show what a script does. A linter alone does not."""
    return bool(state.get("examples") or state.get("has_harness")) or state.get("test") is not None


def stated_text(state: GenerateState) -> str:
    """What the user wrote for the script, as against the data that it is to read."""
    return "\n".join(filter(None, (state["requirements"], state["test"], state.get("start"))))


def program_of(source: str, state: GenerateState) -> Program | Survivor:
    known: list[Program | Survivor] = [*state["programs"], *state["survivors"]]
    return next(each for each in known if each["source"] == source)
