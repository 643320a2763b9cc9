"""The -o file of a batch, and the results in it that a second run can reuse."""

import fcntl
import json
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from agent.core.errors import UsageError

# The machine reached a verdict. Any other ending may go better next time.
_FINAL = ("success", "max_attempts", "failed", "rejected")
_START = b'{"line": '


class Results:
    """The output is in input order, so a result that has to wait is first put in FILE.partial."""

    def __init__(self, output: BinaryIO, partial: BinaryIO) -> None:
        self._output, self._partial = output, partial
        self._lock = threading.Lock()

        # The first line names this batch's jobs on the queue, so that a second start finds them.
        is_new = not partial.seek(0, os.SEEK_END)
        _append(partial, secrets.token_hex(8) if is_new else "")  # also ends a torn line
        partial.seek(0)
        self.batch_id = partial.readline().decode(errors="replace").strip()
        self._offsets = {result["key"]: at for at, result in _reusable(partial)}
        output.seek(0)
        for _, result in _reusable(output):
            if result["key"] not in self._offsets:
                self.keep(result)
        os.fsync(partial.fileno())
        output.truncate(0)

    def reused(self, key: str) -> dict[str, Any] | None:
        with self._lock:
            if key not in self._offsets:
                return None
            self._partial.seek(self._offsets.pop(key))
            result: dict[str, Any] = json.loads(self._partial.readline())
            return result

    def keep(self, result: dict[str, Any]) -> None:
        with self._lock:
            if result["status"] in _FINAL:
                self._offsets[result["key"]] = self._partial.seek(0, os.SEEK_END)
                _append(self._partial, json.dumps(result))

    def write(self, result: dict[str, Any]) -> None:
        with self._lock:
            self._offsets.pop(result["key"], None)
        _append(self._output, json.dumps(result))


@contextmanager
def open_results(path: Path) -> Iterator[Results]:
    partial_path = path.with_name(path.name + ".partial")
    try:
        with ExitStack() as stack:
            output = stack.enter_context(path.open("a+b"))
            _lock(output, path)
            _refuse_other_content(output, path)
            results = Results(output, stack.enter_context(partial_path.open("a+b")))
            yield results
            os.fsync(output.fileno())
            partial_path.unlink()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}; fix that and run again") from None


def _lock(file: BinaryIO, path: Path) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(f"another batch is writing {path}; wait for it, or change -o") from None


def _refuse_other_content(file: BinaryIO, path: Path) -> None:
    file.seek(0)
    first = next((row for row in file if row.strip()), b"").strip()
    if not _START.startswith(first[: len(_START)]) and not _result_in(first):
        raise UsageError(f"{path} holds something other than batch results; change -o")


def _result_in(row: bytes) -> dict[str, Any] | None:
    try:
        result = json.loads(row)
    except ValueError:
        return None
    return result if isinstance(result, dict) and {"key", "status"} <= result.keys() else None


def _reusable(file: BinaryIO) -> Iterator[tuple[int, dict[str, Any]]]:
    at = file.tell()
    for row in file:
        if (result := _result_in(row)) and result["status"] in _FINAL:
            yield at, result
        at += len(row)


def _append(file: BinaryIO, row: str) -> None:
    file.seek(0, os.SEEK_END)
    file.write(row.encode() + b"\n")
    file.flush()
