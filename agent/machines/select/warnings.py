"""Warnings on a selector that passed, since which elements are of a kind is a guess."""

from collections.abc import Iterator

from agent.core.text import one_line
from agent.machines.select.kinds import HEADINGS
from agent.machines.select.page import Node, ids, lineage
from agent.machines.select.patterns import css
from agent.machines.select.reading import Records
from agent.machines.select.rules import Record, Rule
from agent.machines.select.state import Search

_MAX_GROWTH = 1.25  # a selector that matches far more is after another kind of thing


def selector_warnings(search: Search, selector: str, texts: list[str]) -> Iterator[str]:
    matched = ids(search.page.match(selector))
    for wanted in search.wanted:
        if not any(ids(place) & matched for place in wanted.whole):
            holder = next(n for place in wanted.part for n in place if n.mem_id in matched)
            yield (
                f"{one_line(wanted.text, 60)!r} is only a part of its element, "
                f"which reads {one_line(search.page.text(holder), 80)!r}"
            )
    if len(search.kinds) > 1:
        yield f"the examples are of {len(search.kinds)} different kinds, and it matches them all"
    if len(texts) <= len(search.wanted):
        yield "it matches only the examples; no other element looks like them"
    if selector != search.derived and texts != (derived := search.texts(search.derived)):
        yield f"it matches {len(texts)}, where `{search.derived}` matches {len(derived)}"
    elif len(search.kinds) == 1 and (rival := next(_rivals(search, selector), None)):
        yield rival


def caption_warnings(search: Search, selector: str, records: Records) -> Iterator[str]:
    """A selector can only count cells, and its rule reads headings and labels."""
    by_selector = search.page.shown(search.page.match(selector))
    if ids(by_selector) != ids(records.starts):
        yield (
            f"the selector matches {len(by_selector)}, and not just the {len(records.starts)} with "
            f"the examples' {'label' if records.caption.label else 'column'}; "
            "--extract and --save give those"
        )


def record_warnings(
    source: Records, rule: Rule, records: list[Record], *, is_new: bool
) -> Iterator[str]:
    if rule.format == 1:
        yield "the rule is of format 1, so it cannot tell if columns have moved; save it again"
    if is_new and len(records) == 1:
        yield "only the example looks like a record"
    for name, field in rule.fields.items():
        values = source.values(field).values()
        if several := next((each for each in values if len(set(each)) > 1), None):
            shown = one_line(str(several), 100)
            yield f"a record has several of {name}, and gets the first of {shown}"
        if field.required and (lacking := len(records) - len(values)):
            yield f"{lacking} of {len(records)} records lack {name}, which every record had"
        if is_new and len(values) == 1 < len(records):
            yield f"no other record has {name}; give its element's whole text, or another example"


def _rivals(search: Search, selector: str) -> Iterator[str]:
    """Other simple selectors that fit the examples, each with a text that tells the two apart."""
    page, ours = search.page, search.page.match(selector)
    our_ids, our_texts = ids(ours), {_shown(search, each) for each in ours}
    for other in dict.fromkeys(_alternatives(search)):
        matches = page.match(other)
        theirs = [each for each in matches if not page.in_margin(each)]
        if ids(theirs) == our_ids or not ids(theirs).isdisjoint(search.unwanted):
            continue
        if not len(ours) / 3 <= len(theirs) <= len(ours) * _MAX_GROWTH + 3:
            continue
        their_texts = {_shown(search, each) for each in theirs}
        for flag, nodes, known in (("want", theirs, our_texts), ("not", ours, their_texts)):
            if texts := [t for each in nodes if (t := _shown(search, each)) and t not in known]:
                text = one_line(min(texts[:50], key=lambda each: (len(each) < 3, len(each))), 200)
                yield (
                    f"`{other}` fits the examples too, and matches {len(matches)}, "
                    f"not {len(ours)}; if you meant that, add --{flag} {text!r}"
                )


def _shown(search: Search, node: Node) -> str:
    return search.page.text(node, search.attribute)


def _alternatives(search: Search) -> Iterator[str]:
    examples, pattern = search.kinds[0], search.patterns[0]
    for length in range(len(pattern) - 1, 0, -1):  # with fewer of its ancestors
        if length > 1 or pattern[0].name or pattern[0].tag in HEADINGS:
            yield css(pattern[:length])
    while not search.attribute and all(outer := [_around(each) for each in examples]):
        examples = [each for each in outer if each]
        yield css(search.pattern_for(examples))


def _around(node: Node) -> Node | None:
    """The element around it, if that reads the same."""
    words = node.text().split()
    return next((each for each in lineage(node)[1:2] if each.text().split() == words), None)
