"""Works out the steps that undo a change, as far as the files are still as it left them."""

# ruff: noqa: PTH112, PTH119, PTH208

import os
from collections.abc import Collection
from functools import cache

from agent.data.changes.steps import Places, Step
from agent.data.trees.copying import digest_of
from agent.data.trees.scanning import Entry, entry_at, parent_of


class Reversal:
    """`done` are the numbers of the steps that an earlier undo has taken back."""

    def __init__(self, steps: list[Step], done: Collection[int] = ()) -> None:
        self.steps: dict[int, Step] = {}  # by the number of the one that each undoes
        self.left: dict[int, str] = {}  # why a step stays as it is
        self._is_plain = cache(lambda folder: os.path.realpath(folder) == folder)
        self._names_in = cache(lambda folder: {*os.listdir(folder)})
        self._inodes = {(s.new.inode, s.new.stamp): s.new_path for s in steps if s.new}
        for n, step in enumerate(steps):
            if n not in done and (back := self._reversed(step)):
                if isinstance(back, str):
                    self.left[n] = back
                else:
                    self.steps[n] = back
        self._places = Places(self.steps.values())
        self._folded = {each.casefold(): each for each in self._places.leaving}
        while self._drop_the_blocked():
            pass

    def place_of(self, step: Step) -> str:
        """Of what is left alone, afterwards: it goes with a folder that is renamed back."""
        if os.path.lexists(step.new_path):
            return self._places.then(step.new_path) or step.new_path
        return step.old_path if step.discards else step.new_path

    def _reversed(self, step: Step) -> Step | str | None:
        old, new, now = step.old, step.new, None
        if new:
            now = entry_at(step.new_path) if self._is_plain(parent_of(step.new_path)) else None
            if not (now or step.discards):
                return "it is gone" if old else None
            if now and not self._is_as_left(step, new, now):
                return "it was edited since"
        if not old:
            return Step(step.new_path, now)
        if not (new and now) or step.source:
            if not (kept := entry_at(step.kept)):
                return "its kept copy is gone"
            if kept.kind == "folder":
                kept = kept._replace(mode=old.mode, modified=old.modified)
            digest = digest_of(step.kept) if _is_readable(step.kept, kept) else ""
            here = step.new_path if now else ""
            return Step(here, now, step.old_path, kept, step.kept, digest, shares=True)
        wanted = now._replace(mode=old.mode) if old.mode != new.mode else now
        if old.modified != new.modified and now.kind == "file":
            wanted = wanted._replace(modified=old.modified)
        return Step(step.new_path, now, step.old_path, wanted, stays=step.stays)

    def _is_as_left(self, step: Step, new: Entry, now: Entry) -> bool:
        if step.digest and now.size == new.size and _is_readable(step.new_path, now):
            return digest_of(step.new_path) == step.digest
        # Some file systems number their inodes afresh, so only another step's inode tells.
        is_another = now.inode != new.inode and (now.inode, now.stamp) in self._inodes
        return now.stamp == new.stamp and not is_another

    def _drop_the_blocked(self) -> bool:
        """A step that stays may block another, as in a chain of renames. Returns if any did."""
        count = len(self.steps)
        by_target = {step.new_path: n for n, step in self.steps.items() if step.arrives}
        waiting = [*self.steps]
        while waiting:
            if not (step := self.steps.get(n := waiting.pop())):
                continue
            if (obstacle := self._obstacle(step)) is None:
                continue
            del self.steps[n]
            if obstacle:
                self.left[n] = obstacle
            if step.arrives:
                del self._places.arriving[step.new_path]
            if step.leaves:
                del self._places.leaving[step.old_path]
                waiting += [by_target[step.old_path]] if step.old_path in by_target else []
        return len(self.steps) < count

    def _obstacle(self, step: Step) -> str | None:
        """Empty if the step is not needed."""
        places = self._places
        if step.stays:
            return None if places.now(step.new_path) == step.old_path else "its folder stays"
        if step.discards and step.old and step.old.kind == "folder":
            names = os.listdir(step.old_path)
            if any(f"{step.old_path}/{name}" not in places.leaving for name in names):
                return "it holds other files"
        if not step.new:
            return None
        folder = parent_of(step.new_path)
        if (arrival := places.arriving.get(folder)) and arrival.new:
            has_folder = arrival.new.kind == "folder"
        else:
            has_folder = bool(now := places.now(folder)) and self._is_a_folder(str(now))
        if not has_folder:
            return "its old folder is gone"
        if not (there := places.staying_at(step.new_path)) or not os.path.lexists(there):
            return None
        if self._is_leaving_in_another_case(there):
            return None
        if step.source and step.new.kind == "folder" and self._is_a_folder(there):
            return ""
        return "its old place is taken"

    def _is_a_folder(self, path: str) -> bool:
        return self._is_plain(path) and os.path.isdir(path)

    def _is_leaving_in_another_case(self, path: str) -> bool:
        """Where case is ignored, a file answers to a name that its folder does not list."""
        is_listed = os.path.basename(path) in self._names_in(parent_of(path))
        return not is_listed and self._folded.get(path.casefold()) in self._places.leaving


def _is_readable(path: str, entry: Entry) -> bool:
    return entry.kind == "file" and os.access(path, os.R_OK)
