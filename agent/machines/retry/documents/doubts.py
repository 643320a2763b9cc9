"""Asks again about an answer whose values are all in the document. It may be wrong all the same."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from agent.checks.grounding import Grounded
from agent.checks.lists import named_lines, unlisted_lines
from agent.checks.placing import Path
from agent.checks.schema import name_of
from agent.core.errors import TooLongError
from agent.core.structured_output import closed_object
from agent.core.text import clip, one_line, readable_json
from agent.data.documents.values import Place
from agent.machines.retry.documents.asking import Asker
from agent.machines.retry.documents.parts import excerpt

_LINES_IN_A_QUESTION = 20
_NOT_GIVEN = object()


class Doubt(NamedTuple):
    text: str
    is_final: bool = False  # no reading has more behind it than another, so asking on is guessing


@dataclass
class Doubts:
    asker: Asker
    grounding: Grounded
    answer: str

    def __post_init__(self) -> None:
        self._values = self.grounding.values
        self._leaves = self.grounding.leaves_of(self.answer)
        self._places = [leaf.place for leaf in self._leaves if leaf.place and not leaf.item]

    def first(self, reads_twice: bool) -> Doubt | None:
        return next(self._of_lists(), None) or next(self._of_fields(reads_twice), None)

    def _of_lists(self) -> Iterator[Doubt]:
        """The task may leave rows out on purpose, so the model is asked about each."""
        for path, lines in unlisted_lines(self._leaves, self._values).items():
            for at in range(0, len(lines), _LINES_IN_A_QUESTION):
                asked = {n: self._values.line(n) for n in lines[at : at + _LINES_IN_A_QUESTION]}
                texts = {n: clip(self._values.text[a:b], 200) for n, (a, b, _) in asked.items()}
                form = closed_object({f"line {n}": {"enum": ["item", "other"]} for n in asked})
                said = self._ask([*asked.values()], schema=form, unlisted=texts)
                if skipped := [n for n in asked if _at(said, (f"line {n}",)) != "other"]:
                    quoted = ", ".join(repr(one_line(texts[n], 60)) for n in skipped[:8])
                    yield Doubt(f"{name_of(path)} skips {named_lines(skipped)}: {quoted}")

    def _of_fields(self, reads_twice: bool) -> Iterator[Doubt]:
        """A second reading takes the fields in reverse order. A third takes one field alone."""
        fields = {
            path: value
            for path, value, _ in self.grounding.fields(json.loads(self.answer))
            if self.asker.has_field(path) and not isinstance(value, bool)
        }
        labels = {path: self._labels(path) for path, value in fields.items() if value is None}
        asked = [path for path in fields if reads_twice or labels.get(path)][::-1]
        if not asked:
            return
        near = self._places + [place for places in labels.values() for place in places]
        second = self._ask(near, fields=asked)
        for path in asked[::-1]:
            first, other = fields[path], self._vote(path, second)
            if other is _NOT_GIVEN or self._are_same(first, other):
                continue
            if reads_twice and asked[1:]:
                third = self._vote(path, self._ask(near, fields=[path]))
            else:  # it would be the same question again
                third = other if first is None else _NOT_GIVEN
            if self._are_same(first, third):
                continue
            name, ours, theirs = name_of(path), self._shown(first), self._shown(other)
            if self._are_same(other, third):
                yield Doubt(f"{name}: asked again, the model gives {theirs}, and not {ours}")
            else:
                yield Doubt(f"{name} is doubtful: it was read as {ours} and as {theirs}", True)

    def _labels(self, path: Path) -> list[Place]:
        """Where the document names a field that came back null."""
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", str(path[-1]))
        return self._values.find(name)[:5]

    def _vote(self, path: Path, reading: Any) -> Any:
        """A value that is not in the document is wrong, and casts no doubt."""
        value = _at(reading, path)
        if value is None or value is _NOT_GIVEN:
            return value
        if not isinstance(value, str | int | float) or isinstance(value, bool):
            return _NOT_GIVEN
        leaves = self.grounding.leaves(reading)
        return value if any(each.path == path and each.place for each in leaves) else _NOT_GIVEN

    def _are_same(self, one: Any, other: Any) -> bool:
        if one == other or None in (one, other) or other is _NOT_GIVEN:
            return bool(one == other)
        ours, theirs = ({place[:2] for place in self._values.find(each)} for each in (one, other))
        return not ours.isdisjoint(theirs)

    def _shown(self, value: Any) -> str:
        text = one_line(readable_json(value), 80)
        if value is None or not (places := self._values.find(value)):
            return text
        return f"{text} (line {self._values.line_at(places[0].start)})"

    def _ask(self, near: list[Place], **question: Any) -> Any:
        try:
            return self.asker.ask(self._values.text, **question)
        except TooLongError:
            return self.asker.ask(excerpt(near, self._values), **question)


def _at(value: Any, path: Path) -> Any:
    for step in path:
        value = value.get(step, _NOT_GIVEN) if isinstance(value, dict) else _NOT_GIVEN
    return value
