"""The one runner: it hands a graph its model, sandbox and budget, and reports how it ended."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from agent.core.budget import Budget
from agent.core.errors import AgentError, UnreadableReplyError, UsageError
from agent.core.events import Emit, Event, discard, event
from agent.core.outcome import Outcome
from agent.core.protocols import Equipment
from agent.core.settings import Settings, load_settings
from agent.graphs.context import Context
from agent.models.choice import choose
from agent.models.client import ChatClient
from agent.runs.about import About, Resuming
from agent.runs.prompts import Templates
from agent.runs.stored_settings import settings_to_store
from agent.sandbox.selection import LocalSandbox

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langgraph.graph import StateGraph

    from agent.runs.record import Record

C = TypeVar("C", bound=Context)
Answer = Callable[[Any], object]
Build = Callable[[], "StateGraph[Any, Any, Any, Any]"]


class Run:
    def __init__(
        self,
        settings: Settings,
        chat_model: "BaseChatModel | None" = None,
        *,
        emit: Emit | None = None,
        no_sandbox: bool = False,
        ask_key: Callable[[str], str] | None = None,
        record: "Record | None" = None,
        resuming: Resuming | None = None,
    ) -> None:
        """A caller that passes a `record` has claimed it, and releases it."""
        choice = choose(settings, chat_model)
        self.settings = settings
        self.is_embedded = choice.kind == "embedded"
        judge = settings.judge_model and choose(
            settings.model_copy(update={"model": settings.judge_model})
        )
        timeout = max(each.default_timeout for each in (choice, judge or choice))
        self.budget = Budget(settings.timeout or timeout, settings.max_tokens)
        self._id = record.run_id if record else secrets.token_hex(8)
        self._record = record if settings.log else None
        self._resuming = resuming
        self._about: About | None = None
        self._has_model_object = chat_model is not None
        self._listener = emit or discard
        self._model = ChatClient(choice, settings, self.budget, self.emit, ask_key)
        self._judge = None
        if judge:
            self._judge = ChatClient(judge, settings, self.budget, self.emit, ask_key, "judge")
        self._sandbox = LocalSandbox(
            self.budget, self.emit, settings.sandbox, unconfined=no_sandbox
        )
        self._prompts = Templates(settings.prompts)

    @property
    def model_label(self) -> str | None:
        """None until the model is used."""
        return self._model.label

    @property
    def can_be_resumed(self) -> bool:
        record, about = self._record, self._about
        return bool(record and record.is_open and about and about.keeps != "nothing")

    def keep_model_loaded(self) -> None:
        self._model.keep_loaded()

    def equip(self, equipment: Equipment) -> None:
        self._sandbox.equipment = equipment

    def warn(self, message: str) -> None:
        self.emit(event("warning", message=message))

    def context(self, kind: type[C], **particulars: Any) -> C:
        return kind(
            model=self._model,
            sandbox=self._sandbox,
            prompts=self._prompts,
            budget=self.budget,
            emit=self.emit,
            require=self.settings.require,
            judge_model=self._judge,
            takes_opening=self.is_embedded,
            equipment=self._sandbox.equipment,
            **particulars,
        )

    def execute(
        self,
        about: About,
        build: Build,
        inputs: Mapping[str, Any],
        context: Context,
        answer: Answer | None = None,
    ) -> Outcome:
        start = {**inputs, "max_attempts": self.settings.max}
        return self.supervise(about, start, self.updates(build, start, context, answer))

    def supervise(
        self, about: About, start: Mapping[str, Any], updates: Iterator[dict[str, Any]]
    ) -> Outcome:
        """Ends in one final event. A caller's mistake and Ctrl-C are then raised again."""
        state = dict(start)
        own_record = self._begin(about)
        self.budget.start_clock()
        try:
            for update in updates:
                state |= update
                if self._record:
                    self._record.save_progress(state.get("attempts", 0), state["max_attempts"])
        except AgentError as error:
            if self._record and isinstance(error, UnreadableReplyError):
                self._record.forget_replies()  # or a resume would only read them again
            outcome = self._finish(state | {"status": error.status, "error": str(error)})
            if isinstance(error, UsageError):
                raise
            return outcome
        except KeyboardInterrupt:
            self._finish(state | {"status": "interrupted", "error": "interrupted"})
            raise
        else:
            return self._finish(state)
        finally:
            if own_record:
                own_record.release()

    def updates(
        self, build: Build, start: Any, context: Context, answer: Answer | None = None
    ) -> Iterator[dict[str, Any]]:
        """What each node returns, after the stored state if the run is resumed.

        `answer` is called for each interrupt, with the clock stopped.
        """
        from langgraph.types import Command

        saver = self._saver(needs_one=answer is not None)
        graph = compiled(build).copy({"checkpointer": saver}) if saver else compiled(build)
        thread: Any = {"configurable": {"thread_id": self._id}}
        if saver and self._resuming and self._about:
            from agent.runs.checkpoints import reenter

            with self.budget.paused():
                state, start = reenter(graph, thread, self._about, self._resuming, start)
            yield state
        options = {"context": context, "stream_mode": "updates", "durability": saver and "sync"}
        while True:
            interrupts: Any = ()
            for step in graph.stream(start, thread, **options):
                interrupts = step.pop("__interrupt__", interrupts)
                # A replayed write is already in the stored state.
                if not step.pop("__metadata__", {}).get("cached"):
                    yield from step.values()
            if not interrupts:
                return
            with self.budget.paused():
                # A resumed run may come to a question that nobody is there to answer.
                start = Command(resume=answer(interrupts[0].value) if answer else False)

    def _saver(self, *, needs_one: bool) -> Any:
        record, about = self._record, self._about
        if record and record.is_open and about and about.keeps == "checkpoints":
            from agent.runs.checkpoints import RunSaver

            return RunSaver(record)
        if needs_one:
            from langgraph.checkpoint.memory import InMemorySaver

            return InMemorySaver()
        return None

    def _begin(self, about: About) -> "Record | None":
        """The record, if it is this run's to release."""
        self._about = about
        if not self.settings.log:
            return None
        from agent.runs.record import Record

        own = None if self._record else Record(self._id)
        record = self._record = own or self._record
        assert record
        record.emit = self._listener
        record.begin(
            about, settings_to_store(self.settings, has_model_object=self._has_model_object)
        )
        for client in filter(None, (self._model, self._judge)):
            client.journal = record
        return own

    def emit(self, happened: Event) -> None:
        if self._record:
            self._record.note(happened)
        self._listener(happened)

    def _finish(self, state: Mapping[str, Any]) -> Outcome:
        accepted, record = state["status"] == "success", self._record
        outcome = Outcome(
            status=state["status"],
            result=state["result"] if accepted else None,
            attempts=state.get("attempts", 0),
            max_attempts=state["max_attempts"],
            evidence=state.get("evidence") if accepted else None,
            error=state["error"],
            candidate=None if accepted else state.get("candidate") or state.get("result"),
            usage=record.with_earlier(self.budget.usage) if record else self.budget.usage,
            model=self.model_label
            or (record.earlier.outcome.model if record and record.earlier else None),
            run_id=self._id,
            details=state.get("details", {}),
        )
        if record:
            record.finish(outcome)
        self.emit(event("final", **outcome.to_dict()))
        return outcome


@cache
def compiled(build: Build) -> Any:
    # False keeps a run inside another graph's node out of that graph's checkpoints.
    return build().compile(checkpointer=False)


def start_run(
    model: "str | BaseChatModel | None",
    emit: Emit | None = None,
    no_sandbox: bool = False,
    ask_key: Callable[[str], str] | None = None,
    record: "Record | None" = None,
    resuming: Resuming | None = None,
    **settings: Any,
) -> Run:
    name, instance = (model, None) if isinstance(model, str) else (None, model)
    return Run(
        load_settings(model=name, **settings),
        instance,
        emit=emit,
        no_sandbox=no_sandbox,
        ask_key=ask_key,
        record=record,
        resuming=resuming,
    )
