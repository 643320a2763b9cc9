"""Learns a `select` rule on one real page, and counts its mistakes on that page's siblings.

An ordinary sibling should pass with the reference's values. A spoilt one should fail, or give
the values that it would give unspoilt. No model is used. docs/benchmarks.md has the method.
"""

import json
import random
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from agent.core.machine import Job
from agent.core.outcome import Outcome
from agent.core.settings import Settings
from agent.machines.select.machine import Select, SelectRequest
from agent.machines.select.page import Node, Page, children, decoded, ids, lineage
from agent.machines.select.reading import Reader, Records
from agent.machines.select.rules import Record, Rule
from agent.runtime.runner import Runner
from benchmarks import OWN_DATA

Task = dict[str, Any]
Found = list[dict[str, Node | None]]
MAX_BYTES = 400_000
SPOILT_SIBLINGS = 2


def main(
    docs: Annotated[Path, typer.Option(help="Where the pages are.")] = Path("/usr/share/doc"),
    siblings: Annotated[int, typer.Option(help="The most for each rule.")] = 20,
    seed: Annotated[int, typer.Option(help="Chooses the siblings.")] = 0,
) -> None:
    counts: dict[str, Counter[str]] = {}
    for name in ("record-tasks.jsonl", "selector-tasks.jsonl"):
        for task in map(json.loads, (OWN_DATA / name).read_text("utf-8").splitlines()):
            for trial, verdict in _trials(task, docs, siblings, random.Random(seed)):
                sort = "selector" if "want" in task else "records"
                counts.setdefault(f"{sort}, {trial}", Counter())[verdict] += 1
    for trial, verdicts in sorted(counts.items()):
        print(f"{trial}: {', '.join(f'{n} {each}' for each, n in verdicts.most_common())}")


def _select(html: str, **fields: object) -> Outcome:
    job = Job(Select(), SelectRequest(input=html, **fields))
    return Runner(Settings(log=False), job=job).perform()


def _reference(task: Task, page: Page) -> Found:
    if "want" in task:
        found: Found = [{"text": each} for each in page.match(task["reference"])]
    else:
        fields = task["fields"].items()
        found = [
            {n: each.css_first(css) for n, css in fields} for each in page.match(task["record"])
        ]
    return [each for each in found if any(node and page.text(node) for node in each.values())]


def _expected(task: Task, html: str) -> list[dict[str, str | None]]:
    page = Page(html)
    found = _reference(task, page)
    return [{n: (node and page.text(node)) or None for n, node in r.items()} for r in found]


def _example(task: Task, html: str) -> dict[str, object]:
    if "want" in task:
        return {"want": task["want"]}
    return {"fields": next(each for each in _expected(task, html) if all(each.values()))}


def _learn(task: Task, html: str) -> Any:
    """None unless the rule gives the reference's values on its own page."""
    expected, rule = (
        _expected(task, html),
        _select(html, **_example(task, html)).details.get("rule"),
    )
    return rule if rule and _select(html, rule=rule).details.get("records") == expected else None


