"""The -o file of a batch, and the results in it that a second run can reuse."""

import fcntl
import filecmp
import json
import os
import re
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from agent.batch.lines import Line
from agent.core.errors import UsageError
from agent.store.replaced import keep_copy, offer_to_undo

# The machine reached a verdict. Any other ending may go better next time.
_FINAL = ("success", "max_attempts", "failed", "rejected")
_START = b'{"line": '
_BATCH_ID = b"[0-9a-f]{1,16}"


class Results:
    """The output is in input order, so a result that has to wait is first put in FILE.partial.

    Accepted results that no line asks for, or that now fail a check, go to FILE.earlier.
    They come back from there.
    """

    def __init__(self, output: BinaryIO, partial: BinaryIO, earlier: Path) -> None:
        self._output, self._partial, self.earlier = output, partial, earlier
        self._lock = threading.Lock()
        self._by_key: dict[str, int] = {}  # places in FILE.partial
        self._by_work: dict[str, int] = {}
        self._accepted: set[str | None] = set()  # by work
        self._unasked: dict[str, int] = {}  # of accepted results, by key

        # The first line names this batch's runs, so that a second start finds them.
        is_new = not partial.seek(0, os.SEEK_END)
        _append(partial, secrets.token_hex(8) if is_new else "")  # also ends a torn line
        partial.seek(0)
        self.batch_id = partial.readline().decode(errors="replace").strip()
        for at, result in _results_in(partial):
            self._note(at, result)
        output.seek(0)
        self._take_from(output)
        with suppress(FileNotFoundError), earlier.open("rb") as file:
            self._take_from(file)
        os.fsync(partial.fileno())
        output.truncate(0)

    def find(self, line: Line) -> dict[str, Any] | None:
        """An accepted result stands under any limits, and any other only under the same."""
        with self._lock:
            result = self._at(self._by_key.get(line.key or ""))
            if not (result and result["status"] in _FINAL):
                result = self._at(self._by_work.get(line.work or ""))
                if not (result and result["status"] == "success"):
                    return None
            return result

    def use(self, result: dict[str, Any]) -> None:
        """An accepted result that is never used is set aside."""
        if result["status"] == "success":
            with self._lock:
                self._unasked.pop(result["key"], None)

    def run_to_go_on_with(self, line: Line) -> str | None:
        with self._lock:
            result = self._at(self._by_work.get(line.work or ""))
        return result.get("run_id") if result else None

    def keep(self, result: dict[str, Any]) -> None:
        with self._lock:
            at = self._partial.seek(0, os.SEEK_END)
            _append(self._partial, json.dumps(result))
            self._note(at, result)

    def write(self, result: dict[str, Any]) -> None:
        self.use(result)
        _append(self._output, json.dumps(result))

    def set_aside(self) -> int:
        """Call it once every line is written. Returns how many results FILE.earlier holds."""
        if not self._unasked:
            self.earlier.unlink(missing_ok=True)
            return 0
        # FILE.partial still has them all, should this be cut short.
        with self.earlier.open("wb") as file:
            for at in self._unasked.values():
                _append(file, json.dumps(self._at(at)))
            os.fsync(file.fileno())
        return len(self._unasked)

    def _take_from(self, file: BinaryIO) -> None:
        for _, result in _results_in(file):
            known = self._at(self._by_key.get(result["key"]))
            if not known or (result["status"] == "success" != known["status"]):
                self.keep(result)

    def _note(self, at: int, result: dict[str, Any]) -> None:
        self._by_key[result["key"]] = at
        if result["status"] == "success":
            self._unasked[result["key"]] = at
            self._accepted.add(result.get("work"))
        if (work := result.get("work")) and (
            result["status"] == "success" or work not in self._accepted
        ):
            self._by_work[work] = at

    def _at(self, place: int | None) -> dict[str, Any] | None:
        if place is None:
            return None
        self._partial.seek(place)
        return _result_in(self._partial.readline())


def holds_results(path: Path) -> bool:
    """An empty file does, since a batch may be killed before its first result."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _START.startswith(file.read(len(_START)))
    return False


def files_of_results(path: Path) -> list[Path]:
    return [path, Path(f"{path}.partial"), Path(f"{path}.earlier")]


@contextmanager
def open_results(path: Path, say: Callable[[str], None]) -> Iterator[Results]:
    _, partial_path, earlier = files_of_results(path)
    try:
        with ExitStack() as stack:
            output = stack.enter_context(path.open("a+b"))
            _lock(output, path)
            _refuse_other_content(path)
            _refuse_other_content(earlier)
            _refuse_other_content(partial_path, after=_BATCH_ID)
            copy = keep_copy(path) if path.stat().st_size else None
            partial = stack.enter_context(partial_path.open("a+b"))
            if copy:  # however the batch ends
                stack.callback(_name_the_copy, path, copy, say)
            yield Results(output, partial, earlier)
            os.fsync(output.fileno())
            partial_path.unlink()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}; fix that and run again") from None


def _name_the_copy(path: Path, copy: Path, say: Callable[[str], None]) -> None:
    if filecmp.cmp(copy, path, shallow=False):
        shutil.rmtree(copy.parent)
    else:
        offer_to_undo(path, copy)
        say(f"the old {path.name} is {copy}")


def _lock(file: BinaryIO, path: Path) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(f"another batch is writing {path}; wait for it, or change -o") from None


def _refuse_other_content(path: Path, after: bytes = b"") -> None:
    """`after` is the pattern of a line that may come first."""
    first = b""
    with suppress(FileNotFoundError), path.open("rb") as file:
        rows = (row.strip() for row in file)
        first = next((row for row in rows if row and not re.fullmatch(after, row)), b"")
    if not _START.startswith(first[: len(_START)]) and not _result_in(first):
        raise UsageError(f"{path} holds something other than batch results; change -o")


def _result_in(row: bytes) -> dict[str, Any] | None:
    try:
        result = json.loads(row)
    except ValueError:
        return None
    return result if isinstance(result, dict) and {"key", "status"} <= result.keys() else None


def _results_in(file: BinaryIO) -> Iterator[tuple[int, dict[str, Any]]]:
    at = file.tell()
    for row in file:
        if (result := _result_in(row)) and result["key"]:
            yield at, result
        at += len(row)


def _append(file: BinaryIO, row: str) -> None:
    file.seek(0, os.SEEK_END)
    file.write(row.encode() + b"\n")
    file.flush()
