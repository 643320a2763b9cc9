"""The results file: a line for each finished run, so that an interrupted benchmark resumes."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from agent.core.errors import UsageError

# The keys of `--json` that show weak evidence.
DOUBTS = ("uncovered_lines", "disputes", "crashes")


@dataclass(frozen=True)
class Result:
    setup: str  # a digest of the model, settings and code
    suite: str
    source: str
    task: str
    method: str
    seed: int
    status: str
    right: bool
    evidence: str | None
    attempts: int
    tokens: int
    seconds: float
    answer: str | None
    error: str | None
    doubts: Sequence[str] = ()  # those of DOUBTS that the answer has

    @property
    def accepted(self) -> bool:
        return self.status == "success"


def read_results(path: Path) -> list[Result]:
    """A last line that was cut short is dropped from the file, and its run is done again."""
    if not path.exists():
        return []
    data = path.read_bytes()
    whole = data[: data.rfind(b"\n") + 1]
    try:
        results = [Result(**json.loads(line)) for line in whole.splitlines()]
    except (ValueError, TypeError):
        raise UsageError(f"{path} is not a results file; choose another --out") from None
    if whole != data:
        with path.open("r+b") as file:
            file.truncate(len(whole))
    return results


def append_result(path: Path, result: Result) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(asdict(result)) + "\n")
