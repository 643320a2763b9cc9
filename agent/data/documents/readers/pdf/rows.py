"""Sets words in lines, and parts a line's cells. A table's row is one line, even if it wraps."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from agent.data.documents.readers.pdf.words import Word

Line = list[Word]

# In ems.
_CELL_GAP = 1.0
_WIDEST_SPACE = 0.36
_NEAR = 8  # lines that tell how wide a column is
_MAX_CELLS = 60  # in a row that may wrap
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True, slots=True)
class Cell:
    """If it wraps, its place is that of its last line."""

    text: str
    left: float
    right: float
    y: float
    size: float
    first_word: float  # its width

    def overlaps(self, other: "Cell") -> bool:
        return self.left < other.right and other.left < self.right


Row = list[Cell]


def lines_of(words: list[Word]) -> list[Line]:
    lines: list[Line] = []
    for word in sorted(words, key=lambda each: each.y):
        first = lines[-1][0] if lines else word
        small, large = sorted((word.size, first.size))
        if lines and word.y - first.y < 0.45 * min(large, 2 * small):
            lines[-1].append(word)
        else:
            lines.append([word])
    return [sorted(line, key=lambda each: each.left) for line in lines]


def cells_of(line: Line) -> Row:
    groups = [line[:1]]
    gaps = [b.left - a.right for a, b in pairwise(line)]
    usual = sorted(gaps)[len(gaps) // 2] if len(gaps) > 2 else 0
    is_prose = 2 * sum(word.text.islower() for word in line) > len(line)
    has_spaces = any(word.space for word in line)  # as characters; TeX only leaves gaps
    for (before, word), gap in zip(pairwise(line), gaps, strict=True):
        size = min(before.size, word.size)
        is_justified = is_prose and gap < min(1.6 * usual, 2.5 * size)
        is_placed = has_spaces and not before.space and before.string != word.string
        widest = _WIDEST_SPACE * size if is_placed else max(_CELL_GAP * size, 1.5 * before.space)
        if gap > widest and not is_justified:
            groups.append([])
        groups[-1].append(word)
    return [
        Cell(_joined(g), g[0].left, g[-1].right, g[0].y, g[0].size, g[0].right - g[0].left)
        for g in groups
    ]


def _joined(words: list[Word]) -> str:
    if any(_RIGHT_TO_LEFT.search(word.text) for word in words):
        return " ".join(word.text for word in sorted(words, key=lambda each: each.order))
    return words[0].text + "".join(_space(a, b) + b.text for a, b in pairwise(words))


def _space(before: Word, word: Word) -> str:
    """One space between digits would make one number of two."""
    gap, size = word.left - before.right, min(before.size, word.size)
    is_in_step = 0 <= before.order < word.order
    if before.text[-1].isdigit() and word.text[0].isdigit():
        widest = _WIDEST_SPACE * size if before.string == word.string else 0
        is_one_space = 0 < gap <= (1.2 * before.space or widest)
        return " " if is_one_space and is_in_step else "  "
    return "" if is_in_step and abs(gap) < 0.05 * size and not before.space else " "


def text_of(words: list[Word]) -> str:
    rows = [*_unwrapped([cells_of(line) for line in lines_of(words)])]
    texts = [
        text
        for is_table, some in groupby((row for row, _ in rows), lambda row: len(row) > 1)
        for text in (_table([*some]) if is_table else (row[0].text for row in some))
    ]
    return "\n".join(("\n" if gap else "") + t for t, (_, gap) in zip(texts, rows, strict=True))


def _unwrapped(lines: list[Row]) -> Iterator[tuple[Row, bool]]:
    """Each row, and whether a blank line stands above it."""

    def is_apart(at: int) -> bool:
        return at > 0 and _pitch(lines, at) > 2.2 * max(lines[at][0].size, lines[at - 1][0].size)

    start = 0
    while start < len(lines):
        row, end = lines[start], start + 1
        while end < len(lines) and (longer := _with_next_line(row, lines, end)):
            row, end = longer, end + 1
        if len(row) > 1:
            yield row, is_apart(start)
        else:  # a paragraph keeps its lines
            yield from ((lines[at], is_apart(at)) for at in range(start, end))
        start = end


def _pitch(lines: list[Row], at: int) -> float:
    return lines[at][0].y - lines[at - 1][0].y


def _with_next_line(row: Row, lines: list[Row], at: int) -> Row | None:
    """None if that line is no part of this row."""
    line, pitch = lines[at], _pitch(lines, at)
    size = line[0].size
    is_nearer_the_next = at + 1 < len(lines) and 0.8 * size < _pitch(lines, at + 1) < pitch - 1
    if pitch > 1.6 * size or is_nearer_the_next or len(row) + len(line) > _MAX_CELLS:
        return None
    cells, wrapped = [*row], 0
    for cell in line:
        above = [each for each in row if each.overlaps(cell)]
        if not above:
            cells.append(cell)
            continue
        if above[1:] or above[0] not in cells or not _wraps(above[0], cell, lines, at):
            return None
        text = joined_lines([above[0].text, cell.text])
        cells[cells.index(above[0])] = replace(cell, text=text)
        wrapped += 1
    is_centred = pitch < 0.8 * size  # beside the two lines of a wrapped cell
    if not (wrapped or is_centred) or 1 < len(cells) == wrapped:
        return None
    return sorted(cells, key=lambda each: each.left)


def joined_lines(lines: Iterable[str]) -> str:
    """Of a cell that wraps."""
    text, *others = lines
    for line in others:
        is_hyphenated = text.endswith("-") and not text.endswith(" -")
        is_two_numbers = text[-1].isdigit() and line[0].isdigit()
        text += ("" if is_hyphenated else "  " if is_two_numbers else " ") + line
    return text


def _wraps(above: Cell, below: Cell, lines: list[Row], at: int) -> bool:
    """Whether `below` starts with a word for which the line above had no room."""
    size = above.size
    is_alike = abs(above.left - below.left) < 0.3 * size and abs(size - below.size) < 0.05 * size
    is_text = " " in above.text and _LETTER.search(above.text) and _LETTER.search(below.text)
    if not (is_alike and is_text) or below.y - above.y > 1.6 * size or ":" in below.text[:30]:
        return False
    near = [cell for line in lines[max(0, at - _NEAR) : at + _NEAR] if line[1:] for cell in line]
    needed = above.right + 0.25 * size + below.first_word
    edge = min((cell.left for cell in near if cell.left > above.right), default=None)
    column = (c.right for c in near if abs(c.left - above.left) < size and c.right < (edge or 1e9))
    if needed <= max(column, default=0):
        return False
    if edge is None:
        return len(above.text.split()) > 3
    return needed - above.left > 0.6 * (edge - above.left)


def _table(rows: list[Row]) -> Iterator[str]:
    """An empty cell is shown, or a debit would look like a credit."""
    width = max(map(len, rows))
    full = [row for row in rows if len(row) == width] if width <= _MAX_CELLS else []
    columns = [
        replace(cells[0], left=min(c.left for c in cells), right=max(c.right for c in cells))
        for cells in zip(*full, strict=True)
    ]
    for row in rows:
        under = [[at for at, each in enumerate(columns) if each.overlaps(cell)] for cell in row]
        texts = {
            places[0]: c.text for places, c in zip(under, row, strict=True) if len(places) == 1
        }
        if len(texts) == len(row) and [*texts] == sorted(texts):
            yield " | ".join(texts.get(at, "") for at in range(min(texts), max(texts) + 1))
        else:
            yield " | ".join(cell.text for cell in row)
