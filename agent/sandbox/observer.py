"""Loaded by every Python in the sandbox, before the script. It imports nothing of ours.

It sets the environment here, inside the confinement, so that a variable such as LD_PRELOAD never
reaches a program outside it. It appends what it sees to a file of notes, a word on each line.
"""

# ruff: noqa: PTH100, PTH109, PTH116, PTH118, PTH123

import os
import sys

TYPE_CHECKING = False  # importing typing would add a third to the cost of a job
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_AF_INET = 2  # IPv6 is left out: some packages open such a socket only to see whether they can
_SCREEN_MODULES = ("_curses", "_tkinter")
_FOLDER, _FILE = 4, 8  # in the top bits of a mode
_MARKED_BYTES = 1 << 20


def start(
    notes: str,
    env: dict[str, str],
    traced: list[str],
    network: bool,
    helper: int | None,
    tracks_files: bool,
    ctimes: dict[tuple[int, int], int],
) -> None:
    for name, value in env.items():
        os.environ.setdefault(name, value)
    if "TZ" in env:
        __import__("time").tzset()
    seen: set[object] = set()

    def note(word: object) -> None:
        if word not in seen:
            seen.add(word)
            with open(notes, "ab") as file:
                file.write(f"{word}\n".encode())

    _note_refusals(note, network)
    if traced:
        _note_lines(note, traced)
    if tracks_files:
        _note_files(notes, note)
    if ctimes:
        _show_ctimes(ctimes)
    if helper is not None:
        _hand_over_file_calls(helper)


def _note_refusals(note: "Callable[[object], None]", network: bool) -> None:
    def on_event(name: str, args: "tuple[Any, ...]") -> None:
        if name in _LOOKUPS or (name == "socket.__new__" and args[1] == _AF_INET):
            note("network")

    def on_crash(kind: "Any", error: "Any", traceback: "Any") -> None:
        if (error.name if isinstance(error, ImportError) else kind.__module__) in _SCREEN_MODULES:
            note("screen")
        sys.__excepthook__(kind, error, traceback)

    sys.excepthook = on_crash
    if not network:
        sys.addaudithook(on_event)


def _note_lines(note: "Callable[[object], None]", traced: list[str]) -> None:
    import threading

    def on_line(frame: "FrameType", event: str, _: object) -> "Any":
        if event == "line":
            note(frame.f_lineno)
        return on_line

    def on_call(frame: "FrameType", _event: str, _: object) -> "Any":
        name = frame.f_code.co_filename
        return on_line if name in traced or name in relative else None

    relative = {os.path.relpath(path) for path in traced}
    sys.settrace(on_call)
    threading.settrace(on_call)


def _note_files(notes: str, note_once: "Callable[[object], None]") -> None:
    """Notes what is done to files, for data/trees/losses.py, and what the script looks for."""
    import zlib

    channel = os.open(notes, os.O_WRONLY | os.O_APPEND)
    opened: list[Any] = []  # to be written; a new file has no inode until the next event

    def mark(path: "Any", folder: int | None, status: os.stat_result) -> str:
        start = b""
        if status.st_mode >> 12 == _FILE:
            try:
                with open(os.open(path, os.O_RDONLY, dir_fd=folder), "rb") as file:
                    start = file.read(_MARKED_BYTES)
            except PermissionError:
                pass
        return f"{status.st_ino}:{status.st_size}-{zlib.crc32(start)}"

    def on_rename(source: "Any", target: "Any", source_folder: int, folder: int) -> str | None:
        here, there = (None if each < 0 else each for each in (source_folder, folder))
        if not os.access(target, os.F_OK, dir_fd=there):
            return None
        old, new = os.lstat(target, dir_fd=there), os.lstat(source, dir_fd=here)
        if _FOLDER in (old.st_mode >> 12, new.st_mode >> 12) or old.st_nlink > 1:
            return None
        if old.st_ino == new.st_ino:
            return None
        return f"replaced:{mark(target, there, old)}:{mark(source, here, new)}"

    def on_remove(path: "Any", folder: int) -> str | None:
        old = os.lstat(path, dir_fd=None if folder < 0 else folder)
        return None if old.st_mode >> 12 == _FOLDER else f"deleted:{old.st_ino}:{old.st_nlink}"

    def on_rmdir(path: "Any", folder: int) -> str | None:
        old = os.lstat(path, dir_fd=None if folder < 0 else folder)
        return f"deleted:{old.st_ino}:1" if old.st_mode >> 12 == _FOLDER else None

    def on_open(path: "Any", mode: str | None, flags: int) -> str | None:
        if isinstance(path, int) or path == notes:
            return None
        try:
            if flags & os.O_TRUNC:
                return f"overwritten:{mark(path, None, os.stat(path))}"
        finally:
            if flags & os.O_ACCMODE:
                opened.append(os.path.abspath(path))
        if not mode or flags & os.O_CREAT:
            return None
        if os.access(path, os.R_OK):
            return f"read:{os.stat(path).st_ino}"
        on_look(path)
        return None

    def on_look(path: "Any") -> None:
        is_import = sys._getframe(2).f_code.co_filename.startswith("<frozen importlib")
        if not (is_import or isinstance(path, int)):
            note_once(f"sought:{os.fsencode(os.path.abspath(path or '.')).hex()}")

    handlers: dict[str, Callable[..., str | None]] = {
        "os.rename": on_rename,
        "os.remove": on_remove,
        "os.rmdir": on_rmdir,
        "open": on_open,
        "os.listdir": on_look,
        "os.scandir": on_look,
        # The last write must be noted before another program's calls are.
        **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn"), lambda *_: None),
    }

    def on_event(name: str, args: "tuple[Any, ...]") -> None:
        if name not in handlers:
            return
        try:
            if opened and not (name == "open" and isinstance(args[0], int)):
                path = opened.pop()
                if os.access(path, os.F_OK):
                    os.write(channel, b"wrote:%d\n" % os.stat(path).st_ino)
            if word := handlers[name](*args):
                os.write(channel, f"{word}\n".encode())
        except (OSError, ValueError):
            pass  # the call itself will fail, and say why

    sys.addaudithook(on_event)


