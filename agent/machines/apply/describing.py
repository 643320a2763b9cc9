"""Steps as the user reads them: the `changes` and `totals` of a plan."""

# ruff: noqa: PTH116, PTH123

import difflib
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

from agent.core.text import decode
from agent.data.changes.steps import Step
from agent.data.trees.scanning import short
from agent.machines.apply.options import Plan

ACTIONS = ("renamed", "created", "changed", "deleted")
_LARGEST_TEXT = 1 << 20
_MOST_LINES_MATCHED = 5000  # difflib's time grows with the square


def plan_of(steps: list[Step], cwd: str) -> Plan:
    changes = [change for step in steps for change in _changes(step, cwd)]
    changes.sort(key=lambda change: (ACTIONS.index(change["action"]), change["path"]))
    counts = Counter(change["action"] for change in changes)
    return {"changes": changes, "totals": {action: counts[action] for action in ACTIONS}}


def _changes(step: Step, cwd: str) -> Iterator[dict[str, Any]]:
    old, new = step.old, step.new
    entry = new or old
    assert entry
    path = short(step.new_path or step.old_path, cwd)
    about: dict[str, Any] = {"path": path, "kind": entry.kind, "size": entry.size}
    if entry.link:
        about["link"] = entry.link
    if not new:
        yield {"action": "deleted", **about}
        return
    if old and not step.stays and step.old_path != step.new_path:
        yield {"action": "renamed", "from": short(step.old_path, cwd), **about}
    elif old and not (step.stays or step.source):  # its folder was replaced around it
        yield {"action": "renamed", "from": path, **about}
    if step.source and new.kind == "file":
        about["diff"] = _diff(step.old_path, step.source)
    if not old:
        yield {"action": "created", **about}
        return
    if old.mode != new.mode:
        about["modes"] = [f"{old.mode:o}", f"{new.mode:o}"]
    if step.source:
        about["old_size"] = old.size
    elif old.modified != new.modified:
        about["times"] = [old.modified / 1e9, new.modified / 1e9]
    if about.keys() & {"modes", "old_size", "times"}:
        yield {"action": "changed", **about}


def _diff(old_file: str, new_file: str) -> str | None:
    """None unless both are text, of a size that can be read."""
    old, new = _lines(old_file) if old_file else [], _lines(new_file)
    if old is None or new is None:
        return None
    if len(old) > _MOST_LINES_MATCHED and new:
        pairs = enumerate(zip(old, new, strict=False))
        start = next((n for n, (a, b) in pairs if a != b), min(len(old), len(new)))
        end = start + _MOST_LINES_MATCHED
        shown = _unified(old[start:end], new[start:end])
        return f"(only lines {start + 1} to {end} are compared)\n{shown}"
    return _unified(old, new)


def _unified(old: list[str], new: list[str]) -> str:
    lines = [*difflib.unified_diff(old, new, n=1)][2:]
    return "".join(each if each.endswith("\n") else f"{each}\n" for each in lines)


def _lines(path: str) -> list[str] | None:
    if os.stat(path).st_size > _LARGEST_TEXT or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        data = file.read()
    return None if b"\0" in data else [*map(decode, data.splitlines(keepends=True))]
