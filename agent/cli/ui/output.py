"""Where results and errors go."""

import csv
import io
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from agent.core.errors import UsageError
from agent.core.text import as_output, decode, encode, printable

_SHEBANG = "#!/usr/bin/env python3\n"
_MAX_ROWS = 1000  # more are slow to lay out


def print_error(message: str) -> None:
    print(f"error: {printable(' '.join(message.splitlines()))}", file=sys.stderr, flush=True)


def print_result(result: str, *, is_table: bool = False) -> None:
    """Byte for byte, unless a terminal would act on it. There, CSV is laid out as a table."""
    text = as_output(result)
    if sys.stdout.isatty():
        text = printable(text)
        text = _as_table(text) if is_table and text.count("\n") <= _MAX_ROWS else text
    _write_stdout(encode(text))


def _as_table(text: str) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    header, *rows = csv.reader(io.StringIO(text))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title, *cells in zip(header, *rows, strict=True):
        is_numbers = all(re.fullmatch(r"[-\d.]*", cell) for cell in cells)
        table.add_column(Text(title), justify="right" if is_numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    with (console := Console()).capture() as captured:
        console.print(table)
    return captured.get()


def print_json(value: object) -> None:
    _write_stdout(json.dumps(value).encode() + b"\n")


def _write_stdout(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Or Python would try the same flush again at exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise UsageError(f"cannot write to stdout: {error.strerror}; use -o") from None


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """For a user's own code and the programs that it starts, since stdout is for the result."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def check_destination(path: Path, flag: str = "-o") -> None:
    """Before the run, so that minutes of work don't end in a typo."""
    if os.path.isdir(path):  # noqa: PTH112 - unlike Path's, it raises nothing
        raise UsageError(f"{flag} {path} is a folder; name a file")
    if is_stream(path):
        return
    folder = path.resolve().parent
    if not os.access(folder, os.W_OK) or not folder.is_dir():
        raise UsageError(f"cannot write to {folder}; create it, or choose another {flag}")
    if os.access(path, os.F_OK) and not os.access(path, os.W_OK):
        raise UsageError(f"{path} is read-only; choose another {flag}")


def check_second_destination(path: Path, flag: str, output: Path | None) -> None:
    if str(path) == "-" or (output and path.resolve() == output.resolve()):
        raise UsageError(f"{flag} needs a file of its own; name another")
    check_destination(path, flag)


def is_stream(path: Path) -> bool:
    return str(path).startswith(("/dev/std", "/dev/fd/")) or (
        os.access(path, os.F_OK) and not path.is_file()
    )


def write_result(
    path: Path, result: str | bytes, executable: bool, run_id: str | None = None
) -> str:
    """Replaces the file in one step, keeps a copy of the old one, and returns a line to show."""
    from agent.store.replaced import keep_copy, offer_to_undo

    text = as_output(result) if isinstance(result, str) else decode(result)
    if executable and not text.startswith("#!"):
        text = _SHEBANG + text
    if is_stream(path):
        with path.open("ab") as stream:
            stream.write(encode(text))
        return f"wrote {path.name}"
    target = path.resolve()
    is_lost = target.exists() and target.read_bytes() not in (b"", encode(text))
    copy = keep_copy(target) if is_lost else None
    os.umask(umask := os.umask(0))
    mode = target.stat().st_mode & 0o777 if target.exists() else 0o666 & ~umask
    if executable:
        mode |= (mode & 0o444) >> 2
    descriptor, temporary = tempfile.mkstemp(prefix=".agentsm-", dir=target.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(encode(text))
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(temporary).replace(target)
    finally:
        Path(temporary).unlink(missing_ok=True)
    if not copy:
        return f"wrote {path.name}"
    offer_to_undo(target, copy, run_id)
    return f"wrote {path.name}; the old one is {copy}"


def cannot_write(path: Path, error: OSError) -> str:
    """The fault may be where the old file was to be kept."""
    is_elsewhere = error.filename and Path(error.filename).parent != path.resolve().parent
    return f"cannot write {error.filename if is_elsewhere else path.name}: {error.strerror}"
