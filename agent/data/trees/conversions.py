"""Finds the files that are lost where a script converts one to a name that is taken.

No content shows what an output was made from, so the order of the calls has to. A run is cut into
rounds, each of some reads and then some writes. An output is made from the files of its own round,
or of the next one if the script opens its outputs first.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, NamedTuple

from agent.data.trees.scanning import name_of

if TYPE_CHECKING:
    from agent.data.trees.comparing import Comparison


class _Overwrite(NamedTuple):
    """Of content that the script had not read."""

    inode: int  # of the file that is there afterwards
    mark: str  # of the content
    round: int
    made_in: int | None = None  # its round, if the script made it
    old_path: str = ""  # if not
    source: str = ""  # the old file that was read last, unless it was deleted by then


class Conversions:
    def __init__(self) -> None:
        self._sources: list[list[str]] = [[]]  # the old files that each round read
        self._made_in: dict[int, set[int]] = defaultdict(set)  # by inode, the rounds that wrote it
        self._read: set[str] = set()
        self._carried: set[int] = set()  # rounds whose output was read, and so may live on
        self._just_read: set[int] = set()  # inodes; it was only a check if a deletion follows
        self._overwrites: list[_Overwrite] = []
        self._last_source, self._has_written = "", False

    def read(self, inode: int, old_paths: list[str]) -> None:
        if old_paths and self._last_source not in old_paths:
            self._carry()
            if self._has_written:
                self._sources.append([])
                self._has_written = False
            self._sources[-1] += old_paths
            self._read.update(old_paths)
            self._last_source = old_paths[-1]
        self._just_read.add(inode)

    def wrote(self, inode: int) -> None:
        self._carry()
        self._made_in[inode].add(len(self._sources) - 1)
        self._has_written = True

    def deleted(self, inode: int, old_paths: list[str]) -> None:
        self._carried |= self._made_in.pop(inode, set())  # another program may have used it
        if old_paths:
            self._just_read.clear()
        if self._last_source in old_paths:
            self._last_source = ""

    def written_over(self, inode: int, old_paths: list[str], mark: str, by: int) -> None:
        self._carry()
        now, rounds = len(self._sources) - 1, self._made_in.pop(inode, ())
        self._overwrites += [_Overwrite(by, mark, now, each) for each in rounds]
        if not rounds and self._read.isdisjoint(old_paths):
            source = self._last_source
            self._overwrites += [_Overwrite(by, mark, now, None, p, source) for p in old_paths]

    def _carry(self) -> None:
        while self._just_read:
            self._carried |= self._made_in.pop(self._just_read.pop(), set())

    def losses(
        self, comparison: "Comparison", starts_with: Callable[[str, str], bool]
    ) -> Iterator[tuple[str, str, str]]:
        """Each lost file, the one that took its place, and their output.

        A note of progress is written over too, but then each deleted file has another output.
        """
        after = comparison.after.tree if self._overwrites else {}
        paths = {entry.inode: path for path, entry in after.items() if entry.kind == "file"}
        # A merge that grows keeps what was there.
        overwrites = [
            each
            for each in self._overwrites
            if each.inode in paths
            and each.made_in not in self._carried
            and not starts_with(paths[each.inode], each.mark)
        ]
        if not overwrites:
            return
        gone = [
            [p for p in dict.fromkeys(read) if p not in comparison.fates]
            for read in (*self._sources, [])
        ]
        # Neither a log nor a file that is written over stands for any one deleted file.
        shared = {inode for inode, rounds in self._made_in.items() if len(rounds) > 1}
        shared |= {each.inode for each in overwrites if each.made_in != each.round}
        outputs = {i for i, path in paths.items() if path in comparison.written} - shared
        in_round = Counter(n for inode in outputs for n in self._made_in.get(inode, ()))
        uncarried = {p for n, some in enumerate(gone) if n not in self._carried for p in some}
        has_too_few = len(outputs) < len(uncarried)

        for inode, _, now, first, old_path, source in overwrites:
            output = paths[inode]
            if first is None:
                is_unmatched = not in_round[now] and now not in self._carried
                if gone[now] == [source] and (is_unmatched or has_too_few):
                    yield old_path, source, output
                elif has_too_few and len(gone[now + 1]) == 1 == len(self._sources[now + 1]):
                    yield old_path, gone[now + 1][0], output
            elif len(gone[first]) > in_round[first] or (has_too_few and first < now):
                victim = _most_like(output, gone[first] + gone[first + 1])
                lander = comparison.origins.get(output)
                if lander in (None, output):
                    others = [path for path in gone[now] + gone[now + 1] if path != victim]
                    lander = _most_like(output, others)
                if victim and lander:
                    yield victim, lander, output


def _most_like(output: str, paths: list[str]) -> str | None:
    """That one is lost is known by now. Their names only choose which to blame."""
    stem = name_of(output).partition(".")[0].casefold()

    def likeness(path: str) -> float:
        return SequenceMatcher(None, stem, name_of(path).partition(".")[0].casefold()).ratio()

    return max(paths, key=likeness, default=None)
