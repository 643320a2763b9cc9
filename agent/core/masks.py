"""The secrets in a run's data, and the marks that stand for them in prompts and in the store."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from os.path import commonprefix
from typing import Any

_SHORTEST = 4  # characters; a shorter value may be any word
_SHORTEST_PART = 8  # of a secret that was cut off
_MARK = "HIDDEN_VALUE_{}"
_AFTER_AN_ESCAPE = re.compile(r"\\[nrt]")


class Masks:
    def __init__(self) -> None:
        # Each spelling of each secret, in lower case and by its start. Then the same, reversed.
        self._forwards: dict[str, set[str]] = {}
        self._backwards: dict[str, set[str]] = {}
        self._marks: dict[str, str] = {}  # by the text that each stands for

    def __bool__(self) -> bool:
        return bool(self._forwards)

    def add(self, secrets: Iterable[str]) -> None:
        for secret in (each for each in secrets if len(each) >= _SHORTEST):
            quoted = (repr(secret)[1:-1], repr(f'{secret}"')[1:-2], json.dumps(secret)[1:-1])
            for text in map(_lower, {secret, *quoted, secret.replace("'", "''")}):
                self._forwards.setdefault(text[:_SHORTEST], set()).add(text)
                self._backwards.setdefault(text[::-1][:_SHORTEST], set()).add(text[::-1])

    def for_the_model(self, text: str) -> str:
        """Each value gets a mark of its own, so that the model can tell them apart."""
        return self._masked(
            text, lambda found: self._marks.setdefault(found, _MARK.format(len(self._marks) + 1))
        )

    def restored(self, reply: str, is_json: bool) -> str:
        """A model may need to copy a secret, as when it is asked for one, or edits a script."""
        texts = {mark: text for text, mark in self._marks.items()}

        def put_back(found: re.Match[str]) -> str:
            text = texts.get(found[0], found[0])
            return json.dumps(text, ensure_ascii=False)[1:-1] if is_json else text

        return re.sub(_MARK.format(r"\d+"), put_back, reply)

    def found_in(self, text: str) -> list[str]:
        spans = _spans(_lower(text), self._forwards)
        return [text[a:b] for a, b in spans if b - a >= _SHORTEST_PART or _is_a_word(text, a, b)]

    def hidden(self, value: Any) -> Any:
        """For what is stored or shown."""
        if not self or not isinstance(value, str | dict | list | tuple):
            return value
        if isinstance(value, str):
            return self._masked(value, lambda _: "<secret>")
        if isinstance(value, dict):
            return {name: self.hidden(each) for name, each in value.items()}
        return [*map(self.hidden, value)]

    def _masked(self, text: str, mark_for: Callable[[str], str]) -> str:
        lower, size = _lower(text), len(text)
        ends = ((size - b, size - a) for a, b in _spans(lower[::-1], self._backwards))
        parts, done = [], 0
        for start, end in sorted(
            {*_spans(lower, self._forwards), *ends}, key=lambda s: (s[0], -s[1])
        ):
            if end > done and (end - start >= _SHORTEST_PART or _is_a_word(text, start, end)):
                parts += [text[done:start], mark_for(text[max(start, done) : end])]
                done = end
        return "".join([*parts, text[done:]])


def _lower(text: str) -> str:
    """Of the same length, which `İ` would change."""
    return text.replace("İ", "i").lower().replace("ς", "σ")  # noqa: RUF001


def _spans(text: str, secrets: dict[str, set[str]]) -> Iterator[tuple[int, int]]:
    """Of each secret, and of each long start of one that is more than a word."""
    for start in range(len(text)) if secrets else ():
        for secret in secrets.get(text[start : start + _SHORTEST], ()):
            part = commonprefix([secret, text[start : start + len(secret)]])  # noqa: RUF071
            if part == secret or (len(part) >= _SHORTEST_PART and not part.isalpha()):
                yield start, start + len(part)


def _is_a_word(text: str, start: int, end: int) -> bool:
    before = text[max(0, start - 2) : start]
    is_start = not before[-1:].isalnum() or _AFTER_AN_ESCAPE.match(before)
    return bool(is_start) and not text[end : end + 1].isalnum()
