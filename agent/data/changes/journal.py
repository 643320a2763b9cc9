"""Carries out a change so that, whenever it is cut short, it can be rolled back or finished.

The user's entries are only ever renamed, and never onto anything. On their way they wait in a
hold: a private folder on their own file system. Step N has the names N.old and N.new there. A file
whose new place is free from the start has that place for its N.old, and so moves only once.

    preparing    The holds are made, and the new entries in them. Nothing of the user's has moved.
    moving-out   Each entry that leaves its place goes to the hold, the deepest first. What will
                 not come back is then copied to the change's own folder.
    moving-in    Each entry goes from the hold to its new place, the shallowest first.
    committed    The holds are removed, and modes and times are set.

So the stage, and the names in the holds, always say where each entry is. Before `committed`, a
change that was cut short is rolled back, through the same stages. From there on it is finished.
"""

# ruff: noqa: PTH101, PTH102, PTH103, PTH116, PTH118, PTH208

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

from agent.data.changes.holds import arranged
from agent.data.changes.records import Body, Change, all_changes, flush
from agent.data.changes.steps import Step
from agent.data.trees import copying
from agent.data.trees.copying import rename
from agent.data.trees.scanning import Entry, entry_at, name_of, parent_of, quoted, scan, walk

_MOST_FLUSHED_SINGLY = 100


def carry_out(change: Change, steps: list[Step]) -> list[str]:
    """Hold the lock. Returns what it could not set. If it raises, call `recover`."""
    journal = _Journal(change, arranged(change, steps))
    journal.advance()
    return journal.finish()


def recover() -> Iterator[tuple[Change, list[str] | OSError]]:
    """Hold the lock. Gives each change that was cut short, with remarks or with why it stays so."""
    for change in all_changes():
        if change.stage != "finished":
            try:
                journal = _Journal(change, change.read())
                yield change, journal.finish() if change.stage == "committed" else journal.retreat()
            except OSError as error:
                yield change, error


