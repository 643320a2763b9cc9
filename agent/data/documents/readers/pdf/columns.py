"""Finds text that is set in columns, so that it is read column after column.

A table has gutters too. It differs in that its cells are short, and that it is drawn row by row.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median

from agent.data.documents.readers.pdf.rows import Line, cells_of, lines_of
from agent.data.documents.readers.pdf.words import Word

_GUTTER = 0.7  # ems
_FEWEST_LINES = 3
_MAX_GUTTERS = 8  # that are tried on a page


def blocks_of(words: list[Word]) -> Iterator[list[Word]]:
    """In reading order."""
    lines = lines_of(words)
    starts = Counter(
        round(word.left)
        for line in lines
        for before, word in zip([None, *line], line, strict=False)
        if not before or word.left - before.right > _GUTTER * word.size
    )
    edges = [x for x, count in starts.most_common(_MAX_GUTTERS) if count > 1]
    return _blocks(lines, sorted(edges))


def _blocks(lines: list[Line], edges: list[int]) -> Iterator[list[Word]]:
    if not edges or len(lines) < _FEWEST_LINES:
        yield _words(lines)
        return
    x, others = edges[0] - 1, edges[1:]
    plain: list[Line] = []
    for is_clear, group in groupby(lines, lambda line: _is_clear(line, x)):
        run = [*group]
        start, end = _without_tables(run, x) if is_clear else (0, 0)
        left = lines_of([word for word in _words(run[start:end]) if word.left < x])
        right = lines_of([word for word in _words(run[start:end]) if word.left >= x])
        if not _are_columns(left, right, x):
            plain += run
            continue
        yield from _blocks(plain + run[:start], others)
        yield _words(left)
        yield from _blocks(right, others)
        plain = run[end:]
    yield from _blocks(plain, others)


def _words(lines: list[Line]) -> list[Word]:
    return [word for line in lines for word in line]


def _is_clear(line: Line, x: float) -> bool:
    return not any(word.left < x < word.right + _GUTTER * word.size - 2 for word in line)


def _without_tables(run: list[Line], x: float) -> tuple[int, int]:
    """A label and its value, above or below the columns, may have the same gutter."""
    cuts = [
        at for at in range(1, len(run)) if run[at][0].y - run[at - 1][0].y > 1.9 * run[at][0].size
    ]
    bands = [*pairwise([0, *cuts, len(run)])]

    def is_a_table(start: int, end: int) -> bool:
        band = run[start:end]
        right = ([word for word in line if word.left >= x] for line in band)
        spans_both = any(line[0].left < x <= line[-1].left for line in band)
        return spans_both and not any(_is_long(line) for line in right if line)

    kept = [band for band in bands if not is_a_table(*band)]
    return (kept[0][0], kept[-1][1]) if kept else (0, 0)


def _is_long(line: Line) -> bool:
    text = cells_of(line)[0].text
    words = sum(any(map(str.isalpha, word)) for word in text.split())
    is_unspaced = sum(letter > "\u2e7f" for letter in text) > 11  # as Chinese is
    return (words > 2 and len(text) > 17 and not text.endswith(":")) or is_unspaced


def _are_columns(left: list[Line], right: list[Line], x: float) -> bool:
    long_left = [line for line in left if _is_long(line) and len(cells_of(line)) == 1]
    long_right = [*filter(_is_long, right)]
    in_paragraphs = sum(b[0].y - a[0].y < 2.5 * b[0].size for a, b in pairwise(long_left))
    if len(long_left) < 0.4 * len(left) or in_paragraphs < _FEWEST_LINES - 1:
        return False
    if len(long_right) < max(2, 0.4 * len(right)):
        return False
    # The columns of a page are equally wide, or nearly.
    widths = [median(_width(line) for line in some) for some in (long_left, long_right)]
    if min(widths) < 0.4 * max(widths):
        return False
    drawn = sorted((line[0] for line in left + right), key=lambda word: word.order)
    changes = sum((a.left < x) != (b.left < x) for a, b in pairwise(drawn))
    if changes <= 3 + len(drawn) // 20:
        return True
    # Some programs draw straight across the columns. Then sentences run on from line to line.
    run_on = sum(line[0].text[0].islower() for line in long_left + long_right)
    return changes > min(len(left), len(right)) and 2 * run_on >= len(long_left + long_right)


def _width(line: Line) -> float:
    first = cells_of(line)[0]
    return first.right - first.left
