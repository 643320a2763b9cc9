"""Reads a user's JSON or TOML, and names the place of any mistake."""

import json
import tomllib
from typing import Any

from agent.core.errors import UsageError
from agent.core.text import one_line


def parse_json(text: str, name: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        keys: dict[str, Any] = {}
        for key, value in pairs:
            if keys.setdefault(key, value) is not value:
                raise UsageError(f"{name} has the key {key!r} twice; keep one")
        return keys

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        place = f"{line}column {error.colno}"
        raise UsageError(f"{name} is not JSON at {place} ({error.msg}); correct it") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name} is not JSON: {one_line(str(error), 150)}; correct it") from None


def parse_toml(text: str, name: str) -> Any:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name} is not TOML: {one_line(str(error), 150)}; correct it") from None
