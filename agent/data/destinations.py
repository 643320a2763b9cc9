"""The files that a command will write. Every reader asks here, so none of them is read as data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from agent.core.errors import UsageError

# By the flag that names each. A process runs one command, whose threads all read.
_destinations: dict[str, list[os.stat_result]] = {}


@contextmanager
def one_command() -> Iterator[None]:
    try:
        yield
    finally:
        _destinations.clear()


def will_write(path: Path, flag: str) -> None:
    if os.path.isfile(path):  # noqa: PTH113 - unlike Path's, it raises nothing
        _destinations.setdefault(flag, []).append(path.stat())


def may_replace(given: Path, flag: str) -> None:
    """For the input that `flag` is meant to update."""
    with suppress(OSError):
        _destinations[flag] = [
            each for each in _destinations.get(flag, []) if not os.path.samestat(each, given.stat())
        ]


def refuse_destination(given: Path | IO[bytes], name: str) -> None:
    """Files are known by their inode, so no link or redirection gets round this."""
    with suppress(OSError):
        status = given.stat() if isinstance(given, Path) else os.fstat(given.fileno())
        for flag, written in _destinations.items():
            if any(os.path.samestat(status, each) for each in written):
                raise UsageError(f"{flag} would replace {name}, which is an input; change {flag}")
