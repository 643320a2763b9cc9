"""Lays out a table's cells in rows and columns, as a browser does."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborNode

_MAX_COLSPAN, _MAX_ROWSPAN = 1000, 65534  # as in the HTML standard
_MAX_COLUMNS = 10_000  # past these, a cell keeps no place in the rows below it
_SPAN = re.compile(r"\s*\+?0*([0-9]{1,9})")


class Cell(NamedTuple):
    node: LexborNode
    column: int
    width: int
    height: int


class Row(NamedTuple):
    node: LexborNode
    cells: list[Cell]  # those that start in it


def rows_of(table: LexborNode, absent: Container[int]) -> Iterator[Row]:
    """`absent` has the `mem_id` of each element that takes no room."""

    def parts(parent: LexborNode, *tags: str) -> list[LexborNode]:
        return [each for each in parent.iter() if each.tag in tags and each.mem_id not in absent]

    groups = parts(table, "thead", "tbody", "tfoot")
    for group in sorted(groups, key=lambda each: (each.tag == "tfoot") - (each.tag == "thead")):
        rows, taken = parts(group, "tr"), bytearray()
        ending: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for number, row in enumerate(rows):
            for start, end in ending.pop(number, ()):
                taken[start:end] = bytes(end - start)
            cells, column = [], 0
            for node in parts(row, "td", "th"):
                if column < len(taken):
                    free = taken.find(0, column)
                    column = len(taken) if free < 0 else free
                width = _span(node, "colspan", _MAX_COLSPAN) or 1
                height = min(_span(node, "rowspan", _MAX_ROWSPAN) or len(rows), len(rows) - number)
                if height > 1 and (end := column + width) <= _MAX_COLUMNS:
                    taken += bytes(max(0, end - len(taken)))
                    if (overlap := taken.find(1, column, end)) >= 0:
                        end = overlap
                    taken[column:end] = b"\1" * (end - column)
                    ending[number + height].append((column, end))
                cells.append(Cell(node, column, width, height))
                column += width
            yield Row(row, cells)


def _span(cell: LexborNode, name: str, most: int) -> int:
    given = cell.attrs.get(name)
    return min(int(number[1]), most) if given and (number := _SPAN.match(given)) else 1
