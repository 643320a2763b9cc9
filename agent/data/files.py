"""Reads the files that users name."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from agent.core.errors import UsageError
from agent.data.destinations import refuse_destination

MAX_MIB = 64


def read_text(path: Path) -> str:
    return as_text(read_bytes(path), str(path))


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}; check the path") from None


def visible_files(folder: Path) -> Iterator[Path]:
    """At any depth, but not hidden ones, such as `.env` or the `._` files that macOS adds."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, paths)


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    if not folder.is_dir():
        raise UsageError(f"{folder} is no folder; check the path")
    paths = sorted(path for path in visible_files(folder) if path.suffix.lower() in suffixes)
    if not paths:
        raise UsageError(f"{folder} holds no {' or '.join(suffixes)} file; check the path")
    return paths


def read_stream(stream: IO[bytes], name: str) -> bytes:
    refuse_destination(stream, name)
    data = stream.read((MAX_MIB << 20) + 1)
    if len(data) > MAX_MIB << 20:
        raise UsageError(f"{name} is larger than {MAX_MIB} MiB; pass a part of it")
    return data


def as_text(data: bytes, name: str, newline: str | None = None) -> str:
    """`newline` is as for `open`."""
    # UTF-16 text would otherwise pass for UTF-8 with NULs in it, and quietly match nothing.
    if b"\0" in data:
        raise UsageError(f"{name} is UTF-16 or binary; save it as UTF-8 text")
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=newline).read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{name} line {line} is not UTF-8; save the file as UTF-8") from None
