"""Finds the tables in a file, and how each is laid out: its reader, separator and header."""

import csv
import gzip
import json
import re
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

from agent.core.errors import UsageError
from agent.core.text import one_line
from agent.data.files import MAX_MIB
from agent.data.sources import Source
from agent.data.tables.standalone import readers
from agent.data.tables.standalone.readers import Rows

_DELIMITED = (".csv", ".tsv", ".tab")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON_LINES = (".jsonl", ".ndjson")
_DATABASES = (".db", ".sqlite", ".sqlite3")
SUFFIXES = (*_DELIMITED, *_WORKBOOKS, *_JSON_LINES, *_DATABASES, ".json", ".parquet")
MAX_TABLES = 200
_TOP_ROWS = 40
_VALUE = re.compile(r"\W{0,3}\d[\d\W]*")  # a number, an amount, a date or a time
_YEAR = re.compile(r"(19|20)\d\d(-\d\d(-\d\d)?)?")


@dataclass(frozen=True)
class Grid:
    """One table of a file, as rows of text."""

    name: str
    source: Source
    path: Path
    reader: Callable[..., Rows]
    options: dict[str, Any] = field(default_factory=dict)
    titles: Sequence[str] = ()
    header_line: int = 0
    has_own_titles: bool = True  # False: `titles` stand in for its header, which may be missing
    primary_key: Sequence[str] = ()
    references: dict[str, tuple[str, str | None]] = field(default_factory=dict)

    @property
    def is_typed(self) -> bool:
        """Whether its numbers are stored as numbers, so that 1.250 has only one meaning."""
        return self.reader is not readers.csv_rows

    @property
    def is_a_report(self) -> bool:
        """Whether people lay it out, with titles and totals."""
        return self.reader in (readers.csv_rows, readers.sheet_rows)

    @property
    def label(self) -> str:
        part = self.options.get("sheet") or self.options.get("table") or self.options.get("key")
        return f"{self.source.name} ({part})" if part else self.source.name

    def rows(self) -> Rows:
        """The titles, and then all below them."""
        rows = self.reader(str(self.path), **self.options)
        return readers.with_header(rows, [*self.titles], self.header_line)


@contextmanager
def naming(source: Source, label: str = "") -> Iterator[None]:
    """Turns whatever a reader raises into a line that names the file."""
    try:
        yield
    except UnicodeError:
        raise source.not_decodable() from None
    except ValueError as error:
        cause = one_line(str(error))
        fix = "" if "; " in cause else "; check the file"
        raise UsageError(f"{label or source.name}: {cause}{fix}") from None
    except (OSError, EOFError, zlib.error, sqlite3.Error, RecursionError) as error:
        raise UsageError(f"cannot read {source.name} ({error}); check the file") from None


def suffix_of(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def find_grids(source: Source, path: Path, words: set[str]) -> list[Grid]:
    """Nothing if it holds no table. `path` has its bytes, and `words` are the request's."""
    suffix, start = suffix_of(source.name), source.start(16)
    stem = PurePath(re.sub(r"(?i)\.gz$", "", source.name)).stem.removeprefix("the ")
    with naming(source):
        if start == b"SQLite format 3\0":
            return _of_database(source, path)
        if start.startswith(b"PAR1"):
            return _with_first_row(Grid(stem, source, path, readers.parquet_rows))
        if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
            return _of_workbook(source, path)
        if suffix in (*_DATABASES, ".parquet", ".xlsx", ".ods"):
            raise ValueError(f"it is no {suffix} file inside; save it again")
        options: dict[str, Any] = {"encoding": source.encoding}
        if source.is_zipped:
            options["opener"] = gzip.open
        grid, text = Grid(stem, source, path, readers.csv_rows, options), next(source.texts())
        if suffix in (".json", *_JSON_LINES) or (not suffix and text.lstrip()[:1] in ("[", "{")):
            return _of_json(grid, text, suffix)
        if not (delimiter := delimiter_of(text, suffix, words)):
            return []
        return _with_header(replace(grid, options=options | {"delimiter": delimiter}))


def delimiter_of(text: str, suffix: str, words: set[str]) -> str | None:
    """None if the text is no table. Prose and logs have commas too, so the name counts."""
    is_named = suffix in (*_DELIMITED, ".xls") or (not suffix and bool(words & {"csv", "tsv"}))
    if not is_named and suffix not in ("", ".txt", ".dat"):
        return None
    lines = text[:200_000].splitlines(keepends=True)[:200]

    def top(delimiter: str) -> list[list[str]]:
        try:
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            return [*islice((row for row in rows if "".join(row).strip()), _TOP_ROWS)]
        except csv.Error:
            return []

    def evenness(rows: list[list[str]]) -> float:
        """The share of rows with the usual width. Among equals, the header decides."""
        if not rows or (width := _usual_width(rows)) < 2:
            return 0
        even = [row for row in rows if len(row) == width]
        return len(even) / len(rows) + (0 if any(map(_VALUE.fullmatch, even[0])) else 0.01)

    best = max("\t;,|", key=lambda each: evenness(top(each)))
    share = evenness(rows := top(best))
    if is_named and suffix:
        return best if share else "\t" if suffix == ".tsv" else ","
    if share < 0.6 or is_named:
        return best if share and is_named else None
    header, *others = rows[_header_place(rows) :]
    named = {cell.strip().lower() for cell in header if len(cell) > 1}
    is_header = all(len(cell.split()) < 5 and not _VALUE.match(cell) for cell in header)
    has_numbers = any(
        all(_VALUE.fullmatch(cell) for cell in column if cell) and any(column)
        for column in zip(*(row for row in others if len(row) == len(header)), strict=True)
    )
    return best if is_header and others and (has_numbers or named & words) else None


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width > 1))


