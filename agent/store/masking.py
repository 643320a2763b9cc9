"""Stores a value without the environment's keys, so that it comes back whole or not at all.

<NAME#1a2b3c4d>  A key. The digest tells whether the variable still has that value.
<NAME##>         The text <NAME>, which somebody wrote. It never becomes a key.
<NAME>           Either of those, as earlier releases stored both.
"""

import hashlib
import re
from functools import cache, partial
from typing import Any

from pydantic_core import to_json

from agent.core.errors import UsageError
from agent.core.keys import NAME_ENDING, each_text, keys_now, replace_keys, spellings
from agent.core.text import encode

_MARK = re.compile(rf"<([\w.-]*{NAME_ENDING})(#[\w#]*|)>")
_WRITTEN = "##"


class LostKeyError(UsageError):
    """A stored value held a key that cannot be put back."""


def is_plain(value: Any, *others: str) -> bool:
    """True only if no text in it has a key, a mark, a NUL, a surrogate or one of the `others`.

    Nearly all values are so, and one look at their JSON is many times quicker than a walk.
    """
    try:
        text, *keys = (to_json(each).decode() for each in (value, *keys_now()))
    except Exception:  # a surrogate, or something that JSON cannot hold
        return False
    keys = [key[1:-1] for key in keys]
    has_mark = "<" in text and _MARK.search(text)
    return not (has_mark or any(each in text for each in (*keys, "\\u0000", *others)))


def masked(value: Any) -> Any:
    if is_plain(value):
        return value
    return replace_keys(
        value,
        lambda name, key: f"<{name}#{_digest(key)}>",
        lambda text: _MARK.sub(rf"<\1{_WRITTEN}\2>", text),
    )


def unmasked(value: Any, *, is_command: bool = False) -> Any:
    """In the user's own command, a mark of an earlier release is known to mean the variable."""

    def original(mark: re.Match[str]) -> str:
        name, tail = mark.groups()
        if tail.startswith(_WRITTEN):
            return _as_shown(mark)
        if not (tail or is_command):
            raise LostKeyError(
                f"an earlier release stored <{name}> in this run, maybe in place of that "
                "variable's value; start a new run"
            )
        for key in spellings(name):
            if tail in ("", f"#{_digest(key)}"):
                return key
        raise LostKeyError(
            f"the run holds the value that {name} had, which is not stored; set {name} to it"
        )

    return each_text(lambda text: _MARK.sub(original, text), value)


def shown(value: Any) -> Any:
    """With <NAME> for each key."""
    return value if is_plain(value) else each_text(partial(_MARK.sub, _as_shown), value)


def _as_shown(mark: re.Match[str]) -> str:
    name, tail = mark.groups()
    return f"<{name}{tail.removeprefix(_WRITTEN) if tail.startswith(_WRITTEN) else ''}>"


@cache
def _digest(key: str) -> str:
    """Slow and short, so that it is of little help in guessing a password."""
    return hashlib.pbkdf2_hmac("sha256", encode(key), b"agentsm", 200_000, 4).hex()
