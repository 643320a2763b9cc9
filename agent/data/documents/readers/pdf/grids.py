"""Reads a table whose every cell has lines around it by those lines.

Where its words stand may not tell: a cell may be centred beside three lines, or under a heading
that it doesn't overlap.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from agent.data.documents.readers.pdf.rows import cells_of, joined_lines, lines_of
from agent.data.documents.readers.pdf.words import Word

Box = tuple[float, float, float, float]  # left, bottom, right, top

_NEAR = 2.5  # points; a line is no thicker, and two that are closer are one
_MAX_RULES = 300  # in each direction; more are a drawing
_MAX_LINES = 10  # a longer cell is a part of the page's layout


class _Rule(NamedTuple):
    at: float
    start: float
    end: float

    def reaches(self, at: float) -> bool:
        return self.start - _NEAR <= at <= self.end + _NEAR


def with_ruled_tables(words: list[Word], lines: list[Box], frames: list[Box]) -> list[Word]:
    """Each such table becomes one word. `lines` may hold thicker shapes too."""
    across = [_Rule(-(b + t) / 2, x, r) for x, b, r, t in lines if t - b <= _NEAR < r - x]
    down = [_Rule((x + r) / 2, -t, -b) for x, b, r, t in lines if r - x <= _NEAR < t - b]
    across = _merged(across + [_Rule(-y, x, r) for x, b, r, t in frames for y in (b, t)])
    down = _merged(down + [_Rule(at, -t, -b) for x, b, r, t in frames for at in (x, r)])
    if max(len(across), len(down)) > _MAX_RULES:
        return words
    for xs, ys in _grids(across, down):
        cells: dict[tuple[int, int], list[Word]] = defaultdict(list)
        outside: list[Word] = []
        for word in words:
            row, column = bisect(ys, word.y - word.size / 3), bisect(xs, word.left + 1)
            is_inside = 0 < row < len(ys) and 0 < column < len(xs)
            (cells[row, column] if is_inside else outside).append(word)
        if rows := _rows(_with_spans(cells, xs, down)):
            inside = [word for some in cells.values() for word in some]
            left, right = min(w.left for w in inside), max(w.right for w in inside)
            first = min(inside, key=lambda word: word.y)
            words = [*outside, replace(first, text="\n".join(rows), left=left, right=right)]
    return words


def _merged(pieces: list[_Rule]) -> list[_Rule]:
    """Many programs draw each cell's sides apart."""
    levelled: list[_Rule] = []
    for each in sorted(pieces):
        is_level = levelled and each.at - levelled[-1].at <= _NEAR
        levelled.append(each._replace(at=levelled[-1].at) if is_level else each)
    rules: list[_Rule] = []
    for each in sorted(levelled):
        if rules and rules[-1].at == each.at and rules[-1].reaches(each.start):
            rules[-1] = rules[-1]._replace(end=max(rules[-1].end, each.end))
        else:
            rules.append(each)
    return rules


def _grids(across: list[_Rule], down: list[_Rule]) -> Iterator[tuple[list[float], list[float]]]:
    """The edges of the columns and of the rows, for each set of lines that meet."""
    grids: list[tuple[set[_Rule], set[float]]] = []
    for rule in across:
        if met := {each for each in down if each.reaches(rule.at) and rule.reaches(each.at)}:
            same = [each for each in grids if each[0] & met]
            grids = [each for each in grids if not each[0] & met]
            grids.append((met.union(*(g[0] for g in same)), {rule.at}.union(*(g[1] for g in same))))
    for rules, ys in grids:
        if len(xs := {each.at for each in rules}) > 2 and len(ys) > 2:
            yield sorted(xs), sorted(ys)


def _with_spans(
    cells: dict[tuple[int, int], list[Word]], xs: list[float], down: list[_Rule]
) -> dict[tuple[int, int], list[Word]]:
    """A cell that spans columns belongs to the first of them."""
    spanning: dict[tuple[int, int], list[Word]] = defaultdict(list)
    for (row, column), words in cells.items():
        edges = {each.at for each in down if each.reaches(words[0].y - words[0].size / 3)}
        first = next((n for n in range(column, 1, -1) if xs[n - 1] in edges), 1)
        spanning[row, first] += words
    return spanning


def _rows(cells: dict[tuple[int, int], list[Word]]) -> list[str]:
    """None of them if a box holds several rows or columns, as the body of a bill often does."""
    places = {column: n for n, column in enumerate(sorted({column for _, column in cells}))}
    rows = []
    for _, some in groupby(sorted(cells), lambda place: place[0]):
        row = {places[key[1]]: lines_of(cells[key]) for key in some}
        parted = {at: [*map(cells_of, lines)] for at, lines in row.items()}
        wrapped = [lines for lines in parted.values() if lines[1:]]
        with_digits = [e for e in wrapped if any(c.isdigit() for line in e for c in line[0].text)]
        if (
            any(len(lines) > _MAX_LINES or max(map(len, lines)) > 1 for lines in parted.values())
            or len(wrapped) == len(row)
            or with_digits[1:]
            or any(not any(map(str.isalpha, line[0].text)) for each in wrapped for line in each)
        ):
            return []
        texts = {at: joined_lines(line[0].text for line in lines) for at, lines in parted.items()}
        rows.append(" | ".join(texts.get(at, "") for at in range(max(texts) + 1)).lstrip())
    return rows
