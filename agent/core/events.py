"""The one stream that a run reports through. docs/scripting.md lists each type's fields."""

from collections.abc import Callable
from typing import Any, Literal

EVENTS_VERSION = 1

EventType = Literal[
    "model",
    "download",
    "progress",
    "transition",
    "usage",
    "run",
    "candidate",
    "attempt_failed",
    "example",
    "call",
    "token",
    "retract",
    "note",
    "warning",
    "final",
]
Event = dict[str, Any]
Emit = Callable[[Event], None]


def event(kind: EventType, /, **fields: Any) -> Event:
    return {"version": EVENTS_VERSION, "type": kind, **fields}


def note(message: str) -> Event:
    return event("note", message=message)


def warning(message: str) -> Event:
    return event("warning", message=message)


def discard(_: Event) -> None:
    """The listener for a run that nobody watches."""