def _trials(task: Task, docs: Path, most: int, rng: random.Random) -> Iterator[tuple[str, str]]:
    first = docs / task["page"]
    rule = _learn(task, own := decoded(first.read_bytes()))
    yield "rule", "right on its own page" if rule else "not right on its own page"
    if not rule:
        print(f"{task['page']}: not right on its own page")
        return
    paths = sorted(set(first.parent.glob(task.get("siblings", "*.html"))) - {first})
    rng.shuffle(paths)
    passed, tried = [own], 0
    for path in (each for each in paths if each.stat().st_size <= MAX_BYTES):
        if expected := _expected(task, html := decoded(path.read_bytes())):
            outcome = _select(html, rule=rule)
            verdict = _verdict(outcome, expected)
            # A reference such as `h2` or `td:nth-child(1)` also matches on pages of another sort.
            is_alike = _unchecked(html, rule) == expected
            yield "sibling" if is_alike else "sibling where rule and reference differ", verdict
            if verdict == "right":
                passed.append(html)
            elif is_alike:
                print(f"{task['page']} on {path.name}: {outcome.error}")
            if (tried := tried + 1) == most:
                break
    for html in passed[: 1 + SPOILT_SIBLINGS]:
        for name, spoil in SPOILERS.items():
            if spoil(page := Page(html), _reference(task, page)):
                expected = _expected(task, html) if spoil is _swap else None
                yield name, (verdict := _verdict(_select(page.root.html, rule=rule), expected))
                if verdict.startswith("passed"):
                    print(f"{task['page']}, {name}: {verdict}")
        if swapped := _without_headings(html, task, swapped=True):
            blind = _select(_without_headings(own, task), **_example(task, own)).details.get("rule")
            if _unchecked(_without_headings(own, task), blind) != _expected(task, own):
                continue  # only its headings told the table from others on the page
            for name, each in (("the same", _without_headings(html, task)), ("swapped", swapped)):
                outcome = _select(each, rule=blind)
                yield (
                    f"{name} columns, no headings",
                    (verdict := _verdict(outcome, _expected(task, html))),
                )
                if verdict.startswith("passed"):
                    print(f"{task['page']}, {name} columns: {verdict}")


def _unchecked(html: str, saved: object) -> list[Record]:
    rule = Rule.model_validate(saved)
    return [*Records(Reader(Page(html)), rule.record, rule).read(rule.fields).values()]


def _verdict(outcome: Outcome, expected: object) -> str:
    if outcome.exit_code:
        return "failed"
    return "right" if outcome.details["records"] == expected else "passed with other values"


def _error_in(page: Page, found: Found, holder: Node) -> bool:
    node = next(each for each in found[0].values() if each)
    error = f'<{node.tag} class="{node.attrs.get("class") or ""}">Page not found</{node.tag}>'
    holder.inner_html = error
    return True


def _bare_error(page: Page, found: Found) -> bool:
    return _error_in(page, found, page.match("body")[0])


def _framed_error(page: Page, found: Found) -> bool:
    """In the nearest `div` that holds all the records."""
    nodes = [node for each in found for node in each.values() if node]
    shared = set.intersection(*(ids(lineage(each)[1:]) for each in nodes))
    holders = (e for e in lineage(nodes[0]) if e.mem_id in shared and e.tag in ("div", "body"))
    return _error_in(page, found, next(holders))


def _nearly_all_missing(page: Page, found: Found) -> bool:
    nodes = [node for each in found if (node := [*each.values()][-1])]
    for node in nodes[1:]:
        for each in [*node.iter(include_text=True)]:
            each.decompose()
    return len(nodes) >= 10


def _swap(page: Page, found: Found) -> bool:
    """The first two columns of each table that has the values, with their headings."""
    lines = [lineage(node) for each in found for node in each.values() if node]
    tables = {e.mem_id: e for line in lines for e in line[:6] if e.tag == "table"}
    rows = [[*children(row)] for each in tables.values() for row in each.css("tr")]
    if not rows or len({len(row) for row in rows}) > 1 or len(rows[0]) < 2:
        return False
    for first, second, *_ in rows:
        first.inner_html, second.inner_html = second.inner_html, first.inner_html
    return all(cell.tag == "th" for cell in rows[0])


def _without_headings(html: str, task: Task, *, swapped: bool = False) -> str | None:
    page = Page(html)
    if swapped and not _swap(page, _reference(task, page)):
        return None
    for row in page.match("tr:not(:has(td))"):
        row.decompose()
    return page.root.html


SPOILERS: dict[str, Callable[[Page, Found], bool]] = {
    "bare error page": _bare_error,
    "error page in the site's frame": _framed_error,
    "one field emptied in all records but one": _nearly_all_missing,
    "swapped columns": _swap,
}

if __name__ == "__main__":
    typer.run(main)
