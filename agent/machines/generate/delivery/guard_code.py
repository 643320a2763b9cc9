"""Copied into a delivered script, to stop it on data that does not fit."""

import atexit
import csv
import io
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TextIO


def open_again(path: str | Path) -> TextIO:
    return Path(path).open(encoding="utf-8-sig", errors="replace", newline="")


def read_stdin_again() -> TextIO:
    data = sys.stdin.buffer.read()
    sys.stdin = io.TextIOWrapper(io.BytesIO(data), sys.stdin.encoding, sys.stdin.errors)
    return io.StringIO(data.decode("utf-8-sig", "replace"), newline="")


def as_a_file(path: str) -> str:
    """A pipe can be read only once, so it is copied."""
    if Path(path).is_file():
        return path
    descriptor, copy = tempfile.mkstemp()
    atexit.register(os.unlink, copy)
    with Path(path).open("rb") as pipe, os.fdopen(descriptor, "wb") as file:
        shutil.copyfileobj(pipe, file)
    return copy


def check_table(
    file: TextIO,
    name: str,
    columns: dict[str, int | None],
    delimiter: str = ",",
    may_be_ragged: bool = False,
    may_be_empty: bool = False,
) -> None:
    """A column with a number must be in that place, counting from 1."""
    with file:
        reader = csv.reader(file, delimiter=delimiter)
        rows = (row for row in reader if "".join(row).strip())
        header = [title.strip().lower() for title in next(rows, [])]
        for title, place in columns.items():
            if title.lower() not in (header[place - 1 : place] if place else header):
                sys.exit(f"{name}: the column {title!r} is missing, or has moved")
        has_rows = False
        for row in rows:
            has_rows = True
            if len(row) != len(header) and not may_be_ragged:
                cells = f"{len(row)} cells, not {len(header)}"
                sys.exit(f"{name}: line {reader.line_num} has {cells}")
    if not has_rows and not may_be_empty:
        sys.exit(f"{name}: it has no rows of data")


def check_lines(file: TextIO, name: str, pattern: str) -> None:
    with file:
        for number, line in enumerate(file, 1):
            if line.strip() and not re.search(pattern, line.strip()):
                sys.exit(f"{name}: line {number} is not in the expected format")
