"""Makes the rule for every record of a page from one example record."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product

from agent.core.errors import UsageError
from agent.data.documents.html_raised import LEVELLED
from agent.machines.select.anchoring import anchored_field, anchored_records, label_of
from agent.machines.select.departures import rule_from
from agent.machines.select.exclusion import MAX_POSITION
from agent.machines.select.kinds import CELLS
from agent.machines.select.locating import (
    ATTRIBUTES,
    attributes_with,
    locate,
    spellings_of,
    squeezed,
    with_value,
)
from agent.machines.select.marks import GENERATED, css_tag, frailty, marks_of, names_of
from agent.machines.select.page import Node, Page, children, ids, lineage, position, tag_of
from agent.machines.select.patterns import css
from agent.machines.select.reading import Reader, Records
from agent.machines.select.rules import Captioned, FieldRule, Rule
from agent.machines.select.state import derive

_MAX_PLACES = 50  # of the rarest value, around which the record is looked for
_MAX_READINGS = 5
_INLINE = {"a", "b", "i", "em", "strong", "span", "code", "font", "small"}


@dataclass(frozen=True)
class _Spot:
    """Where one value of the example stands."""

    nested: list[Node]  # elements that all read the same, innermost first
    attribute: str | None = None
    is_whole: bool = True

    @property
    def is_obscure(self) -> bool:
        """A `colspan` may equal a quantity by chance."""
        return self.attribute not in (None, *ATTRIBUTES)


def learn_rule(reader: Reader, example: Mapping[str, str]) -> Rule | None:
    """None unless the rule gives the example back. Of several, the one with most whole records."""
    spots = {name: _spots(reader.page, text) for name, text in example.items()}
    learnt = [
        (records, fields)
        for reading in _readings(reader.page, spots)
        for records, rows in _layouts(reader, reading)
        if (fields := _fields(records, rows, reading, example))
    ]

    def rank(records: Records, fields: dict[str, FieldRule]) -> tuple[int, bool]:
        whole = sum(all(each.values()) for each in records.read(fields).values())
        return whole, "n+" not in records.selector

    return rule_from(*max(learnt, key=lambda each: rank(*each))) if learnt else None


def _spots(page: Page, text: str) -> list[_Spot]:
    in_attributes = [
        _Spot(place, name)
        for name in attributes_with(page, text)
        for place in with_value(page, name, text)
    ]
    try:
        [located] = locate(page, [text])
    except UsageError:
        if not in_attributes:
            raise
        return in_attributes
    parts = [_Spot(place, is_whole=False) for place in located.part]
    # The value of a menu is its chosen option, wherever that stands.
    menus = ([e for e in lineage(place[0])[:3] if e.tag == "select"] for place in located.whole)
    chosen = [_Spot(menu) for menu in menus if menu and page.text(menu[0]) == text]
    whole = [each for each in located.whole if not (chosen and each[0].tag == "option")]
    return [*map(_Spot, whole), *chosen, *in_attributes, *parts]


def _readings(page: Page, spots: dict[str, list[_Spot]]) -> list[dict[str, _Spot]]:
    """The sets of places that lie closest together."""
    ranked: list[tuple[tuple[int, ...], dict[str, _Spot]]] = []
    lines = {id(spot): ids(lineage(spot.nested[-1])) for each in spots.values() for spot in each}
    order = {each.mem_id: place for place, each in enumerate(page.match("*"))}
    # In a flat list, a repeated value may be as near before the others as after them.
    for first, side in product(min(spots.values(), key=len)[:_MAX_PLACES], (1, -1)):
        here = order[first.nested[0].mem_id]
        reading: dict[str, _Spot] = {}
        for name, each in spots.items():
            taken = {(s.nested[0].mem_id, s.attribute) for s in reading.values() if s.is_whole}
            ranks = [
                (
                    (spot.nested[0].mem_id, spot.attribute) not in taken,
                    len(lines[id(spot)] & lines[id(first)] - ids(first.nested)),
                    not spot.is_obscure,
                    spot.is_whole,
                    (distance := side * (order[spot.nested[0].mem_id] - here)) >= 0,
                    -abs(distance),
                )
                for spot in each
            ]
            reading[name] = each[ranks.index(max(ranks))]
        holder = _holder([spot.nested[-1] for spot in reading.values()])
        parts = sum(not spot.is_whole or spot.is_obscure for spot in reading.values())
        if all(_places(reading) != _places(other) for _, other in ranked):
            ranked.append(((page.in_margin(holder), parts, -len(lineage(holder))), reading))
    ranked.sort(key=lambda each: each[0])
    return [reading for rank, reading in ranked[:_MAX_READINGS] if rank[:2] == ranked[0][0][:2]]


def _places(reading: dict[str, _Spot]) -> list[int]:
    return [id(spot) for spot in reading.values()]


def _holder(nodes: list[Node]) -> Node:
    shared = set.intersection(*(ids(lineage(each)) for each in nodes))
    return next(each for each in lineage(nodes[0]) if each.mem_id in shared)


def _layouts(reader: Reader, reading: dict[str, _Spot]) -> Iterator[tuple[Records, list[Node]]]:
    """The records, and the example's rows: one that holds it all, or several."""
    page, nodes = reader.page, [spot.nested[0] for spot in reading.values()]
    holder = _holder(nodes)
    if tag_of(holder) == "tbody" and (row := _spanned_row(reader, nodes)) is not None:
        yield Records(reader, css(derive(page, [row], set()))), [row]
        return
    for around in lineage(holder)[: 3 if tag_of(holder) in _INLINE else 1][::-1]:
        yield anchored_records(reader, css(derive(page, [around], set())), [around]), [around]
    used = ids(above for node in nodes for above in lineage(node))
    rows = list(children(holder))
    places = [n for n, row in enumerate(rows) if row.mem_id in used]
    if len(places) > 1 and holder.mem_id not in ids(nodes) and tag_of(rows[0]) not in CELLS:
        rows = rows[places[0] : places[-1] + 1]
        first = f"{css(derive(page, [holder], set()))} > {_step(rows[0])}"
        inside = [each for each in rows[0].css("*")[1:] if each.mem_id in used]
        selectors = [first, *(f"{first}:has({_step(each)})" for each in inside[:3])]
        # Rows with no names of their own may alternate, with or without a gap between records.
        if len(list(children(holder))) <= 2 * MAX_POSITION:
            spans = len(rows), len(rows) + 1
            selectors += [f"{first}:nth-child({n}n+{position(rows[0]) % n})" for n in spans]
        for selector in selectors:
            if ids(page.match(selector)).isdisjoint(ids(rows[1:])):
                yield Records(reader, selector), rows
        # In one long list of labels and values, a record begins wherever its first label does.
        if (label := label_of(reader, rows[0])) and label.value.mem_id == rows[0].mem_id:
            yield Records(reader, first, Captioned(label=label.text)), rows


