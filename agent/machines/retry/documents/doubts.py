"""Asks again about an answer whose values are all in the document. It may be wrong all the same."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, product
from typing import Any, NamedTuple

from agent.checks.grounding import Grounded
from agent.checks.lists import line_of, named_lines, unlisted_lines
from agent.checks.placing import Path
from agent.checks.schema import name_of, value_at
from agent.core.errors import TooLongError
from agent.core.structured_output import closed_object
from agent.core.text import clip, one_line, readable_json
from agent.data.documents.values import Place
from agent.machines.retry.documents.asking import Asker
from agent.machines.retry.documents.parts import excerpt

_LINES_IN_A_QUESTION = 20
_MOST_PLACES = 100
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
        doubts = chain(self._of_lists(), self._of_empty_lists(), self._of_fields(reads_twice))
        return next(doubts, None)

    def _of_lists(self) -> Iterator[Doubt]:
        """The task may leave rows out on purpose, so the model is asked about each."""
        for path, lines in unlisted_lines(self._leaves, self._values).items():
            for at in range(0, len(lines), _LINES_IN_A_QUESTION):
                asked = {n: self._values.line(n) for n in lines[at : at + _LINES_IN_A_QUESTION]}
                texts = {n: clip(self._values.text[a:b], 200) for n, (a, b, _) in asked.items()}
                form = closed_object({f"line {n}": {"enum": ["item", "other"]} for n in asked})
                said = self._ask([*asked.values()], schema=form, unlisted=texts)
                if skipped := [n for n in asked if value_at(said, (f"line {n}",)) != "other"]:
                    quoted = ", ".join(repr(one_line(texts[n], 60)) for n in skipped[:8])
                    yield Doubt(f"{name_of(path)} skips {named_lines(skipped)}: {quoted}")

    def _of_empty_lists(self) -> Iterator[Doubt]:
        """One has no rows to compare with the document's lines, so it is read again."""
        answer = json.loads(self.answer)
        for path in filter(self.asker.has_list, _empty_paths(answer)):
            second = self.grounding.leaves(self._ask(self._places, fields=[path]))
            lines = [
                line_of(leaf, self._values)
                for leaf in second
                if leaf.item and leaf.place and not self._is_filler(leaf.value)
            ]
            if lines:
                items = f"asked again, the model lists {named_lines(lines)}"
                yield Doubt(f"{name_of(path)} is doubtful: it was read as empty, and {items}", True)

    def _of_fields(self, reads_twice: bool) -> Iterator[Doubt]:
        """Two readings must agree. A third to break the tie mostly repeats the mistake."""
        fields = {
            path: value
            for path, value, _ in self.grounding.fields(json.loads(self.answer))
            if self.asker.has_field(path) and not isinstance(value, bool)
        }
        labels = {path: self._labels(path) for path in fields}
        asked = [path for path in fields if reads_twice or (fields[path] is None and labels[path])]
        if not asked:
            return
        near = self._places + [place for path in asked for place in labels[path][:3]]
        second = self._ask(near, fields=asked)
        found = {leaf.path for leaf in self.grounding.leaves(second) if leaf.place}
        for path in asked:
            first, other = fields[path], _vote(path, second, found)
            if other is _NOT_GIVEN or self._are_same(first, other):
                continue
            is_ours, is_theirs = (self._has_label(each, labels[path]) for each in (first, other))
            name, ours, theirs = name_of(path), self._shown(first), self._shown(other)
            if is_theirs and not is_ours:
                yield Doubt(f"{name}: asked again, the model gives {theirs}, and not {ours}")
            elif is_theirs or not (is_ours or (first is None and self._is_filler(other))):
                yield Doubt(f"{name} is doubtful: it was read as {ours} and as {theirs}", True)

    def _labels(self, path: Path) -> list[Place]:
        """Where the document names the field."""
        return self._values.find(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", str(path[-1])))

    def _has_label(self, value: Any, labels: list[Place]) -> bool:
        """Whether it follows the field's name. Words may come before an amount: "Total due"."""
        places = [] if value is None else self._values.find(value)
        gap = re.compile(r"[^\w\n]{0,40}" if isinstance(value, str) else r".{0,40}")
        return any(
            label.end <= place.start and gap.fullmatch(self._values.text, label.end, place.start)
            for label in labels[:_MOST_PLACES]
            for place in places[:_MOST_PLACES]
        )

    def _is_filler(self, value: Any) -> bool:
        """Where a field is missing, a model takes some words, a count or another field's value."""
        places = self._values.find(value)
        start, end, _ = places[0] if places else Place(0, 0)
        is_an_amount = re.search(r"\d[.,]\d", self._values.text[start:end])
        is_a_date = any(map(self._values.dates_at, places[:1]))
        return not (is_an_amount or is_a_date) or _overlap(places, self._places)

    def _are_same(self, one: Any, other: Any) -> bool:
        if one == other or None in (one, other):
            return bool(one == other)
        return _overlap(self._values.find(one), self._values.find(other))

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


def _empty_paths(value: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _empty_paths(each, (*path, key))
    elif value in (None, []):
        yield path


def _overlap(ours: list[Place], theirs: list[Place]) -> bool:
    pairs = product(ours[:_MOST_PLACES], theirs[:_MOST_PLACES])
    return any(a.start < b.end and b.start < a.end for a, b in pairs)


def _vote(path: Path, reading: Any, found: set[Path]) -> Any:
    """A value that is not in the document is wrong, and casts no doubt."""
    value = value_at(reading, path, _NOT_GIVEN)
    is_found = (
        path in found and isinstance(value, str | int | float) and not isinstance(value, bool)
    )
    return value if value is None or is_found else _NOT_GIVEN
