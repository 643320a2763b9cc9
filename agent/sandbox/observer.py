"""Loaded by every Python in the sandbox, before the script. It imports nothing of ours.

It sets the environment here, inside the confinement, so that a variable such as LD_PRELOAD never
reaches a program outside it. It appends what it sees to a file of notes, a word on each line.
"""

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


def start(
    notes: str, env: dict[str, str], traced: list[str], network: bool, helper: int | None
) -> None:
    for name, value in env.items():
        os.environ.setdefault(name, value)
    if "TZ" in env:
        __import__("time").tzset()
    seen: set[object] = set()

    def note(word: object) -> None:
        if word not in seen:
            seen.add(word)
            with open(notes, "ab") as file:  # noqa: PTH123
                file.write(f"{word}\n".encode())

    _note_refusals(note, network)
    if traced:
        _note_lines(note, traced)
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
        whole = os.path.join(os.getcwdb(), os.fsencode(path))  # noqa: PTH109, PTH118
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
        with open(path, "r+b") as file:  # noqa: PTH123
            return os.ftruncate(file.fileno(), length)

    vars(os).update(chmod=chmod, utime=utime, truncate=truncate)
