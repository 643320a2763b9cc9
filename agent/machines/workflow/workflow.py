"""A user's machine, and where its run stands. Users see only the Agent around it."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy, deepcopy
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from agent.core.errors import ConflictError, UsageError
from agent.core.events import Emit, warning
from agent.core.inbox import Entry, Inbox
from agent.core.local_options import LocalOptions
from agent.core.machine import Run, Update
from agent.core.settings import Settings
from agent.machines.workflow import answering, pausing, repeating
from agent.machines.workflow import data as stored_data
from agent.machines.workflow.conversation import as_chat_message
from agent.machines.workflow.dependencies import Dependencies
from agent.machines.workflow.drawing import next_states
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
_running: ContextVar["Workflow | None"] = ContextVar("running", default=None)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What the builder adds to a machine's states."""

    failures: frozenset[str] = frozenset()  # the end states that are no success
    max_steps: int = DEFAULT_STEPS
    settings: Settings = field(default_factory=Settings)
    on_event: Emit | None = None
    run_id: str | None = None  # with one, a program's steps are recorded
    must_exist: bool = False
    dependencies: Dependencies = field(default_factory=Dependencies)
    new_data: Callable[[], BaseModel | None] | None = None  # its defaults may differ each time


class Workflow:
    def __init__(
        self, goal: str, states: Mapping[str, FunctionsByName], data: BaseModel | None, setup: Setup
    ) -> None:
        self.setup = setup
        data_type = None if data is None else type(data)
        self.gate = Gate(states, data_type, setup.failures, setup.dependencies)
        for transition in self.gate.transitions:
            _ = transition.description  # refuses a parameter that no model could fill in
        messages = [as_chat_message({"role": "system", "content": goal})] if goal else []
        self.progress = first_state(messages, setup.max_steps)
        if data is not None:
            self.progress["data"] = stored_data.dump(data)
        self._first_data = self.progress.get("data")
        self._copy_of: Workflow | None = None
        self.variables = Variables()
        self.arrivals: list[ChatMessage] | None = None  # added messages, while the graph runs
        self._recorded_as: str | None = None
        self._lock = threading.Lock()
        self._holder: object = None

    def for_a_case(self) -> "Workflow":
        """A copy that runs beside other copies, and shares only the functions with them."""
        own = copy(self)
        own._copy_of, own._lock = self, threading.Lock()
        own.gate, own.progress = copy(self.gate), deepcopy(self.progress)
        is_as_built = self.progress.get("data") == self._first_data
        if is_as_built and self.setup.new_data and (data := self.setup.new_data()) is not None:
            own.progress["data"] = stored_data.dump(data)
        return own

    def here(self) -> "Workflow":
        """A case's transition that uses the file's agent means its own case."""
        running = _running.get()
        return running if running and running._copy_of is self else self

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
            tokens = _held.set((*_held.get(), self._holder)), _running.set(self)
            try:
                yield
            finally:
                _held.reset(tokens[0])
                _running.reset(tokens[1])
                self._holder = None

    def record_as(self, run_id: str) -> None:
        """The run may now go on in another process, so its variables are watched."""
        self._recorded_as = run_id
        self.variables = Variables(self.gate.transitions, are_shared=self._copy_of is not None)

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
    def context(
        self, run: Run, local: LocalOptions, given: Entry | None = None
    ) -> Iterator[WorkflowContext]:
        """`given` is an answer that `settle` has taken."""
        own, inbox = local.of(WorkflowOptions), run.inbox()
        arrivals: list[ChatMessage] = []
        self.arrivals = arrivals
        try:
            yield run.context(
                WorkflowContext,
                gate=self.gate,
                arrivals=arrivals,
                around_call=local.around_user_code,
                run_id=run.id,
                answer_to=lambda state: self._answer_to(state, run, own, given),
                variables=self.variables,
                has_an_inbox=inbox is not None,
                messages_sent=inbox.messages if inbox and inbox.is_a_case else list,
                is_unattended=own.served is not None,
                once_calls=run.once_calls,
                ensure_recorded=run.ensure_recorded,
            )
        finally:
            self.arrivals = None
            self.messages.extend(arrivals)

    def _answer_to(
        self, state: WorkflowState, run: Run, own: WorkflowOptions, given: Entry | None
    ) -> Entry | None:
        """This process's own, one that another has stored, a case's message, or the terminal's."""
        shown, inbox = self._shown(state), run.inbox()
        pending = shown["pending"]
        if given and given["id"] == pending["id"]:
            return given
        if inbox and (stored := inbox.answer_to(pending["id"])):
            return stored
        if inbox and inbox.is_a_case and pending["kind"] == "reply":
            read = state.get("messages_read", 0)
            for message in inbox.messages()[read : read + 1]:
                about = {"id": pending["id"], "function": pending["function"], "answer": "say"}
                return inbox.settle(message | about | {"message": read + 1})
        while own.ask_person and (typed := own.ask_person(shown)):
            try:
                answer = typed._replace(question=pending["id"])
                return answering.settle(answer, shown, inbox, self._checker(state))
            except UsageError as error:
                run.emit(warning(str(error)))
                if inbox and isinstance(error, ConflictError):
                    return inbox.answer_to(pending["id"])
        return None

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

    def settle(self, answer: Answer, inbox: Inbox | None) -> Entry:
        """Raises before anything has changed, if it cannot be acted on."""
        return answering.settle(answer, self.details(), inbox, self._checker(self.progress))

    def _checker(self, state: WorkflowState) -> Callable[[Entry], None]:
        def check(answer: Entry) -> None:
            if answer["answer"] == "approve":
                self.variables.check(due_transition(self.gate, state), state.get("variables", {}))
            if answer["answer"] == "happened":
                self.gate.as_if_called(answer, state.get("data"))

        return check

    def details(self) -> Update:
        """The keys that `--json` adds."""
        progress: Mapping[str, Any] = self.progress
        plain = {key: progress[key] for key in ("state", "data") if progress.get(key) is not None}
        return plain | self._shown(progress)

    def _shown(self, state: Mapping[str, Any]) -> Update:
        shown = pausing.as_shown(state, self._recorded_as)
        if asked := state.get("pending"):
            calls = state.get("once_calls", []) if asked["kind"] == "repeat" else []
            is_in_doubt = repeating.in_doubt(pausing.call_of(asked), calls)
            onward = (
                next_states(self.gate, state["state"], asked["function"]) if is_in_doubt else []
            )
            shown["pending"]["next_states"] = onward
        return shown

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
