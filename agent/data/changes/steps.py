"""A change is a list of steps. They all happen at once, so a swap needs no order."""

# ruff: noqa: PTH118

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from agent.data.trees.scanning import Entry, name_of, parent_of


class Step(NamedTuple):
    """What becomes of one entry. All that is in a folder goes with it, unless it has a step."""

    old_path: str = ""  # in the tree before the change
    old: Entry | None = None  # None: it is created
    new_path: str = ""  # in the tree after it
    new: Entry | None = None  # None: it is deleted
    source: str = ""  # what it is made from, if its content is new
    digest: str = ""  # of that content
    shares: bool = False  # whether it may be a hard link to `source`
    stays: bool = False  # whether only its mode or time changes
    kept: str = ""  # where its old content is kept

    @property
    def leaves(self) -> bool:
        return bool(self.old) and not self.stays

    @property
    def arrives(self) -> bool:
        return bool(self.new) and not self.stays

    @property
    def discards(self) -> bool:
        """Whether its old content leaves the tree."""
        return bool(self.old and (self.source or not self.new))


def step_from(stored: list[Any]) -> Step:
    old_path, old, new_path, new, *rest = stored
    return Step(old_path, old and Entry(*old), new_path, new and Entry(*new), *rest)


class Places:
    """Follows paths across a change that has not been made yet."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.leaving: dict[str, Step] = {}
        self.arriving: dict[str, Step] = {}
        for step in steps:
            if step.leaves:
                self.leaving[step.old_path] = step
            if step.arrives:
                self.arriving[step.new_path] = step

    def now(self, path: str) -> str | None:
        """Where the entry that will be at `path` is now. None if it is new, or there is none."""
        if step := self.arriving.get(path):
            return None if step.source else step.old_path
        return self.staying_at(path)

    def staying_at(self, path: str) -> str | None:
        """The same, but for what comes there by a step."""
        if path == "/":
            return path
        folder = self.now(parent_of(path))
        here = folder and os.path.join(folder, name_of(path))
        return None if here in self.leaving else here

    def then(self, path: str) -> str | None:
        """Where the entry that is now at `path` will be."""
        if step := self.leaving.get(path):
            return None if step.discards else step.new_path
        if path == "/":
            return path
        folder = self.then(parent_of(path))
        return folder and os.path.join(folder, name_of(path))
