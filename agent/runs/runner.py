"""The one runner: it hands a graph its model, sandbox and budget, and reports how it ended."""

import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from agent.core.budget import Budget
from agent.core.errors import AgentError, UsageError
from agent.core.events import Emit, discard, event
from agent.core.outcome import Outcome
from agent.core.settings import Settings, load_settings
from agent.graphs.context import Context
from agent.models.choice import choose
from agent.models.client import ChatClient
from agent.runs.prompts import Templates
from agent.sandbox.selection import LocalSandbox

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langgraph.graph import StateGraph

C = TypeVar("C", bound=Context)
Answer = Callable[[Any], object]


class Run:
    def __init__(
        self,
        settings: Settings,
        chat_model: "BaseChatModel | None" = None,
        *,
        emit: Emit | None = None,
        no_sandbox: bool = False,
        ask_key: Callable[[str], str] | None = None,
    ) -> None:
        choice = choose(settings, chat_model)
        self.settings = settings
        self.is_embedded = choice.kind == "embedded"
        judge = settings.judge_model and choose(
            settings.model_copy(update={"model": settings.judge_model})
        )
        timeout = max(each.default_timeout for each in (choice, judge or choice))
        self.budget = Budget(settings.timeout or timeout, settings.max_tokens)
        self._id = uuid.uuid4().hex[:12]
        self._emit = emit or discard
        self._model = ChatClient(choice, settings, self.budget, self._emit, ask_key)
        self._judge = None
        if judge:
            self._judge = ChatClient(judge, settings, self.budget, self._emit, ask_key, "judge")
        self._sandbox = LocalSandbox(
            self.budget, self._emit, settings.sandbox, unconfined=no_sandbox
        )
        self._prompts = Templates(settings.prompts)

    @property
    def model_label(self) -> str | None:
        """None until the model is used."""
        return self._model.label

    def keep_model_loaded(self) -> None:
        self._model.keep_loaded()

    def context(self, kind: type[C], **particulars: Any) -> C:
        return kind(
            model=self._model,
            sandbox=self._sandbox,
            prompts=self._prompts,
            budget=self.budget,
            emit=self._emit,
            require=self.settings.require,
            judge_model=self._judge,
            **particulars,
        )

    def execute(
        self,
        graph: "StateGraph[Any, Any, Any, Any]",
        inputs: Mapping[str, Any],
        context: Context,
        answer: Answer | None = None,
    ) -> Outcome:
        start = {**inputs, "max_attempts": self.settings.max}
        return self.supervise(start, self.updates(graph, start, context, answer))

    def supervise(self, start: Mapping[str, Any], updates: Iterator[dict[str, Any]]) -> Outcome:
        """Ends in one final event. A caller's mistake and Ctrl-C are then raised again."""
        state = dict(start)
        self.budget.start_clock()
        try:
            for update in updates:
                state |= update
        except AgentError as error:
            outcome = self._finish(state | {"status": error.status, "error": str(error)})
            if isinstance(error, UsageError):
                raise
            return outcome
        except KeyboardInterrupt:
            self._finish(state | {"status": "interrupted", "error": "interrupted"})
            raise
        return self._finish(state)

    def updates(
        self,
        graph: "StateGraph[Any, Any, Any, Any]",
        start: Any,
        context: Context,
        answer: Answer | None = None,
    ) -> Iterator[dict[str, Any]]:
        """What each node returns. `answer` is called for each interrupt, with the clock stopped."""
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.types import Command

        compiled = graph.compile(InMemorySaver() if answer else None)
        thread: Any = {"configurable": {"thread_id": self._id}}
        while start is not None:
            interrupts: Any = ()
            for step in compiled.stream(start, thread, context=context, stream_mode="updates"):
                interrupts = step.pop("__interrupt__", interrupts)
                yield from step.values()
            start = None
            if answer and interrupts:
                with self.budget.paused():
                    start = Command(resume=answer(interrupts[0].value))

    def _finish(self, state: Mapping[str, Any]) -> Outcome:
        accepted = state["status"] == "success"
        outcome = Outcome(
            status=state["status"],
            result=state["result"] if accepted else None,
            attempts=state.get("attempts", 0),
            max_attempts=state["max_attempts"],
            evidence=state.get("evidence") if accepted else None,
            error=state["error"],
            candidate=None if accepted else state.get("candidate") or state.get("result"),
            usage=self.budget.usage,
            model=self.model_label,
            run_id=self._id,
            details=state.get("details", {}),
        )
        self._emit(event("final", **outcome.to_dict()))
        return outcome


def start_run(
    model: "str | BaseChatModel | None",
    emit: Emit | None = None,
    no_sandbox: bool = False,
    ask_key: Callable[[str], str] | None = None,
    **settings: Any,
) -> Run:
    name, instance = (model, None) if isinstance(model, str) else (None, model)
    loaded = load_settings(model=name, **settings)
    return Run(loaded, instance, emit=emit, no_sandbox=no_sandbox, ask_key=ask_key)
