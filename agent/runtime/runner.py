"""The one runner: it hands a machine its model, sandbox and budget, and reports how it ended."""

import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from agent.core.budget import Budget
from agent.core.context import C, Context
from agent.core.errors import AgentError, StoreError, UnreadableReplyError, UsageError
from agent.core.events import Emit, Event, discard, event
from agent.core.inbox import Inbox
from agent.core.local_options import LocalOptions
from agent.core.machine import Build, Job, Machine, Run, RunSpec, Update
from agent.core.masks import Masks
from agent.core.once_calls import OnceCalls
from agent.core.outcome import Outcome, meets
from agent.core.protocols import Memory, SandboxResources
from agent.core.settings import DEFAULT_ATTEMPTS, Settings
from agent.core.tracing import Tracing
from agent.models.choice import choose
from agent.models.client import ChatClient
from agent.models.embeddings import LocalEmbedder
from agent.runtime.prompts import Templates
from agent.runtime.settings import load_settings, settings_to_store
from agent.sandbox.selection import LocalSandbox

if TYPE_CHECKING:
    from agent.core.graph import MachineGraph
    from agent.store.checkpoints import RunSaver
    from agent.store.record import Record


class Runner(Run):
    def __init__(
        self,
        settings: Settings,
        local: LocalOptions | None = None,
        emit: Emit | None = None,
        job: Job | None = None,
        record: "Record | None" = None,
    ) -> None:
        """With no job, it only makes contexts. A caller that passes a `record` releases it."""
        settings, local = load_settings(settings), local or LocalOptions()
        asked = job.request.settings() if job else Settings()
        if asked.require and settings.require and not meets(asked.require, settings.require):
            asked = replace(asked, require=None)  # a request can only raise the bar
        self.settings = settings = asked.over(settings) if job else settings
        self.masks = Masks()
        self._tracing = Tracing(bool(settings.log), self.emit, self.masks)
        choice = choose(settings)
        self.is_embedded = choice.kind == "embedded"
        judge = settings.judge_model and choose(Settings(model=settings.judge_model).over(settings))
        attempts = settings.max or DEFAULT_ATTEMPTS
        timeout = max(each.default_timeout(attempts) for each in (choice, judge or choice))
        self.budget = Budget(settings.timeout or timeout, settings.max_tokens)
        self.model = ChatClient(
            choice, settings, self.budget, self.emit, self._tracing, local.ask_key
        )
        self._judge = None
        if judge:
            self._judge = ChatClient(
                judge, settings, self.budget, self.emit, self._tracing, local.ask_key, "judge"
            )
        for client in filter(None, (self.model, self._judge)):
            client.masks = self.masks
        self._sandbox = LocalSandbox(
            self.budget, self.emit, settings.sandbox, unconfined=local.no_sandbox
        )
        self._prompts = Templates(
            settings.prompts,
            job.machine.prompts if job else None,
            varied=self.model.profile.is_small,
        )
        self.id = record.run_id if record else secrets.token_hex(8)
        self._record = record if settings.log else None
        self._calls: OnceCalls | None = None
        self._job, self._local, self._listener = job, local, emit or discard

    def perform(self) -> Outcome:
        assert self._job
        return self._job.machine.run(self._job.request, self._local, self)

    @property
    def can_be_resumed(self) -> bool:
        return bool(self._record and self._record.keeps != "nothing")

    def emit(self, happened: Event) -> None:
        if happened["type"] not in ("example", "final"):  # these two are results
            happened = self.masks.hidden(happened)
        if self._record:
            self._record.note(happened)
        self._listener(happened)

    def context(self, kind: type[C], **particulars: Any) -> C:
        return kind(
            model=self.model,
            sandbox=self._sandbox,
            prompts=self._prompts,
            budget=self.budget,
            emit=self.emit,
            require=self.settings.require,
            judge_model=self._judge,
            embedder=LocalEmbedder.if_installed(self.budget, self.emit),
            asks=self._local.ask is not None,
            takes_opening=self.is_embedded,
            resources=self._sandbox.resources,
            masks=self.masks,
            **particulars,
        )

    def equip(self, resources: SandboxResources) -> None:
        self._sandbox.resources = resources

    def prefer_language(self, language: str) -> None:
        self.model.language = language

    def memory(self, session: str, character: str) -> Memory:
        from agent.store.memory import StoredMemory

        return StoredMemory(session, character)

    def execute(self, spec: RunSpec, build: Build, inputs: Update, context: Context) -> Outcome:
        start = inputs | {"max_attempts": self.settings.max}
        return self.supervise(spec, start, self.updates(build, start, context))

    def supervise(self, spec: RunSpec, start: Update, updates: Iterator[Update]) -> Outcome:
        """Ends in one final event. A caller's mistake and Ctrl-C are then raised again."""
        state = dict(start)
        own_record = self._begin(spec)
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

    @cached_property
    def _saver(self) -> "RunSaver":
        from agent.store.checkpoints import RunSaver

        assert self._record
        return RunSaver(self._record)

    def stored_state(self, build: Build) -> Update:
        if not (self._record and self._record.previous):
            return {}
        saver, thread = self._saver, {"configurable": {"thread_id": self.id}}
        graph, found = _compiled(build), saver.peek(thread)
        state: Update = found.checkpoint["channel_values"] if found else {}
        if found and found.pending_writes:  # only the graph knows how to apply them
            state = graph.copy({"checkpointer": saver}).get_state(thread).values
        state = {name: each for name, each in state.items() if name in graph.output_channels}
        return state if "attempts" in state else {}

    def ensure_recorded(self) -> None:
        if self._record and not self._record.is_open:
            raise StoreError(f"stopped, since this run must be recorded: {self._record.failure}")

    def once_calls(self) -> OnceCalls:
        from agent.store.once_calls import StoredOnceCalls

        is_recorded = bool(self.settings.log and self._job)
        self._calls = self._calls or StoredOnceCalls(self.id, is_recorded=is_recorded)
        return self._calls

    def inbox(self) -> Inbox | None:
        if not (record := self._record) or record.failure:
            return None
        from agent.store.inbox import StoredInbox

        return StoredInbox(self.id, record.previous.workflow if record.previous else None)

    def updates(
        self,
        build: Build,
        start: Any,
        context: Context,
        answer: Callable[[Any], object] | None = None,
    ) -> Iterator[Update]:
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.types import Command

        graph, record, ask = _compiled(build), self._record, self._local.ask
        thread: Any = {"configurable": {"thread_id": self.id}}
        if record and record.keeps == "checkpoints":
            from agent.store.checkpoints import reenter

            graph = graph.copy({"checkpointer": self._saver})
            if record.spec.is_stepped and not start.get("only_store"):
                start = self._saver.changes_in(start)
            if record.previous and self._job and not record.spec.is_stepped:
                most, ask_consent = self._job.request.max_attempts, self._local.ask_consent
                with self.budget.paused():
                    state, start = reenter(graph, thread, record.spec, most, ask_consent, start)
                yield state
        elif ask:
            graph = graph.copy({"checkpointer": InMemorySaver()})
        durability = "sync" if graph.checkpointer else None
        options = {"context": context, "stream_mode": "updates", "durability": durability}
        while True:
            interrupts: Any = ()
            for step in self._traced(graph.stream(start, thread, **options)):
                interrupts = step.pop("__interrupt__", interrupts)
                # A replayed write is already in the stored state.
                if not step.pop("__metadata__", {}).get("cached"):
                    yield from filter(None, step.values())
            if not interrupts:
                return
            with self.budget.paused():
                # A resumed run may come to a question that nobody is there to answer.
                given = (answer or ask or (lambda _: False))(interrupts[0].value)
            if answer and given is None:
                return
            start = Command(resume=given)

    def _traced(self, steps: Iterator[Any]) -> Iterator[Any]:
        while True:
            with self._tracing():  # not across the yield, where the caller's code runs
                step = next(steps, None)
            if step is None:
                return
            yield step

    def _begin(self, spec: RunSpec) -> "Record | None":
        """The record, if it is this run's to release."""
        if not (self.settings.log and self._job):
            return None
        from agent.store.record import Record

        own = None if self._record else Record(self.id)
        record = self._record = own or self._record
        assert record
        record.emit, record.masks = self._listener, self.masks
        request = self._job.request.without_settings() | spec.request if spec.keeps_words else {}
        settings = settings_to_store(self.settings)
        record.begin(self._job.machine.name, replace(spec, request=request), settings)
        for client in filter(None, (self.model, self._judge)):
            client.journal = record
        return own

    def _finish(self, state: Update) -> Outcome:
        accepted, record = state["status"] == "success", self._record
        previous = record.previous if record else None
        outcome = Outcome(
            status=state["status"],
            result=state["result"] if accepted else None,
            attempts=state.get("attempts", 0),
            max_attempts=state["max_attempts"],
            evidence=state.get("evidence") if accepted else None,
            error=self.masks.hidden(state.get("error")),
            candidate=None if accepted else state.get("candidate") or state.get("result"),
            usage=self.budget.usage + previous.outcome.usage if previous else self.budget.usage,
            model=self.model.label or (previous.outcome.model if previous else None),
            run_id=self.id,
            details=state.get("details", {}),
        )
        if record:
            record.finish(outcome)
        self.emit(event("final", **outcome.to_dict()))
        return outcome


@cache
def _compiled(build: Build) -> Any:
    # False keeps a run inside another graph's node out of that graph's checkpoints.
    return build().compile(checkpointer=False)


def standalone(machine: Machine[Any], settings: Settings, local: LocalOptions) -> "MachineGraph":
    """The machine's graph, for whoever invokes it with no runner."""
    graph, defaults = machine.graph(), machine.Input.model_construct()
    graph.fallback = lambda: machine.context(defaults, local, Runner(settings, local))
    return graph
