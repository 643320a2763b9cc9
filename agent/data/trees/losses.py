"""Finds the files that a script destroyed by putting another in their place.

Two trees cannot show that: `a -> c, b -> c` ends as `delete a, b -> c` does. So the sandbox's
observer notes each step, in one word:

    read:INODE, wrote:INODE               it was opened for that
    deleted:INODE:NAMES                   it had that many hard links
    overwritten:INODE:MARK                it was opened to be written afresh
    replaced:INODE:MARK:INODE:MARK        the second was renamed onto the first

A mark stands for the content at that time: its size, a dash, and the CRC of its start.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import IO, TYPE_CHECKING, NamedTuple

from agent.data.trees.conversions import Conversions
from agent.data.trees.scanning import Tree, quoted, short

if TYPE_CHECKING:
    from agent.data.trees.comparing import Comparison, Side

_MARKED_BYTES = 1 << 20  # as in observer.py


class Loss(NamedTuple):
    path: str
    by: str | None  # the old path of the file that landed on it, if that was seen
    output: str | None = None  # the one file that both were converted to

    def described(self, folder: str) -> str:
        lost = quoted(short(self.path, folder))
        if self.by is None:
            return f"{lost} is gone, though it was not seen to be deleted"
        by = quoted(short(self.by, folder))
        if self.output and self.output != self.path:
            output = quoted(short(self.output, folder))
            return f"{lost} and {by} are both written to {output}, which destroys the first"
        return f"{by} lands on {lost} and destroys it"


class History:
    """Replays a trace. Inodes are used again, so one is forgotten when its file ends."""

    def __init__(self, before: Tree, trace: Sequence[str]) -> None:
        self.owners: dict[int, list[str]] = defaultdict(list)  # the old paths of each inode
        for path, entry in before.items():
            self.owners[entry.inode].append(path)
        self.deleted: set[str] = set()
        self.landed: dict[str, str] = {}  # by the file that was renamed onto each
        self.overwrites: set[tuple[str, str]] = set()  # a mark, and the one that came after it
        self.last_marks: dict[int, str] = {}  # for those whose next mark is not known yet
        self.conversions = Conversions()
        for word in trace:
            with suppress(ValueError):  # the script can write notes too
                self._replay(word.split(":"))

    def _replay(self, step: list[str]) -> None:
        match step:
            case ["read", inode]:
                self.conversions.read(int(inode), self.owners.get(int(inode), []))
            case ["wrote", inode]:
                self.conversions.wrote(int(inode))
            case ["deleted", inode, names]:
                self.deleted.update(self.owners.get(int(inode), ()))
                if names == "1":
                    self.conversions.deleted(int(inode), self.owners.pop(int(inode), []))
                    self.last_marks.pop(int(inode), None)
            case ["overwritten", inode, mark]:
                victims = self.owners.get(int(inode), [])
                self.conversions.written_over(int(inode), victims, mark, int(inode))
                self.see(int(inode), mark)
                self.last_marks[int(inode)] = mark
            case ["replaced", inode, mark, other, other_mark]:
                victims = self.owners.pop(int(inode), [])
                self.conversions.written_over(int(inode), victims, mark, int(other))
                self.see(int(inode), mark)
                self.see(int(other), other_mark)
                self.overwrites.add((mark, other_mark))
                if landers := self.owners.get(int(other)):
                    self.landed |= dict.fromkeys(victims, landers[0])
                else:  # rewritten through a temporary file
                    self.owners[int(other)] = victims

    def see(self, inode: int, mark: str) -> None:
        if earlier := self.last_marks.pop(inode, None):
            self.overwrites.add((earlier, mark))


def find_losses(comparison: "Comparison", history: History) -> list[Loss]:
    before, fates = comparison.before.tree, comparison.fates
    suspects: dict[str, str | None] = {}
    # A program that the script starts is not observed, so there the trees have to do.
    if any(old != new for old, new in fates.items()):
        for path in before.keys() - fates.keys() - history.deleted:
            suspects[path] = comparison.origins.get(path)
    suspects |= _copied_over(comparison, history) | history.landed
    converted = history.conversions.losses(comparison, partial(_starts_with, comparison.after))
    losses = {path: Loss(path, by, output) for path, by, output in converted}
    losses |= {path: Loss(path, by) for path, by in suspects.items()}
    return [
        loss
        for path, loss in sorted(losses.items())
        if before[path].kind == "file" and not comparison.copy_of(path)
    ]


def _copied_over(comparison: "Comparison", history: History) -> dict[str, str]:
    """A copy whose source stays is an update, such as a backup's. One whose source goes, a move."""
    before, after = comparison.before, comparison.after
    gone = history.deleted | (before.tree.keys() - comparison.fates.keys())
    gone = {path for path in gone if comparison.fates.get(path) != path and before.tree[path].size}
    sizes = {before.tree[path].size for path in gone}
    for path, entry in after.tree.items() if sizes else ():
        if entry.size in sizes and (
            path in comparison.written or entry.inode in history.last_marks
        ):
            history.see(entry.inode, mark := _mark(after, path))
            if path in comparison.written and (old := comparison.origins.get(path)):
                history.overwrites.add((_mark(before, old), mark))
    sizes_seen = {mark.partition("-")[0] for pair in history.overwrites for mark in pair}
    marked = defaultdict(list)
    for path, entry in before.tree.items():
        if entry.size and str(entry.size) in sizes_seen:
            marked[_mark(before, path)].append(path)
    return {
        victim: lander
        for mark, next_mark in sorted(history.overwrites)
        for lander in [path for path in marked.get(next_mark, ()) if path in gone][:1]
        for victim in marked.get(mark, ())
        if mark != next_mark
    }


def _starts_with(side: "Side", path: str, mark: str) -> bool:
    size = mark.partition("-")[0]
    with suppress(OSError, ValueError), side.open(path) as file:
        return mark == f"{size}-{zlib.crc32(file.read(min(int(size), _MARKED_BYTES)))}"
    return False


def mark_of(file: IO[bytes], size: int) -> str:
    return f"{size}-{zlib.crc32(file.read(_MARKED_BYTES))}"


def _mark(side: "Side", path: str) -> str:
    with suppress(PermissionError), side.open(path) as file:
        return mark_of(file, side.tree[path].size)
    return ""
