"""A private copy of a tree, at the same paths under a folder of ours. It may hold no data."""

# ruff: noqa: PTH101, PTH102, PTH103, PTH108, PTH116, PTH120, PTH123, PTH211

import errno
import os
import re
import shutil
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import IO

from agent.core.errors import UsageError
from agent.core.text import size_text
from agent.data.trees.comparing import Comparison, Side
from agent.data.trees.copying import clone, copy_data, set_mode_and_time
from agent.data.trees.scanning import Entry, Tree, entry_of, is_within, parents_of, scan

TEMPORARY = "/.agentsm-temporary"  # the job's folder for such files, which no plan lists
# Inodes are used again, so they alone cannot tell a stand-in from a later file. No job can set it.
_STAND_IN = "user.agentsm"
_SYSTEM_FOLDERS = ("/tmp", "/dev/shm")  # multiprocessing has its locks in the second
_SPARE_BYTES = 16 << 20


class FolderView:
    """`paths` are the absolute paths in the script's arguments, as they were written."""

    def __init__(
        self, folder: str, tree: Tree, named: Sequence[str], paths: Collection[str] = ()
    ) -> None:
        self.folder, self.tree, self.named, self._paths = folder, tree, named, paths
        self.prefix = folder
        self.mounted: Sequence[str] = ()
        self.shown: Tree = {}  # the copy, as it was built
        self.shows_ctimes = False  # it slows every stat, so only for a script that reads them
        self._fault: OSError | None = None  # why a stand-in could not be filled
        self._stand_ins: dict[int, str] = {}
        self._unreadable: set[str] = set()

    def can_hold_stand_ins(self) -> bool:
        if sys.platform == "linux":
            with suppress(OSError):
                os.setxattr(self.folder, _STAND_IN, b"")
                os.removexattr(self.folder, _STAND_IN)
                return True
        return False

    def has_room(self) -> bool:
        return shutil.disk_usage(self.folder).free > _SPARE_BYTES

    def build(self, *, stand_ins: bool, is_root: bool) -> None:
        self.prefix = "" if is_root else self.folder
        if not stand_ins:
            self._check_room()
        os.mkdir(self.folder + TEMPORARY)
        first_names: dict[tuple[int, int], str] = {}
        accessed: dict[tuple[int, int], int] = {}  # noted before we read them
        for path, entry in self.tree.items():
            place, first = self.folder + path, first_names.setdefault(entry[5:7], path)
            if first == path:
                accessed[entry[5:7]] = os.lstat(path).st_atime_ns
            if entry.kind == "folder":
                os.makedirs(place, exist_ok=True)
            elif entry.kind == "link":
                os.symlink(self.prefix * entry.link.startswith("/") + entry.link, place)
            elif entry.kind == "special":  # like a socket or a device, it is no file or folder
                os.mkfifo(place)
            elif first != path:
                os.link(self.folder + first, place)
            elif stand_ins or not os.access(path, os.R_OK):
                self.shown[path] = self._stand_in(path, entry, accessed[entry[5:7]], stand_ins)
                continue
            else:
                copy_data(path, place)
            self.shown[path] = entry
        for path in _SYSTEM_FOLDERS if is_root else ():
            os.makedirs(self.folder + path, exist_ok=True)
        for path, entry in reversed(self.tree.items()):
            if self.shown[path] is entry:
                if path != "/":
                    plain = entry._replace(mode=entry.mode & 0o777)
                    set_mode_and_time(self.folder + path, plain, accessed[entry[5:7]])
                made = entry_of(os.lstat(self.folder + path), self.folder + path)
                self.shown[path] = made._replace(link=entry.link)

    def _stand_in(self, path: str, entry: Entry, accessed: int, is_served: bool) -> Entry:
        """One that nobody serves is for a file that we may not read, and so is unreadable too."""
        mode = entry.mode & 0o777 if is_served else 0
        made = os.open(self.folder + path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode | 0o600)
        try:
            os.ftruncate(made, entry.size)
            if is_served and sys.platform == "linux":
                os.setxattr(made, _STAND_IN, b"")
            os.utime(made, ns=(accessed, entry.modified))
            if (shown := entry_of(os.fstat(made))).mode != mode:
                os.fchmod(made, mode)
                shown = entry_of(os.fstat(made))
        finally:
            os.close(made)
        if is_served:
            self._stand_ins[shown.inode] = path
        else:
            self._unreadable.add(path)
        return shown

    def _check_room(self) -> None:
        files = {entry[5:7]: (path, entry.size) for path, entry in self.tree.items() if entry.size}
        sizes: dict[int, int] = {}
        samples: dict[int, str] = {}
        for (_, device), (path, size) in files.items():
            sizes[device], samples[device] = sizes.get(device, 0) + size, path
        needed = sum(size for device, size in sizes.items() if not self._clones(samples[device]))
        if needed + _SPARE_BYTES > (free := shutil.disk_usage(self.folder).free):
            raise UsageError(
                f"a private copy of the files needs {size_text(needed + _SPARE_BYTES)}, and "
                f"{os.path.dirname(os.path.dirname(self.folder))} has {size_text(free)} free; "
                "name fewer files, or make room"
            )

    def _clones(self, path: str) -> bool:
        try:
            return os.access(path, os.R_OK) and clone(path, self.folder + TEMPORARY)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(self.folder + TEMPORARY)

    def ctimes(self) -> dict[tuple[int, int], int]:
        shown = self.shown.items() if self.shows_ctimes else ()
        return {(entry.inode, entry.modified): self.tree[path].touched for path, entry in shown}

    def place(self, argument: str) -> str:
        for path in self._paths:
            if re.fullmatch(rf"(|-\w|[^/=]*=){re.escape(path)}", argument):
                return argument.removesuffix(path) + self.prefix + path
        return argument

    def original_of(self, path: str) -> str | None:
        return self._original(path, os.stat(path).st_ino)

    def _original(self, path: str, inode: int) -> str | None:
        if inode in self._stand_ins and sys.platform == "linux" and _STAND_IN in os.listxattr(path):
            return self._stand_ins[inode]
        return None

    def fill(self, path: str) -> None:
        if not (original := self.original_of(path)):
            return
        status = os.stat(path)
        os.chmod(path, 0o600)
        try:
            copy_data(original, path)
            del self._stand_ins[status.st_ino]
        except OSError as error:
            os.truncate(path, status.st_size)
            self._fault = self._fault if isinstance(error, PermissionError) else error
            raise
        finally:
            os.chmod(path, status.st_mode)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _is_intact(self, old: str, path: str, now: Entry) -> bool:
        shown = self.shown[old]
        if now == shown and now.touched % 10**9:  # a ctime in whole seconds would prove little
            return True
        if old in self._unreadable:
            if now.mode or now.stamp != shown.stamp:  # it has seen zeros there
                raise PermissionError(errno.EACCES, "the script needs to read it", old)
            return True
        return bool(self._original(self.folder + path, now.inode))

    def compared(self, trace: Sequence[str]) -> Comparison:
        """Call it once, when the job's processes are gone."""
        if self._fault:  # the script may have gone on without that file
            raise self._fault
        after = scan(self.folder, unlock=True)
        given_by_us = () if self.prefix else (*self.mounted, *_SYSTEM_FOLDERS)
        ours = {each for path in given_by_us for each in (path, *parents_of(path))}
        for path in [p for p in after if p not in self.shown]:
            if path in ours or (path.startswith(TEMPORARY) and is_within(path, [TEMPORARY])):
                del after[path]
        given = {entry.inode: path for path, entry in self.shown.items() if entry.kind == "file"}
        intact = {}
        for path, entry in after.items():
            if entry.kind == "link":
                link = entry.link.removeprefix(self.prefix)
                after[path] = entry._replace(link=link or "/")
            elif entry.kind == "file":
                old = given.get(entry.inode)
                if not entry.mode & 0o400:
                    os.chmod(self.folder + path, entry.mode | 0o400)
                if old and self._is_intact(old, path, entry):
                    intact[entry.inode] = old

        def open_after(path: str) -> IO[bytes]:
            return open(intact.get(after[path].inode) or self.folder + path, "rb")

        before = Side(self.shown, lambda path: open(path, "rb"))  # noqa: SIM115
        return Comparison(before, Side(after, open_after), trace, intact)
