"""What a graph needs from the outside world."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from agent.core.profiles import Profile

Message = tuple[Literal["system", "user", "assistant"], str]


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    samples: int = 1
    temperature: float = 0.0
    schema: dict[str, Any] | None = None
    attempt: int = 0  # varies the seed, so that a seeded run doesn't repeat itself
    # Ends a runaway reply on the embedded engine. Other models may think first, so get no cap.
    max_tokens: int = 256


@dataclass(frozen=True)
class Reply:
    text: str
    truncated: bool = False


class Model(Protocol):
    @property
    def profile(self) -> Profile: ...

    def ensure_ready(self) -> None:
        """Names the model, and downloads it if need be."""

    def complete(self, request: Request) -> list[Reply]:
        """One reply per sample."""


@dataclass(frozen=True)
class Job:
    """One run of Python in a fresh folder that holds `files`."""

    files: Mapping[str, str]
    args: Sequence[str] = ()
    stdin: str = ""
    entry: str = "script.py"


@dataclass(frozen=True)
class Execution:
    exit_code: int
    stdout: str
    stderr: str
    changed_files: Mapping[str, str | None] = field(default_factory=dict)  # None: deleted
    stopped: str | None = None  # which cap ended it


class Sandbox(Protocol):
    def ensure_ready(self) -> None:
        """Raises NoSandboxError. Call it before paying a model for code."""

    def run(self, job: Job) -> Execution: ...


class Prompts(Protocol):
    def render(self, name: str, /, **values: Any) -> list[Message]: ...
