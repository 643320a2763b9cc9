"""The retry machine's state, and its context."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict

from agent.core.context import Context
from agent.core.outcome import Evidence
from agent.core.protocols import Stream
from agent.machines.retry.data import TaskData

if TYPE_CHECKING:  # jsonschema is slow to import
    from agent.checks.grounding import Grounded
    from agent.checks.schema import FitsSchema

Method = Literal["arithmetic", "tool", "program", "text", "json"]


class RetryInput(TypedDict):
    task: str
    max_attempts: NotRequired[int]


class AgentState(TypedDict):
    """The state of the retry machine, as its graph returns it."""

    task: str
    result: str | None
    attempts: int
    status: Literal["pending", "failed", "success", "max_attempts"]
    error: str | None
    max_attempts: int


class Answer(TypedDict):
    text: str
    program: str | None
    mended: NotRequired[list[str]]  # what code changed in the program


class RetryState(AgentState):
    method: Method | None
    answers: list[Answer]  # this attempt's
    unconfirmed: list[Answer]  # earlier ones, which a later one may yet agree with
    hopeless: bool
    evidence: Evidence | None
    candidate: str | None  # the last answer that did not pass
    details: NotRequired[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class RetryContext(Context):
    """Commands live here and not in the state, so that no graph input can name one."""

    tool: Callable[[str, str | None], object] | None = None  # takes the task and the last failure
    is_command: bool = False  # whether the tool is a command, whose exit code 0 means it is done
    source: TaskData | None = None
    data: str | None = None  # its text
    all_data: Stream | None = None  # if `data` is only its start
    schema: "FitsSchema | None" = None
    grounding: "Grounded | None" = None  # with a schema and a document
    judge: bool = False
    fail_rate: float = 0.0
    seed: int | None = None
