"""The public face of a state-gated machine: its builder, and the agent that steps through it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from agent.core.errors import AgentError, BudgetError, UsageError
from agent.core.events import Emit
from agent.core.outcome import Outcome
from agent.graphs.workflow.conversation import as_chat_message
from agent.graphs.workflow.gate import Gate, by_name, set_next_state
from agent.graphs.workflow.state import ChatMessage, WorkflowContext, WorkflowState, first_state
from agent.graphs.workflow.transition import Transition
from agent.runs.about import About
from agent.runs.runner import Run, compiled, start_run

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

DEFAULT_STEPS = 100

# `agentsm run` sets this, to take over a file's agent at its first step.
before_step: ContextVar[Callable[[WorkflowAgent], None] | None] = ContextVar(
    "before_step", default=None
)


class WorkflowAgentBuilder:
    """Collects states, and the functions that are allowed in each. Its methods chain."""

    def __init__(self) -> None:
        self._system_messages: list[str] = []
        self._states: list[tuple[str, dict[str, Transition]]] = []
        self._failures: set[str] = set()

    def add_system_message(self, message: str) -> Self:
        self._system_messages.append(message)
        return self

    def add_state_and_transitions(
        self, state_name: str, transition_functions: Iterable[Callable[..., object]]
    ) -> Self:
        """Each function returns `(text, next_state)`, or just text. An agent starts in INIT."""
        self._states.append((state_name, by_name(state_name, transition_functions)))
        return self

    def add_end_state(self, state_name: str, *, success: bool = True) -> Self:
        """With `success=False`, `agentsm run` exits with 1 when the machine ends there."""
        if not success:
            self._failures.add(state_name)
        return self.add_state_and_transitions(state_name, ())

    def build(
        self,
        model: str | BaseChatModel | None = None,
        *,
        base_url: str | None = None,
        max_steps: int = DEFAULT_STEPS,
        timeout: float | None = None,
        max_tokens: int | None = None,
        seed: int | None = None,
        on_event: Emit | None = None,
    ) -> WorkflowAgent:
        """No model is needed until the first step. `timeout` holds for each step."""
        if not isinstance(max_steps, int) or max_steps < 1:
            raise UsageError(f"bad value for max_steps: {max_steps!r}; pass 1 or more")
        states: dict[str, dict[str, Callable[..., object]]] = {}
        for name, allowed in self._states:
            if name in states:
                raise UsageError(f"duplicate state {name}; add it once, with all its functions")
            states[name] = {key: each.function for key, each in allowed.items()}
        built = WorkflowAgent("\n\n".join(self._system_messages), states)
        built._gate.failures = frozenset(self._failures)
        built._progress["max_attempts"] = max_steps
        built._on_event = on_event
        built._settings = {
            "model": model,
            "base_url": base_url,
            "timeout": timeout,
            "max_tokens": max_tokens,
            "seed": seed,
        }
        return built


class WorkflowAgent:
    """`transitions` maps each state to its functions by name. WorkflowAgentBuilder makes one."""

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
        self._settings: dict[str, Any] = {"model": None}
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
        from agent.graphs.workflow.graph import build_graph

        if take_over := before_step.get():
            take_over(self)
        with self._busy():
            self._check_can_step()
            self._run = self._run or start_run(emit=self._on_event, **self._settings)
            self._run.budget.start_clock()
            with self._context(self._run) as context:
                start = self._start() | {"one_step": True}
                for step in compiled(build_graph).stream(
                    start, context=context, stream_mode="updates"
                ):
                    for update in step.values():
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
    def _context(self, run: Run, **particulars: Any) -> Iterator[WorkflowContext]:
        arrivals: list[ChatMessage] = []
        self._arrivals = arrivals
        try:
            yield run.context(WorkflowContext, gate=self._gate, arrivals=arrivals, **particulars)
        finally:
            self._arrivals = None
            self.messages.extend(arrivals)


def gate_of(agent: WorkflowAgent) -> Gate:
    return agent._gate


def settings_of(agent: WorkflowAgent) -> dict[str, Any]:
    """What was passed to build()."""
    return agent._settings


def run_workflow(
    run: Run,
    agent: WorkflowAgent,
    file: str,
    goal: str | None,
    max_steps: int | None,
    around_call: Callable[[], AbstractContextManager[object]],
) -> Outcome:
    """Takes an agent to its end under the runner, as one run."""
    from agent.graphs.workflow.graph import build_graph

    if agent._gate.is_end(agent.current_state):
        raise UsageError(f"the agent is already in its end state {agent.current_state}")
    if goal:
        agent.add_message({"role": "user", "content": goal})
    about = About(
        "run",
        f"{file} {goal or ''}",
        {"input": goal, "file": file, "folder": str(Path.cwd())},
        keeps="checkpoints",
        last_node="make_call",
        side_effects={"make_call": f"a function of {file} was stopped, and would run again"},
    )
    start = agent._start() | ({"max_attempts": max_steps} if max_steps else {})

    def updates(context: WorkflowContext) -> Iterator[dict[str, Any]]:
        for update in run.updates(build_graph, start, context):
            if "one_step" in update:  # the whole stored state of a resumed run
                agent.messages.clear()
                if update["state"] not in agent._gate.states:
                    raise UsageError(
                        f"{file} no longer has the state {update['state']}; restore it"
                    )
            agent._follow(update)
            yield update | {"details": {"state": agent.current_state}}

    with agent._busy(), agent._context(run, around_call=around_call) as context:
        return run.supervise(
            about, start | {"details": {"state": agent.current_state}}, updates(context)
        )
