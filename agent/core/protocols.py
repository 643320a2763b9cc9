"""What a graph needs from the outside world."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, TypedDict

from agent.core.profiles import Profile
from agent.core.views import View

MAX_SESSION_NAME = 200

# An opening is the start of the reply. Only the embedded engine is sure to continue one.
Message = tuple[Literal["system", "user", "assistant", "opening"], str]


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    samples: int = 1
    temperature: float = 0.0
    schema: dict[str, Any] | None = None
    attempt: int = 0  # varies the seed, so that a seeded run doesn't repeat itself
    # Ends a runaway reply on the embedded engine. Other models may think first, so get no cap.
    max_tokens: int = 256
    stop: str | None = None  # ends a reply that has an opening
    grammar: str | None = None  # GBNF, which only the embedded engine is held to
    # Gets a single sample's text so far, as it grows. Returning True ends the reply there.
    watch: Callable[[str], bool] | None = None
    # How many messages at the start hold nothing of the user's, and so may be cached on disk.
    constant: int = 0
    is_conversation: bool = False  # whether later requests will add to it, so that it stays cached
    weighs: bool = False  # whether to fill in `Reply.chances`, which only the embedded engine does

    @property
    def opening(self) -> str:
        role, text = self.messages[-1]
        return text if role == "opening" else ""


class Call(TypedDict):
    id: str
    name: str
    arguments: str  # JSON, which may be broken


@dataclass(frozen=True)
class Reply:
    text: str
    truncated: bool = False
    calls: Sequence[Call] = ()  # native tool calls
    chances: Sequence[tuple[str, float]] = ()  # the text in pieces, each with its probability


Enough = Callable[[list[Reply]], bool]


class Journal(Protocol):
    """Replies that were already paid for, by a digest of their request."""

    def recall(self, request: str) -> list[Reply] | None: ...

    def remember(self, request: str, replies: list[Reply]) -> None: ...


class Model(Protocol):
    @property
    def profile(self) -> Profile: ...

    def ensure_ready(self) -> None:
        """Names the model, and downloads it if need be."""

    def complete(self, request: Request, enough: Enough | None = None) -> list[Reply]:
        """One reply per sample, or fewer if the rest can be cancelled once there are `enough`."""


@dataclass(frozen=True)
class InputFile:
    text: str  # bytes that are not UTF-8 are kept as surrogates
    modified: float


@dataclass(frozen=True)
class Packages:
    requirements: tuple[str, ...]  # as the user named them
    modules: frozenset[str]
    folder: Path
    # The requirements that a --check command names, each with its modules.
    tools: Mapping[str, frozenset[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class SandboxResources:
    """What the user adds to the sandbox, for every job of a run."""

    input_files: Mapping[str, InputFile] = field(default_factory=dict)
    packages: Packages | None = None
    network: bool = False
    imported: frozenset[str] = frozenset()  # by the user's script, so such a sample is no data
    lent: tuple[str, ...] = ()  # modules of agentsm's own environment, which read a format

    @property
    def modules(self) -> frozenset[str]:
        siblings = frozenset(top_module(name) for name in self.input_files if name.endswith(".py"))
        return siblings | (self.packages.modules if self.packages else frozenset())

    @property
    def data(self) -> Mapping[str, InputFile]:
        return {
            name: file
            for name, file in self.input_files.items()
            if not (name.endswith(".py") and top_module(name) in self.imported)
        }

    @property
    def requirements(self) -> tuple[str, ...]:
        return self.packages.requirements if self.packages else ()


def top_module(path: str) -> str:
    return path.partition("/")[0].removesuffix(".py")


Stream = Callable[[], Iterable[bytes]]
Resource = Literal["network", "screen"]


@dataclass(frozen=True)
class SandboxJob:
    """One run of Python in a fresh folder that holds `files`."""

    files: Mapping[str, str]
    args: Sequence[str] = ()
    stdin: str | Stream | int = ""  # or a descriptor to read
    entry: str = "script.py"
    seconds: float = 10
    repeat: int = 0  # tells a deliberate second run from a duplicate
    watched: Sequence[str] = ()  # files to read back whole, whether or not they change
    env: Mapping[str, str] = field(default_factory=dict)
    traced: Sequence[str] = ()  # copies of one script, whose lines are noted as they run
    with_pytest: bool = False
    with_programs: bool = False  # the system's, and those of the user's packages
    readable: Sequence[Path] = ()  # large files that stay where they are. They raise its caps
    finds_losses: bool = False  # whether to fill in `Execution.lost`
    view: View | None = None  # to run on in place of `files`. Its paths are the user's, as is `cwd`
    cwd: str = ""


@dataclass(frozen=True)
class Execution:
    exit_code: int
    stdout: str
    stderr: str
    # Long texts are cut short. None: deleted.
    changed_files: Mapping[str, str | None] = field(default_factory=dict)
    stopped: str | None = None  # which cap ended it
    created: Sequence[str] = ()  # of `changed_files`
    watched: Mapping[str, str | None] = field(default_factory=dict)  # None: absent
    digests: Mapping[str, str] = field(default_factory=dict)  # of each changed file's whole content
    # Given files that changed, though neither they nor their new places are watched.
    disturbed: Sequence[str] = ()
    refused: Resource | None = None  # what it reached for and did not get
    lines: frozenset[int] = frozenset()  # of the traced script
    read_stdin: bool = True
    lost: Sequence[str] = ()  # how it destroyed given files, by putting others in their place
    trace: Sequence[str] = ()  # of a job on a view: what the observer saw it do to files


class Sandbox(Protocol):
    def ensure_ready(self) -> None:
        """Raises NoSandboxError. Call it before paying a model for code."""

    def run(self, job: SandboxJob) -> Execution: ...


class Memory(Protocol):
    """A character's turns in one conversation."""

    def recent(self, most: int) -> list[Any]: ...

    def adding(self) -> AbstractContextManager[Callable[[Any], None]]:
        """Around a turn. It gives the function that adds the turn, unless it was erased since."""

    def erase(self) -> int:
        """How many turns there were."""


def first_recent(count: int, most: int) -> int:
    """Old turns go in blocks, since each cut makes the model read the rest again."""
    fewest = most // 4
    return max(0, count - fewest) // (most - fewest) * (most - fewest)


class Embedder(Protocol):
    def embed(self, texts: Sequence[str]) -> list[bytes]:
        """A vector of signed bytes for each text. None at all if the model cannot be had."""


class Prompts(Protocol):
    def render(self, name: str, /, **values: Any) -> list[Message]: ...
