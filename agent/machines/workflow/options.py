"""The local options of a workflow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


class Answer(NamedTuple):
    """A person's, to a workflow that waits."""

    kind: Literal["approve", "deny", "say"]
    text: str = ""
    question: str | None = None  # its id. None: the run's first
    by: str | None = None  # None: the user of this process


@dataclass(frozen=True, kw_only=True)
class WorkflowOptions:
    file: str | None = None  # a Python file that defines a workflow
    answer: Answer | None = None  # to a question of a resumed workflow
    ask_person: Callable[[dict[str, Any]], Answer | None] | None = None
