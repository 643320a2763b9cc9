"""Works out where a change's entries wait on their way, and where their old content is kept."""

# ruff: noqa: PTH118

import os

from agent.data.changes.records import Body, Change
from agent.data.changes.steps import Places, Step
from agent.data.trees.scanning import entry_at, name_of, parent_of, parents_of


def arranged(change: Change, steps: list[Step]) -> Body:
    places = Places(steps)
    folders = {parent_of(path) for path in (*places.leaving, *places.arriving)}
    anchors = {folder: _anchor(folder, places) for folder in folders}
    devices = {anchor: os.lstat(anchor).st_dev for anchor in sorted({*anchors.values()})}
    holds: dict[int, str] = {}
    for anchor, device in devices.items():
        holds.setdefault(device, os.path.join(anchor, change.hold_name))

    kept = f"{change.folder}/kept"
    steps = [
        step._replace(kept=f"{kept}/{n}-{name_of(step.old_path)[-50:]}") if step.discards else step
        for n, step in enumerate(steps)
    ]
    body = Body(steps, {folder: holds[devices[anchor]] for folder, anchor in anchors.items()})
    for n, step in enumerate(steps):
        if step.leaves and not step.discards and step.old and step.old.kind != "folder":
            old, new = parent_of(step.old_path), parent_of(step.new_path)
            is_near = anchors[new] == new and body.holds[old] == body.holds[new]
            if is_near and not os.access(step.new_path, os.F_OK, follow_symlinks=False):
                body.direct.append(n)
    # A rename writes to both folders, and to a folder that moves, for its `..`.
    written: set[str | None] = {*anchors.values(), *map(parent_of, places.leaving)}
    written |= {*map(places.now, {*map(parent_of, places.arriving)})}
    written |= {p for p, step in places.leaving.items() if step.old and step.old.kind == "folder"}
    for path in sorted(filter(None, written)):
        entry = entry_at(path)
        if entry and entry.mode & 0o700 != 0o700 and os.lstat(path).st_uid == os.geteuid():
            body.locked.append((path, places.then(path), entry.mode))
    return body


def _anchor(folder: str, places: Places) -> str:
    """The nearest folder that is in its place throughout the change."""
    for path in (folder, *parents_of(folder)):
        if path in places.leaving or path in places.arriving:
            folder = parent_of(path)
    return folder
