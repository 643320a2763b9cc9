"""Turns what a script did to its view into steps on the real files, and finds what forbids them."""

# ruff: noqa: PTH101, PTH110, PTH111, PTH116, PTH123, PTH208

import mmap
import os
from collections.abc import Iterator
from contextlib import suppress

from agent.data.changes.steps import Places, Step
from agent.data.trees.comparing import Comparison
from agent.data.trees.copying import set_mode_and_time
from agent.data.trees.scanning import (
    Entry,
    Tree,
    entry_at,
    is_within,
    name_of,
    parent_of,
    parents_of,
    quoted,
    short,
)
from agent.data.trees.view import FolderView
from agent.machines.apply.naming import Scope


def steps_of(view: FolderView, comparison: Comparison) -> list[Step]:
    origins, after = comparison.origins, comparison.after.tree
    steps = [Step(path, old) for path, old in view.tree.items() if path not in comparison.fates]
    for path, now in after.items():
        origin = origins.get(path, "")
        old = view.tree.get(origin)
        if path in comparison.written or not old:
            steps.append(_made(view, comparison, path, now)._replace(old_path=origin, old=old))
            continue
        shown, new = view.shown[origin], old
        if now.mode & 0o777 != shown.mode & 0o777 and old.kind != "link":
            new = new._replace(mode=now.mode & 0o777 | old.mode & 0o7000)
        if now.modified != shown.modified and old.kind == "file":
            new = new._replace(modified=now.modified)
        stays = origins.get(parent_of(path)) == parent_of(origin) and name_of(path) == name_of(
            origin
        )
        if not stays or new != old:
            steps.append(Step(origin, old, path, new, stays=stays))
    return steps


def _made(view: FolderView, comparison: Comparison, path: str, now: Entry) -> Step:
    now = now._replace(mode=now.mode & 0o777)  # no script may make a setuid program
    if now.kind != "file":
        return Step(new_path=path, new=now, source=view.folder + path)
    shared = comparison.linked.get(path)
    if shared and shared not in comparison.written:
        source = comparison.origins[shared]
        return Step(new_path=path, new=now, source=source, shares=True)
    view.fill(source := view.folder + path)
    if view.prefix and _with_real_paths(source, view.prefix, now):
        comparison.after.forget(path)
        now = now._replace(size=os.stat(source).st_size)
    return Step(new_path=path, new=now, source=source, digest=comparison.after.digest(path))


def _with_real_paths(file: str, prefix: str, entry: Entry) -> bool:
    """Where a script sees its files under a prefix, the paths that it writes down have it too."""
    if not _mentions(file, prefix):
        return False
    with open(file, "rb") as opened:
        data = opened.read()
    if b"\0" in data:  # it may hold the text's length, so `faults_of` refuses it
        return False
    os.chmod(file, 0o600)
    with open(file, "wb") as opened:
        opened.write(data.replace(os.fsencode(prefix), b""))
    set_mode_and_time(file, entry._replace(mode=0o600))
    return True


def _mentions(file: str, text: str) -> bool:
    with open(file, "rb") as opened:
        if not os.fstat(opened.fileno()).st_size:
            return False
        with mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as data:
            return data.find(os.fsencode(text)) >= 0


def without_stray_folders(steps: list[Step], scope: Scope) -> list[Step]:
    """Libraries make empty folders for their settings, which are no part of the work."""
    may_write = _Reach(scope)
    full = {
        folder
        for path in {parent_of(s.new_path) for s in steps if s.new and not _is_a_new_folder(s)}
        for folder in (path, *parents_of(path))
    }
    home = os.path.realpath(os.path.expanduser("~"))
    return [
        step
        for step in steps
        if not _is_a_new_folder(step)
        or step.new_path in full
        or is_within(step.new_path, scope.named)
        or (may_write(step.new_path) and not step.new_path.startswith(f"{home}/."))
    ]


def _is_a_new_folder(step: Step) -> bool:
    return not step.old and bool(step.new and step.new.kind == "folder")


class _Reach:
    """New entries may be made in a named path, beside one, and in the current folder."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._folders = {scope.cwd}
        for path in scope.named:  # an output may need its folders made
            self._folders.add(next(filter(scope.passed.__contains__, parents_of(path)), "/"))

    def __call__(self, path: str) -> bool:
        scope = self._scope
        if is_within(path, scope.named):
            return True
        return next(filter(scope.passed.__contains__, parents_of(path))) in self._folders


def faults_of(steps: list[Step], scope: Scope, view: FolderView) -> Iterator[str]:
    places, may_write = Places(steps), _Reach(scope)
    links = scope.outward_links(view.tree)
    link_ends = {*links.values()}
    inside = {path for path in view.tree if path in scope.named}
    for path in view.tree:
        if parent_of(path) in inside:
            inside.add(path)

    def name(path: str) -> str:
        return quoted(short(path, scope.cwd))

    for step in steps:
        old, path = step.old_path, step.new_path
        if step.old and old not in inside:
            yield f"it changes {name(old)}, which you did not name; add it with --input"
        elif step.old and step.new and not _may_alter(step):
            yield f"it changes {name(old)}, which belongs to another user"
        elif not step.new and old in links and places.then(parent_of(old)) and os.path.exists(old):
            end = name(links[old])
            yield f"it deletes the link {name(old)}, which looked broken; add {end} with --input"
        # The name of the view's folder is random, and no way of quoting a path changes it.
        if step.digest and view.prefix and _mentions(step.source, name_of(parent_of(view.folder))):
            yield f"it writes the sandbox's own path into {name(path)}; install bubblewrap"
        if not step.arrives or parent_of(path) in inside or path in inside:
            continue
        if is_within(path, link_ends) and not is_within(path, scope.named):
            yield f"it writes to {name(path)} through a link; add that with --input"
        elif not may_write(path):
            yield f"it makes {name(path)}, far from what you named; add its folder with --input"
        elif (there := places.staying_at(path)) and _is_taken(there, view.tree):
            yield f"it makes {name(path)}, but did not see that it exists; add it with --input"


def _may_alter(step: Step) -> bool:
    """In the view, every file was the user's own."""
    assert step.old and step.new
    if step.old == step.new or os.geteuid() in (0, os.lstat(step.old_path).st_uid):
        return True
    return bool(step.source) and os.access(step.old_path, os.W_OK)


def _is_taken(path: str, seen: Tree) -> bool:
    """Where case is ignored, it may be a file of the view under another name."""
    if not (entry := entry_at(path)):
        return False
    return name_of(path) in os.listdir(parent_of(path)) or entry not in seen.values()


def changed_since(before: Tree, scope: Scope, steps: list[Step]) -> list[str]:
    """A folder's own times change with what is made beside a named file, so they do not count."""
    now = scope.scan()

    def state(entry: Entry | None) -> object:
        is_folder = entry and entry.kind == "folder"
        return (entry.mode, entry.inode) if entry and is_folder else entry

    differing = before.keys() - now.keys()
    differing |= {path for path, entry in now.items() if before.get(path) != entry}
    differing -= {p for p in differing if _is_our_output(p)} - {step.old_path for step in steps}
    return sorted(path for path in differing if state(before.get(path)) != state(now.get(path)))


def _is_our_output(path: str) -> bool:
    """After `> log.txt`, printing the plan changes that file."""
    with suppress(OSError):
        return any(os.path.samestat(os.lstat(path), os.fstat(stream)) for stream in (1, 2))
    return False
