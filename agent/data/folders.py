"""Turns the files, pipes and folders that a user names into sources."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from agent.core.errors import UsageError
from agent.core.events import Emit, warning
from agent.data.files import visible_files
from agent.data.sources import Source, source_of


def files_in(folder: Path) -> Iterator[Path]:
    """Links are left out, since they may lead outside."""
    return (path for path in visible_files(folder) if not path.is_symlink())


def sources_of(given: Sequence[Path | IO[bytes]], encoding: str | None, emit: Emit) -> list[Source]:
    """A folder stands for its tables."""
    sources: list[Source] = []
    for each in given:
        if isinstance(each, Path) and each.is_dir():
            tables = _tables_in(each, emit)
            sources += [replace(source_of(path, encoding), folder=each) for path in tables]
        else:
            sources.append(source_of(each, encoding))
    paths = [Path(each.path).resolve() for each in sources]
    if twice := next((each for each in paths if paths.count(each) > 1), None):
        raise UsageError(f"{twice.name} is given twice, and would count twice; name it once")
    return sources


def _tables_in(folder: Path, emit: Emit) -> list[Path]:
    from agent.data.tables.grids import MAX_TABLES, SUFFIXES, suffix_of

    tables: list[Path] = []
    others: list[Path] = []
    for path in files_in(folder):
        if not path.name.startswith("~$"):  # Office's lock on an open file
            (tables if suffix_of(path.name) in SUFFIXES else others).append(path)
        if len(tables) > MAX_TABLES:
            raise UsageError(f"{folder} has over {MAX_TABLES} tables; pass fewer")
    if not tables:
        raise UsageError(f"{folder} holds no table; for other files, use --each '{folder}/*'")
    if others:
        more = f" and {len(others) - 3:,} more" if len(others) > 3 else ""
        emit(warning(f"not read, as no tables: {', '.join(map(str, others[:3]))}{more}"))
    return tables
