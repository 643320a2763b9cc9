"""Shows a value as Python would print it, cut to what a small model can take in."""

from itertools import islice
from typing import Any

_MAX_KEYS = 12
_LONGEST_TEXT = 120
_DEEPEST = 5


def preview(value: Any, most: int = 4, room: int = 420, depth: int = 0) -> str:
    """A list shows up to `most` items. Once `room` characters are used, the rest is `...`."""
    if isinstance(value, str):
        return repr(value if len(value) <= _LONGEST_TEXT else f"{value[:_LONGEST_TEXT]}...")
    if not isinstance(value, list | dict):
        return repr(value)
    is_list = isinstance(value, list)
    shown: list[str] = []
    for item in islice(value, 0 if depth == _DEEPEST else most if is_list else _MAX_KEYS):
        left = room - sum(map(len, shown))
        if left <= 0 or (is_list and shown and len(shown[-1]) > left):
            break
        inner = preview(item if is_list else value[item], most, left, depth + 1)
        shown.append(inner if is_list else f"{preview(item)}: {inner}")
    text = ", ".join([*shown, "..."] if len(shown) < len(value) else shown)
    return f"[{text}]" if is_list else f"{{{text}}}"
