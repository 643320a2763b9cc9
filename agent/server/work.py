"""Runs machines in threads for the async routes: only so many at once, and none for nobody."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable

from fastapi import HTTPException

from agent.core.errors import AgentError
from agent.core.events import Event, event
from agent.core.outcome import Outcome
from agent.core.settings import Settings
from agent.core.text import printable
from agent.runs.jobs import Job
from agent.runs.runner import Run

_log = logging.getLogger("uvicorn.error")


class Work:
    """One request's run. Its events end in a final one, whatever happens."""

    def __init__(self, job: Job, settings: Settings) -> None:
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[Event] = asyncio.Queue()
        self._run = Run(job.settings(settings), emit=self._listen)

    def perform(self, work: Callable[[Run], Outcome]) -> Outcome:
        try:
            return work(self._run)
        except AgentError as error:
            return Outcome(status=error.status, error=str(error))
        except Exception:
            _log.exception("a request failed")
            return Outcome(status="error", error="a fault in agentsm; the server's log shows where")

    def finish(self, outcome: Outcome) -> None:
        self._send(event("final", **outcome.to_dict()))

    def cancel(self) -> None:
        self._run.budget.cancel()

    async def events(self) -> AsyncIterator[Event]:
        while (happened := await self._events.get())["type"] != "final":
            yield happened
        yield happened

    def _listen(self, happened: Event) -> None:
        if happened["type"] == "warning":
            _log.warning(printable(happened["message"]))
        elif happened["type"] in ("token", "retract"):
            self._send(happened)

    def _send(self, happened: Event) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._events.put_nowait, happened)


class Workers:
    def __init__(self, settings: Settings, most: int) -> None:
        self._settings = settings
        self._free = threading.BoundedSemaphore(most)

    def start(self, job: Job, work: Callable[[Run], Outcome]) -> Work:
        started = Work(job, self._settings)
        if not self._free.acquire(blocking=False):
            busy = "the server is busy; try again, or raise its --max-requests"
            raise HTTPException(429, busy, {"Retry-After": "1"})

        def perform() -> None:
            try:
                outcome = started.perform(work)
            finally:
                self._free.release()  # before the answer, which the client may follow at once
            started.finish(outcome)

        threading.Thread(target=perform, daemon=True).start()
        return started
