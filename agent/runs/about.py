"""What a machine tells the runner of a run, so that it can be recorded and resumed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class About:
    machine: str
    title: str
    request: dict[str, Any]  # all that starting it again takes
    # A run that costs nothing, or that its replies alone would repeat, needs no checkpoints.
    keeps: Literal["checkpoints", "replies", "nothing"] = "nothing"
    last_node: str = ""  # the one that gives up, and so the one to go on from with more attempts
    side_effects: dict[str, str] = field(default_factory=dict)  # by node: what it would do again
    bulk: tuple[str, ...] = ()  # large texts in `request`, which are clipped once it is accepted
    keeps_words: bool = True
    session: str | None = None
    character: str | None = None


@dataclass(frozen=True)
class Resuming:
    max_attempts: int | None = None
    ask_consent: Callable[[str], None] = lambda _: None  # raises to refuse
