"""Makes the async form of a function: the same call in a thread of its own, which can be cancelled.

A run may last minutes, so it takes no thread of the loop's default executor.
"""

import asyncio
import inspect
import math
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent import futures
from contextlib import nullcontext, suppress
from contextvars import ContextVar, copy_context
from functools import partial, wraps
from importlib import import_module
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from agent.core.budget import Budget
from agent.core.errors import CancelledError
from agent.core.events import Event

P = ParamSpec("P")
T = TypeVar("T")

MOST_AT_ONCE = 64  # for each loop; a run holds a thread and several open files
_SECONDS_TO_STOP = 2.0  # a run that takes longer to clean up does so after its caller has gone on

_caller: ContextVar["Caller | None"] = ContextVar("caller", default=None)
_is_in_a_run = ContextVar("is_in_a_run", default=False)
_places: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakValueDictionary()
_importing = threading.Lock()


class Caller:
    """The task that awaits a run. Its functions are called on its loop, where they belong."""

    def __init__(self) -> None:
        self.patience = Budget(math.inf)  # cancelled with the task, perhaps before there is a run
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[Any]] = set()

    @staticmethod
    def claim() -> "Caller | None":
        """Only once, so that a call which a tool makes in turn is not taken for this one."""
        caller = _caller.get()
        _caller.set(None)
        return caller

    def call_tool(self, tool: Callable[[str], object], task: str) -> object:
        if inspect.iscoroutinefunction(tool):
            return self._on_the_loop(partial(tool, task))
        # One that blocks cannot be stopped, but the run need not wait for it.
        result = self._result(_in_a_thread(partial(tool, task)))
        return self._on_the_loop(lambda: result) if inspect.isawaitable(result) else result

    def call_listener(self, listener: Callable[[Event], object] | None, happened: Event) -> None:
        """A cancelled run stops at its next event, even if it never has to wait for anything."""
        try:
            self.patience.stop_if_cancelled()
            if listener:
                self._on_the_loop(partial(listener, happened))
        except CancelledError:
            if happened["type"] not in ("final", "warning"):  # these come as its end is recorded
                raise

    async def outcome_of(self, work: Callable[[], T]) -> T:
        def run() -> T:
            _caller.set(self)
            _is_in_a_run.set(True)
            # Threads that import one large package from different ends can meet half of it.
            with _importing:
                import_module("agent.runtime.runner")
                import_module("agent.core.graph")
            self.patience.stop_if_cancelled()
            return work()

        def wake(_: object) -> None:
            with suppress(RuntimeError):  # the loop is closed
                self._loop.call_soon_threadsafe(ended.set_result, None)

        ended, running = self._loop.create_future(), _in_a_thread(run)
        running.add_done_callback(wake)
        try:
            await asyncio.wait([ended])
        except asyncio.CancelledError:
            self.patience.cancel()
            await asyncio.wait([ended, *self._tasks], timeout=_SECONDS_TO_STOP)
            raise
        return running.result()

    def _on_the_loop(self, function: Callable[[], object]) -> object:
        async def call() -> object:
            self.patience.stop_if_cancelled()
            task = asyncio.current_task()
            assert task
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            result = function()
            return await result if isinstance(result, Awaitable) else result

        future = asyncio.run_coroutine_threadsafe(call(), self._loop)
        try:
            return self._result(future)
        finally:
            future.cancel()

    def _result(self, future: futures.Future[T]) -> T:
        woken = threading.Event()
        future.add_done_callback(lambda _: woken.set())
        with self.patience.on_cancel(woken.set):
            woken.wait()
        return future.result()


def async_form(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @wraps(function)
    async def awaitable(*args: P.args, **kwargs: P.kwargs) -> T:
        places = _places.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(MOST_AT_ONCE))
        # A run that a tool starts would otherwise wait for the place of the run that awaits it.
        async with nullcontext() if _is_in_a_run.get() else places:
            return await Caller().outcome_of(partial(function, *args, **kwargs))

    awaitable.__name__ = awaitable.__qualname__ = f"a{function.__name__}"
    return awaitable


def _in_a_thread(work: Callable[[], T]) -> futures.Future[T]:
    future: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future
