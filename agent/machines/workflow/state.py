"""The workflow graph's state, and its context."""

import operator
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from agent.core.context import Context
from agent.core.protocols import Call
from agent.machines.workflow.gate import FIRST_STATE, Gate
from agent.machines.workflow.pausing import OnceCall

ChatMessage = dict[str, Any]  # in OpenAI's format


class WorkflowState(TypedDict):
    messages: Annotated[list[ChatMessage], operator.add]
    state: str
    attempts: int  # steps taken; a step is one reply of the model
    max_attempts: int
    one_step: bool
    calls: list[Call]  # chosen, and not yet made
    last_call: list[str]  # its state, function and arguments, and the text that it gave
    repeats: int  # how often in a row that was exactly the same
    forgotten: int  # old messages that no longer fit in the model's context
    status: Literal["pending", "success", "failed", "max_attempts", "waiting"]
    result: str
    error: str | None
    # A run that an earlier release stored has none of these.
    data: NotRequired[dict[str, Any] | None]
    pending: NotRequired[dict[str, Any] | None]  # a Pending
    approved: NotRequired[dict[str, Any] | None]  # the Pending of `calls[0]`, once it may run
    denied: NotRequired[list[list[Any]]]  # calls, each with the data that it would have had
    once_calls: NotRequired[list[OnceCall]]
    # From a program, which passes the whole state for each step.
    answer: NotRequired[list[str] | None]  # an Answer
    only_store: NotRequired[bool]


def first_state(messages: list[ChatMessage], max_steps: int) -> WorkflowState:
    return WorkflowState(
        messages=messages,
        state=FIRST_STATE,
        attempts=0,
        max_attempts=max_steps,
        one_step=False,
        calls=[],
        last_call=[],
        repeats=0,
        forgotten=0,
        status="pending",
        result="",
        error=None,
    )


@dataclass(frozen=True, kw_only=True)
class WorkflowContext(Context):
    gate: Gate
    arrivals: list[ChatMessage] = field(default_factory=list)  # added by a running transition
    around_call: Callable[[], AbstractContextManager[object]] = nullcontext
    run_id: str = ""
    begin_call: Callable[[int], bool] = lambda _: False  # the Run's
