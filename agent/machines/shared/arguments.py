"""Checks that several machines make of a request, before LangGraph is imported."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from agent.core.errors import UsageError

MAX_CHARACTERS = 100_000


def check_text(text: str, name: str) -> None:
    if not text.strip():
        raise UsageError(f"no {name} given; pass some text")
    if len(text) > MAX_CHARACTERS:
        raise UsageError(
            f"{len(text):,} characters of {name} is past the limit of {MAX_CHARACTERS:,}; "
            "shorten the text (retry takes data through --input)"
        )


def check_commands(command: str | None, checks: Sequence[str]) -> None:
    for flag, given in (("--run", command), *(("--check", each) for each in checks)):
        if given is not None and not given.strip():
            raise UsageError(f"{flag} is empty, so it cannot fail; give it a command")


def as_list(given: Any) -> list[Any]:
    """For an argument that may be one value, or several."""
    if given is None:
        return []
    return [given] if isinstance(given, str | Path | Mapping) else list(given)
