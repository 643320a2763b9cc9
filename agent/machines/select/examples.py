"""A text can be in many places, and in nested elements. This picks the elements that are meant."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from agent.machines.select.kinds import CELLS, HEADINGS, are_one_kind, pattern_of
from agent.machines.select.locating import Located, Place
from agent.machines.select.marks import marks_of, names_of
from agent.machines.select.page import Node, Page, children, ids, lineage, position, tag_of
from agent.machines.select.patterns import css

_MAX_STARTS = 20
_MAX_PLACES = 300
_ALIKE = 0.7
_FORMATTING = {"span", "code", "b", "i", "em", "strong", "tt", "font", "small", "u", "mark", "p"}
_OWNERS = {"a", "li", "dt", "dd", "option", "button", "label", *HEADINGS}


@dataclass
class _Option:
    node: Node
    is_whole: bool

    @cached_property
    def line(self) -> list[Node]:
        return lineage(self.node)

    @cached_property
    def look(self) -> list[tuple[str, frozenset[str]]]:
        return [(tag_of(each), frozenset(_features(each))) for each in self.line[:6]]

    def fit(self, other: "_Option") -> tuple[bool, float]:
        """Greater is better."""
        return other.is_whole, _likeness(self, other)


def _features(node: Node) -> list[str]:
    return [*marks_of(node), *([str(position(node))] if tag_of(node) in CELLS else [])]


def _likeness(one: _Option, other: _Option) -> float:
    """From 0 to 1. Each level up counts for less."""
    score = most = 0.0
    for level, (mine, theirs) in enumerate(zip(one.look, other.look, strict=False)):
        either = mine[1] | theirs[1]
        overlap = len(mine[1] & theirs[1]) / len(either) if either else 1
        if mine[0] == theirs[0]:
            score += 0.6**level * (2 + overlap) / 3
        most += 0.6**level
    return round(score / most, 2)


def _options(located: Located, most: int) -> list[list[_Option]]:
    def wrap(places: list[Place], is_whole: bool) -> list[list[_Option]]:
        return [[_Option(node, is_whole) for node in place] for place in places]

    return wrap(located.whole[:most], True) + wrap(located.part[: most // 4], False)


def examples_by_kind(page: Page, wanted: Sequence[Located]) -> list[list[Node]]:
    """One element for each text, grouped by kind. There is usually one kind."""
    rarest, *others = sorted(wanted, key=lambda each: len(each.places))
    choices = [[o for place in _options(each, _MAX_PLACES) for o in place] for each in others]
    readings = []
    for place in _options(rarest, _MAX_STARTS):
        levels = [[first, *(max(each, key=first.fit) for each in choices)] for first in place]
        best = max(map(_rank, levels))
        alike = [each for each in levels if _rank(each)[:2] == best[:2]]
        node = place[0].node
        rank = *best[:2], not page.in_margin(node), not _is_mention(place), round(best[2], 1)
        readings.append((rank, alike))
    top = max(rank for rank, _ in readings)
    nested = [[[o.node for o in level] for level in alike] for r, alike in readings if r == top]
    examples = max((_best_level(page, levels) for levels in nested[:5]), key=lambda x: x[1])[0]

    kinds: list[list[Node]] = []
    for node in examples:
        kind = next((k for k in kinds if all(are_one_kind(node, each) for each in k)), None)
        if kind is None:
            kinds.append([node])
        else:
            kind.append(node)
    return kinds


def _is_mention(place: list[_Option]) -> bool:
    """A link to a part of a page, or a word in a paragraph or a listing, repeats the real thing."""
    return "p" in map(tag_of, place[-1].line[1:2]) or any(
        tag_of(each) == "pre" or "#" in (each.attributes.get("href") or "")
        for each in place[0].line
    )


def _rank(options: list[_Option]) -> tuple[int, bool, float]:
    likeness = min(_likeness(options[0], each) for each in options)
    return sum(each.is_whole for each in options), likeness >= _ALIKE, likeness


def _best_level(page: Page, levels: list[list[Node]]) -> tuple[list[Node], int]:
    """The innermost elements, unless they are formatting that only some of the kind have."""
    chosen, count = levels[0], len(page.match(css(pattern_of(levels[0]))))
    for outer in levels[1:]:
        tag, is_formatting = tag_of(outer[0]), tag_of(chosen[0]) in _FORMATTING
        is_owner = tag in _OWNERS or bool(names_of(outer[0]))
        if tag not in CELLS and not (is_formatting and is_owner):
            continue
        matches = page.match(css(pattern_of(outer)))
        holders = _holders(page.match(css(pattern_of(chosen))), ids(matches))
        # A row of another shape is a heading or a note, and says nothing of the examples' kind.
        shapes = {_row_shape(each) for each in outer}
        bare = (each for each in matches if each.mem_id not in holders and each.text().strip())
        some_lack_it = any(_row_shape(each) in shapes for each in bare)
        some_have_several = len(holders) < count
        if some_lack_it or some_have_several:
            chosen, count = outer, len(matches)
    return chosen, count


def _row_shape(node: Node) -> object:
    row = node.parent if tag_of(node) in CELLS else None
    return None if row is None else (frozenset(names_of(row)), len(list(children(row))))


def _holders(inner: list[Node], outer: set[int]) -> set[int]:
    """For each inner match, the outer match that holds it, or else itself."""
    return ids(
        next((each for each in lineage(node) if each.mem_id in outer), node) for node in inner
    )
