"""Runs the graph for one step of a program's agent, from where the store says that it stands."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from agent.core.errors import AgentError, BusyError, UsageError
from agent.core.inbox import Entry
from agent.core.local_options import LocalOptions
from agent.core.machine import Run, RunSpec, Update
from agent.machines.workflow.options import Answer
from agent.machines.workflow.state import WorkflowContext
from agent.machines.workflow.workflow import Workflow


class Stepping(ABC):
    def __init__(self, workflow: Workflow) -> None:
        self._own = workflow
        self._run_id = workflow.setup.run_id
        if self._run_id:
            workflow.record_as(self._run_id)
            self._open_record()

    @property
    def _workflow(self) -> Workflow:
        return self._own.here()

    @abstractmethod
    def _opened(self, answer: Answer | None = None) -> AbstractContextManager[Run]:
        """With a run id, it locks the run, so that one process at a time changes it."""

    @abstractmethod
    def _looked_at(self) -> Run:
        """The recorded run, only to read. It takes no lock, and creates nothing."""

    def _has_stored_answer(self, run: Run) -> bool:
        pending, inbox = self._workflow.details().get("pending"), run.inbox()
        return bool(pending and inbox and inbox.answer_to(pending["id"]))

    def _open_record(self) -> None:
        """It changes nothing, unless a @once call broke off and nobody has been asked yet."""
        workflow = self._workflow

        def broke_off(run: Run) -> bool:
            is_due = workflow.graph_input()["calls"] and not workflow.waits
            return bool(is_due and self._calls_unknown(run))

        if self._restore(run := self._looked_at()) and broke_off(run):
            # If another process has the run, that call is still under way.
            with suppress(BusyError), workflow.locked(), self._opened() as run:
                self._catch_up(run)
                if broke_off(run):
                    self._invoke(run)  # it only comes to the question

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """For a change outside the graph, which is stored too if the agent is recorded."""
        with self._workflow.locked():
            if self._run_id is None:
                yield
                return
            with self._opened() as run:
                self._catch_up(run)
                yield
                self._invoke(run, only_store=True)

    def _restore(self, run: Run) -> bool:
        from agent.machines.workflow.graph import build_graph

        workflow = self._workflow
        if stored := run.stored_state(build_graph):
            workflow.restore(stored | {"max_attempts": workflow.progress["max_attempts"]})
        return bool(stored)

    def _catch_up(self, run: Run) -> None:
        workflow = self._workflow
        if not self._run_id or self._restore(run):
            return
        if workflow.waits:  # a run that waits is never pruned
            raise UsageError(f"run {self._run_id} has been answered and pruned; build it again")
        if unknown := self._calls_unknown(run):
            workflow.progress["pruned_calls"] = workflow.progress.get("pruned_calls", 0) + unknown

    def _calls_unknown(self, run: Run) -> int:
        """How many more @once calls the store has seen begin than the state tells of."""
        progress = self._workflow.progress
        known = progress.get("pruned_calls", 0) + len(progress.get("once_calls", ()))
        return max(0, run.once_calls().begun() - known)

    def _invoke(self, run: Run, given: Entry | None = None, *, only_store: bool = False) -> None:
        from agent.machines.workflow.graph import build_graph

        workflow = self._workflow

        def updates(context: WorkflowContext) -> Iterator[Update]:
            # The whole conversation, in place of the stored one.
            whole = {"messages": {"__overwrite__": start["messages"]}} if self._run_id else {}
            try:
                for update in run.updates(build_graph, start | whole, context, lambda _: None):
                    workflow.apply(update)
                    yield update | {"details": workflow.details()}
            except AgentError as error:
                failures.append(error)
                raise
            yield workflow.status()

        failures: list[AgentError] = []
        start = workflow.graph_input() | {"one_step": True, "only_store": only_store}
        workflow.progress["status"] = "pending"
        run.budget.start_clock()
        with workflow.context(run, LocalOptions(), given) as context:
            if self._run_id is None:
                for _ in updates(context):
                    pass
                return
            spec = RunSpec(
                self._run_id,
                "checkpoints",
                {"is_stepped": True},
                is_stepped=True,
                checkpoints_suffice=True,
            )
            with suppress(AgentError):
                run.supervise(spec, start | {"details": workflow.details()}, updates(context))
        if failures:
            raise failures[0]
        run.ensure_recorded()
