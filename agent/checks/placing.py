"""Chooses which of a value's places in the document it came from."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from agent.checks.schema import field_of
from agent.data.documents.values import Place, Values

Path = tuple[str | int, ...]
_LOOKED_AT = 30  # places of one value; more would make a long list cost its square


@dataclass
class Leaf:
    """A string or a number of an answer."""

    path: Path
    value: Any
    places: list[Place]
    place: Place | None = None

    @property
    def item(self) -> Path:
        """The innermost list item that holds it, or () if there is none."""
        last = max((n for n, step in enumerate(self.path) if isinstance(step, int)), default=-1)
        return self.path[: last + 1]

    @property
    def field(self) -> Path:
        return field_of(self.path)


def lists_of(leaves: Iterable[Leaf]) -> dict[Path, list[list[Leaf]]]:
    """By the path of each list, the leaves of each of its items."""
    items: dict[Path, list[Leaf]] = defaultdict(list)
    for leaf in leaves:
        if leaf.item and leaf.places:
            items[leaf.item].append(leaf)
    lists = defaultdict(list)
    for path, item in items.items():
        lists[path[:-1]].append(item)
    return lists


def placed(leaves: list[Leaf], values: Values) -> list[Leaf]:
    """An item's values lie together, and after those of the item before it."""
    for leaf in leaves:
        if not leaf.item and leaf.places:
            leaf.place = _by_label(leaf, values)
    taken: set[tuple[Path, Place]] = set()
    starts: dict[Path, int] = {}
    for path, items in sorted(lists_of(leaves).items(), key=lambda each: len(each[0])):
        after = next((starts[path[:n]] for n in range(len(path), 0, -1) if path[:n] in starts), 0)
        for item in items:
            after = starts[item[0].item] = _place_item(item, after, taken, values)
    return leaves


def _by_label(leaf: Leaf, values: Values) -> Place:
    label = set(re.findall(r"[^\W_]+", str(leaf.path[-1]).casefold())) if leaf.path else set()

    def rank(place: Place) -> tuple[bool, int]:
        start = max(values.line(values.line_at(place.start)).start, place.start - 80)
        words = re.findall(r"[^\W_]+", values.text[start : place.start].casefold())
        return place.is_ambiguous, -len(label.intersection(words))

    return min(leaf.places[:_LOOKED_AT] + leaf.places[-_LOOKED_AT:], key=rank)


def _place_item(
    item: list[Leaf], after: int, taken: set[tuple[Path, Place]], values: Values
) -> int:
    """Tries the places of its rarest value. Returns where the item starts."""

    def cost(leaf: Leaf, place: Place, anchor: Place) -> tuple[int, bool, int]:
        lines = abs(values.line_at(place.start) - values.line_at(anchor.start))
        return lines, (leaf.field, place) in taken, abs(place.start - anchor.start)

    def nearest(leaf: Leaf, anchor: Place) -> Place:
        at = bisect_left(leaf.places, anchor)
        return min(leaf.places[max(0, at - 2) : at + 2], key=lambda each: cost(leaf, each, anchor))

    def anchors(leaf: Leaf) -> list[Place]:
        at = bisect_left(leaf.places, (after,))
        near = leaf.places[at : at + _LOOKED_AT] + leaf.places[max(0, at - _LOOKED_AT) : at]
        return [each for each in near if (leaf.field, each) not in taken]

    by_rarity = sorted(item, key=lambda leaf: len(leaf.places))
    best = min(
        next(filter(None, map(anchors, by_rarity)), by_rarity[0].places[:1]),
        key=lambda anchor: sum(cost(leaf, nearest(leaf, anchor), anchor)[0] for leaf in item),
    )
    for leaf in item:
        leaf.place = nearest(leaf, best)
        taken.add((leaf.field, leaf.place))
    return best.start
