"""The Python API for machines whose state decides which functions the model may call."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast

from pydantic import BaseModel, ValidationError

from agent.api import settings_of
from agent.core.errors import NotFoundError, UsageError
from agent.core.machine import Job
from agent.core.settings import Settings
from agent.core.validation import first_problem
from agent.machines.workflow.agent import Agent, DataT
from agent.machines.workflow.dependencies import Dependencies
from agent.machines.workflow.gate import FunctionsByName, by_name
from agent.machines.workflow.options import Answer
from agent.machines.workflow.workflow import DEFAULT_STEPS, Setup, Workflow
from agent.runtime.runner import Runner
from agent.runtime.settings import load_settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from agent.store.record import Record


ModelT = TypeVar("ModelT", bound=BaseModel)


class WorkflowAgent(Agent[DataT]):
    """`transitions` maps each state to its functions by name. WorkflowAgentBuilder makes one."""

    def __init__(
        self,
        goal: str,
        transitions: Mapping[str, Mapping[str, Callable[..., object]]],
        *,
        data: DataT | None = None,
        _setup: Setup | None = None,
    ) -> None:
        self._setup = _setup or Setup()
        self._runner: Runner | None = None
        self._settings: Settings | None = None  # once they are loaded
        super().__init__(Workflow(goal, transitions, cast("BaseModel | None", data), self._setup))

    @contextmanager
    def _opened(self, answer: Answer | None = None) -> Iterator[Runner]:
        setup = self._setup
        if setup.run_id is None:
            self._runner = self._runner or Runner(setup.settings, emit=setup.on_event)
            yield self._runner
            return
        from agent.runtime.answers import claim
        from agent.store.record import Record

        record = Record(setup.run_id)
        try:
            claim(record, answer)
            yield self._runner_of(record)
        finally:
            record.release()

    def _looked_at(self) -> Runner:
        from agent.store.record import Record

        record = Record(str(self._setup.run_id))
        record.read()
        if self._setup.must_exist and not record.previous:
            raise NotFoundError(f"no run has the id {record.run_id!r}; see `agentsm runs list`")
        return self._runner_of(record)

    def _runner_of(self, record: Record) -> Runner:
        from agent.machines.registry import load_machine
        from agent.machines.workflow.machine import WorkflowRequest

        self._settings = settings = self._settings or load_settings(
            replace(self._setup.settings, log=True)
        )
        if previous := record.previous:
            if not previous.request.get("is_stepped"):
                owner = "a served case" if previous.workflow else "the command line's"
                raise UsageError(f"run {record.run_id} is {owner}; use `agentsm resume`")
            if settings.max_tokens:  # the budget is for all steps
                left = settings.max_tokens - previous.outcome.usage.total_tokens
                settings = replace(settings, max_tokens=max(1, left))
        job = Job(load_machine("run"), WorkflowRequest())
        return Runner(settings, emit=self._setup.on_event, job=job, record=record)


class WorkflowAgentBuilder(Generic[DataT]):
    """Collects states, and the functions that are allowed in each. Its methods chain."""

    def __init__(self) -> None:
        self._system_messages: list[str] = []
        self._states: list[tuple[str, FunctionsByName]] = []
        self._failures: set[str] = set()
        self._data: type[BaseModel] | BaseModel | None = None

    def with_data(self, model: type[ModelT] | ModelT) -> WorkflowAgentBuilder[ModelT]:
        """A transition's parameter of this type gets the data, which is kept with each move.

        Pass an instance to give it first values. The builder that is returned is this one.
        """
        if not issubclass(model if isinstance(model, type) else type(model), BaseModel):
            raise UsageError(f"with_data takes a pydantic model, not {model!r}; use BaseModel")
        self._data = model
        return cast("WorkflowAgentBuilder[ModelT]", self)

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
        on_event: Callable[[dict[str, Any]], None] | None = None,
        run_id: str | None = None,
        must_exist: bool = False,
        dependencies: Iterable[object] | Mapping[type, object] = (),
    ) -> WorkflowAgent[DataT]:
        """No model is needed until the first step. `timeout` holds for each step.

        With a `run_id` the agent is recorded, and starts where that run stands. With
        `must_exist`, an unknown id raises NotFoundError. A transition's parameter gets the one of
        the `dependencies` that has its type.
        """
        if must_exist and run_id is None:
            raise UsageError("must_exist needs a run_id; pass one")
        if run_id is not None and not re.fullmatch(
            r"[A-Za-z0-9][A-Za-z0-9_.:@-]{0,99}", str(run_id)
        ):
            raise UsageError(f"bad run_id {run_id!r}; use up to 100 letters, digits, - and _")
        if not isinstance(max_steps, int) or max_steps < 1:
            raise UsageError(f"bad value for max_steps: {max_steps!r}; pass 1 or more")
        states: dict[str, FunctionsByName] = {}
        for name, allowed in self._states:
            if name in states:
                raise UsageError(f"duplicate state {name}; add it once, with all its functions")
            states[name] = allowed
        setup = Setup(
            failures=frozenset(self._failures),
            max_steps=max_steps,
            settings=settings_of(
                model, base_url=base_url, timeout=timeout, max_tokens=max_tokens, seed=seed
            ),
            on_event=on_event,
            run_id=None if run_id is None else str(run_id),
            must_exist=must_exist,
            dependencies=Dependencies(dependencies),
            new_data=self._first_data,
        )
        goal = "\n\n".join(self._system_messages)
        return WorkflowAgent(goal, states, data=cast("DataT", self._first_data()), _setup=setup)

    def _first_data(self) -> BaseModel | None:
        try:
            return self._data() if isinstance(self._data, type) else self._data
        except ValidationError as error:
            problem = first_problem(error.errors())
            raise UsageError(f"in the data, {problem}; give with_data an instance") from None
