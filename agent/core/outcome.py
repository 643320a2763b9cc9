"""How a run ended, and what stands behind an accepted result."""

from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, cast, get_args

from agent.core.errors import AgentError, UsageError, unexpected

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Data_co = TypeVar("Data_co", covariant=True, default=Any)
else:
    from typing import TypeVar

    Data_co = TypeVar("Data_co", covariant=True)

EXIT_CODES = {
    "success": 0,
    "failed": 1,
    "max_attempts": 1,
    "error": 1,
    "usage_error": 2,
    "model_error": 3,
    "budget_exceeded": 4,
    "rejected": 5,
    "no_sandbox": 6,
    "waiting": 7,
    "not_applied": 7,
    "interrupted": 130,
}

# Endings that say nothing of the work itself, so that it is worth going on with.
UNFINISHED = ("interrupted", "model_error", "budget_exceeded", "no_sandbox", "error")
# Strongest first.
Evidence = Literal["computed", "examples", "grounded", "agreement", "judged", "reviewed"]
# What stands behind a result that none of the user's checks confirmed.
UNCONFIRMED = {
    "grounded": "each value is in the document, but only the model says that it is the right one",
    "agreement": "independent candidates agreed",
    "judged": "a model approved it",
    "reviewed": "a model read it, and it never ran cleanly",
}


def meets(evidence: Evidence, required: Evidence) -> bool:
    levels = get_args(Evidence)
    return levels.index(evidence) <= levels.index(required)


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    model_calls: int = 0
    seconds: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(round(a + b, 3) for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True, kw_only=True)
class Outcome(Generic[Data_co]):
    """The object that `--json` prints.

    `result` is set only when `status` is "success". After a failure, `candidate` holds the best
    proposal, which did not pass. `details` holds the keys that only one machine has.
    """

    status: str
    result: str | None = None
    attempts: int = 0
    max_attempts: int = 0
    evidence: Evidence | None = None
    error: str | None = None
    candidate: str | None = None
    usage: Usage = field(default_factory=Usage)
    model: str | None = None
    run_id: str | None = None
    details: dict[str, Any] = field(default_factory=dict, hash=False)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    @cached_property
    def data(self) -> Data_co:
        """The value that passed a `schema`. With none to give, it raises AgentError."""
        if self.status != "success":
            raise AgentError(f"the run ended in {self.status}, so it has no data: {self.error}")
        if "data" not in self.details:
            raise UsageError("no schema checked this result, so it has no data; read `result`")
        return cast(Data_co, self.details["data"])

    def to_dict(self) -> dict[str, Any]:
        shared = asdict(self)
        details: dict[str, Any] = shared.pop("details")
        return shared | details


def with_data(outcome: Outcome, data: object) -> Outcome:
    """`data` is no field, so that the details and `to_dict` stay plain JSON."""
    vars(outcome)["data"] = data
    return outcome


def failure_of(error: BaseException, hint: str = "") -> Outcome:
    """`hint` is for a fault in agentsm itself."""
    if isinstance(error, KeyboardInterrupt):
        return Outcome(status="interrupted", error="interrupted")
    if isinstance(error, AgentError):
        return Outcome(status=error.status, error=str(error))
    return Outcome(status="error", error=unexpected(error) + hint)


def outcome_from(flat: Mapping[str, Any]) -> Outcome:
    """The reverse of `to_dict`. It also reads a final event."""
    details = {key: value for key, value in flat.items() if key not in ("version", "type")}
    shared = {each.name: details.pop(each.name) for each in fields(Outcome) if each.name in flat}
    shared["usage"] = Usage(**flat["usage"])
    return Outcome(**shared, details=details)
