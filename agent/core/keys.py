"""Keeps the environment's keys out of what is shown. agent/store/masking.py does it for storing."""

import json
import os
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

NAME_ENDING = r"(?:API_?KEY|ACCESS_KEY|_TOKEN|_SECRET|PASSWORD|DATABASE_URL)"
_NAME = re.compile(f"{NAME_ENDING}$")


def spellings(name: str) -> list[str]:
    """A variable's value, as it is and inside JSON. A short one is a placeholder, or any word."""
    value = os.environ.get(name, "").strip()
    quoted = (json.dumps(value, ensure_ascii=as_ascii)[1:-1] for as_ascii in (False, True))
    return [value, *quoted] if len(value) >= 8 else []


def keys_now() -> dict[str, str]:
    """Each spelling of each key, and its variable."""
    return {key: name for name in _key_names(tuple(os.environb)) for key in spellings(name)}


@lru_cache(1)
def _key_names(variables: tuple[bytes, ...]) -> list[str]:
    return [*filter(_NAME.search, map(os.fsdecode, variables))]


def replace_keys(value: Any, mark: Callable[[str, str], str], rest: Callable[[str], str]) -> Any:
    """`mark` gets each key's variable and the key, and `rest` the text between keys."""
    names = keys_now()
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))

    def replaced(text: str) -> str:
        if not any(key in text for key in names):
            return rest(text)
        parts = enumerate(re.split(f"({longest_first})", text))
        return "".join(mark(names[part], part) if n % 2 else rest(part) for n, part in parts)

    return each_text(replaced, value)


def each_text(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {each_text(change, name): each_text(change, part) for name, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(each_text(change, part) for part in value)
    return value


def without_keys(value: Any) -> Any:
    """For good: nothing that a run goes on from may pass through it."""
    return replace_keys(value, lambda name, _: f"<{name}>", lambda text: text)


def safe_to_show(text: str) -> str:
    """For a traceback, where masking too much costs nothing. In a stored result it would."""
    text = str(without_keys(text))
    for name, value in os.environ.items():
        if re.search("KEY|TOKEN|SECRET", name) and len(value) >= 8:
            text = text.replace(value, "***")
    return text
