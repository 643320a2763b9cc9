"""A state-gated machine with its conversation. agent/builder.py gives it a runner."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from agent.core.errors import AgentError, BudgetError, UsageError
from agent.core.events import Emit
from agent.core.machine import Run
from agent.core.settings import Settings
from agent.machines.workflow.conversation import as_chat_message
from agent.machines.workflow.gate import Gate, set_next_state
from agent.machines.workflow.state import ChatMessage, WorkflowContext, WorkflowState, first_state
from agent.machines.workflow.transition import Transition

DEFAULT_STEPS = 100

# `agentsm run` sets this, to take over a file's agent at its first step.
before_step: ContextVar[Callable[[Workflow], None] | None] = ContextVar("before_step", default=None)


class Workflow(ABC):
    """Names with an underscore are for this package; the others are public."""

    def __init__(
        self, goal: str, transitions: Mapping[str, Mapping[str, Callable[..., object]]]
    ) -> None:
        self._gate = Gate(
            {
                state: {name: Transition(function) for name, function in allowed.items()}
                for state, allowed in transitions.items()
            }
        )
        for allowed in self._gate.states.values():
            for transition in allowed.values():
                _ = transition.description  # refuses a parameter that no model could fill in
        messages = [as_chat_message({"role": "system", "content": goal})] if goal else []
        self._progress = first_state(messages, DEFAULT_STEPS)
        self._settings = Settings()
        self._on_event: Emit | None = None
        self._run: Run | None = None
        self._lock = threading.RLock()
        self._arrivals: list[ChatMessage] | None = None  # a list while the graph runs
        self._depth = 0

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

    def add_message(self, message: Any) -> None:
        waiting = self._arrivals
        (self.messages if waiting is None else waiting).append(as_chat_message(message))
        self._progress["repeats"] = 0

    def trigger(self, function_call: str, args: Sequence[Any]) -> str:
        """Makes one call through the gate, with no model, and adds nothing to `messages`."""
        if not isinstance(args, list | tuple):
            raise UsageError(f"trigger takes a list of arguments; pass [{args!r}]")
        with self._busy():
            move = self._gate.call(self.current_state, function_call, args)
            self._progress["state"], self._progress["repeats"] = move.state, 0
            if self._depth > 1:  # or the transition that called this would undo the move
                set_next_state(move.state)
        return move.text

    def step(self) -> str:
        """Lets the model make its next call, and returns that call's text."""
        from agent.machines.workflow.graph import build_graph

        if take_over := before_step.get():
            take_over(self)
        with self._busy():
            self._check_can_step()
            self._run = self._run or self._new_run()
            self._run.budget.start_clock()
            with self._context(self._run) as context:
                start = self._start() | {"one_step": True}
                for update in self._run.updates(build_graph, start, context):
                    self._follow(update)
            if self._progress["status"] == "failed" and not self._gate.is_end(self.current_state):
                raise AgentError(self._progress["error"])
            return self._progress["result"]

    def run(self, callback: Callable[[str], object] | None = None) -> str:
        """Steps to an end state, and returns the last text. `callback` gets each step's text."""
        text = ""
        while not self._gate.is_end(self.current_state):
            text = self.step()
            if callback:
                callback(text)
        return text

    @abstractmethod
    def _new_run(self) -> Run: ...

    def _check_can_step(self) -> None:
        state, steps = self.current_state, self._progress["max_attempts"]
        if self._depth > 1:
            raise UsageError("a transition cannot step its own agent; return, and step again")
        if self._gate.is_end(state):
            raise UsageError(f"the agent has reached its end state {state}; build a new one")
        if self._progress["attempts"] >= steps:
            raise BudgetError(
                f"still in {state} after its budget of {steps} steps; raise max_steps in build()"
            )

    def _start(self) -> dict[str, Any]:
        fresh = {"messages": list(self.messages), "calls": [], "status": "pending", "error": None}
        return dict(self._progress) | fresh

    def _follow(self, update: Any) -> None:
        self.messages.extend(update.get("messages", ()))
        changes: WorkflowState = update | {"messages": self.messages}
        self._progress.update(changes)

    @contextmanager
    def _busy(self) -> Iterator[None]:
        with self._lock:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1

    @contextmanager
    def _context(self, run: Run, around: Any = nullcontext) -> Iterator[WorkflowContext]:
        arrivals: list[ChatMessage] = []
        self._arrivals = arrivals
        try:
            yield run.context(
                WorkflowContext, gate=self._gate, arrivals=arrivals, around_call=around
            )
        finally:
            self._arrivals = None
            self.messages.extend(arrivals)
