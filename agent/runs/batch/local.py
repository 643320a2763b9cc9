"""Performs a batch's lines in this process's threads."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from agent.core.outcome import Outcome
from agent.runs.batch.lines import Line, job_of
from agent.runs.batch.ordering import Deliver
from agent.runs.jobs import AnyJob
from agent.runs.performing import Stage, outcome_of
from agent.runs.runner import Run


class Threads:
    def __init__(self, count: int, stage: Stage, new_run: Callable[[AnyJob], Run]) -> None:
        self._pool = ThreadPoolExecutor(count)
        self._stage, self._new_run = stage, new_run
        self._running: set[Run] = set()
        self._last_turn: dict[str, Future[None]] = {}
        self._is_closed = threading.Event()

    def submit(self, line: Line, deliver: Deliver) -> None:
        before = self._last_turn.get(line.session or "")
        future = self._pool.submit(self._perform, line, deliver, before)
        if line.session:
            self._last_turn[line.session] = future

    def close(self) -> None:
        """Stops what is running. Those runs stay in the history, as interrupted."""
        self._is_closed.set()
        for run in self._running.copy():
            run.budget.cancel()
        self._pool.shutdown(cancel_futures=True)

    def _perform(self, line: Line, deliver: Deliver, before: Future[None] | None) -> None:
        if before:
            wait([before])

        def work() -> Outcome:
            job = job_of(line.fields, f"line {line.number}")
            run = self._new_run(job)
            self._running.add(run)
            try:
                if self._is_closed.is_set():
                    run.budget.cancel()
                return self._stage.perform(job, run)
            finally:
                self._running.discard(run)

        deliver(outcome_of(work).to_dict())
