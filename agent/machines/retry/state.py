"""The retry machine's state, and its context."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict

from agent.core.context import Context
from agent.core.outcome import Evidence
from agent.core.protocols import Stream
from agent.data.sources import Source

if TYPE_CHECKING:  # jsonschema is slow to import
    from agent.checks.grounding import Grounded
    from agent.checks.schema import FitsSchema
    from agent.data.tables.database import Database

MethodName = Literal["arithmetic", "tool", "query", "program", "text", "json"]
_DECIMAL = re.compile(r"(?<![\w.])\d+\.\d+(?![\w.])")


class RetryInput(TypedDict):
    task: str
    max_attempts: NotRequired[int]


class AgentState(TypedDict):
    """The state of the retry machine, as its graph returns it."""

    task: str
    result: str | None
    attempts: int
    status: Literal["pending", "failed", "success", "max_attempts"]
    error: str | None
    max_attempts: int


class Answer(TypedDict):
    text: str
    program: str | None
    mended: NotRequired[list[str]]  # what code changed in the program
    vote: NotRequired[str]  # of a query: a digest of its rows
    is_empty: NotRequired[bool]  # no rows, or only nulls and zeros
    is_table: NotRequired[bool]  # CSV, and not a bare value


def vote_of(answer: Answer) -> str:
    """Without float noise: 8.0 is 8, and 0.30000000000000004 is 0.3."""
    return answer.get("vote") or _DECIMAL.sub(_without_noise, answer["text"].rstrip())


def _without_noise(found: re.Match[str]) -> str:
    number = found[0]
    if re.search(r"\.\d*(0{8}|9{8})\d{1,2}$", number) and len(number) <= 22:
        return f"{float(number):.14g}"
    return number.rstrip("0").rstrip(".")


class RetryState(AgentState):
    method: MethodName
    answers: list[Answer]  # this attempt's
    unconfirmed: list[Answer]  # earlier ones, which a later one may yet agree with
    hopeless: bool
    evidence: Evidence | None
    candidate: str | None  # the last answer that did not pass
    details: NotRequired[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class RetryContext(Context):
    """Commands live here and not in the state, so that no graph input can name one."""

    tool: Callable[[str, str | None], object] | None = None  # takes the task and the last failure
    is_command: bool = False  # whether the tool is a command, whose exit code 0 means it is done
    text: str | None = None  # a document, or the start of what a tool is given
    source: Source | None = None  # if there is one
    database: "Database | None" = None  # if the data is tables
    has_unread_stdin: bool = False
    wants_script: bool = False
    schema: "FitsSchema | None" = None
    grounding: "Grounded | None" = None  # with a schema and a document
    judge: bool = False
    fail_rate: float = 0.0
    seed: int | None = None

    @property
    def data(self) -> str | None:
        """What a Python program reads from stdin."""
        return self._for_programs[0]

    @property
    def all_data(self) -> Stream | None:
        """If `data` is only its start."""
        return self._for_programs[1]

    @cached_property
    def _for_programs(self) -> tuple[str | None, Stream | None]:
        source, tables = self.source, self.database.tables if self.database else []
        if self.text is not None:
            return self.text, None
        # JSON has more in it than its table shows.
        if self.database and not (source and "json" in tables[0].grid.reader.__name__):
            source = self.database.as_csv(tables[0]) if len(tables) == 1 else None
        return source.for_programs() if source else (None, None)
