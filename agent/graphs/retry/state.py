"""The retry machine's state, and its context."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from agent.core.evidence import Evidence
from agent.graphs.context import Context

Method = Literal["arithmetic", "tool", "program", "text"]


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


class RetryState(AgentState):
    method: Method | None
    answers: list[Answer]  # this attempt's
    unconfirmed: list[Answer]  # earlier ones, which a later one may yet agree with
    hopeless: bool
    evidence: Evidence | None
    candidate: str | None  # the last answer that did not pass


@dataclass(frozen=True, kw_only=True)
class RetryContext(Context):
    """Commands live here and not in the state, so that no graph input can name one."""

    tool: Callable[[str, str | None], object] | None = None  # takes the task and the last failure
    check: Callable[[str], str | None] | None = None  # returns why the result fails
    data: str | None = None
    judge: bool = False
    fail_rate: float = 0.0
    seed: int | None = None
