"""The check that a selector has to pass, whoever proposed it."""

from agent.core.text import one_line
from agent.machines.select.kinds import CELLS
from agent.machines.select.marks import MEANINGFUL, css_tag, frailty, names_of, shared_marks
from agent.machines.select.page import Node, ids, lineage, position, tag_of
from agent.machines.select.state import Search


def fault_of(search: Search, selector: str) -> str | None:
    matches = search.page.match(selector)
    matched = ids(matches)
    examples: list[Node] = []
    meant = ids(node for kind in search.kinds for node in kind)
    for wanted in search.wanted:
        # A text's whole element counts, and a part of one only where that was the best reading.
        places = wanted.whole + [p for p in wanted.part if not wanted.whole or ids(p) & meant]
        hits = [node for place in places for node in place if node.mem_id in matched]
        if not hits:
            return f"it misses {one_line(wanted.text, 80)!r}"
        examples.append(hits[0])
    for node in matches:
        if node.mem_id in search.unwanted:
            return f"it matches {one_line(search.unwanted[node.mem_id], 80)!r}, which is excluded"

    # `*` matches every example too, and so does a list of just their positions.
    of_the_kind = ids(search.page.match(search.derived))
    for node in matches:
        if node.mem_id not in of_the_kind and not _resembles(search, node, examples):
            shown = one_line(search.page.text(node), 40)
            return f"it also matches {shown!r}, which is of another kind"
    if len(matches) <= len(ids(examples)) < len(of_the_kind - search.unwanted.keys()):
        return "it matches only the examples, and not the others of their kind"
    return None


def _resembles(search: Search, node: Node, examples: list[Node]) -> bool:
    def tags(each: Node) -> list[str]:
        return [tag_of(above) for above in lineage(each)[:2]]

    peers = [each for each in examples if tags(each) == tags(node)]
    if not peers or (search.page.in_margin(node) and not any(map(search.page.in_margin, peers))):
        return False
    lines = [lineage(each) for each in peers]
    for level, above in enumerate(lineage(node)[: min(3, *map(len, lines))]):
        shared = shared_marks([line[level] for line in lines])
        names = {mark for mark in shared if frailty(mark) == MEANINGFUL}
        if names and not names & names_of(above):
            return False
    cells = [each for each in lines[0][:3] if tag_of(each) in CELLS]
    return not cells or ":nth-child" not in search.derived


def whereabouts(search: Search) -> str:
    """Said after a failure, so that the next try has something to go on."""
    example = search.kinds[0][0]
    line = lineage(example)[:3]
    steps = [
        css_tag(each)
        + "".join(sorted(names_of(each))[:2])
        + (f":nth-child({position(each)})" if tag_of(each) in CELLS else "")
        for each in line[::-1]
    ]
    shown = one_line(search.page.text(example), 40)
    return f'The path to {shown!r} is "{" > ".join(steps)}". Call select again.'