def _spanned_row(reader: Reader, nodes: list[Node]) -> Node | None:
    """The row that all their cells reach, though some begin above it."""
    places = [place for node in nodes for place in islice(reader.captions.places(node), 1)]
    last = max((place.rows.start for place in places), default=0)
    if len(places) == len(nodes) and all(
        last in place.rows and place.table is places[0].table for place in places
    ):
        return places[0].table[last].node
    return None


def _step(node: Node) -> str:
    """Its tag and its sturdy names. With none, it is not one of its named neighbours."""
    marks = [mark for mark in marks_of(node) if frailty(mark) < GENERATED]
    marks = sorted(names_of(node), key=marks.index)[:1] or marks[:2]
    twins = [e for e in islice(_siblings(node), 200) if tag_of(e) == tag_of(node)]
    alike = [e for e in twins if e.mem_id != node.mem_id and {*marks[:1]} & {*marks_of(e)}]
    if alike:
        marks += sorted(names_of(node).difference(*map(names_of, alike)))[:1]
    if not marks and "class" not in node.attributes and any(map(names_of, twins)):
        marks = [":not([class])"]
    return css_tag(node) + "".join(marks)


def _fields(
    records: Records, rows: list[Node], reading: dict[str, _Spot], example: Mapping[str, str]
) -> dict[str, FieldRule] | None:
    # A row with other names may be a heading, so it has no say in how a field is read.
    fields, peers = {}, ids(e for e in records.starts if names_of(e) == names_of(rows[0]))
    for name, spot in reading.items():
        ranked, others = [], [each.nested[0] for each in reading.values() if each is not spot]
        for plain, node in _field_rules(records.page, rows, spot, example[name]):
            values = records.values(field := anchored_field(records, plain, node, rows, others))
            if squeezed(values.get(rows[0].mem_id, [""])[0]) in spellings_of(example[name]):
                is_single = all(len(each) == 1 for each in values.values())
                # Where a named element is absent, what stands around it is something else.
                inside = spot.nested[: len(lineage(spot.nested[0])) - len(lineage(node))]
                is_safe = tag_of(node) in CELLS or not any(map(names_of, inside))
                count = len(values.keys() & peers)
                ranked.append(((bool(field.label), is_single, is_safe, count), field))
        if not ranked:
            return None
        fields[name] = max(ranked, key=lambda each: each[0])[1]
    return fields