def _show_ctimes(ctimes: dict[tuple[int, int], int]) -> None:
    """A script that names photos by their ctime must see those of the originals."""

    def showing(stat: "Any") -> "Any":
        def shown(*arguments: "Any", **options: "Any") -> "Any":
            status = stat(*arguments, **options)
            if not (time := ctimes.get((status.st_ino, status.st_mtime_ns))):
                return status
            numbers, named = status.__reduce__()[1]
            named |= {"st_ctime": time // 10**9 + time % 10**9 * 1e-9, "st_ctime_ns": time}
            return os.stat_result((*numbers[:9], time // 10**9), named)

        return shown

    class Listed:
        """Stands for what os.scandir gives, and for its entries."""

        def __init__(self, real: "Any") -> None:
            self._real = real

        def __getattr__(self, name: str) -> "Any":
            return showing(self._real.stat) if name == "stat" else getattr(self._real, name)

        def __fspath__(self) -> "Any":
            return self._real.path

        def __next__(self) -> "Listed":
            return Listed(next(self._real))

        def __iter__(self) -> "Listed":
            return self

        __enter__ = __iter__

        def __exit__(self, *_: object) -> None:
            self._real.close()

    scandir, stat = os.scandir, showing(os.stat)
    for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        abilities.add(stat)
    vars(os).update(
        stat=stat, lstat=showing(os.lstat), scandir=lambda path=None: Listed(scandir(path))
    )


def _hand_over_file_calls(helper: int) -> None:
    """The back end cannot confine these calls, so agentsm makes them: see file_calls.py."""
    try:
        identity = os.fstat(helper).st_ino
    except OSError:
        return  # a child process, for which the descriptor was closed
    real_chmod, real_utime, real_truncate = os.chmod, os.utime, os.truncate

    def ask(call: bytes, path: "Any", options: "dict[str, Any]", *numbers: int) -> bool:
        is_plain = not isinstance(path, int) and options.get("dir_fd") is None
        if not is_plain or not options.get("follow_symlinks", True):
            return False
        if os.fstat(helper).st_ino != identity:
            return False
        whole = os.path.join(os.getcwdb(), os.fsencode(path))
        os.write(helper, b"\0".join([call, whole, *(b"%d" % each for each in numbers)]))
        if code := int(os.read(helper, 16)):
            raise OSError(code, os.strerror(code), os.fspath(path))
        return True

    def chmod(path: "Any", mode: int, **options: "Any") -> None:
        if not ask(b"chmod", path, options, mode):
            real_chmod(path, mode, **options)

    def utime(path: "Any", times: "Any" = None, **options: "Any") -> None:
        nanoseconds = options.get("ns") or [round(each * 1e9) for each in times or ()]
        if not ask(b"utime", path, options, *nanoseconds):
            real_utime(path, times, **options)

    def truncate(path: "Any", length: int) -> None:
        if isinstance(path, int):
            return real_truncate(path, length)
        with open(path, "r+b") as file:
            return os.ftruncate(file.fileno(), length)

    vars(os).update(chmod=chmod, utime=utime, truncate=truncate)
