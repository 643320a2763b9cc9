"""How a run ended."""

from dataclasses import asdict, dataclass, field
from typing import Any

from agent.core.evidence import Evidence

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
    "interrupted": 130,
}


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    model_calls: int = 0
    seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """The object that `--json` prints.

    `result` is set only when `status` is "success". After a failure, `candidate` holds the best
    proposal, which did not pass.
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

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
