"""Applies a rule to a page, in time that grows with the page's size and no faster.

The parser would count siblings again for each element. So what it would count is counted here,
once, and left on the elements as an attribute.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import count

from agent.core.errors import UsageError
from agent.machines.select.captions import Captions, same
from agent.machines.select.page import Node, Page, children, ids
from agent.machines.select.rules import Captioned, FieldRule, Record

_MAX_ROWS = 50  # that one record spans
_MAX_CHARACTERS = 64_000_000
_NTH = re.compile(
    r"(?:(?<![^\s>+~(,])([a-z][a-z0-9]*)?((?:[.#][\w-]+)*))?"
    r":nth-(child|of-type)\((?:(\d{1,9})n\+)?(\d{1,9})\)"
)


class Reader:
    """One for each page."""

    def __init__(self, page: Page) -> None:
        self.page, self.captions = page, Captions(page)
        self._marks, self._positions = count(), dict[tuple[str, ...], str]()

    def match(self, selector: str) -> list[Node]:
        check_selector(selector)

        def counted(nth: re.Match[str]) -> str:
            tag, names, *position = nth.groups("")
            key = ("" if "\\" in selector else tag + names) or "*", *position
            if key not in self._positions:
                self._positions[key] = self.mark(self._at_position(*key))
            return tag + names + self._positions[key]

        return self.page.match(_NTH.sub(counted, selector))

    def _at_position(self, among: str, sort: str, step: str, first: str) -> Iterable[Node]:
        nodes, positions = self.page.match(among), dict[int, int]()
        for node in nodes:
            if node.mem_id not in positions and node.parent is not None:
                self.page.tick()
                counts: dict[str | None, int] = {}
                for each in children(node.parent):
                    kind = each.tag if sort == "of-type" else None
                    positions[each.mem_id] = counts[kind] = counts.get(kind, 0) + 1
        every, start = int(step or 0), int(first)
        wanted = range(start, 1 << 32, every) if every else (start,)
        return (each for each in nodes if positions.get(each.mem_id, 1) in wanted)

    def mark(self, nodes: Iterable[Node]) -> str:
        """A selector for exactly these."""
        name = f"agentsm-{id(self):x}-{next(self._marks)}"
        for node in nodes:
            node.attrs[name] = "1"
        return f"[{name}]"

    def has_caption(self, wanted: Captioned) -> Callable[[Node], bool]:
        columns, label = {*map(same, wanted.columns)}, wanted.label

        def test(node: Node) -> bool:
            self.page.tick()
            if columns:
                for each in self.captions.places(node):
                    if not each.is_heading and same(each.column) in columns:
                        break
                else:
                    return False
            return not label or any(same(e.text) == same(label) for e in self.captions.labels(node))

        return test


class Records:
    """Those of one page, each known by the `mem_id` of its first element."""

    def __init__(self, reader: Reader, selector: str, caption: Captioned | None = None) -> None:
        self.reader, self.page, self.selector = reader, reader.page, selector
        self.caption = caption = caption or Captioned()
        matches = self.page.shown(reader.match(selector))
        has_one = caption.columns or caption.label
        self.starts = [*filter(reader.has_caption(caption), matches)] if has_one else matches
        self._ids = ids(self.starts)
        self._owned: dict[str, list[tuple[Node, int]]] = {}  # by path
        self._values: dict[str, dict[int, list[str]]] = {}

    def read(self, fields: Mapping[str, FieldRule]) -> dict[int, Record]:
        """One that has none of the fields is left out: it is a heading or a gap."""
        columns = {name: self.values(each) for name, each in fields.items()}
        records: dict[int, Record] = {}
        size = 0
        for start in self.starts:
            self.page.tick()
            at = start.mem_id
            record = {name: next(iter(each.get(at, ())), None) for name, each in columns.items()}
            if any(record.values()):
                records[at] = record
            # A cell that spans rows is repeated in each.
            if (size := size + sum(len(each or "") for each in record.values())) > _MAX_CHARACTERS:
                raise UsageError(
                    f"the records have over {_MAX_CHARACTERS:,} characters; pass a part of the page"
                )
        return records

    def values(self, field: FieldRule) -> dict[int, list[str]]:
        """For each record that has any."""
        if (key := field.model_dump_json(exclude={"seen", "required"})) not in self._values:
            values = self._values[key] = {}
            hidden = self.page.view.hidden  # such an element has no text, but has its attributes
            for node, owners in sorted(self.found(field), key=lambda e: e[0].mem_id in hidden):
                if value := self._value(node, field):
                    for owner in owners:
                        values.setdefault(owner, []).append(value)
        return self._values[key]

    def _value(self, node: Node, field: FieldRule) -> str:
        if field.own_text and not field.attribute:
            text = " ".join(node.text(deep=False).split())
        else:
            text = self.page.text(node, field.attribute)
        fits = text.startswith(field.prefix) and text.endswith(field.suffix)
        return text.removeprefix(field.prefix).removesuffix(field.suffix).strip() if fits else ""

    def found(self, field: FieldRule) -> list[tuple[Node, list[int]]]:
        """Each element of the field, with the records that it belongs to."""
        if field.path not in self._owned:
            self._owned[field.path] = self._along(field.path)
        has_caption = self.reader.has_caption(field)
        return [
            (node, self._spanned(node, owner) if field.columns else [owner])
            for node, owner in self._owned[field.path]
            if has_caption(node)
        ]

    def _along(self, path: str) -> list[tuple[Node, int]]:
        check_selector(f"*{path}")
        if not path:
            return [(each, each.mem_id) for each in self.starts]
        in_a_later_row = path.lstrip().startswith(("+", "~"))
        rows, owners = self._later_rows if in_a_later_row else ("", {at: at for at in self._ids})
        any_row = re.match(r"\s*~\s*((?:[\w*-]|\\.)*)(.*)", path, re.DOTALL)
        selector = any_row[1] + rows + any_row[2] if any_row else self._mark + path
        owned = []
        for node in self.reader.match(selector):
            self.page.tick()
            # The record itself never matches a path that leads into it.
            above = node if in_a_later_row else node.parent
            while above is not None and above.mem_id not in owners:
                above = above.parent
            if above is not None:
                owned.append((node, owners[above.mem_id]))
        return owned

    def _spanned(self, node: Node, owner: int) -> list[int]:
        for place in self.reader.captions.places(node):
            if place.table[place.rows.start].node.mem_id == owner:
                return [at for n in place.rows if (at := place.table[n].node.mem_id) in self._ids]
        return [owner]

    @cached_property
    def _mark(self) -> str:
        return self.reader.mark(self.starts)

    @cached_property
    def _later_rows(self) -> tuple[str, dict[int, int]]:
        """A selector for them, and the record of each. A record ends where the next begins."""
        rows, owners = [], {}
        for start in self.starts:
            self.page.tick()
            row, left = start.next, _MAX_ROWS - 1
            while row is not None and left and row.mem_id not in self._ids:
                if row.is_element_node:
                    rows.append(row)
                    owners[row.mem_id], left = start.mem_id, left - 1
                row = row.next
        return self.reader.mark(rows), owners


def check_selector(selector: str) -> None:
    try:
        Page("").match_given(selector)
    except ValueError as error:
        raise UsageError(f"the rule has a wrong selector: {error} Or save it again") from None
