"""The workflow graph's state, and its context."""

import operator
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from agent.core.context import Context
from agent.core.errors import UsageError
from agent.core.inbox import Entry
from agent.core.once_calls import OnceCalls
from agent.core.protocols import Call
from agent.machines.workflow.gate import FIRST_STATE, Gate
from agent.machines.workflow.pausing import Question
from agent.machines.workflow.repeating import OnceCall
from agent.machines.workflow.variables import Noted, Variables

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
    # Absent until they are first set.
    data: NotRequired[dict[str, Any] | None]
    pending: NotRequired[Question | None]
    approved: NotRequired[Question | None]  # the one about `calls[0]`, once that may run
    answers: NotRequired[list[dict[str, Any]]]
    denied: NotRequired[list[list[Any]]]  # calls, each with the data that it would have had
    once_calls: NotRequired[list[OnceCall]]
    pruned_calls: NotRequired[int]  # @once calls of a pruned run with this id, which count first
    messages_read: NotRequired[int]  # of those in a case's inbox
    variables: NotRequired[Noted]
    only_store: NotRequired[bool]  # from a program, which passes the whole state for each step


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
        variables={},
    )


def _no_once_calls() -> OnceCalls:
    raise UsageError("@once needs a run; build the machine with WorkflowAgentBuilder")


@dataclass(frozen=True, kw_only=True)
class WorkflowContext(Context):
    gate: Gate
    arrivals: list[ChatMessage] = field(default_factory=list)  # added by a running transition
    around_call: Callable[[], AbstractContextManager[object]] = nullcontext
    run_id: str = ""
    answer_to: Callable[[WorkflowState], Entry | None] = lambda _: None  # for its `pending`
    variables: Variables = field(default_factory=Variables)
    has_an_inbox: bool = False
    messages_sent: Callable[[], list[Entry]] = list  # to a case
    # With nobody there to consent, a call that broke off must not use its approval a second time.
    is_unattended: bool = False
    approved_here: set[str | None] = field(default_factory=set)  # the ids of those questions
    # These two are the methods of core.machine.Run.
    once_calls: Callable[[], OnceCalls] = _no_once_calls
    ensure_recorded: Callable[[], None] = lambda: None
