"""Puts a heading or a label in the place of a position, which a page may change."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from agent.machines.select.captions import Label, Place, is_paired, same
from agent.machines.select.page import Node, children, ids, lineage, position, tag_of
from agent.machines.select.reading import Reader, Records
from agent.machines.select.rules import Captioned, FieldRule

_MAX_LOOKED_AT = 1000
_COUNTED_ROWS = re.compile(r"^(?: \+ \*)* \+ ")


def anchored_records(reader: Reader, selector: str, examples: Sequence[Node]) -> Records:
    """For the selector of records, or of single values."""
    plain = Records(reader, selector)
    places = [_place(reader, each, selector, plain.starts) for each in examples]
    caption, loose = Captioned(), selector
    if all(places):
        caption.columns = [*dict.fromkeys(place.column for place in places if place)]
        for place in {position(each.cell): each for each in places if each}.values():
            loose = _without_position(loose, place.cell)
    labels = [label_of(reader, each) for each in examples]
    if (label := labels[0]) and all(
        each and same(each.text) == same(label.text) for each in labels
    ):
        looser = _without_positions(loose, label)
        texts = _texts_like(reader, label, Records(reader, looser, caption).starts[:_MAX_LOOKED_AT])
        is_alone = len(plain.starts) == 1 and not (places[0] and places[0].heading)
        is_shared = len(ids(each.value for each in labels if each)) > 1 and label.is_marked
        if looser != loose or label.node.tag in ("dt", "th"):
            is_named = is_alone or is_shared or _are_names(label, texts)
        else:  # the selector may be for every value of a list, or for what follows any words
            names = [*filter(None, texts)]
            takes_turns = all(a != b for a, b in pairwise(names)) and 2 * len(names) >= len(texts)
            is_named = takes_turns and _are_names(label, texts)
        if is_named:
            caption.label, loose = label.text, looser
    if caption == Captioned():
        return plain
    anchored = Records(reader, loose, caption)
    return anchored if ids(examples) <= ids(anchored.starts) else plain


def anchored_field(
    records: Records, field: FieldRule, node: Node, rows: list[Node], others: list[Node]
) -> FieldRule:
    """`node` is the field in the example's `rows`, and `others` are its other fields."""
    reader, line = records.reader, lineage(node)
    if not field.path:
        return field
    outside = ids(above for row in rows for above in lineage(row)[1:])
    place = _place(reader, node, field.path, [], lambda cell: cell.mem_id not in outside)
    if place:
        path = _without_position(field.path, place.cell)
        field = field.model_copy(update={"path": path, "columns": [place.column]})
    label = label_of(reader, node)
    if not label or label.value.mem_id in outside:
        return field
    if any(label.node.mem_id in ids(lineage(each)) for each in others):
        return field
    if place and place.heading and len(rows) == 1 and rows[0].tag == "tr":
        return field  # what stands before a cell in a record's row is the record's own
    loose = _COUNTED_ROWS.sub(" ~ ", _without_positions(field.path, label))
    update: dict[str, object] = {"path": loose}
    if place and not place.heading:
        update["columns"] = []  # a row may hold several pairs
    unlabelled = field.model_copy(update=update)
    found = records.found(unlabelled)[:_MAX_LOOKED_AT]
    texts = _texts_like(reader, label, (each for each, _ in found))
    has_several = len(found) > len({owners[0] for _, owners in found})
    # Two values that the user names apart, each after its own label, are in a list of labels.
    peers = [peer for each in others if (peer := label_of(reader, each)) and _is_like(peer, label)]
    is_listed = any(
        same(peer.text) != same(label.text)
        and (label.is_marked or ids(line).isdisjoint(ids(lineage(peer.value)[:2])))
        for peer in peers
    )
    if label.node.tag in ("dt", "th") or loose != field.path or has_several:
        is_named = _are_names(label, texts) and (label.is_marked or has_several)
    else:
        is_named = label.is_marked and len(set(texts)) == 1
    is_alone = len(records.starts) == 1 and (label.is_marked or has_several)
    if is_listed or is_named or is_alone:
        return unlabelled.model_copy(update={"label": label.text})
    return field


def label_of(reader: Reader, node: Node) -> Label | None:
    labels = list(reader.captions.labels(node))
    marked = (each for each in labels if each.is_marked)
    return next(marked, None) or next(filter(is_paired, labels), None)


def _is_like(one: Label, other: Label) -> bool:
    return (one.node.tag, one.value.tag) == (other.node.tag, other.value.tag)


def _texts_like(reader: Reader, label: Label, nodes: Iterable[Node]) -> list[str | None]:
    """Their labels that are written as this one is, each once, and None for one without."""
    texts: dict[int, str | None] = {}
    for node in nodes:
        alike = (each for each in reader.captions.labels(node) if _is_like(each, label))
        own = next((each for each in alike if each.is_marked == label.is_marked), None)
        if own and (own.is_marked or own.node.tag != own.value.tag or _is_second(own.value)):
            texts[own.value.mem_id] = same(own.text)
        else:
            texts[node.mem_id] = None
    return [*texts.values()]


def _is_second(value: Node) -> bool:
    """Of a pair. In a long list, this is left to how often its label comes."""
    earlier, steps = value.prev, 0
    for _ in range(200):
        if earlier is None:
            return steps % 2 == 1
        steps += earlier.tag == value.tag
        earlier = earlier.prev
    return True


def _are_names(label: Label, texts: list[str | None]) -> bool:
    """Names of fields come again in record after record, and a glossary's terms do not."""
    counts = Counter(filter(None, texts))
    repeated = sum(count for count in counts.values() if count > 1)
    return repeated > counts.total() * (0.5 if label.is_marked else 0.75)


def _place(
    reader: Reader,
    node: Node,
    selector: str,
    matches: list[Node],
    is_allowed: Callable[[Node], bool] = lambda _: True,
) -> Place | None:
    """The cell that the selector counts its way to, or that has a heading and few matches."""
    for place in reader.captions.places(node):
        if place.is_heading or not is_allowed(place.cell):
            break
        if _without_position(selector, place.cell) != selector:
            return place
        inside = ids(place.cell.css("*"))
        if place.heading and (len(matches) < 2 or not ids(matches) <= inside):
            return place
    return None


def _without_position(selector: str, node: Node) -> str:
    """Drops the last position that is the element's own, but not one under `:not`."""
    siblings = [] if node.parent is None else children(node.parent)
    alike = [each.mem_id for each in siblings if each.tag == node.tag]
    of_type = alike.index(node.mem_id) + 1 if alike else 1
    own = (
        rf"(?<![^\s>+~,])((?:{re.escape(tag_of(node))}(?![\w-])|(?![a-z]))[^\s>+~,]*?)(?<!\()"
        rf":nth-(?:child\({position(node)}\)|of-type\({of_type}\))"
    )
    parts = []
    for part in selector.split(", "):
        if found := [*re.finditer(own, part)]:
            part = part[: found[-1].start()] + (found[-1][1] or "*") + part[found[-1].end() :]
        parts.append(part)
    return ", ".join(parts)


def _without_positions(selector: str, label: Label) -> str:
    """Of a value, and of what holds it and its label."""
    value, *around = lineage(label.value)[:2]
    for each in [value, *(e for e in around if e.tag == "tr" or len([*children(e)]) <= 3)]:
        selector = _without_position(selector, each)
    return selector
