"""Finds the files that a script is to see: those that its arguments name, and its own code."""

# ruff: noqa: PTH100, PTH109, PTH111, PTH112, PTH114, PTH115, PTH116, PTH118, PTH119, PTH123
# ruff: noqa: PTH207

import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import decode_source

from agent.core.errors import UsageError
from agent.core.source import imported_packages, parse
from agent.data.changes.records import data_folder
from agent.data.files import MAX_MIB
from agent.data.trees.scanning import Tree, entry_at, is_within, parent_of, parents_of, quoted, walk

MAX_ENTRIES = 500_000
_NOT_FILES = ("/dev", "/proc", "/sys")
_MAX_LINKS = 40
# They are part of an SQLite database. Without them it lacks rows, and a change corrupts it.
_JOURNALS = ("-wal", "-shm", "-journal")


@dataclass
class Scope:
    """All its paths are absolute, and lead through no link."""

    cwd: str
    script: str
    named: set[str] = field(default_factory=set)  # with all that is in them. Some may not exist
    passed: set[str] = field(default_factory=set)  # the folders and links on the way to those
    absolute: set[str] = field(default_factory=set)  # as the arguments spell them
    reads_ctimes: bool = False  # whether the script's code mentions them

    def add(self, given: str) -> None:
        """A link that the user names stands for itself, and for what it leads to."""
        path = os.path.join(self.cwd, given)
        self.named.add(end := self._follow(path))
        self.named.update(filter(os.path.isfile, (end + suffix for suffix in _JOURNALS)))
        if os.path.islink(path):
            self.named.add(os.path.join(os.path.realpath(parent_of(path)), os.path.basename(path)))

    def _follow(self, path: str, depth: int = 0) -> str:
        here = "/"
        for name in path.split("/"):
            here = os.path.normpath(os.path.join(here, name))
            if os.path.lexists(here):
                self.passed.add(here)
            if os.path.islink(here) and depth < _MAX_LINKS and not _is_a_loop(here):
                here = self._follow(os.path.join(parent_of(here), os.readlink(here)), depth + 1)
        return here

    def add_way_to(self, folder: str) -> None:
        self._follow(folder)

    def scan(self) -> Tree:
        """agentsm's own folder looks empty, since a run changes it."""
        tree = {path: entry for path in sorted(self.passed) if (entry := entry_at(path))}
        for top in sorted(self.named):
            if self.named.isdisjoint(parents_of(top)):
                for path, entry in walk(top, [str(data_folder())]):
                    tree[path] = entry
                    if len(tree) > MAX_ENTRIES:
                        raise UsageError(
                            f"{quoted(top)} holds over {MAX_ENTRIES:,} files; name a smaller folder"
                        )
        return tree

    def outward_links(self, tree: Tree) -> dict[str, str]:
        """Those in the named paths that lead out of them, each with its end."""
        links = (p for p, entry in tree.items() if entry.link and is_within(p, self.named))
        ends = {path: os.path.realpath(path) for path in links}
        return {path: end for path, end in ends.items() if not is_within(end, self.named)}


def _is_a_loop(link: str) -> bool:
    return os.path.islink(os.path.realpath(link))


def scope_of(script: str, arguments: Sequence[str], inputs: Sequence[str]) -> tuple[Scope, bool]:
    """With it, whether the current folder was taken because nothing else was named."""
    scope = Scope(os.getcwd(), os.path.realpath(script))
    scope.add_way_to(scope.cwd)
    if os.path.isdir(home := os.path.expanduser("~")):
        scope.add_way_to(home)
    for path in inputs:
        if not os.path.lexists(path):
            raise UsageError(f"--input {quoted(path)} does not exist; check the path")
        scope.add(path)
    for argument in arguments:
        for path in _paths_in(argument):
            scope.add(path)
            if path.startswith("/"):
                scope.absolute.add(path)
            if not os.path.lexists(path) and re.search(r"[*?]", path):  # the script expands it
                for match in filter(_may_be_a_path, glob.glob(path, recursive=True)):
                    scope.add(match)
    if takes_cwd := not any(map(os.path.lexists, scope.named)):
        if scope.cwd == "/":
            raise UsageError("no argument names a file; name the script's folder with --input")
        scope.add(scope.cwd)
    if inside := [each for each in scope.named if is_within(each, [str(data_folder())])]:
        raise UsageError(f"{quoted(inside[0])} is agentsm's own; name another path")
    _add_code(scope)
    for path in [*scope.named]:
        scope.add_way_to(path)
    return scope, takes_cwd


def _paths_in(argument: str) -> Iterator[str]:
    """`PATH`, `--flag=PATH`, `key=PATH` and `-oPATH`. One that does not exist may be an output."""
    if os.path.lexists(argument):
        path = argument
    elif found := re.fullmatch(r"(?s)[^/=]*=(.*)|-\w(.*)|-.*", argument):
        path = found[1] or found[2] or ""
    else:
        path = argument
    if _may_be_a_path(path):
        yield path


def _may_be_a_path(text: str) -> bool:
    """A lone slash is more likely a separator, and `/api/v1` or a long sentence is just text."""
    whole = os.path.realpath(text)
    is_a_device = is_within(os.path.abspath(text), _NOT_FILES) and not is_within(
        whole, ["/dev/shm"]
    )
    if not text or whole == "/" or is_a_device or whole.startswith("//"):
        return False
    if len(os.fsencode(whole)) > 4000 or any(len(os.fsencode(n)) > 255 for n in whole.split("/")):
        return False
    if os.path.lexists(text):
        return True
    nearest = next(each for each in parents_of(whole) if os.path.lexists(each))
    return nearest != "/" and os.path.isdir(nearest) and os.access(nearest, os.X_OK)


def _add_code(scope: Scope) -> None:
    """The script, and the modules and packages beside it that it imports, at any remove."""
    found, waiting = {scope.script}, [scope.script]
    while waiting:
        source = _source_of(waiting.pop())
        scope.reads_ctimes |= bool(re.search("st_ctime|getctime|ST_CTIME", source))
        names: frozenset[str] = frozenset()
        with suppress(SyntaxError):
            names = imported_packages(parse(source))
        for name in names:
            stem = os.path.join(parent_of(scope.script), name)
            for path in {stem, f"{stem}.py"} - found:
                if modules := [each for each, _ in walk(path) if each.endswith(".py")]:
                    found |= {path, os.path.realpath(path)}
                    waiting += modules
    scope.named |= found


def _source_of(path: str) -> str:
    with suppress(OSError, SyntaxError, ValueError):
        if stat.S_ISREG((status := os.stat(path)).st_mode) and status.st_size < MAX_MIB << 20:
            with open(path, "rb") as file:
                return decode_source(file.read())
    return ""
