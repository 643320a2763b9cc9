"""Lists a tree of files. No link is followed. Paths are text, since Path is slow by the 10,000."""

# ruff: noqa: PTH101, PTH115, PTH208

import os
import stat
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

Kind = Literal["file", "folder", "link", "special"]
_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


class Entry(NamedTuple):
    kind: Kind
    mode: int
    size: int  # 0, but for a file
    modified: int  # in nanoseconds
    touched: int  # the ctime
    inode: int
    device: int
    link: str = ""  # where a link leads

    @property
    def stamp(self) -> tuple[object, ...]:
        """What an edit changes, and a move does not."""
        return self.kind, self.size, self.modified if self.kind == "file" else 0, self.link


Tree = dict[str, Entry]  # by absolute path. A folder comes before what is in it


def entry_of(status: os.stat_result, path: str = "") -> Entry:
    kind = _KINDS.get(status.st_mode & 0o170000, "special")
    return Entry(
        kind,
        status.st_mode & 0o7777,
        status.st_size if kind == "file" else 0,
        status.st_mtime_ns,
        status.st_ctime_ns,
        status.st_ino,
        status.st_dev,
        os.readlink(path) if kind == "link" else "",
    )


def entry_at(path: str) -> Entry | None:
    try:
        return entry_of(os.lstat(path), path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def walk(
    top: str, closed: Collection[str] = (), *, unlock: bool = False
) -> Iterator[tuple[str, Entry]]:
    """`top` and all below it. A folder that is `closed`, or that we may not list, looks empty.

    `unlock` is for a tree of our own: it opens each folder to us, after noting its mode.
    """
    if not (first := entry_at(top)):
        return
    yield top, first
    folders = [(top, first)] if first.kind == "folder" else []
    while folders:
        folder, about = folders.pop()
        if unlock and about.mode & 0o700 != 0o700:
            os.chmod(folder, about.mode | 0o700)
        if folder in closed or not (unlock or os.access(folder, os.R_OK | os.X_OK)):
            continue
        listed = _entries_in(folder)
        folders += [each for each in listed if each[1].kind == "folder"]
        yield from listed


def _entries_in(folder: str) -> list[tuple[str, Entry]]:
    entries, start = [], folder.rstrip("/") + "/"
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        for name in sorted(os.listdir(descriptor)):
            try:
                path = start + name
                entries.append((path, entry_of(os.lstat(name, dir_fd=descriptor), path)))
            except FileNotFoundError:
                continue
    finally:
        os.close(descriptor)
    return entries


def scan(top: str, *, unlock: bool = False) -> Tree:
    """By their paths as if `top` were the root."""
    return {path[len(top) :] or "/": entry for path, entry in walk(top, unlock=unlock)}


def parent_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def parents_of(path: str) -> Iterator[str]:
    """The nearest first."""
    while path != "/":
        yield (path := parent_of(path))


def is_within(path: str, tops: Collection[str]) -> bool:
    return path in tops or any(each in tops for each in parents_of(path))


def quoted(name: str) -> str:
    """So that no name can pass for two, for another line, or for a terminal's command."""
    return name if name.isprintable() and not {*" '\"\\"} & {*name} else repr(name)


def short(path: str, folder: str) -> str:
    """As the user would write it in `folder`."""
    return "." if path == folder else path.removeprefix(folder.rstrip("/") + "/")