class _Journal:
    def __init__(self, change: Change, body: Body) -> None:
        self._change, self._body, self._steps = change, body, body.steps
        self._holds = {*body.holds.values()}
        numbers, self._direct = range(len(body.steps)), {*body.direct}
        # A folder's path sorts before all that is in it.
        leaving = (n for n in numbers if body.steps[n].leaves)
        self._leaving = sorted(leaving, key=lambda n: body.steps[n].old_path)
        arriving = (n for n in numbers if body.steps[n].arrives and n not in self._direct)
        self._arriving = sorted(arriving, key=lambda n: body.steps[n].new_path)

    def _hold_of(self, path: str) -> str:
        return self._body.holds[parent_of(path)]

    def _old_slot(self, n: int) -> str:
        if n in self._direct:
            return self._steps[n].new_path
        return f"{self._hold_of(self._steps[n].old_path)}/{n}.old"

    def _is_copied(self, step: Step) -> bool:
        """It has new content, or goes to another file system."""
        return bool(step.source) or self._hold_of(step.old_path) != self._hold_of(step.new_path)

    def _new_slot(self, n: int) -> str:
        step = self._steps[n]
        return f"{self._hold_of(step.new_path)}/{n}.{'new' if self._is_copied(step) else 'old'}"

    def advance(self) -> None:
        change, steps = self._change, self._steps
        change.write("preparing", self._body)
        for path, _, mode in self._body.locked:
            os.chmod(path, mode | 0o700)
        for hold in self._holds:
            os.mkdir(hold, 0o700)
        self._make_new_entries()
        flush(*map(parent_of, self._holds))

        change.move_to("moving-out")
        for n in reversed(self._leaving):
            rename(steps[n].old_path, self._old_slot(n))
        self._copy_what_has_left()
        if copies := [n for n in self._arriving if self._is_copied(steps[n])]:
            for n in copies:  # their file system may have rounded their times
                steps[n] = steps[n]._replace(new=_as_made(steps[n], self._new_slot(n)))
            change.write("moving-out", self._body)
        self._flush(copies)

        change.move_to("moving-in")
        for n in self._arriving:
            rename(self._new_slot(n), steps[n].new_path)
        flush(*self._holds)
        change.move_to("committed")

    def _make_new_entries(self) -> None:
        made: dict[tuple[int, int, str], str] = {}  # so that hard links stay so
        for n in self._arriving:
            step, slot = self._steps[n], self._new_slot(n)
            if not (step.source and step.new):
                continue
            first = made.setdefault((step.new.device, step.new.inode, parent_of(slot)), slot)
            if step.shares or first != slot:
                copying.duplicate(step.source if step.shares else first, slot, step.new)
                continue
            try:
                copying.make(slot, step.new, step.source)
            except OSError as error:  # or it would name the view, on another disk
                raise OSError(error.errno, error.strerror, step.new_path) from None
            if step.old:
                copying.copy_owner(step.old_path, slot)
            if step.new.kind != "folder":
                copying.set_mode_and_time(slot, step.new)

    def _copy_what_has_left(self) -> None:
        """In the hold they are out of the user's reach, so what is checked here stays true."""
        for n in (each for each in self._leaving if each not in self._direct):
            step, slot = self._steps[n], self._old_slot(n)
            held = entry_at(slot)
            is_as_planned = held and step.old and held.stamp == step.old.stamp
            if not (held and is_as_planned) or (step.discards and _holds_anything(slot, held)):
                raise OSError(errno.ESTALE, "it changed after the plan was made", step.old_path)
            if step.discards:
                os.makedirs(parent_of(step.kept), 0o700, exist_ok=True)
                copying.duplicate(slot, step.kept, held)
            elif self._is_copied(step):
                copying.duplicate_tree(slot, self._new_slot(n))

    def _flush(self, copies: list[int]) -> None:
        tops = [*map(self._new_slot, copies), str(self._change.folder)]
        paths = [p for top in tops for p, entry in walk(top) if entry.kind in ("file", "folder")]
        paths += {parent_of(self._old_slot(n)) for n in self._direct}
        if len(paths) > _MOST_FLUSHED_SINGLY:
            os.sync()
        else:
            flush(*paths, *self._holds)

    def finish(self) -> list[str]:
        for hold in self._holds:
            copying.remove_tree(hold)
        faults = []
        settings: dict[str, tuple[int, int | None]]
        settings = {then: (mode, None) for _, then, mode in self._body.locked if then}
        for step in self._steps:
            old, new = step.old, step.new
            if new and new.kind == "folder" and step.arrives and self._is_copied(step):
                settings[step.new_path] = new.mode, new.modified
            elif old and new and not step.source and old[1:4] != new[1:4]:
                # After a crash, the user may have edited it, and its time must then show that.
                now = entry_at(step.new_path)
                if now and now.stamp in (old.stamp, new.stamp):
                    is_new_time = old.modified != new.modified
                    settings[step.new_path] = new.mode, new.modified if is_new_time else None
        for path, (mode, time) in sorted(settings.items(), reverse=True):
            try:
                _set(path, mode, time)
            except OSError as error:
                faults.append(f"cannot set the mode or time of {quoted(path)}: {error.strerror}")
        if self._change.undoes:  # what it has put back need not be kept any longer
            for step in (each for each in self._steps if each.source):
                with suppress(OSError):
                    copying.remove_tree(step.source)
        self._change.move_to("finished")
        return faults

    def retreat(self) -> list[str]:
        change, remarks = self._change, []
        for hold in self._holds if change.stage != "preparing" else ():
            os.stat(hold)  # or its drive is away, and all would seem to have left it
        if change.stage == "moving-in":
            for n in reversed(self._arriving):
                path, slot = self._steps[n].new_path, self._new_slot(n)
                if os.path.lexists(slot) or not (now := entry_at(path)):
                    continue
                if self._is_still_ours(n, now):
                    rename(path, slot)
                else:
                    remarks.append(f"{quoted(path)} was edited since, and stays")
            flush(*self._holds)
            change.move_to("moving-out")
        if change.stage == "moving-out":
            for n in self._leaving:
                path, slot = self._steps[n].old_path, self._old_slot(n)
                # While it is in its old place, what is in its new one is somebody else's.
                if os.path.lexists(slot) and not (n in self._direct and os.path.lexists(path)):
                    remarks += _put_back(slot, path)
            self._flush([])
            change.move_to("preparing")
        for hold in self._holds:
            copying.remove_tree(hold)
        for path, _, mode in reversed(self._body.locked):
            with suppress(FileNotFoundError):
                _set(path, mode, None)
        change.remove()
        return remarks

    def _is_still_ours(self, n: int, now: Entry) -> bool:
        """A copy is thrown away, so it must hold nothing that the user has done since."""
        step = self._steps[n]
        assert step.new
        if not self._is_copied(step):
            return now.kind == step.new.kind
        if now.stamp != step.new.stamp:
            return False
        if step.source:
            is_rewritten = step.digest and copying.digest_of(step.new_path) != step.digest
            return not (is_rewritten or _holds_anything(step.new_path, now))
        return _stamps(step.new_path) == _stamps(self._old_slot(n))


def _as_made(step: Step, slot: str) -> Entry:
    made = entry_at(slot)
    assert made and step.new
    if made.kind == "folder":  # it gets its mode at the end
        return made._replace(mode=step.new.mode | made.mode & 0o2000, modified=step.new.modified)
    if not step.source and step.old and step.old[1:4] != step.new[1:4]:
        copying.set_mode_and_time(slot, step.new)
        return entry_at(slot) or made
    return made


def _stamps(top: str) -> dict[str, object]:
    return {path: entry.stamp for path, entry in scan(top).items()}


def _holds_anything(path: str, entry: Entry) -> bool:
    return entry.kind == "folder" and bool(os.listdir(path))


def _put_back(slot: str, path: str) -> list[str]:
    """Days may have passed since a crash, so its place may be taken, or its folder gone."""
    if os.path.realpath(folder := parent_of(path)) != folder:
        raise NotADirectoryError(errno.ENOTDIR, "it has become a link", folder)
    os.makedirs(folder, exist_ok=True)
    if not os.path.lexists(path):
        rename(slot, path)
        return []
    names = (os.path.join(folder, f"restored-{n}-{name_of(path)[-50:]}") for n in count(1))
    rename(slot, free := next(each for each in names if not os.path.lexists(each)))
    return [f"{quoted(path)} is taken, so the old one is now {quoted(free)}"]


def _set(path: str, mode: int, time: int | None) -> None:
    if (now := entry_at(path)) and now.kind != "link":
        if now.mode != mode:
            os.chmod(path, mode)
        if time is not None:
            os.utime(path, ns=(os.lstat(path).st_atime_ns, time))
