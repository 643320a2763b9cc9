"""A state-gated machine with its conversation. agent/builder.py gives it a runner."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from inspect import isawaitable
from typing import Any

from pydantic import BaseModel

from agent.core.errors import AgentError, BudgetError, UsageError
from agent.core.events import Emit
from agent.core.local_options import LocalOptions
from agent.core.machine import Run, RunSpec, Update
from agent.core.protocols import Call
from agent.core.settings import Settings
from agent.core.text import one_line
from agent.machines.workflow import data as stored_data
from agent.machines.workflow import pausing
from agent.machines.workflow.awaiting import in_a_thread
from agent.machines.workflow.conversation import as_chat_message
from agent.machines.workflow.gate import Gate
from agent.machines.workflow.options import Answer, WorkflowOptions
from agent.machines.workflow.pausing import Pending
from agent.machines.workflow.state import ChatMessage, WorkflowContext, WorkflowState, first_state
from agent.machines.workflow.transition import Transition
from agent.machines.workflow.variables import Variables

DEFAULT_STEPS = 100

# `agentsm run` sets this, to take over a file's agent at its first step.
before_step: ContextVar[Callable[[Workflow], None] | None] = ContextVar("before_step", default=None)
# The locks that the caller is inside of. Not by thread, since an async transition has another.
_held: ContextVar[tuple[object, ...]] = ContextVar("held", default=())


class Workflow(ABC):
    """Names with an underscore are for this package; the others are public."""

    def __init__(
        self,
        goal: str,
        transitions: Mapping[str, Mapping[str, Callable[..., object]]],
        *,
        data: BaseModel | None = None,
    ) -> None:
        data_type = None if data is None else type(data)
        states = {
            state: {name: Transition(function, data_type) for name, function in allowed.items()}
            for state, allowed in transitions.items()
        }
        self._gate = Gate(states, data_type)
        for allowed in self._gate.states.values():
            for transition in allowed.values():
                _ = transition.description  # refuses a parameter that no model could fill in
        messages = [as_chat_message({"role": "system", "content": goal})] if goal else []
        self._progress = first_state(messages, DEFAULT_STEPS)
        if data is not None:
            self._progress["data"] = stored_data.dump(data)
        self._settings = Settings()
        self._on_event: Emit | None = None
        self._run_id: str | None = None  # a program's
        self._recorded_as: str | None = None  # that, or the id of `agentsm run`
        self._variables = Variables()
        self._seen: str | None = None  # the id of the last question that the program was given
        self._lock = threading.Lock()
        self._holder: object = None
        self._arrivals: list[ChatMessage] | None = None  # a list while the graph runs
        self._untold = ""  # the text of a call that an answer led to

    @property
    def current_state(self) -> str:
        return self._progress["state"]

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The conversation, in OpenAI's format."""
        return self._progress["messages"]

    @property
    def last_message(self) -> dict[str, Any] | None:
        return self.messages[-1] if self.messages else None

    @property
    def data(self) -> Any:
        """A copy of the `with_data` model, or None. Only a transition can change it."""
        return self._gate.load(self._progress.get("data"))

    @property
    def pending(self) -> Pending | None:
        """What the agent waits for a person about."""
        if not (waiting := self._details().get("pending")):
            return None
        self._seen = waiting["id"]
        return Pending(**waiting)

    def add_message(self, message: Any) -> None:
        added, waiting = as_chat_message(message), self._arrivals
        with nullcontext() if waiting is not None or self._is_nested else self._changing():
            (self.messages if waiting is None else waiting).append(added)
            self._progress["repeats"] = 0

    def trigger(self, function_call: str, args: Sequence[Any]) -> str:
        """Makes one call through the gate, with no model. Only a guarded one adds to `messages`."""
        if not isinstance(args, list | tuple):
            raise UsageError(f"trigger takes a list of arguments; pass [{args!r}]")
        if self._is_nested:
            move = self._gate.call_within(self.current_state, function_call, args)
            self._progress["state"], self._progress["repeats"] = move.state, 0
            return move.text
        with self._changing():
            self._refuse_while_pending()
            state, data = self.current_state, self._progress.get("data")
            transition = self._gate.states[state].get(function_call)
            if not (transition and transition.guards):
                noted = dict(self._progress.get("variables", {}))
                with self._variables.watching(transition, noted):
                    move = self._gate.call(state, function_call, args, data)
                self._progress["variables"] = noted
                self._progress["state"], self._progress["repeats"] = move.state, 0
                self._progress["data"] = data if move.data is None else move.data
                if move.asks_user and not self._gate.is_end(move.state):
                    asked = pausing.question("reply", function_call, {}, move.text)
                    self._progress["pending"] = asked
                return self.pending.text if self.pending else move.text
            try:
                arguments = transition.as_call(args)
            except TypeError as error:
                return f"Wrong arguments for {function_call}: {error}"
            name = f"trigger_{len(self.messages)}"
            self._progress["calls"] = [Call(id=name, name=function_call, arguments=arguments)]
        return self._advance()

    def step(self) -> str:
        """Lets the model make its next call. Returns that call's text, or `pending`'s."""
        return self._advance()

    def run(self, callback: Callable[[str], object] | None = None) -> str:
        """Steps to an end state or a pause, and returns the last text. `callback` gets each one."""
        text = self._first_text()
        while self._can_go_on:
            text = self.step()
            if callback:
                callback(text)
        return text

    def approve(self, question: str | None = None, *, by: str | None = None) -> str:
        """Makes the `pending` call, and returns its text. `run` then goes on.

        `question` is the `pending.id` that the person saw, and `by` is their name.
        """
        return self._answer(Answer("approve", "", question, by))

    def deny(self, reason: str = "", question: str | None = None, *, by: str | None = None) -> str:
        """Drops the `pending` call. The model is told the reason."""
        return self._answer(Answer("deny", reason, question, by))

    def say(self, text: str, question: str | None = None, *, by: str | None = None) -> None:
        """Replies for the user, to a transition that returned `ask_user`."""
        self._answer(Answer("say", text, question, by))

    async def astep(self) -> str:
        return await in_a_thread(self.step)

    async def arun(self, callback: Callable[[str], object] | None = None) -> str:
        """`callback` may be async."""
        text = self._first_text()
        while self._can_go_on:
            text = await self.astep()
            if callback and isawaitable(returned := callback(text)):
                await returned
        return text

    async def aapprove(self, question: str | None = None, *, by: str | None = None) -> str:
        return await in_a_thread(lambda: self.approve(question, by=by))

    @abstractmethod
    def _opened(self) -> AbstractContextManager[Run]:
        """With a run id, it locks the run, so that one process at a time changes it."""

    @property
    def _can_go_on(self) -> bool:
        return not (self._gate.is_end(self.current_state) or self._waits)

    @property
    def _waits(self) -> bool:
        return bool(self._progress.get("pending"))

    @property
    def _is_nested(self) -> bool:
        return self._holder in _held.get()

    def _first_text(self) -> str:
        text, self._untold = self._untold, ""
        return self.pending.text if self.pending else text

    def _answer(self, answer: Answer) -> str:
        text = self._advance(answer)
        self._untold = text if answer.kind == "approve" else ""
        return text

    def _advance(self, answer: Answer | None = None) -> str:
        if take_over := before_step.get():
            take_over(self)
        if self._is_nested:
            raise UsageError("a transition cannot step its own agent; return, and step again")
        with self._busy(), self._opened() as run:
            had, self._untold = self._progress.get("pending"), ""
            self._catch_up(run)
            if answer:
                answer = self._from_program(answer, had != self._progress.get("pending"))
            else:
                self._check_can_step()
            self._invoke(run, self._start(), answer)
            if self._progress["status"] == "failed" and not self._gate.is_end(self.current_state):
                raise AgentError(self._progress["error"])
            return self.pending.text if self.pending else self._progress["result"]

    def _from_program(self, answer: Answer, has_moved: bool) -> Answer:
        """With no id, it is for the question last given out, or else the first that it fits."""
        answers, is_reply = self._details().get("answers", ()), answer.kind == "say"
        fitting = (each["id"] for each in answers if (each["answer"] == "say") == is_reply)
        waiting = self._details().get("pending", {}).get("id")
        meant = answer.question or self._seen or next(fitting, waiting)
        try:
            return self._addressed(answer._replace(question=meant))
        except UsageError as error:
            if has_moved:
                raise UsageError(f"another process has moved this run on; {error}") from None
            raise

    def _addressed(self, answer: Answer) -> Answer:
        """Raises before anything has changed, if the answer cannot be acted on."""
        answer = pausing.addressed(answer, self._details())
        if answer.kind == "approve":
            due = self._gate.states[self.current_state].get(self._progress["calls"][0]["name"])
            self._variables.check(due, self._progress.get("variables", {}))
        return answer

    def _record_as(self, run_id: str) -> None:
        allowed = self._gate.states.values()
        self._recorded_as = run_id
        self._variables = Variables(each for some in allowed for each in some.values())

    def _restore(self, run_id: str) -> None:
        self._run_id = run_id
        self._record_as(run_id)
        with self._busy(), self._opened() as run:
            self._catch_up(run)
            if self._calls_unknown(run) and self._start()["calls"] and not self._waits:
                self._invoke(run, self._start())  # it only comes to the question
            elif not self._progress["attempts"]:
                self._invoke(run, self._start() | {"only_store": True})

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """For a change outside the graph, which is stored too if the agent is recorded."""
        with self._busy():
            if self._run_id is None:
                yield
                return
            with self._opened() as run:
                self._catch_up(run)
                yield
                self._invoke(run, self._start() | {"only_store": True})

    def _catch_up(self, run: Run) -> None:
        from agent.machines.workflow.graph import build_graph

        if not self._run_id:
            return
        if stored := run.stored_state(build_graph):
            self._take_over(stored | {"max_attempts": self._progress["max_attempts"]})
        elif self._waits:  # a run that waits is never pruned
            raise UsageError(f"run {self._run_id} has been answered and pruned; build it again")
        elif unknown := self._calls_unknown(run):
            self._progress["pruned_calls"] = self._progress.get("pruned_calls", 0) + unknown

    def _calls_unknown(self, run: Run) -> int:
        """How many more @once calls the store has seen begin than the state tells of."""
        known = self._progress.get("pruned_calls", 0) + len(self._progress.get("once_calls", ()))
        return max(0, run.calls_begun() - known)

    def _take_over(self, stored: Update) -> None:
        if (state := stored["state"]) not in self._gate.states:
            raise UsageError(f"the machine no longer has the run's state {state}; restore it")
        if not self._gate.is_end(state):
            stored_data.check_kept(self._gate.data_type, stored.get("data"))
        self.messages.clear()
        self._follow(stored)

    def _invoke(self, run: Run, start: Update, answer: Answer | None = None) -> None:
        from agent.machines.workflow.graph import build_graph

        def updates(context: WorkflowContext) -> Iterator[Update]:
            # The whole conversation, in place of the stored one.
            whole = {"messages": {"__overwrite__": start["messages"]}} if self._run_id else {}
            try:
                for update in run.updates(build_graph, start | whole, context, lambda _: None):
                    self._follow(update)
                    yield update | {"details": self._details()}
            except AgentError as error:
                failures.append(error)
                raise
            yield self._standing()

        failures: list[AgentError] = []
        start["one_step"] = True
        self._progress["status"] = "pending"
        run.budget.start_clock()
        with self._context(run, LocalOptions().having(WorkflowOptions, answer=answer)) as context:
            if self._run_id is None:
                for _ in updates(context):
                    pass
                return
            spec = RunSpec(self._run_id, "checkpoints", {"is_stepped": True}, is_stepped=True)
            with suppress(AgentError):
                run.supervise(spec, start | {"details": self._details()}, updates(context))
        if failures:
            raise failures[0]
        run.ensure_recorded()

    def _standing(self) -> Update:
        """For the history, between two steps."""
        if pending := self._details().get("pending"):
            return {"status": "waiting", "error": pending["text"]}
        if self._gate.is_end(self.current_state):
            return {"status": "failed" if self.current_state in self._gate.failures else "success"}
        return {"status": "interrupted", "error": "its program has not taken the next step"}

    def _details(self) -> Update:
        progress: Mapping[str, Any] = self._progress
        plain = {key: progress[key] for key in ("state", "data") if progress.get(key) is not None}
        return plain | pausing.as_shown(progress, self._recorded_as)

    def _refuse_while_pending(self) -> None:
        if pending := self.pending:
            way = "say()" if pending.kind == "reply" else "approve() or deny()"
            raise UsageError(f"the agent waits for a person ({one_line(pending.text)}); call {way}")

    def _check_can_step(self) -> None:
        state, steps = self.current_state, self._progress["max_attempts"]
        self._refuse_while_pending()
        if self._gate.is_end(state):
            raise UsageError(f"the agent has reached its end state {state}; build a new one")
        if self._progress["attempts"] >= steps and not self._start()["calls"]:
            raise BudgetError(
                f"still in {state} after its budget of {steps} steps; raise max_steps in build()"
            )

    def _start(self) -> Update:
        """After a step that broke off, the model chooses anew, unless the call is a guarded one."""
        calls = self._progress["calls"]
        transition = calls and self._gate.states[self.current_state].get(calls[0]["name"])
        return dict(self._progress) | {
            "messages": list(self.messages),
            "calls": calls if transition and transition.guards else [],
            "status": "waiting" if self._waits else "pending",
            "error": None,
            "approved": None,  # it was for the step that broke off
            "only_store": False,
        }

    def _follow(self, update: Any) -> None:
        self.messages.extend(update.get("messages", ()))
        changes: WorkflowState = update | {"messages": self.messages}
        self._progress.update(changes)

    @contextmanager
    def _busy(self) -> Iterator[None]:
        with self._lock:
            self._holder = object()
            token = _held.set((*_held.get(), self._holder))
            try:
                yield
            finally:
                _held.reset(token)
                self._holder = None

    @contextmanager
    def _context(self, run: Run, local: LocalOptions) -> Iterator[WorkflowContext]:
        def answer_to(state: WorkflowState) -> Answer | None:
            shown = pausing.as_shown(state, self._recorded_as)
            own = local.of(WorkflowOptions)
            if own.answer and own.answer.question == shown["pending"]["id"]:
                return own.answer
            return own.ask_person(shown) if own.ask_person else None

        arrivals: list[ChatMessage] = []
        self._arrivals = arrivals
        try:
            yield run.context(
                WorkflowContext,
                gate=self._gate,
                arrivals=arrivals,
                around_call=local.around_user_code,
                run_id=run.id,
                answer_to=answer_to,
                variables=self._variables,
                begin_call=run.begin_call,
                calls_begun=run.calls_begun,
            )
        finally:
            self._arrivals = None
            self.messages.extend(arrivals)