def _header_place(rows: list[list[str]]) -> int:
    """Titles above a table fill few cells."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    width, fullest = _usual_width(rows), max(filled)
    for place, row in enumerate(rows):
        # A header may leave its corner blank.
        is_full = filled[place] * 2 > fullest or (not row[0].strip() and row[-1].strip())
        if is_full and (len(row) >= width or filled[place] > 2):
            return place
    return 0


def is_headerless(first: list[str], others: list[list[str]]) -> bool:
    """A header has words where the rows below have numbers. Years and months can be titles."""
    tops = [
        cell.strip()
        for cell, *below in zip(first, *(r for r in others if len(r) == len(first)), strict=True)
        if any(below) and all(_VALUE.fullmatch(each.strip()) for each in below if each.strip())
    ]
    if not tops or not all(map(_VALUE.fullmatch, tops)):
        return False
    return not (len(tops) > 1 and all(map(_YEAR.fullmatch, tops)) and tops == sorted(set(tops)))


def _with_header(grid: Grid) -> list[Grid]:
    rows = grid.reader(str(grid.path), **grid.options)
    top = [*islice((each for each in rows if "".join(each[1]).strip()), _TOP_ROWS)]
    if not top:
        return []
    (line, first), *below = top[_header_place([row for _, row in top]) :]
    others, titles = [row for _, row in below], [cell.strip() for cell in first]
    if is_headerless(first, others):
        line, titles = line - 1, [""] * len(first)
    # Some programs end the header with a separator, or every row but the header.
    if len(widths := set(map(len, others))) == 1:
        width, shared = min(widths), min(*widths, len(titles))
        if not any(cell for row in (titles, *others) for cell in row[shared:]):
            titles = [*titles, *[""] * width][:width]
    distinct = _distinct(titles)
    is_same = len(titles) == len(first) and any(titles) and top[0][0] + _TOP_ROWS > line
    has_own = is_same and all(a == b for a, b in zip(titles, distinct, strict=True) if a)
    return [replace(grid, titles=distinct, header_line=line, has_own_titles=has_own)]


def _distinct(titles: list[str]) -> list[str]:
    named: list[str] = []
    for place, title in enumerate(titles, 1):
        named.append(title if title and title not in named else f"{title or 'column'}_{place}")
    return named


def _with_first_row(grid: Grid) -> list[Grid]:
    _, titles = next(grid.reader(str(grid.path), **grid.options))
    return [replace(grid, titles=_distinct([each.strip() for each in titles]))] if titles else []


def _of_workbook(source: Source, path: Path) -> list[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        with source.open() as file:
            sheets = CalamineWorkbook.from_filelike(file).sheets_metadata
    except CalamineError as error:
        raise ValueError(f"it is no readable workbook ({error}); save it as xlsx") from None
    return [
        grid
        for each in sheets
        if each.typ == SheetTypeEnum.WorkSheet
        for grid in _with_header(
            Grid(each.name, source, path, readers.sheet_rows, {"sheet": each.name})
        )
    ]


def _of_database(source: Source, path: Path) -> list[Grid]:
    grids = []
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage"
        for (name,) in db.execute(f"{tables} AND name NOT GLOB 'sqlite_*'").fetchall():
            keys = db.execute("SELECT name FROM pragma_table_info(?) WHERE pk", [name]).fetchall()
            links = db.execute(
                'SELECT "from", "table", "to" FROM pragma_foreign_key_list(?)', [name]
            )
            grid = Grid(name, source, path, readers.sqlite_rows, {"table": name})
            references = {column: (table, to) for column, table, to in links}
            keyed = replace(grid, primary_key=[key for (key,) in keys], references=references)
            grids += _with_first_row(keyed)
    return grids


def _of_json(grid: Grid, start: str, suffix: str) -> list[Grid]:
    first, _, rest = start.strip().partition("\n")
    if suffix in _JSON_LINES or (rest.strip() and _is_an_object(first)):
        lines = replace(grid, reader=readers.json_lines_rows)
        return _with_first_row(lines) if _is_an_object(first) else []
    text, more = grid.source.for_programs()
    if more and suffix:
        raise ValueError(f"it is larger than {MAX_MIB} MiB; save it as JSON Lines")
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        if not suffix:
            return []
        raise ValueError(f"line {error.lineno} is not JSON ({error.msg}); correct it") from None
    grids = []
    for key, records in value.items() if isinstance(value, dict) else [("", value)]:
        if records and isinstance(records, list) and all(isinstance(r, dict) for r in records):
            options = grid.options | ({"key": key} if key else {})
            found = replace(grid, name=key or grid.name, reader=readers.json_rows, options=options)
            grids += _with_first_row(found)
    return grids


def _is_an_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False
