"""What some example elements have in common, as the strictest pattern that fits them all."""

import re
from itertools import islice, pairwise

from agent.machines.select.marks import (
    GENERATED,
    LANDMARKS,
    css_tag,
    frailty,
    id_mark,
    marks_of,
    names_of,
    shared_marks,
)
from agent.machines.select.page import Node, children, ids, lineage, position, tag_of
from agent.machines.select.patterns import Pattern, Step, css

CELLS = {"td", "th"}
HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_ITEMS = {"li", "tr", "dl", "dt", "dd", "option", "section", "article", "tbody"}
_WRAPPERS = {"a", "b", "strong", "i", "em"}
_CELL_NAME = re.compile("cell|col|field|value|stat", re.IGNORECASE)
_MAX_SCOPES = 5
_MAX_LEVELS_IN_A_RECORD = 8


def are_one_kind(one: Node, other: Node) -> bool:
    names, other_names = names_of(one), names_of(other)
    if names & other_names:
        return True
    only_names_tell = tag_of(one) in ("span", "div", "p") and names and other_names
    return tag_of(one) == tag_of(other) and not only_names_tell


def pattern_of(examples: list[Node]) -> Pattern:
    """The exact path up to what holds them all, and above that only the named ancestors."""
    if len(ids(examples)) == 1:
        examples = [examples[0], *_twins(examples[0])]
    lines = [lineage(each) for each in examples]
    steps: list[Step] = []
    is_named, length = False, 0
    for level, at_level in enumerate(zip(*lines, strict=False)):
        nodes = list(at_level)
        tags = {css_tag(each) for each in nodes}
        marks = [] if tags & {"body", "html"} else shared_marks(nodes)
        if len(tags) > 1 and not marks and level:
            break
        holds_all = len(ids(nodes)) == 1
        # With no name yet, a bare `ul > li` says too little, so even an instance's id is used.
        if holds_all and (_id_names_a_role(nodes[0]) or not (is_named or marks)):
            marks += id_mark(nodes[0])
        length = level + 1
        if is_named and tags <= _WRAPPERS and not (marks or holds_all):
            continue  # a named thing is the same kind of thing with or without a link around it
        column = _column(nodes, marks, is_named)
        is_parent = bool(steps) and steps[-1].level == level - 1
        steps.append(
            Step(level, tags.pop() if len(tags) == 1 else "", (*marks, *column), is_parent)
        )
        is_named = is_named or bool(marks) or tags <= HEADINGS
        if holds_all and (is_named or steps[-1].tag in LANDMARKS):
            break
    return (*steps, *_scopes([line[length:] for line in lines], length))


def _id_names_a_role(node: Node) -> bool:
    """`<div id=results>` is a part of the page. `<section id=chapter-two>` is one of many."""
    is_chosen = any(frailty(mark) < GENERATED for mark in id_mark(node))
    return is_chosen and tag_of(node) not in {*_ITEMS, "body", "html"} and not names_of(node)


def _column(nodes: list[Node], marks: list[str], has_name_inside: bool) -> list[str]:
    """A position, if the examples are the same field of different records."""
    tag, parents = tag_of(nodes[0]), [each.parent for each in nodes if each.parent is not None]
    if tag in _ITEMS or len(ids(parents)) < 2 or len({position(each) for each in nodes}) > 1:
        return []
    if tag not in CELLS:
        shapes = {tuple(map(tag_of, children(parent))) for parent in parents}
        is_thing = any(names_of(nodes[0]) & {m} and not _CELL_NAME.search(m) for m in marks)
        if has_name_inside or is_thing or len(shapes) > 1:
            return []
    alike = (c for c in children(parents[0]) if tag_of(c) == tag and {*marks} <= {*marks_of(c)})
    return [f":nth-child({position(nodes[0])})"] if len(list(islice(alike, 2))) > 1 else []


def _scopes(lines: list[list[Node]], first_level: int) -> list[Step]:
    """Named ancestors that every example has, in the same order."""
    steps = []
    others = lines[1:]
    for level, node in enumerate(lines[0], first_level):
        tag = tag_of(node)
        marks = marks_of(node) + (id_mark(node) if _id_names_a_role(node) else [])
        if tag in ("body", "html") or not (marks or tag in LANDMARKS):
            continue
        rest = []
        for line in others:
            for at, peer in enumerate(line):
                shared = [mark for mark in marks if mark in marks_of(peer) + id_mark(peer)]
                if tag_of(peer) == tag and (shared or tag in LANDMARKS):
                    marks = shared
                    rest.append(line[at + 1 :])
                    break
        if len(rest) == len(others):
            steps.append(Step(level, css_tag(node), tuple(marks)))
            others = rest
    return steps[:_MAX_SCOPES]


def _twins(example: Node) -> list[Node]:
    """For a lone example, the same element in a few neighbours of its most repeated ancestor."""
    line = lineage(example)[: _MAX_LEVELS_IN_A_RECORD + 1]
    path: Pattern = ()
    best: list[Node] = []
    for level, (node, parent) in enumerate(pairwise(line)):
        column = [f":nth-child({position(node)})"] if tag_of(node) in CELLS else []
        path = (*path, Step(level, css_tag(node), (*marks_of(node), *column), level > 0))
        records: dict[int, Node] = {}
        for found in parent.css(css(path))[:200]:
            above = lineage(found)[: level + 2]
            if above[-1].mem_id == parent.mem_id and above[-2].mem_id != node.mem_id:
                records.setdefault(above[-2].mem_id, found)
        if len(records) > len(best):
            best = list(records.values())
    return [best[at] for at in (0, len(best) // 2, -1)] if best else []
