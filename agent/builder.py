"""The Python API for machines whose state decides which functions the model may call."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Self

from agent.api import settings_of
from agent.core.errors import UsageError
from agent.core.events import Emit
from agent.machines.workflow.agent import DEFAULT_STEPS, Workflow
from agent.machines.workflow.gate import by_name
from agent.machines.workflow.transition import Transition
from agent.runtime.runner import Runner

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


class WorkflowAgent(Workflow):
    """`transitions` maps each state to its functions by name. WorkflowAgentBuilder makes one."""

    def _new_run(self) -> Runner:
        return Runner(self._settings, emit=self._on_event)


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
        built._settings = settings_of(
            model, base_url=base_url, timeout=timeout, max_tokens=max_tokens, seed=seed
        )
        return built
