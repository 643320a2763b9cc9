"""Reads a long document in parts that overlap, and merges the answers by place."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from agent.checks.grounding import Grounded
from agent.checks.placing import Leaf, Path
from agent.checks.schema import value_at
from agent.core.errors import TooLongError
from agent.core.events import Emit, event
from agent.data.documents.values import Place, Values

_OVERLAP = 600  # characters, so an item up to that long is whole in one part
_SMALLEST_PART = 200
_LINES_AROUND = 2


class CutOffError(TooLongError):
    """The reply did not fit, as a long list's does not."""


@dataclass
class _Piece:
    """A part's answer, or a branch of it."""

    value: Any
    leaves: list[Leaf]
    path: Path = ()

    def inner(self) -> dict[Any, "_Piece"]:
        steps = self.value.items() if isinstance(self.value, dict) else enumerate(self.value)
        pieces = {step: _Piece(each, [], (*self.path, step)) for step, each in steps}
        for leaf in self.leaves:
            if leaf.path != self.path:  # which is its own key, if the model chose that
                pieces[leaf.path[len(self.path)]].leaves.append(leaf)
        return pieces

    def places(self) -> set[tuple[Path, Place]]:
        return {(leaf.field, leaf.place) for leaf in self.leaves if leaf.place}


def read_in_parts(ask: Callable[[str], Any], grounding: Grounded, emit: Emit) -> Any:
    """`ask` raises TooLongError, and then gets less."""
    text, pieces = grounding.values.text, list[_Piece]()
    start, size = 0, len(text)
    while True:
        end = len(text) if start + size >= len(text) else _cut(text, start + size, size // 8)
        try:
            answer = ask(text[start:end])
        except TooLongError:
            if end - start <= _SMALLEST_PART:
                raise
            size = (end - start) * 3 // 5
            continue
        if end - start == len(text):
            return answer
        pieces.append(_Piece(answer, grounding.leaves(answer, Place(start, end))))
        emit(event("progress", task="reading", done=end, total=len(text)))
        if end == len(text):
            break
        start = _cut(text, end - min(_OVERLAP, size // 3), size // 8)
    # Each part offers its own total. The lines around all offers are read together.
    offers = (leaf.place for each in pieces for leaf in each.leaves if not leaf.item)
    return _merged(pieces, lambda: ask(excerpt(filter(None, offers), grounding.values)))


def _cut(text: str, at: int, reach: int) -> int:
    """The end of a paragraph, a line or a word, shortly before `at`."""
    for gap in ("\n\n", "\n", " "):
        if (found := text.rfind(gap, at - min(reach, _OVERLAP), at)) >= 0:
            return found + len(gap)
    return at


def excerpt(places: Iterable[Place], values: Values) -> str:
    """The lines around these places, in their order."""
    spans: list[list[int]] = []
    for place in sorted(places):
        first = max(values.line_at(place.start) - _LINES_AROUND, 1)
        last = min(values.line_at(place.end) + _LINES_AROUND, len(values.line_starts))
        start = max(values.line(first).start, place.start - _OVERLAP // 2)
        end = min(values.line(last).end, place.end + _OVERLAP // 2)
        if spans and start <= spans[-1][1] + 1:
            spans[-1][1] = max(end, spans[-1][1])
        else:
            spans.append([start, end])
    return "\n…\n".join(values.text[start:end] for start, end in spans)


def _merged(pieces: list[_Piece], read_together: Callable[[], Any]) -> Any:
    together = cache(read_together)

    def merge(pieces: list[_Piece]) -> Any:
        if not (filled := [each for each in pieces if each.value is not None]):
            return None
        if all(isinstance(each.value, list) for each in filled):
            return _items([[*each.inner().values()] for each in filled])
        if all(isinstance(each.value, dict) for each in filled):
            fields = [each.inner() for each in filled]
            names = dict.fromkeys(name for each in fields for name in each)
            return {name: merge([f[name] for f in fields if name in f]) for name in names}
        if all(each.value == filled[0].value for each in filled):
            return filled[0].value
        return value_at(together(), filled[0].path)

    return merge(pieces)


def _items(lists: list[list[_Piece]]) -> list[Any]:
    """Two parts gave the same item if it has a place that no other item of theirs has."""
    kept: list[_Piece] = []
    earlier: dict[object, int] = {}
    for items in lists:
        counts = Counter(place for item in items for place in item.places())
        own_places: dict[object, int] = {}
        for item in items:
            own: list[object] = [place for place in item.places() if counts[place] == 1]
            own = own if item.leaves else [repr(item.value)]
            at = next((earlier[place] for place in own if place in earlier), len(kept))
            if at == len(kept):
                kept.append(item)
            elif len(item.places()) > len(kept[at].places()):  # the other was cut short
                kept[at] = item
            own_places |= dict.fromkeys(own, at)
        earlier |= own_places
    return [each.value for each in kept]
