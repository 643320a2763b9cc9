"""A reader for each format. It gives every row as texts, with its line or number."""

import csv
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

Rows = Iterator[tuple[int, list[str]]]


def csv_rows(
    path: Any, delimiter: str = ",", encoding: str = "utf-8-sig", opener: Any = open
) -> Rows:
    csv.field_size_limit(1 << 26)
    with opener(path, "rt", encoding=encoding, newline="") as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                yield reader.line_num, row
        except csv.Error as error:
            raise ValueError(f"line {reader.line_num}: {error}; check the quotes") from None


def sheet_rows(path: str, sheet: str) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with Path(path).open("rb") as file:
            cells = CalamineWorkbook.from_filelike(file).get_sheet_by_name(sheet)
    except CalamineError as error:
        raise ValueError(f"has no readable sheet {sheet!r} ({error}); check it") from None
    for line, row in enumerate(cells.to_python(skip_empty_area=False), 1):
        yield line, [*map(as_text, row)]


def parquet_rows(path: str) -> Rows:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        yield 0, file.schema_arrow.names
        records = (record for batch in file.iter_batches(5000) for record in batch.to_pylist())
        for number, record in enumerate(records, 1):
            yield number, [*map(as_text, record.values())]


def sqlite_rows(path: str, table: str) -> Rows:
    with closing(sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro", uri=True)) as db:
        rows = db.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
        yield 0, [column[0] for column in rows.description]
        for number, row in enumerate(rows, 1):
            yield number, [*map(as_text, row)]


def json_rows(path: Any, key: str = "", encoding: str = "utf-8-sig", opener: Any = open) -> Rows:
    with opener(path, "rt", encoding=encoding) as file:
        records = json.load(file)
    if key and isinstance(records, dict):
        records = records.get(key)
    if not isinstance(records, list):
        raise ValueError(f"has no list of {key or 'records'}; check the file")
    yield from record_rows(lambda: enumerate(records, 1))


def json_lines_rows(path: Any, encoding: str = "utf-8-sig", opener: Any = open) -> Rows:
    def records() -> Iterator[tuple[int, Any]]:
        with opener(path, "rt", encoding=encoding) as file:
            for line, text in enumerate(file, 1):
                try:
                    if text.strip():
                        yield line, json.loads(text)
                except json.JSONDecodeError as error:
                    raise ValueError(f"line {line} is not JSON ({error.msg}); correct it") from None

    yield from record_rows(records)


def record_rows(records: Any) -> Rows:
    """`records` is called twice, since a key may first appear in the last one."""
    titles = [*{title: None for line, record in records() for title in flat(record, line)}]
    yield 0, titles
    for line, record in records():
        cells = flat(record, line)
        yield line, [cells.get(title, "") for title in titles]


def flat(record: Any, line: int, prefix: str = "") -> dict[str, str]:
    if not isinstance(record, dict):
        raise ValueError(f"record {line} is no JSON object; remove it")
    cells: dict[str, str] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            cells |= flat(value, line, f"{prefix}{key}.")
        else:
            cells[f"{prefix}{key}".strip()] = as_text(value)
    return cells


def as_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if str(value) == "nan" else str(value).removesuffix(".0")
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def with_header(rows: Rows, titles: list[str], after: int = 0) -> Rows:
    """Where a file's own header is missing, or has blank or repeated titles."""
    yield after, titles
    yield from (each for each in rows if each[0] > after)


def sheet_names(path: str) -> list[str]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with Path(path).open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        return [name for name in book.sheet_names if book.get_sheet_by_name(name).height]
    except CalamineError as error:
        raise ValueError(f"{path} is no readable workbook ({error}); check it") from None


def files_in(paths: Any, pattern: str) -> list[str]:
    """A folder stands for its files, apart from hidden ones and Office's lock files."""
    found = [sorted(p.rglob(pattern)) if p.is_dir() else [p] for p in map(Path, paths)]
    files = [str(p) for some in found for p in some if not p.name.startswith((".", "~$"))]
    if not files:
        raise ValueError(f"there is no file like {pattern}; check the path")
    return files
