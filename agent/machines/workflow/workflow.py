"""A user's machine, and where its run stands. Users see only the Agent around it."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from agent.core.errors import UsageError
from agent.core.events import Emit
from agent.core.local_options import LocalOptions
from agent.core.machine import Run, Update
from agent.core.settings import Settings
from agent.machines.workflow import data as stored_data
from agent.machines.workflow import pausing
from agent.machines.workflow.conversation import as_chat_message
from agent.machines.workflow.gate import FunctionsByName, Gate
from agent.machines.workflow.options import Answer, WorkflowOptions
from agent.machines.workflow.state import ChatMessage, WorkflowContext, WorkflowState, first_state
from agent.machines.workflow.transition import Transition
from agent.machines.workflow.variables import Variables

DEFAULT_STEPS = 100

# `agentsm run` sets this, to take over a file's workflow at its first step.
before_step: ContextVar[Callable[["Workflow"], None] | None] = ContextVar(
    "before_step", default=None
)
# The locks that the caller is inside of. Not by thread, since an async transition has another.
_held: ContextVar[tuple[object, ...]] = ContextVar("held", default=())


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What the builder adds to a machine's states."""

    failures: frozenset[str] = frozenset()  # the end states that are no success
    max_steps: int = DEFAULT_STEPS
    settings: Settings = field(default_factory=Settings)
    on_event: Emit | None = None
    run_id: str | None = None  # with one, a program's steps are recorded


class Workflow:
    def __init__(
        self, goal: str, states: Mapping[str, FunctionsByName], data: BaseModel | None, setup: Setup
    ) -> None:
        self.setup = setup
        self.gate = Gate(states, None if data is None else type(data), setup.failures)
        for transition in self.gate.transitions:
            _ = transition.description  # refuses a parameter that no model could fill in
        messages = [as_chat_message({"role": "system", "content": goal})] if goal else []
        self.progress = first_state(messages, setup.max_steps)
        if data is not None:
            self.progress["data"] = stored_data.dump(data)
        self.variables = Variables()
        self.arrivals: list[ChatMessage] | None = None  # added messages, while the graph runs
        self._recorded_as: str | None = None
        self._lock = threading.Lock()
        self._holder: object = None

    @property
    def messages(self) -> list[ChatMessage]:
        return self.progress["messages"]

    @property
    def has_ended(self) -> bool:
        return self.gate.is_end(self.progress["state"])

    @property
    def waits(self) -> bool:
        return bool(self.progress.get("pending"))

    @property
    def is_in_a_transition(self) -> bool:
        """Whether the caller is one of its own transitions."""
        return self._holder in _held.get()

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._lock:
            self._holder = object()
            token = _held.set((*_held.get(), self._holder))
            try:
                yield
            finally:
                _held.reset(token)
                self._holder = None

    def record_as(self, run_id: str) -> None:
        """The run may now go on in another process, so its variables are watched."""
        self._recorded_as = run_id
        self.variables = Variables(self.gate.transitions)

    def add_message(self, message: ChatMessage) -> None:
        """While the graph runs, it goes in after the call that is being made."""
        (self.messages if self.arrivals is None else self.arrivals).append(message)
        self.progress["repeats"] = 0

    def graph_input(self) -> Update:
        """After a step that broke off, the model chooses anew, unless the call is a guarded one."""
        due = due_transition(self.gate, self.progress)
        return dict(self.progress) | {
            "messages": list(self.messages),
            "calls": self.progress["calls"] if due and due.guards else [],
            "status": "waiting" if self.waits else "pending",
            "error": None,
            "approved": None,  # it was for the step that broke off
            "only_store": False,
        }

    @contextmanager
    def context(self, run: Run, local: LocalOptions) -> Iterator[WorkflowContext]:
        def answer_to(state: WorkflowState) -> Answer | None:
            shown = pausing.as_shown(state, self._recorded_as)
            own = local.of(WorkflowOptions)
            if own.answer and own.answer.question == shown["pending"]["id"]:
                return own.answer
            return own.ask_person(shown) if own.ask_person else None

        arrivals: list[ChatMessage] = []
        self.arrivals = arrivals
        try:
            yield run.context(
                WorkflowContext,
                gate=self.gate,
                arrivals=arrivals,
                around_call=local.around_user_code,
                run_id=run.id,
                answer_to=answer_to,
                variables=self.variables,
                begin_call=run.begin_call,
                calls_begun=run.calls_begun,
            )
        finally:
            self.arrivals = None
            self.messages.extend(arrivals)

    def apply(self, update: Any) -> None:
        """Takes in what a node returned."""
        self.messages.extend(update.get("messages", ()))
        changes: WorkflowState = update | {"messages": self.messages}
        self.progress.update(changes)

    def restore(self, stored: Update) -> None:
        """Takes in a run's whole state, if the machine still fits it."""
        if (state := stored["state"]) not in self.gate.states:
            raise UsageError(f"the machine no longer has the run's state {state}; restore it")
        if not self.gate.is_end(state):
            stored_data.check_kept(self.gate.data_type, stored.get("data"))
        self.messages.clear()
        self.apply(stored)

    def addressed(self, answer: Answer) -> Answer:
        """With its question's id. Raises before anything has changed, if it cannot be acted on."""
        answer = pausing.addressed(answer, self.details())
        if answer.kind == "approve":
            due = due_transition(self.gate, self.progress)
            self.variables.check(due, self.progress.get("variables", {}))
        return answer

    def details(self) -> Update:
        """The keys that `--json` adds."""
        progress: Mapping[str, Any] = self.progress
        plain = {key: progress[key] for key in ("state", "data") if progress.get(key) is not None}
        return plain | pausing.as_shown(progress, self._recorded_as)

    def status(self) -> Update:
        """For the history, between two steps."""
        if pending := self.details().get("pending"):
            return {"status": "waiting", "error": pending["text"]}
        if self.has_ended:
            return {
                "status": "failed" if self.progress["state"] in self.gate.failures else "success"
            }
        return {"status": "interrupted", "error": "its program has not taken the next step"}


def due_transition(gate: Gate, state: Mapping[str, Any]) -> Transition | None:
    """That of the call which has been chosen and not yet made."""
    name = state["calls"][0]["name"] if state["calls"] else ""
    return gate.states.get(state["state"], {}).get(name)