def _field_rules(
    page: Page, rows: list[Node], spot: _Spot, text: str
) -> Iterator[tuple[FieldRule, Node]]:
    """The sturdiest first."""
    for node in spot.nested:
        line = lineage(node)
        depth = next((n for n, each in enumerate(line) if each.mem_id in ids(rows)), None)
        row = 0 if depth is None else [each.mem_id for each in rows].index(line[depth].mem_id)
        if depth is None and ids(rows).isdisjoint(ids(spot.nested)):  # it spans down to the row
            depth = next((n for n, each in enumerate(line) if each.tag == "tr"), None)
        if depth is None:
            return
        for lead in _ways_to_row(rows, row):
            for path in dict.fromkeys(_paths(line[:depth][::-1])):
                for field in _value_rules(page, node, spot, text):
                    yield field.model_copy(update={"path": lead + path}), node


def _ways_to_row(rows: list[Node], row: int) -> Iterator[str]:
    """From a record's first row: by this one's name or tag, and by counting."""
    if not row:
        yield ""
        return
    if names_of(rows[row]) or tag_of(rows[row]) != tag_of(rows[0]):
        yield f" ~ {_step(rows[row])}"
    yield " + *" * (row - 1) + f" + {_step(rows[row])}"


def _paths(down: list[Node]) -> Iterator[str]:
    """By its name alone, by its whole path, and by that with positions. A cell keeps its column."""

    def step(node: Node, with_position: bool) -> str:
        if tag_of(node) in CELLS and (with_position or not names_of(node)):
            return f"{css_tag(node)}:nth-child({position(node)})"
        alike = [each for each in _siblings(node) if tag_of(each) == tag_of(node)]
        if not with_position or not 1 < len(alike) <= MAX_POSITION:
            return _step(node)
        place = [each.mem_id for each in alike].index(node.mem_id) + 1
        return f"{_step(node)}:nth-of-type({place})"

    if down and names_of(down[-1]):
        yield "".join(
            f" {step(each, False)}" for each in down if tag_of(each) in CELLS or each is down[-1]
        )
    for with_position in (False, True):
        yield "".join(f" > {step(each, with_position)}" for each in down)


def _siblings(node: Node) -> Iterator[Node]:
    return iter([node]) if node.parent is None else children(node.parent)


def _value_rules(page: Page, node: Node, spot: _Spot, text: str) -> Iterator[FieldRule]:
    """A label around a value tells it from its neighbours, as "Size:" does from "Price:"."""
    if spot.is_whole:
        yield FieldRule(attribute=spot.attribute)
        return
    pattern = r"\s*".join(map(re.escape, squeezed(text)))
    for own_text, whole in (
        (False, page.text(node)),
        (True, " ".join(node.text(deep=False).split())),
    ):
        if found := re.search(pattern, whole.translate(LEVELLED)):
            prefix, suffix = whole[: found.start()].strip(), whole[found.end() :].strip()
            yield FieldRule(own_text=own_text, prefix=prefix, suffix=suffix)
