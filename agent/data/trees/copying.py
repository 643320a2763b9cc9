"""Moves and copies entries, with no copy of the data where the file system can share it."""

# ruff: noqa: PTH101, PTH102, PTH104, PTH112, PTH123, PTH211

import ctypes
import errno
import fcntl
import hashlib
import os
import shutil
import sys
from contextlib import suppress

from agent.data.trees.scanning import Entry, walk

_FICLONE = 0x40049409
_AT_FDCWD, _RENAME_NOREPLACE = -100, 1
_libc = ctypes.CDLL(None)
_renameat2 = getattr(_libc, "renameat2", None)


def rename(source: str, target: str) -> None:
    """Never onto anything. Where the system cannot promise that, we look first."""
    if _rename_if_free(source, target):
        return
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, "something else is there", target)
    os.rename(source, target)


def _rename_if_free(source: str, target: str) -> bool:
    if not _renameat2:
        return False
    sys.audit("os.rename", source, target, -1, -1)
    old, new = os.fsencode(source), os.fsencode(target)
    return bool(_renameat2(_AT_FDCWD, old, _AT_FDCWD, new, _RENAME_NOREPLACE) == 0)


def clone(source: str, target: str) -> bool:
    """Whether `target`, a new file, now shares the data of `source`: a reflink."""
    if sys.platform == "darwin":
        return bool(_libc.clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    with open(source, "rb", 0) as given, open(target, "wb", 0) as made, suppress(OSError):
        fcntl.ioctl(made, _FICLONE, given.fileno())
        return True
    return False


def copy_data(source: str, target: str) -> None:
    if not clone(source, target):
        shutil.copyfile(source, target)


def make(target: str, entry: Entry, source: str) -> None:
    """A new entry like `entry`. A file gets the data of `source`, and a folder stays empty."""
    if entry.kind == "folder":
        os.mkdir(target, 0o700)
    elif entry.kind == "link":
        os.symlink(entry.link, target)
    elif entry.kind == "file":
        copy_data(source, target)
    else:
        status = os.lstat(source)
        os.mknod(target, status.st_mode, status.st_rdev)


def copy_owner(source: str, target: str) -> None:
    """With its extended attributes and access lists, as far as we may."""
    status = os.lstat(source)
    for owner in (-1, status.st_uid):
        with suppress(OSError):
            os.chown(target, owner, status.st_gid, follow_symlinks=False)
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(source, follow_symlinks=False):
                with suppress(OSError):
                    value = os.getxattr(source, name, follow_symlinks=False)
                    os.setxattr(target, name, value, follow_symlinks=False)


def set_mode_and_time(target: str, entry: Entry, accessed: int = 0) -> None:
    """On a copy of ours. Some file systems, such as FAT, have no modes."""
    with suppress(PermissionError):
        if entry.kind != "link":
            os.chmod(target, entry.mode)
    with suppress(PermissionError):
        os.utime(target, ns=(accessed or entry.modified, entry.modified), follow_symlinks=False)


def duplicate(source: str, target: str, entry: Entry) -> None:
    """One entry. A hard link if possible, so use it only where `source` is about to go."""
    if entry.kind in ("file", "special"):
        with suppress(OSError):
            return os.link(source, target)
    make(target, entry, source)
    copy_owner(source, target)
    if entry.kind != "folder":
        set_mode_and_time(target, entry)
    return None


def duplicate_tree(source: str, target: str) -> None:
    """Its top stays open to us, so that it can be moved."""
    entries = [(path, target + path[len(source) :], entry) for path, entry in walk(source)]
    for path, copy, entry in entries:
        if entry.kind == "folder":
            os.scandir(path).close()  # raises for one that only looked empty
        duplicate(path, copy, entry)
    for _, copy, entry in reversed(entries[1:]):
        if entry.kind == "folder":
            set_mode_and_time(copy, entry)


def remove_tree(top: str) -> None:
    """Only the modes of folders are changed, since a file may be a link to one of the user's."""
    with suppress(OSError):
        if os.path.isdir(top):  # rmtree would open a pipe, and wait there
            shutil.rmtree(top)
    for path, entry in reversed([*walk(top, unlock=True)]):
        (os.rmdir if entry.kind == "folder" else os.unlink)(path)


def digest_of(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
