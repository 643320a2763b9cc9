"""Finds the tables that a question is about. A small model joins whatever it is shown."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

Facts = dict[str, Any]  # of a table, as `profile` gives them
_CALCULATING = {"averag", "total", "number", "count", "sum"}  # more often asked for than named


def linked(tables: Sequence[Facts], question: str, holding: Iterable[str]) -> list[Facts]:
    """Those that it names, those that have its other words or values, and those that join them."""
    stems = _stems(question)
    # "high schoolers" names Highschooler.
    phrases = {"".join(stems[n : n + size]) for n in range(len(stems)) for size in (1, 2, 3)}
    chosen = {each["name"] for each in tables if "".join(_stems(each["name"])) in phrases}
    chosen |= set(holding)
    words = {
        each["name"]: {
            stem
            for column in each["columns"]
            if not column["references"]
            for stem in _stems(column["name"])
        }
        | set(_stems(each["name"]))
        for each in tables
    }
    for stem in (each for each in stems if len(each) > 2 and each not in _CALCULATING):
        if not any(stem in words[name] for name in chosen & words.keys()):
            chosen |= {name for name in words if stem in words[name]}
    links = {
        (t["name"], c["references"][0]) for t in tables for c in t["columns"] if c["references"]
    }
    # A table of nothing but keys has no meaning without those that it refers to.
    for each in tables:
        if each["name"] in chosen and all(column["references"] for column in each["columns"]):
            chosen |= {other for name, other in links if name == each["name"]}
    for one in sorted(chosen)[1:]:
        chosen |= _between(min(chosen), one, links)
    return [each for each in tables if each["name"] in chosen] or [*tables]


def _stems(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    singular = (re.sub(r"(?<=..[^s])s$", "", re.sub(r"ies$", "y", word)) for word in words)
    return [re.sub(r"(?<=....)e$", "", word) for word in singular]


def _between(start: str, end: str, links: set[tuple[str, str]]) -> set[str]:
    """The tables on a shortest path of joins."""
    paths = [[start]]
    for path in paths:
        if path[-1] == end:
            return set(path)
        seen = {each[-1] for each in paths}
        near = {name for link in links if path[-1] in link for name in link}
        paths += [[*path, name] for name in sorted(near - seen)]
    return set()
