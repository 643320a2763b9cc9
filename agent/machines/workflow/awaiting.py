"""Lets the graph, which blocks, run async transitions and be run from an event loop."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError as FutureCancelledError
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from agent.core.errors import CancelledError, UsageError

T = TypeVar("T")


@dataclass
class _Caller:
    loop: asyncio.AbstractEventLoop
    is_cancelled: bool = False
    running: Future[Any] | None = None


_caller: ContextVar[_Caller | None] = ContextVar("caller", default=None)
_starting = threading.Lock()


async def in_a_thread(work: Callable[[], T]) -> T:
    """Async transitions still run on this loop, which their connections may belong to."""
    caller = _Caller(asyncio.get_running_loop())
    token = _caller.set(caller)
    # Not the loop's executor: steps would fill it, and wait for transitions that need it too.
    own = ThreadPoolExecutor(1)
    try:
        return await caller.loop.run_in_executor(own, copy_context().run, work)
    except asyncio.CancelledError:
        caller.is_cancelled = True
        if caller.running:
            caller.running.cancel()
        raise
    finally:
        own.shutdown(wait=False)
        _caller.reset(token)


def stop_if_cancelled() -> None:
    if (caller := _caller.get()) and caller.is_cancelled:
        raise CancelledError("the step was cancelled")


def wait_for(awaitable: Awaitable[T]) -> T:
    async def run() -> T | SystemExit:
        try:
            return await awaitable
        except SystemExit as ending:  # it would stop the loop
            return ending

    with _starting:  # two cases that begin together must not get a loop each
        caller = _caller.get() or _Caller(_own_loop(os.getpid()))
    if asyncio._get_running_loop() is caller.loop:
        raise UsageError("an async transition cannot trigger another; await that function")
    caller.running = future = asyncio.run_coroutine_threadsafe(run(), caller.loop)
    try:
        stop_if_cancelled()  # it may have been just before `running` was set
        result = future.result()
    except FutureCancelledError:
        raise CancelledError("the step was cancelled") from None
    finally:
        future.cancel()
    if isinstance(result, SystemExit):
        raise result
    return result


@cache
def _own_loop(_process: int) -> asyncio.AbstractEventLoop:
    """One for all calls, since one transition may open what the next one uses."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
