"""The local options of a workflow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from agent.machines.workflow.workflow import Workflow


class Answer(NamedTuple):
    """A person's, to a workflow that waits."""

    kind: Literal["approve", "deny", "say", "happened", "not_happened"]
    text: str = ""  # the reason; for `say`, the reply
    question: str | None = None  # its id. None: the run's first
    by: str | None = None  # None: the user of this process
    # For `happened`, what the call would have given: its text, next state and changed fields.
    result: str = ""
    state: str | None = None
    data: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class WorkflowOptions:
    file: str | None = None  # a Python file that defines a workflow
    served: "Workflow | None" = None  # that file's, loaded once for many cases
    answer: Answer | None = None  # to a question of a resumed workflow
    ask_person: Callable[[dict[str, Any]], Answer | None] | None = None
