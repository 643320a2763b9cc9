"""What a page calls a value: the heading of its column, or the label before it."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

from agent.data.documents.html_tables import Row, rows_of
from agent.machines.select.page import Node, Page, children, tag_of
from agent.machines.select.seen_values import TEXT, kind_of

_MAX_CAPTION = 100
_MAX_HEADING_ROWS = 4
_MAX_LEVELS = 4  # between a value and the element that has its label
_MAX_STEPS = 50  # back to a label
_MAX_PAIRS = 200
# A colon, or the arrow of a sorted column, is no part of a caption.
_TRIMMED = " :\uff1a*¶↑↓↕⇅▲▼△▽▴▾"


class Place(NamedTuple):
    """Of a cell."""

    cell: Node
    heading: str
    number: str  # such as "2 of 5"
    is_heading: bool
    table: list[Row]
    rows: range  # that it spans
    around: tuple["Place", ...]  # of the cells that hold its table

    @property
    def column(self) -> str:
        return self.heading or self.number


class Label(NamedTuple):
    text: str
    node: Node
    value: Node
    is_marked: bool  # as a label, by its tag or by a colon


@lru_cache(1024)
def same(caption: str) -> str:
    return "".join(caption.split()).casefold()


class Captions:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._places: dict[int, Place] = {}
        self._tables: set[int] = set()
        self._labels: dict[int, Label | None] = {}

    def places(self, node: Node) -> tuple[Place, ...]:
        """Of each cell that holds it, the nearest first."""
        cell: Node | None = node
        while cell is not None:
            if (at := cell.mem_id) not in self._places and cell.tag in ("td", "th"):
                table = (row := cell.parent) and (group := row.parent) and group.parent
                if table and table.mem_id not in self._tables:
                    self._lay_out(table)
            if place := self._places.get(at):
                return (place, *place.around)
            cell = cell.parent
        return ()

    def _lay_out(self, table: Node) -> None:
        self._tables.add(table.mem_id)
        rows = list(rows_of(table, self._page.view.absent))
        first = next((n for n, row in enumerate(rows) if len(row.cells) > 1), 0)
        width = sum(cell.width for row in rows[first : first + 1] for cell in row.cells)
        is_bold = [self._is_bold(row) for row in rows[first : first + 2]] == [True, False]
        around = self.places(table)
        numbers = cache(lambda column: f"{column + 1} of {width}")
        block: list[Row] = []
        headings: dict[int, str] = {}
        for number, row in enumerate(rows):
            self._page.tick()
            is_heading = self._is_heading(row) or (is_bold and number == first)
            # One cell across the table is a title, or the name of a group of rows.
            if is_heading and (len(row.cells) > 1 or row.cells[0].width == 1 == width or block):
                block.append(row)
            elif block:
                later, block = self._headings(block[-_MAX_HEADING_ROWS:]), []
                headings = later if _replace(later, headings) else headings
            for cell in row.cells:
                caption = headings.get(cell.column, ""), numbers(cell.column)
                spanned = range(number, number + cell.height)
                self._places[cell.node.mem_id] = Place(
                    cell.node, *caption, is_heading, rows, spanned, around
                )

    def _is_heading(self, row: Row) -> bool:
        if not row.cells or (row.node.parent is not None and row.node.parent.tag == "thead"):
            return bool(row.cells)
        if row.cells[-1].node.tag != "th":
            return False
        corner, *rest = (cell.node for cell in row.cells)
        if corner.tag != "th" and (len(rest) < 2 or corner.text().strip()):
            return False
        return all(each.tag == "th" for each in rest)

    def _is_bold(self, row: Row) -> bool:
        """As headings are written without `th`."""
        pairs = [(cell.node.text().strip(), cell.node.css_first("b, strong")) for cell in row.cells]
        return len(pairs) > 1 and all(
            bold is not None and bold.text().strip() == text and not re.search(r"\d", text)
            for text, bold in pairs
        )

    def _headings(self, block: list[Row]) -> dict[int, str]:
        """By column, as "2024 / Price". The second of two that read the same gets a "(2)"."""
        parts: dict[int, list[str]] = {}
        for row in block:
            if len(row.cells) == 1 and row.cells[0].width > 1 and row.cells[0].column == 0:
                continue
            for cell in row.cells:
                self._page.tick()
                if cell.column < 1000 and (text := self._caption(cell.node)):
                    for column in range(cell.column, cell.column + min(cell.width, 50)):
                        parts.setdefault(column, []).append(text)
        counts: Counter[str] = Counter()
        headings = {}
        for column, texts in sorted(parts.items()):
            counts[text := " / ".join(texts)] += 1
            headings[column] = text if counts[text] == 1 else f"{text} ({counts[text]})"
        return headings

    def _caption(self, node: Node) -> str:
        return self._page.text(node).strip(_TRIMMED)[:_MAX_CAPTION]

    def labels(self, node: Node) -> Iterator[Label]:
        """What stands just before it, and before its nearest ancestors, up to a marked label."""
        for _ in range(_MAX_LEVELS):
            if (at := node.mem_id) not in self._labels:
                self._labels[at] = self._label(node)
            if label := self._labels[at]:
                yield label
            if (parent := node.parent) is None or (label and label.is_marked):
                return
            node = parent

    def _label(self, value: Node) -> Label | None:
        before, has_colon = value.prev, False
        for _ in range(_MAX_STEPS):
            if before is None:
                break
            if before.mem_id not in self._page.view.absent and (
                before.tag == "dt" if value.tag == "dd" else not before.is_comment_node
            ):
                whole = " ".join(before.text().split())
                has_colon |= whole.endswith((":", "\uff1a"))
                if text := whole.strip(_TRIMMED):
                    is_marked = has_colon or before.tag in ("dt", "th", "label")
                    fits = len(text) <= _MAX_CAPTION and not _are_both_pairs(before, value)
                    return Label(text, before, value, is_marked) if fits else None
                if before.tag in (value.tag, "dt"):  # an empty value, or an empty label
                    break
            before = before.prev
        return None


def _replace(later: dict[int, str], earlier: dict[int, str]) -> bool:
    """A subtotal, or the name of a group of rows, may be in `th` too, and is no new heading."""
    if not earlier or later.items() & earlier.items():
        return True
    return len(later) > 1 and all(kind_of(each) == TEXT for each in later.values())


def _are_both_pairs(one: Node, other: Node) -> bool:
    """A row whose value is missing reads as a label, but is not that of the next row."""
    if one.tag != other.tag or len(parts := list(islice(children(other), 2))) < 2:
        return False
    first = next(children(one), None)
    return first is not None and (first.tag, first.attrs.get("class")) == (
        parts[0].tag,
        parts[0].attrs.get("class"),
    )


def is_paired(label: Label) -> bool:
    """Whether it could be a label with no mark: words, then a value, and so on."""
    if label.value.parent is None or not any(map(str.isalpha, label.text)):
        return False
    siblings = list(islice(children(label.value.parent), 2 * _MAX_PAIRS))
    alike = [each.mem_id for each in siblings if tag_of(each) in (label.node.tag, label.value.tag)]
    return not len(alike) % 2 and label.node.mem_id in alike[::2]
