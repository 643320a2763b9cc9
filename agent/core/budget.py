"""A run's allowance of time and tokens."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agent.core.errors import BudgetError, CancelledError
from agent.core.outcome import Usage


class Budget:
    def __init__(self, seconds: float, tokens: int | None = None) -> None:
        self._seconds = seconds
        self._tokens = tokens
        self._started = time.monotonic()
        self._lock = threading.Lock()
        self._input_tokens = self._output_tokens = self._unreported = self._calls = 0
        self._cancelled = threading.Event()
        self._on_cancel: list[Callable[[], object]] = []

    @property
    def usage(self) -> Usage:
        return Usage(
            self._input_tokens,
            self._output_tokens,
            self._input_tokens + self._output_tokens,
            self._calls,
            round(time.monotonic() - self._started, 3),
        )

    def start_clock(self) -> None:
        self._started = time.monotonic()

    def cancel(self) -> None:
        """From any thread. The run stops waiting, or stops when it next looks at the clock."""
        with self._lock:
            self._cancelled.set()
            for stop in self._on_cancel:
                stop()

    def stop_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError("the run was cancelled")

    @contextmanager
    def on_cancel(self, stop: Callable[[], object]) -> Iterator[None]:
        """Put it around a wait that `stop` ends, at once and from another thread.

        If the run is cancelled, the block raises CancelledError, however the wait has ended.
        """
        with self._lock:
            self.stop_if_cancelled()
            self._on_cancel.append(stop)
        try:
            yield
        finally:
            with self._lock:
                self._on_cancel.remove(stop)
            self.stop_if_cancelled()

    def seconds_left(self) -> float:
        """Raises once there are none."""
        self.stop_if_cancelled()
        left = self._seconds - (time.monotonic() - self._started)
        if left <= 0:
            raise BudgetError(f"timed out after {self._seconds:g} s; raise --timeout")
        return left

    def tokens_left(self) -> int | None:
        """Raises once there are none. None means no limit."""
        if self._tokens is None:
            return None
        used = self.usage.total_tokens + self._unreported
        if used >= self._tokens:
            raise BudgetError(f"used {used} tokens of {self._tokens}; raise --max-tokens")
        return self._tokens - used

    def affords(self, since: Usage) -> bool:
        """Whether the work done `since` could be done again, with plenty to spare."""
        now = self.usage
        return now.seconds + 3 * (now.seconds - since.seconds) < self._seconds and (
            self._tokens is None
            or now.total_tokens + 3 * (now.total_tokens - since.total_tokens) < self._tokens
        )

    def spend(self, input_tokens: int, output_tokens: int, unreported: int = 0) -> None:
        """`unreported` is the least that was used where a server didn't say. It counts against
        the limit, but is not shown as usage."""
        with self._lock:
            self._unreported += unreported
            self._input_tokens += input_tokens
            self._output_tokens += output_tokens
            self._calls += 1

    def sleep(self, seconds: float) -> None:
        self._cancelled.wait(min(seconds, self.seconds_left()))
        self.seconds_left()

    @contextmanager
    def holding(self, lock: threading.Lock) -> Iterator[None]:
        """Waits for the lock for no longer than the run may last."""
        while not lock.acquire(timeout=min(0.2, self.seconds_left())):
            pass
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Time spent inside is not counted."""
        began = time.monotonic()
        try:
            yield
        finally:
            self._started += time.monotonic() - began
