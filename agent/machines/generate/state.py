"""The generate machine's state. Plain data, so that it checkpoints. Its keys are stored."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict

from agent.core.checks import Example, Invocation
from agent.core.context import Context
from agent.core.outcome import Evidence
from agent.data.reading import Reading
from agent.machines.shared.sampling import Candidate

if TYPE_CHECKING:  # sqlglot is slow to import
    from agent.machines.generate.drafting.queries import TableJob

# "confirmation" is one more batch of the kind that has just given a passing candidate.
Batch = Literal["queries", "scripts", "edits", "confirmation"]


class Question(TypedDict):
    """An input on which passing candidates disagree."""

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
    start: NotRequired[str | None]  # the user's script, to change
    has_crlf: NotRequired[bool]  # whether that came with CRLF, which the result then gets
    keep_behaviour: NotRequired[bool]


class GenerateOutput(TypedDict):
    status: Literal["pending", "success", "rejected", "failed", "max_attempts"]
    result: str | None
    evidence: Evidence | None
    attempts: int
    error: str | None


class GenerateState(GenerateOutput):
    # The request.
    requirements: str  # the user's own words, which the verifier checks against
    max_attempts: int
    examples: list[Example]
    test: str | None
    start: NotRequired[str | None]
    has_crlf: NotRequired[bool]
    keep_behaviour: NotRequired[bool]
    # What the evaluator and the rewriter made of it.
    has_harness: NotRequired[bool]  # whether a check in the context fails an empty script
    by_query: NotRequired[bool]  # whether queries are tried before whole scripts
    usage: str | None
    invocations: list[Invocation]  # to run candidates on, where there are no checks
    rules: NotRequired[list[Rule]]
    revised: str | None
    # The generator's work.
    programs: list[Candidate]  # this attempt's
    drafted: NotRequired[list[Batch]]  # this attempt's, until the verifier wants no more
    batch_began: NotRequired[dict[str, Any]]  # the usage at that time
    batches: int  # of whole scripts, in all attempts
    query_batches: NotRequired[int]
    # The verifier's.
    next_batch: NotRequired[Batch | None]
    batch_error: NotRequired[str | None]  # why this attempt has no result so far
    stressed: NotRequired[list[Rule]]  # rules that no candidate is known to follow
    survivors: list[Candidate]  # those that passed, and still lack the votes
    invocations_suspect: bool  # whether no candidate got through any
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


def candidate_of(source: str, state: GenerateState) -> Candidate:
    return next(c for c in [*state["programs"], *state["survivors"]] if c["source"] == source)
