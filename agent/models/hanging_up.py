"""Closes the connection of a model call as soon as its run is cancelled.

No provider's blocking client can be stopped from another thread, and a caller's own chat model
brings its own. All of them wait in httpcore's SyncStream, so the methods that wait are wrapped.
Outside a `hanging_up` block, the wrappers only pass the call on.
"""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from typing import Any

from agent.core.budget import Budget
from agent.core.errors import CancelledError

_budget: ContextVar[Budget | None] = ContextVar("budget", default=None)
_wrapping = threading.Lock()
_wrapped: set[str] = set()


class _HungUp(BaseException):
    """Not an Exception, which a client would answer by sending the request again."""


@contextmanager
def hanging_up(budget: Budget, *, any_client: bool = False) -> Iterator[None]:
    """Our own clients are built on httpcore2. Another provider's may be built on httpcore."""
    for library in ("httpcore2", "httpcore") if any_client else ("httpcore2",):
        _wrap(library)
    token = _budget.set(budget)
    try:
        yield
    except _HungUp as ending:
        raise CancelledError(*ending.args) from None
    finally:
        _budget.reset(token)


def _wrap(library: str) -> None:
    with _wrapping, suppress(ImportError, AttributeError):
        if library not in _wrapped:
            _wrapped.add(library)
            stream = import_module(f"{library}._backends.sync").SyncStream
            for name in ("read", "write", "start_tls"):
                setattr(stream, name, _stoppable(getattr(stream, name)))


def _stoppable(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def stoppable(stream: Any, *args: Any, **kwargs: Any) -> Any:
        budget, own = _budget.get(), stream.get_extra_info("socket")
        if budget is None or own.fileno() < 0 or _is_shared(own):
            return method(stream, *args, **kwargs)
        try:
            # A copy, as TLS takes the original over during its handshake.
            with (
                socket.fromfd(own.fileno(), own.family, own.type) as copy,
                budget.on_cancel(lambda: _shut(copy)),
            ):
                return method(stream, *args, **kwargs)
        except CancelledError as error:
            raise _HungUp(*error.args) from None

    return stoppable


def _is_shared(connection: Any) -> bool:
    """With HTTP/2, which a caller's own client may speak, it carries other runs' requests too."""
    return bool(getattr(connection, "selected_alpn_protocol", str)() == "h2")


def _shut(connection: socket.socket) -> None:
    with suppress(OSError):  # the server was quicker
        connection.shutdown(socket.SHUT_RDWR)
