"""Keeps the environment's keys out of what is stored or shown."""

import os
import re
from typing import Any

_NAME = re.compile(r"(API_?KEY|ACCESS_KEY|_TOKEN|_SECRET|PASSWORD|DATABASE_URL)$")


def _keys() -> dict[str, str]:
    """By the mark that stands in for each. A short value is a placeholder, and may be any word."""
    named = {name: os.environ[name].strip() for name in os.environ if _NAME.search(name)}
    return {f"<{name}>": value for name, value in named.items() if len(value) >= 8}


def without_keys(value: Any) -> Any:
    keys = _keys()

    def cleaned(part: Any) -> Any:
        if isinstance(part, str):
            for mark, key in keys.items():
                part = part.replace(key, mark)
        elif isinstance(part, dict):
            return {name: cleaned(each) for name, each in part.items()}
        elif type(part) in (list, tuple):
            return [cleaned(each) for each in part]
        return part

    return cleaned(value) if keys else value


def safe_to_show(text: str) -> str:
    """For a traceback, where masking too much costs nothing. In a stored result it would."""
    text = str(without_keys(text))
    for name, value in os.environ.items():
        if re.search("KEY|TOKEN|SECRET", name) and len(value) >= 8:
            text = text.replace(value, "***")
    return text


def with_keys(command: str) -> str:
    """Only for the user's own commands: in any other text, a mark could fish for a key."""
    for mark, key in _keys().items():
        command = command.replace(mark, key)
    return command
