"""Narrows a pattern until it leaves some elements out."""

import re
from collections.abc import Iterator

from agent.machines.select.kinds import CELLS
from agent.machines.select.marks import (
    LANDMARKS,
    MEANINGFUL,
    css_tag,
    frailty,
    id_mark,
    marks_of,
    shared_marks,
)
from agent.machines.select.page import Node, Page, children, ids, lineage, position, tag_of
from agent.machines.select.patterns import Pattern, css, with_mark

_STRIPE = re.compile(r"\b(odd|even|alt)$")
_MAX_ROUNDS = 12
_MAX_TRIES = 30  # of each sort
MAX_POSITION = 1000  # the parser counts from the start for each sibling


def strangers(page: Page, pattern: Pattern, examples: list[Node]) -> set[int]:
    """Look-alikes in the page's margins, or in the same column of a different table."""
    found: set[int] = set()
    if not any(map(page.in_margin, examples)):
        found.update(*(ids(margin.css(css(pattern))) for margin in page.margins.values()))
    if any(step.tag in CELLS and ":nth-child" in "".join(step.marks) for step in pattern):
        tables = [next((n for n in lineage(e) if tag_of(n) == "table"), e) for e in examples]
        ours = {_heading(page, table) for table in tables}
        around = ids(node for each in examples for node in lineage(each))
        for table in page.match("table"):
            if table.mem_id not in around and _heading(page, table) not in ours:
                found |= ids(table.css(css(pattern)))
    return found


def _heading(page: Page, table: Node) -> tuple[str, ...]:
    row = table.css_first("tr")
    cells = [] if row is None else list(children(row))
    is_heading = all(tag_of(cell) == "th" for cell in cells)
    return tuple(page.text(cell) if is_heading else "" for cell in cells)


def narrowed(
    page: Page, pattern: Pattern, examples: list[Node], unwanted: set[int], *, with_their_like: bool
) -> Pattern:
    """As far as it gets; the caller checks what is left."""
    for _ in range(_MAX_ROUNDS if unwanted else 0):
        matches = page.match(css(pattern))
        bad = next((each for each in matches if each.mem_id in unwanted), None)
        if bad is None:
            break
        keep = ids(examples) if with_their_like else ids(matches) - unwanted
        better = _without(page, pattern, examples, bad, unwanted, keep)
        if better is None:
            break
        pattern = better
    return pattern


def _without(
    page: Page,
    pattern: Pattern,
    examples: list[Node],
    bad: Node,
    unwanted: set[int],
    keep: set[int],
) -> Pattern | None:
    """The sturdiest sort of condition that works; then the one that loses the least."""
    sorts: dict[int, list[Pattern]] = {}
    for sort, level, mark in dict.fromkeys(_conditions(pattern, examples, bad)):
        tag = css_tag(lineage(examples[0])[level])
        sorts.setdefault(sort, []).append(with_mark(pattern, level, tag, mark))
    for _, tries in sorted(sorts.items()):
        working = []
        for each in tries[:_MAX_TRIES]:
            matched = ids(page.match(css(each)))
            if keep <= matched and bad.mem_id not in matched:
                working.append((len(matched & unwanted), -len(matched), len(css(each)), each))
        if working:
            return min(working, key=lambda found: found[:3])[3]
    return None


def _conditions(
    pattern: Pattern, examples: list[Node], bad: Node
) -> Iterator[tuple[int, int, str]]:
    """Each is its sort, the level that it goes on, and a mark."""
    by_name, by_id, by_content, by_end, by_frail_name, by_position, by_one_position = range(7)
    lines = [lineage(each) for each in examples]
    ours = ids(node for line in lines for node in line)
    exact = {0} | {step.level for step in pattern if step.is_parent}

    def sort_of(mark: str) -> int:
        if frailty(mark) > MEANINGFUL:
            return by_frail_name
        return by_id if mark.startswith("#") else by_name

    for level, node in enumerate(lineage(bad)):
        if node.mem_id in ours:
            break
        landmark = [tag_of(node)] if tag_of(node) in LANDMARKS else []
        for mark in marks_of(node, variants=True) + id_mark(node) + landmark:
            if _STRIPE.search(mark):
                continue
            at, test = (level, mark) if level in exact else (0, f"{mark} *")
            yield by_name if mark in landmark else sort_of(mark), at, f":not({test})"
        if level in exact:
            for inner in node.css("*")[1:30]:
                for mark in [*marks_of(inner, variants=True)[:2], css_tag(inner)]:
                    is_name = mark[0] in ".[" and frailty(mark) == MEANINGFUL
                    yield by_content if is_name else by_frail_name, level, f":not(:has({mark}))"
            yield by_end, level, ":not(:first-child)"
            yield by_end, level, ":not(:last-child)"
            if position(node) <= MAX_POSITION:
                yield by_one_position, level, f":not(:nth-child({position(node)}))"

    for level, node in enumerate(lines[0][:-2]):
        holds_all = all(node.mem_id in ids(line) for line in lines)
        if holds_all or level in exact:
            nodes = [node] if holds_all else [line[level] for line in lines]
            for mark in shared_marks(nodes, variants=True) + (id_mark(node) if holds_all else []):
                if not _STRIPE.search(mark):
                    yield max(sort_of(mark), by_id), level, mark
            if position(node) <= MAX_POSITION:
                yield by_position, level, f":nth-child({position(node)})"
