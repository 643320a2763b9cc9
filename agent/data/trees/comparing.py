"""Finds which entry of a tree each one was before a script ran, and which files were lost."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO

from agent.data.trees.losses import History, Loss, find_losses
from agent.data.trees.scanning import Tree


@dataclass
class Side:
    """A tree, and the way to its files' data, which is read only where sizes leave a doubt."""

    tree: Tree
    open: Callable[[str], IO[bytes]]
    _digests: dict[str, str] = field(default_factory=dict)

    def digest(self, path: str) -> str:
        if path not in self._digests:
            with self.open(path) as file:
                self._digests[path] = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        return self._digests[path]

    def forget(self, path: str) -> None:
        self._digests.pop(path, None)


class Comparison:
    """An entry is known by its inode, or else by its content, or else by its path.

    `trace` is what the sandbox's observer noted. `intact` names, by inode, the old files that are
    known not to have been written.
    """

    def __init__(
        self, before: Side, after: Side, trace: Sequence[str], intact: Mapping[int, str]
    ) -> None:
        self.before, self.after, self._intact = before, after, intact
        self.origins: dict[str, str] = {}  # each path's old one, unless it is new
        self.fates: dict[str, str] = {}  # the reverse
        self.linked: dict[str, str] = {}  # new hard links, each with the path that it shares
        self._files_by_size = by_size(after.tree, after.tree)
        history = History(before.tree, trace)
        self._match_inodes(history.owners)
        self._match_the_rest()
        self.written = {
            path
            for path in after.tree
            if path in self.linked
            or path not in self.origins
            or not self.is_same(self.origins[path], path)
        }
        # New files whose first content was written over, as when two names become one.
        self.written_twice = [
            path
            for path in sorted(self.written - self.origins.keys())
            if after.tree[path].inode in history.last_marks
        ]
        self.losses: list[Loss] = find_losses(self, history)

    def is_same(self, old: str, new: str) -> bool:
        """In content."""
        was, now = self.before.tree[old], self.after.tree[new]
        if (was.kind, was.size, was.link) != (now.kind, now.size, now.link):
            return False
        if not was.size or (was.inode == now.inode and now.inode in self._intact):
            return True
        return self.before.digest(old) == self.after.digest(new)

    def copy_of(self, old: str) -> str | None:
        """A file that holds its content now. An empty file has none: its name is all it has."""
        alike = self._files_by_size.get(self.before.tree[old].size, ())
        return next((path for path in alike if self.is_same(old, path)), None)

    def _pair(self, old: str, new: str) -> None:
        is_free = old not in self.fates and new not in self.origins
        if is_free and self.before.tree[old].kind == self.after.tree[new].kind:
            self.origins[new], self.fates[old] = old, new

    def _match_inodes(self, owners: Mapping[int, list[str]]) -> None:
        after = self.after.tree
        for path, entry in after.items():
            if path in owners.get(entry.inode, ()):
                self._pair(path, path)
        for path, entry in after.items():
            for old in () if path in self.origins else owners.get(entry.inode, ()):
                self._pair(old, path)
        shared = {after[path].inode: path for path in self.origins}
        for path, entry in after.items():
            if path not in self.origins and entry.kind == "file" and entry.inode in shared:
                self.linked[path] = shared[entry.inode]

    def _match_the_rest(self) -> None:
        before, after = self.before, self.after
        rest = [path for path in after.tree if path not in self.origins]
        for path in rest:
            if path in before.tree and path not in self.fates and self.is_same(path, path):
                self._pair(path, path)
        gone = by_size(before.tree, [path for path in before.tree if path not in self.fates])
        new = by_size(after.tree, [p for p in rest if not (p in self.origins or p in self.linked)])
        for size in gone.keys() & new.keys():  # copied, and then deleted
            sources = defaultdict(list)
            for old in reversed(gone[size]):
                sources[before.digest(old)].append(old)
            for path in new[size]:
                if alike := sources[after.digest(path)]:
                    self._pair(alike.pop(), path)
        for path in rest:
            if path in before.tree:
                self._pair(path, path)


def by_size(tree: Tree, paths: Collection[str]) -> dict[int, list[str]]:
    """Those that are files, and not empty."""
    groups = defaultdict(list)
    for path in paths:
        if size := tree[path].size:
            groups[size].append(path)
    return groups
