"""Serves the stand-ins of a view, so that a job can read and rename files that were never copied.

An overlay file system cannot do that without root: it copies each file that is renamed. Here the
kernel stops each of the job's calls that opens a file, in any program, and asks us (see
seccomp_unotify(2)). To read a stand-in, the job gets the original, opened read-only. Before a
write, the stand-in is filled. All else goes on as it would, and is confined by the back end.

We also make the calls that change modes and times, which Landlock cannot confine.
"""

# ruff: noqa: PTH101, PTH115, PTH116, PTH121, PTH123

import ctypes
import errno
import fcntl
import os
import select
import socket
import stat
import struct
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pyseccomp

from agent.core.views import View
from agent.data.trees.losses import mark_of

_RECEIVE, _SEND, _ADD_FILE = 0xC0502100, 0xC0182101, 0x40182103
_GO_ON, _AS_THE_RESULT = 1, 2
_OPENAT2, _RESOLVE_IN_ROOT = 437, 0x10
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_REMOVEDIR = -100, 0x100, 0x200
_WRITING = os.O_ACCMODE | os.O_TRUNC
_EXCLUSIVE = os.O_CREAT | os.O_EXCL
# These refuse a file that is not the inode which they looked at. They copy its data anyway.
_COPIERS = (b"cp\n", b"install\n", b"mv\n")
# By the call that each is a form of: its arguments, with None for the next one that it was given.
_FORMS = {
    "open": ("openat", _AT_FDCWD, None, None),
    "openat": ("openat", None, None, None),
    "creat": ("openat", _AT_FDCWD, None, os.O_WRONLY | os.O_CREAT | os.O_TRUNC),
    "execve": ("execve", _AT_FDCWD, None),
    "unlink": ("unlinkat", _AT_FDCWD, None, 0),
    "unlinkat": ("unlinkat", None, None, None),
    "truncate": ("truncate", _AT_FDCWD, None, None),
    "chmod": ("fchmodat", _AT_FDCWD, None, None),
    "fchmod": ("fchmodat", None, 0, None),
    "fchmodat": ("fchmodat", None, None, None),
    "utimensat": ("utimensat", None, None, None, None),
}
_libc = ctypes.CDLL(None, use_errno=True)


class _Call(NamedTuple):
    id: int
    process: str  # its folder in /proc
    name: str
    folder: int  # the descriptor that `path` starts from
    path: int  # an address, or 0 if the descriptor is the file
    others: list[int]

    @property
    def start(self) -> str:
        return f"{self.process}/{'cwd' if self.folder == _AT_FDCWD else f'fd/{self.folder}'}"

    def read(self, address: int, size: int) -> bytes:
        with open(f"{self.process}/mem", "rb", 0) as memory:
            return os.pread(memory.fileno(), size, address)


@cache
def _names() -> dict[int, str]:
    numbers = {pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name): name for name in _FORMS}
    return {number: name for number, name in numbers.items() if number >= 0}


@cache
def _greeting() -> bytes:
    """For the launcher: the number of the call that installs a filter, and the filter."""
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for name in _names().values():
        flags = {"open": [1], "openat": [2]}.get(name, [])
        of_a_file = [pyseccomp.Arg(n, pyseccomp.MASKED_EQ, os.O_DIRECTORY, 0) for n in flags]
        rules.add_rule(pyseccomp.NOTIFY, name, *of_a_file)
    with tempfile.TemporaryFile(buffering=0) as file:
        rules.export_bpf(file)
        file.seek(0)
        return b"%d %s" % (pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, "seccomp"), file.read())


