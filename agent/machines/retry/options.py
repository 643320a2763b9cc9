"""The local options of retry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from agent.core.settings import option


@dataclass(frozen=True, kw_only=True)
class RetryOptions:
    run: str | None = None  # retry's command, which runs unconfined, as `check` does
    check: Sequence[str] = option(
        "CMD", "Gets the result on stdin, and must exit 0. Repeatable.", ()
    )
    tool: Callable[[str], object] | None = None
    validate: Callable[[str], object] | None = None  # a pydantic model's, for retry's answer
    data: Sequence[Path | IO[bytes]] = ()  # retry's files and folders, in place of the request's
    has_unread_stdin: bool = False  # a pipe or a file, which may be meant as retry's data
