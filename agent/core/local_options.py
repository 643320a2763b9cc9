"""What may come only from the person at this computer."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, TypeVar

from agent.core.protocols import Memory
from agent.core.settings import option

T = TypeVar("T")


class Answer(NamedTuple):
    """A person's, to a workflow that waits."""

    kind: Literal["approve", "deny", "say"]
    text: str = ""
    question: str | None = None  # its id. None: the run's first
    by: str | None = None  # None: the user of this process


@dataclass(frozen=True, kw_only=True)
class LocalOptions:
    """A command or a Python call fills it. No route, batch line or queued job can."""

    run: str | None = None  # retry's command, which runs unconfined, as `check` does
    check: Sequence[str] = option(
        "CMD", "Gets the result on stdin, and must exit 0. Repeatable.", ()
    )
    tool: Callable[[str], object] | None = None
    validate: Callable[[str], object] | None = None  # a pydantic model's, for retry's answer
    data: Sequence[Path | IO[bytes]] = ()  # retry's files and folders, in place of the request's
    has_unread_stdin: bool = False  # a pipe or a file, which may be meant as retry's data
    script_check: Sequence[str] = option(
        "CMD",
        "Runs in the sandbox beside script.py, and must exit 0. Repeatable.",
        (),
        flag="--check",
    )
    inputs: Sequence[Path] = option(
        "PATH", "Sample data, copied into the sandbox. Repeatable.", (), flag="--input"
    )
    packages: Sequence[str] = option(
        "PACKAGE", "Allow this package. Repeatable.", (), flag="--with"
    )
    network: bool = option(
        None, "Let the script use the network while it is checked.", False, flag="--allow-network"
    )
    no_sandbox: bool = option(None, "Run model-written code unconfined, with your rights.", False)
    file: str | None = None  # a Python file that defines a workflow
    answer: Answer | None = None  # to a question of a resumed workflow
    ask_person: Callable[[dict[str, Any]], Answer | None] | None = None

    world: Path | None = option("FILE", "JSON with the game's actions, targets and facts.")
    lore: Path | None = option("DIR", "Text or Markdown to draw on.")
    character: Path | None = option("FILE", "TOML, or a Character Card as JSON, PNG or CHARX.")
    characters: Path | None = option("DIR", "Characters that a request can name, by file name.")
    player: str | None = option("NAME", "What a character's {{user}} becomes.")
    router: Literal["classifier", "llm"] = option(
        None, "What tells talk from orders.", "classifier"
    )
    memory: Memory | None = None  # for turns with no session
    streams: bool = False  # whether somebody reads a reply as it comes

    ask: Callable[[Any], object] | None = None  # answers a graph's interrupt
    asks_only_of_rules: bool = False  # for generate, on a terminal without --ask
    ask_key: Callable[[str], str] | None = None
    ask_consent: Callable[[str], None] = lambda _: None  # raises to refuse
    around_user_code: Callable[[], AbstractContextManager[object]] = nullcontext
    _loaded: dict[Any, Any] = field(default_factory=dict)

    def once(self, load: Callable[["LocalOptions"], T]) -> T:
        """Files are read once, however many runs use these options or a copy of them."""
        if load not in self._loaded:
            self._loaded[load] = load(self)
        loaded: T = self._loaded[load]
        return loaded
