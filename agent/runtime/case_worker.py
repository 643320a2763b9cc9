"""Takes the cases that are due, and has the runner go on with each until it ends or waits.

Any number of processes may do so at once, since a run's lock lets one in. That lock dies with its
process while the case stays due, so the next worker that looks goes on from its last checkpoint.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from agent.core.errors import BusyError, ModelError, StoreError
from agent.core.events import Emit, Event, note, warning
from agent.core.machine import Job
from agent.core.outcome import Outcome, failure_of
from agent.machines.registry import load_machine
from agent.machines.workflow.machine import WorkflowRequest
from agent.runtime.cases import ServedWorkflow
from agent.runtime.runner import Runner
from agent.store import cases
from agent.store.inbox import ENDED
from agent.store.record import Record

MOST_TRIES = 20  # in a row that end in nothing, since a case may be what kills its process
_PAUSES = (2, 8, 30, 120, 600, 1800, 7200)  # seconds, after each failure of the model
_POLL_SECONDS = 0.5
_STOPPING_SECONDS = 30


class CaseWorker:
    def __init__(self, served: Sequence[ServedWorkflow], most: int | None, emit: Emit) -> None:
        """It runs `most` cases at once."""
        self._served, self._emit = {each.name: each for each in served}, emit
        self._woken, self._is_stopping = threading.Event(), False
        self._threads: dict[str, threading.Thread] = {}  # by run
        self._cancels: dict[str, Callable[[], None]] = {}
        for each in served:
            each.on_due = self._woken.set
        self.embedded = [each.settings for each in served if Runner(each.settings).is_embedded]
        # The embedded engine takes requests in turn, and waiting counts towards a run's time.
        self._most = most or (1 if self.embedded else 16)

    def load_models(self) -> None:
        """Raises if one cannot be used, which would otherwise stop each case."""
        for each in self._served.values():
            Runner(each.settings, emit=self._emit).model.ensure_ready()

    @contextmanager
    def working(self) -> Iterator[None]:
        """At its end, each running case may finish the call that it is in, and stays due."""
        looking = threading.Thread(target=self._keep_looking, daemon=True)
        looking.start()
        try:
            yield
        finally:
            self._is_stopping = True
            self._woken.set()
            until = time.monotonic() + _STOPPING_SECONDS
            looking.join(_STOPPING_SECONDS)
            for cancel in [*self._cancels.values()]:
                cancel()
            for thread in [*self._threads.values()]:
                thread.join(max(0, until - time.monotonic()))

    def _keep_looking(self) -> None:
        failure = ""
        while self._served and not self._is_stopping:
            self._woken.clear()
            try:
                self._start_due_cases()
                failure = ""
            except StoreError as error:
                if failure != (failure := str(error)):
                    self._emit(warning(f"cases wait for the store: {error}"))
            self._woken.wait(_POLL_SECONDS)

    def _start_due_cases(self) -> None:
        if len(self._threads) >= self._most:
            return
        for name, run_id in cases.due_cases([*self._served], 1000):
            if len(self._threads) >= self._most or self._is_stopping:
                return
            if run_id not in self._threads and (record := _claimed(run_id)):
                work = self._served[name], record
                self._threads[run_id] = threading.Thread(target=self._work, args=work, daemon=True)
                self._threads[run_id].start()

    def _work(self, served: ServedWorkflow, record: Record) -> None:
        run_id = record.run_id
        try:
            if taken := cases.take(run_id):
                cases.put_down(run_id, taken, self._go_on(served, record, taken.tries))
        except StoreError as error:
            self._emit(warning(f"{run_id} stays due: {error}"))
            time.sleep(_POLL_SECONDS)
        finally:
            record.release()
            self._cancels.pop(run_id, None)
            del self._threads[run_id]
            self._woken.set()

    def _go_on(self, served: ServedWorkflow, record: Record, tries: int) -> float | None:
        """The seconds after which it is due again, if it is."""
        run_id = record.run_id
        if record.previous is None or record.previous.status in ENDED:
            return None
        is_passing = False
        try:
            if tries > MOST_TRIES:
                error = f"its process was lost {MOST_TRIES} times; see why with `agentsm resume`"
                outcome = Outcome(status="error", error=error)
            else:
                outcome = self._perform(served, record)
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            outcome, is_passing = failure_of(error), isinstance(error, StoreError)
            if isinstance(error, SystemExit):
                outcome = Outcome(status="error", error="a function exited; return an end state")
        if record.is_taken_over():  # so its status is no longer ours to set
            return 0
        if outcome.status in ("waiting", *ENDED):
            self._emit(note(f"{run_id}: {outcome.status}"))
            return None
        if self._is_stopping and outcome.status == "interrupted":
            cases.set_status(run_id, "queued", None)
            return 0
        cases.set_status(run_id, outcome.status, outcome.error)
        goes_on = (is_passing or outcome.status == ModelError.status) and tries <= len(_PAUSES)
        then = f"again in {_PAUSES[tries - 1]} s" if goes_on else "stopped"
        self._emit(warning(f"{run_id}: {then}: {outcome.error}"))
        return _PAUSES[tries - 1] if goes_on else None

    def _perform(self, served: ServedWorkflow, record: Record) -> Outcome:
        """Only the input comes from the store. The file and the model are this process's own."""

        def listen(happened: Event) -> None:
            if happened["type"] == "warning":
                self._emit(warning(f"{record.run_id}: {happened['message']}"))

        assert record.previous
        request = WorkflowRequest(input=record.previous.restored().request["input"])
        job = Job(load_machine("run"), request)
        runner = Runner(served.settings, served.local, listen, job, record)
        self._cancels[record.run_id] = runner.budget.cancel
        if self._is_stopping:
            runner.budget.cancel()
        outcome = runner.perform()
        runner.ensure_recorded()
        return outcome


def _claimed(run_id: str) -> Record | None:
    record = Record(run_id)
    try:
        with suppress(BusyError):
            record.claim()
            return record
    except StoreError:
        record.release()
        raise
    return None
