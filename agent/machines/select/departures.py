"""Has a rule remember its first page, and says how another page departs from that one."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from math import exp, lgamma

from agent.core.text import one_line
from agent.machines.select.marks import LANDMARKS, css_tag, names_of
from agent.machines.select.page import Node, children, ids, lineage
from agent.machines.select.reading import Records
from agent.machines.select.rules import Captioned, FieldRule, Record, Rule, SeenRecords
from agent.machines.select.seen_values import odd_values, remembered
from agent.machines.select.tops import tops_of

_FEW = 2  # records, as an error page has
_CHANCE = 0.01
_MAX_SAMPLES = 20
_MAX_TOPS = 10
_MAX_TRAITS = 4  # of each sort
_NUMBERED = re.compile(r"\d+ of \d+")


def rule_from(records: Records, fields: Mapping[str, FieldRule]) -> Rule:
    found = records.read(fields)
    starts = [each for each in records.starts if each.mem_id in found]
    kept = {}
    for name, field in fields.items():
        values = _present(found.values(), name)
        seen = remembered(values, is_single=not _several(records, field)) if values else None
        if seen:
            own, others = _tops(records, field)
            seen.top = " ".join(sorted(own - others)[:_MAX_TOPS])
        kept[name] = field.model_copy(update={"required": len(values) == len(found), "seen": seen})
    rule = Rule.model_construct(
        record=records.selector,
        columns=records.caption.columns,
        label=records.caption.label,
        fields=kept,
        seen=_surroundings(records, starts) if starts else None,
    )
    if rule.seen:
        rule.seen.count = _count(records, rule, starts)
    return rule


def _count(records: Records, rule: Rule, starts: list[Node]) -> int:
    """Of the records, with those that have lost their only value."""
    items = _count_items(records, starts, rule.seen.item) if rule.seen and rule.seen.item else 0
    has_parts = any(each.path for each in rule.fields.values())
    return max(items, len(starts if has_parts else records.starts))


def _present(records: Iterable[Record], name: str) -> list[str]:
    return [value for record in records if (value := record[name])]


def _tops(records: Records, field: FieldRule) -> tuple[set[str], set[str]]:
    part = field if field.path else records.caption
    if _is_by_position(part, field.path or records.selector):
        for node, _ in records.found(field)[:1]:
            return tops_of(records.reader, node, is_in_a_table=bool(part.columns))
    return set(), set()


def _several(records: Records, field: FieldRule) -> list[list[str]]:
    return [each for each in records.values(field).values() if len(set(each)) > 1]


def _surroundings(records: Records, starts: list[Node]) -> SeenRecords:
    held = Counter(above.mem_id for start in starts for above in lineage(start))
    samples = [*starts[:: 1 + len(starts) // _MAX_SAMPLES], starts[-1]]
    # An item is the largest element that holds one record and no other.
    items = [
        [start, *(each for each in lineage(start)[1:] if held[each.mem_id] == 1)][-1]
        for start in samples
    ]
    inside = _shared(map(_ways_to, samples))
    if len(starts) == 1:
        return SeenRecords(count=1, inside=[each for each in inside if ":has" not in each])
    beside = _shared(
        [name for each in item.css("*")[1:200] for name in sorted(names_of(each))] for item in items
    )
    seen = SeenRecords(
        count=len(starts),
        inside=inside,
        beside=[each for each in beside if each not in records.selector][:_MAX_TRAITS],
    )
    for item in _shared([css_tag(e) + name for name in [*sorted(names_of(e)), ""]] for e in items):
        if len(starts) <= _count_items(records, starts, item) <= len(starts) * 1.25 + 1:
            return seen.model_copy(update={"item": item})
    return seen


def _ways_to(node: Node) -> list[str]:
    tag, above = css_tag(node), [e for e in lineage(node)[1:] if e.tag not in ("html", "body")]
    named = (min(names_of(e), default=css_tag(e) if e.tag in LANDMARKS else "") for e in above)
    nearest = [f"{each} *" for each in named if each][: _MAX_TRAITS - 2]
    after = node.next
    while after is not None and not after.is_element_node:
        after = after.next
    followed = [f"{tag}:has(+ {css_tag(after)})"] if after and after.tag != node.tag else []
    return [tag, *(f"{css_tag(parent)} > *" for parent in above[:1]), *nearest, *followed]


def _shared(lists: Iterable[list[str]]) -> list[str]:
    first, *others = lists
    return [each for each in dict.fromkeys(first) if all(each in other for other in others)]


def _count_items(records: Records, starts: list[Node], item: str) -> int:
    """Those that hold a record, and the ones like them that stand beside them."""
    items, parents = ids(records.page.shown(records.reader.match(item))), {}
    for start in starts:
        records.page.tick()
        holder = next((each for each in lineage(start) if each.mem_id in items), None)
        if holder is not None and (parent := holder.parent) is not None:
            parents[parent.mem_id] = parent
    alike = (e for parent in parents.values() for e in children(parent) if e.mem_id in items)
    return sum(each.tag != "tr" or each.css_first("td") is not None for each in alike)


def departure(records: Records, rule: Rule, found: dict[int, Record]) -> str | None:
    """Why the page is not one that the rule was made for."""
    if not found:
        name, field = next(iter(rule.fields.items()))
        return f"the rule finds no record with {name}{_caption(field) or _caption(rule)}"
    starts = [each for each in records.starts if each.mem_id in found]
    values = {name: _present(found.values(), name) for name in rule.fields}
    for name, field in rule.fields.items():
        if field.required and not values[name]:
            return f"no record has {name}{_caption(field)}, which every record had"
        own, others = _tops(records, field)
        if field.seen and (others - own).intersection(field.seen.top.split()):
            return f"{name} seems to have moved, as the top of its column is now atop another"
        several = _several(records, field) if field.seen and field.seen.is_single else []
        if 2 * len(several) > len(values[name]):
            return f"a record had one {name}, but here has {one_line(str(several[0][:3]), 80)}"
    if not (seen := rule.seen):
        return odd_values(rule.fields, values, set())
    count = _count(records, rule, starts)
    for name, field in rule.fields.items():
        had, has = sum(field.seen.kinds.values()) if field.seen else 0, len(values[name])
        # How often an optional part is there varies widely from one page of a site to the next.
        times = 2 if field.required and field.path else 8
        is_rarer = had <= seen.count and times * has / count <= had / seen.count
        if is_rarer and _chance(has, count, had, seen.count) < _CHANCE:
            return (
                f"{count - has} of {count} records lack {name}{_caption(field)}, "
                f"which {had} of {seen.count} had"
            )
    by_position = {
        name
        for name, each in rule.fields.items()
        if _is_by_position(each if each.path else rule, each.path or rule.record)
    }
    if fault := odd_values(rule.fields, values, by_position):
        return fault
    if lost := _lost(records, seen, starts):
        return (
            f"{next(iter(rule.fields))} stands in other surroundings, where `{lost}` no longer fits"
        )
    # Where the markup says nothing of a lone match, only its length is left to go by.
    if len(found) == 1 and seen.count > _FEW and len(seen.inside + seen.beside) <= 1:
        for name, field in rule.fields.items():
            if field.seen and len(value := "".join(values[name])) > 2 * field.seen.longest:
                return f"the only {name} is far longer than any was: {one_line(value, 40)!r}"
    return None


def _caption(part: Captioned) -> str:
    if part.label:
        return f" after the label {part.label!r}"
    return "".join(
        f" in column {each}" if _NUMBERED.fullmatch(each) else f" under the heading {each!r}"
        for each in part.columns[:1]
    )


def _is_by_position(part: Captioned, selector: str) -> bool:
    if part.label or part.columns:
        return not part.label and any(map(_NUMBERED.fullmatch, part.columns))
    return ":nth-" in selector or selector.startswith(" +")


def _chance(has: int, count: int, had: int, earlier_count: int) -> float:
    """Of so few, if both pages are alike. This is Fisher's exact test."""

    def ways(of: int, chosen: int) -> float:
        return lgamma(of + 1) - lgamma(chosen + 1) - lgamma(of - chosen + 1)

    both = has + had
    possible = range(max(0, both - earlier_count), has + 1)
    everything = ways(count + earlier_count, both)
    chances = (exp(ways(count, n) + ways(earlier_count, both - n) - everything) for n in possible)
    return sum(chances)


def _lost(records: Records, seen: SeenRecords, starts: list[Node]) -> str | None:
    """What stood around the records and is gone, if it is too much. An error page has few."""
    ours, match = ids(starts), records.reader.match
    outside = [each for each in seen.inside if ours.isdisjoint(ids(match(each)))]
    gone = [each for each in seen.beside if not match(each)]
    if len(starts) <= _FEW and seen.count > 1:
        is_too_much = bool(outside) or 2 * len(gone) > len(seen.beside)
    else:
        is_too_much = 2 * len(outside + gone) > len(seen.inside + seen.beside)
    return (outside + gone)[0] if is_too_much else None
