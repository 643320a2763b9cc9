"""Runs machines in threads for the async routes: only so many at once, and none for nobody."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable

from fastapi import HTTPException, Request

from agent.core.errors import AgentError
from agent.core.events import Emit, Event, event
from agent.core.local_options import LocalOptions
from agent.core.machine import Job
from agent.core.outcome import UNCONFIRMED, Outcome, failure_of, outcome_from
from agent.core.settings import Settings
from agent.core.text import printable
from agent.machines.npc.options import NpcOptions
from agent.runtime.runner import Runner

_log = logging.getLogger("uvicorn.error")


class BackgroundRun:
    """One request's run. Its events end in a final one, whatever happens."""

    def __init__(self, new_runner: Callable[[Emit], Runner]) -> None:
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[Event] = asyncio.Queue()
        self.warnings: list[str] = []  # what the command line would have put on stderr
        self._runner = new_runner(self._listen)
        self.cancel = self._runner.budget.cancel

    def perform(self, on_done: Callable[[], None]) -> None:
        try:
            outcome = self._runner.perform()
        except AgentError as error:
            outcome = failure_of(error)
        except Exception:
            _log.exception("a request failed")
            outcome = Outcome(
                status="error", error="a fault in agentsm; the server's log shows where"
            )
        finally:
            on_done()  # before the answer, which the client may follow at once
        if basis := UNCONFIRMED.get(outcome.evidence or ""):
            self.warnings.append(f"unconfirmed: {basis}")
        self._send(event("final", **outcome.to_dict()))

    async def events(self) -> AsyncIterator[Event]:
        while (happened := await self._events.get())["type"] != "final":
            yield happened
        yield happened

    def _listen(self, happened: Event) -> None:
        if happened["type"] == "warning":
            self.warnings.append(happened["message"])
            _log.warning(printable(happened["message"]))
        if happened["type"] != "final":
            self._send(happened)

    def _send(self, happened: Event) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._events.put_nowait, happened)


class RunPool:
    def __init__(self, settings: Settings, local: LocalOptions, most: int) -> None:
        self._settings, self._local, self._free = settings, local, threading.BoundedSemaphore(most)

    @staticmethod
    def default_size(runner: Runner) -> int:
        """The embedded engine answers one request at a time, so a longer queue would time out."""
        return 8 if runner.is_embedded else 128

    def start(self, job: Job, *, streams: bool = False) -> BackgroundRun:
        local = self._local.having(NpcOptions, streams=streams)
        run = BackgroundRun(lambda emit: Runner(self._settings, local, emit, job))
        if not self._free.acquire(blocking=False):
            busy = "the server is busy; try again, or raise its --max-requests"
            raise HTTPException(429, busy, {"Retry-After": "1"})
        threading.Thread(target=run.perform, args=(self._free.release,), daemon=True).start()
        return run

    async def outcome_of(self, job: Job, connection: Request) -> tuple[Outcome, list[str]]:
        """With its warnings."""

        async def cancel_when_gone() -> None:
            while (await connection.receive())["type"] != "http.disconnect":
                pass
            run.cancel()

        run = self.start(job)
        leaving = asyncio.create_task(cancel_when_gone())
        try:
            return outcome_from([each async for each in run.events()][-1]), run.warnings
        finally:
            leaving.cancel()
            run.cancel()