@contextmanager
def supervising(view: View, notes: Path) -> Iterator[socket.socket]:
    """Gives the socket for the launcher."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs, ThreadPoolExecutor(1) as thread:
        ours.send(_greeting())
        served = thread.submit(_serve, ours, view, notes)
        try:
            yield theirs
        finally:
            ours.shutdown(socket.SHUT_RDWR)
    served.result()


def _serve(channel: socket.socket, view: View, notes: Path) -> None:
    """If it fails, the listener closes, and so every call that it should serve fails too."""
    for listener in socket.recv_fds(channel, 1, 1)[1]:
        with ExitStack() as cleanup:
            cleanup.callback(os.close, listener)
            cleanup.callback(os.close, root := os.open(view.folder, os.O_PATH))
            supervisor, waiting = _Supervisor(listener, root, view, notes), select.poll()
            waiting.register(listener, select.POLLIN)
            waiting.register(channel, select.POLLIN)
            while waiting.poll() == [(listener, select.POLLIN)]:
                with suppress(FileNotFoundError):  # the caller was killed or interrupted
                    supervisor.serve_one()


class _Supervisor:
    def __init__(self, listener: int, root: int, view: View, notes: Path) -> None:
        self._listener, self._root, self._view, self._notes = listener, root, view, notes
        self._opened: bytes | None = None  # to be written; a new file has no inode until later

    def serve_one(self) -> None:
        fcntl.ioctl(self._listener, _RECEIVE, request := bytearray(80))
        key, pid, number, *given = struct.unpack("QI4xi12x6q", request)
        name, *form = _FORMS[_names()[number]]
        folder, path, *others = (given.pop(0) if each is None else int(each) for each in form)
        call = _Call(key, f"/proc/{pid}", str(name), ctypes.c_int(folder).value, path, others)
        error, flags = 0, 0
        try:
            if call.name in ("fchmodat", "utimensat", "truncate"):
                self._change(call)  # never left to the job, which could swap the path meanwhile
            elif self._lend(call):
                return
            else:
                flags = _GO_ON
        except OSError as failure:
            error = failure.errno or errno.EIO
        except (OverflowError, ValueError, struct.error):
            error = errno.EINVAL
        fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", key, 0, -error, flags))

    def _lend(self, call: _Call) -> bool:
        """Whether it has answered the call, with an original."""
        flags = call.others[0] if call.others else 0
        is_open = call.name == "openat"
        self._note_the_last_write()
        is_observed = is_open and self._program(call).startswith(b"python")
        if is_open and flags & os.O_ACCMODE and not is_observed:
            self._opened = self._path(call)
        if is_open and (flags & os.O_PATH or flags & _EXCLUSIVE == _EXCLUSIVE):
            return False
        follows = not flags & os.O_NOFOLLOW if is_open else call.name == "execve"
        with ExitStack() as cleanup:
            try:
                held = cleanup.enter_context(self._held(call, follows))
            except (FileNotFoundError, NotADirectoryError):
                return False
            if held and is_open and not is_observed:
                self._note_opening(held, flags)
            if call.name == "unlinkat":
                self._note_deletion(held, flags)
            elif held and (original := self._view.original_of(held)):
                if not is_open or flags & _WRITING or self._program(call) in _COPIERS:
                    self._view.fill(held)
                    return False
                lent = os.open(original, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                cleanup.callback(os.close, lent)
                if not stat.S_ISREG(os.fstat(lent).st_mode):
                    raise OSError(errno.ESTALE, "it has changed")
                answer = call.id, _AS_THE_RESULT, lent, 0, flags & os.O_CLOEXEC
                fcntl.ioctl(self._listener, _ADD_FILE, struct.pack("QIIII", *answer))
                return True
        return False

    def _program(self, call: _Call) -> bytes:
        with open(f"{call.process}/comm", "rb", 0) as name:
            return name.read()

    def _note(self, word: str) -> None:
        """As the observer does, but for any program."""
        with self._notes.open("ab", 0) as notes:
            notes.write(f"{word}\n".encode())

    def _note_opening(self, held: str, flags: int) -> None:
        if not stat.S_ISREG((status := os.stat(held)).st_mode):
            return
        if flags & os.O_TRUNC:
            with suppress(PermissionError), open(self._view.original_of(held) or held, "rb") as old:
                self._note(f"overwritten:{status.st_ino}:{mark_of(old, status.st_size)}")
        elif flags & os.O_ACCMODE != os.O_WRONLY:
            self._note(f"read:{status.st_ino}")

    def _note_the_last_write(self) -> None:
        path, self._opened = self._opened, None
        if path:
            with suppress(OSError), self._found(path, True) as held:
                if held:
                    self._note(f"wrote:{os.stat(held).st_ino}")

    def _note_deletion(self, held: str | None, flags: int) -> None:
        if held and not flags & _AT_REMOVEDIR and stat.S_ISREG((status := os.stat(held)).st_mode):
            self._note(f"deleted:{status.st_ino}:{status.st_nlink}")

    def _change(self, call: _Call) -> None:
        value, flags = (*call.others, 0)[:2]
        with self._held(call, not flags & _AT_SYMLINK_NOFOLLOW) as held:
            if not held:
                raise OSError(errno.EPERM, "it is not the job's")
            if call.name == "fchmodat":
                os.chmod(held, value & 0o777)
            elif call.name == "truncate":
                self._view.fill(held)
                os.truncate(held, value)
            else:
                times = ctypes.create_string_buffer(call.read(value, 32), 32) if value else None
                _checked(_libc.utimensat(_AT_FDCWD, held.encode(), times, 0))

    @contextmanager
    def _held(self, call: _Call, follows: bool) -> Iterator[str | None]:
        """A path to the call's file that the job cannot swap. None if it is not in the view."""
        with self._found(self._path(call), follows) as held:
            yield held if held and (call.path or os.path.samefile(held, call.start)) else None

    def _path(self, call: _Call) -> bytes:
        path = call.read(call.path, 4096).partition(b"\0")[0] if call.path else b""
        if path.startswith(b"/"):
            return path
        return os.readlink(call.start.encode()) + (b"/" + path if call.path else b"")

    @contextmanager
    def _found(self, path: bytes, follows: bool) -> Iterator[str | None]:
        flags = os.O_PATH | os.O_CLOEXEC | (0 if follows else os.O_NOFOLLOW)
        if self._view.prefix:
            descriptor = os.open(path, flags)
        else:
            how, size = struct.pack("QQQ", flags, 0, _RESOLVE_IN_ROOT), ctypes.c_size_t(24)
            while (descriptor := _libc.syscall(_OPENAT2, self._root, path, how, size)) < 0:
                if ctypes.get_errno() != errno.EAGAIN:  # something was renamed meanwhile
                    _checked(descriptor)
        try:
            held = f"/proc/self/fd/{descriptor}"
            is_in_view = f"{os.readlink(held)}/".startswith(f"{self._view.folder}/")
            yield held if is_in_view else None
        finally:
            os.close(descriptor)


def _checked(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
