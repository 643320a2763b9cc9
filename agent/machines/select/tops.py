"""The words atop a column that is known only by its position.

They may be a heading or a label that nothing marks as one: in the first row, in a table of its
own above the values, or in a grid of `div`s.
"""

from collections.abc import Iterator
from itertools import islice, pairwise

from agent.machines.select.page import Node, children, lineage
from agent.machines.select.reading import Reader
from agent.machines.select.seen_values import TEXT, hash_of, kind_of

_MAX_CELLS = 100
_MAX_LEVELS = 4  # between a value and its row
_MAX_STEPS = 200  # back to a row of headings
_MAX_PIECES = 20  # nodes of a cell


def tops_of(reader: Reader, node: Node, *, is_in_a_table: bool) -> tuple[set[str], set[str]]:
    """The hashes of those atop the column of this first value, and of those atop the others."""
    own: set[str] = set()
    others: set[str] = set()
    for row, cells, column in _in_a_table(reader, node) if is_in_a_table else _in_a_grid(node):
        for some in (cells, _row_above(row, len(cells))):
            for number, cell in some.items():
                (own if number == column else others).update(_words(reader, cell))
    return own, others


def _in_a_table(reader: Reader, node: Node) -> Iterator[tuple[Node, dict[int, Node], int]]:
    for place in reader.captions.places(node)[:1]:
        row = next((each for each in place.table if len(each.cells) > 1), place.table[0])
        cells = {each.column: each.node for each in row.cells}
        yield row.node, cells, int(place.number.split()[0]) - 1


def _in_a_grid(node: Node) -> Iterator[tuple[Node, dict[int, Node], int]]:
    """The nearest element that stands among its like is the cell."""
    for cell, row in islice(pairwise(lineage(node)), _MAX_LEVELS):
        cells = dict(enumerate(islice(children(row), _MAX_CELLS)))
        alike = {e.mem_id: number for number, e in cells.items() if _kind(e) == _kind(cell)}
        if len(alike) > 1 and cell.mem_id in alike:
            yield row, cells, alike[cell.mem_id]
            return


def _kind(node: Node) -> tuple[str | None, str | None]:
    return node.tag, node.attrs.get("class")


def _row_above(node: Node, width: int) -> dict[int, Node]:
    """The cells of the nearest earlier element that has as many, all with one tag."""
    for _ in range(_MAX_STEPS):
        while node.prev is None:
            if node.parent is None:
                return {}
            node = node.parent
        node = node.prev
        while node.is_element_node:
            cells = [*islice(children(node), width + 1)]
            if len(cells) == width and len({each.tag for each in cells}) == 1:
                return {} if _is_a_menu(node, cells[0]) else dict(enumerate(cells))
            if node.last_child is None:
                break
            node = node.last_child
    return {}


def _is_a_menu(row: Node, cell: Node) -> bool:
    """Its links change places from page to page. Those of a heading sort its column."""
    is_a_heading = cell.tag == "th" or cell.attrs.get("role") == "columnheader"
    return not is_a_heading and row.css_first("a") is not None


def _words(reader: Reader, cell: Node) -> set[str]:
    """Its whole text, and each piece, since a label may share the cell with its value."""
    pieces = islice(cell.traverse(include_text=True), _MAX_PIECES)
    texts = [" ".join((e.text_content or "").split()) for e in pieces if e.is_text_node]
    words = (each for each in [reader.page.text(cell), *texts] if any(map(str.isalpha, each)))
    return {hash_of(each, 5) for each in words if kind_of(each) == TEXT}
