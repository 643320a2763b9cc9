"""Reads the sample data of --input. Each run of a script gets its own copy."""

import codecs
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from agent.core.checks import check_file_names
from agent.core.errors import UsageError
from agent.core.protocols import InputFile
from agent.core.text import decode, encode
from agent.data.files import MAX_MIB, read_bytes
from agent.data.folders import files_in

MAX_FILES = 2000


def read_input_files(paths: Sequence[Path], flag: str = "--input") -> dict[str, InputFile]:
    """By their names in the sandbox: a file's own, or that of its folder and then its own."""
    input_files: dict[str, InputFile] = {}
    size = 0
    for given in paths:
        before = len(input_files)
        for name, path in _files(given):
            content = read_bytes(path)
            size += len(content)
            if len(input_files) == MAX_FILES or size > MAX_MIB << 20:
                raise UsageError(
                    f"{flag} is past {MAX_FILES:,} files or {MAX_MIB} MiB; pass a smaller sample"
                )
            if name in input_files:
                raise UsageError(f"two inputs are called {name}; pass their folders instead")
            input_files[name] = InputFile(decode(content), path.stat().st_mtime)
        if len(input_files) == before:
            raise UsageError(f"{flag} {given} holds no file; put a sample in it")
    try:
        check_file_names(list(input_files))
    except ValueError as error:
        raise UsageError(f"in {flag}, {error}; rename it") from None
    return input_files


def is_utf16(file: InputFile) -> bool:
    start = encode(file.text[:64])
    even, odd = start[0::2], start[1::2]
    # With no byte order mark, Latin text shows by a NUL in every other byte, and in no others.
    is_unmarked = len(start) > 7 and ((all(even) and not any(odd)) or (all(odd) and not any(even)))
    return is_unmarked or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _files(given: Path) -> Iterator[tuple[str, Path]]:
    top = Path(os.path.abspath(given))  # noqa: PTH100 - unlike resolve, it keeps a link's name
    if str(given) == "-":
        raise UsageError("--input needs a file or a folder; save the data first")
    if not top.is_dir():
        yield top.name, given
        return
    for path in files_in(top):
        yield (top.name / path.relative_to(top)).as_posix(), path
