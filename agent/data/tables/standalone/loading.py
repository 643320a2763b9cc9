"""Puts rows into SQLite, and stops at whatever would make a total wrong."""

import re
import sqlite3
from collections.abc import Iterator
from itertools import chain, groupby, islice

from agent.data.tables.standalone.cells import Reader
from agent.data.tables.standalone.readers import Rows

TOTAL = r"\b(?:(?:grand |sub-? ?)?total[es]?|sum|summe|gesamt(?:summe)?|합계|총계|소계)\b"
TOTAL_ROW = rf"(?i)(^|\t){TOTAL}:? *(\t|$)|^\t*[^\t]*{TOTAL}[^\t]*\t[\W\d]*$"
NOT_DATA = "looks like a total or a note; delete it, or give agentsm --totals skip or keep"


def load(
    db: sqlite3.Connection,
    table: str,
    rows: Rows,
    columns: list[tuple[str, Reader]],
    totals: str = "stop",
    may_be_empty: bool = False,
) -> None:
    """`columns` are titles in the file, each with the function that reads its cells."""

    def records() -> Iterator[list[str]]:
        top = [(n, [cell.strip() for cell in row]) for n, row in islice(rows, 50)] or [(0, [])]
        start = max(range(len(top)), key=lambda n: sum(each[0] in top[n][1] for each in columns))
        line, header = top[start]
        if gone := [title for title, _ in columns if title not in header]:
            raise ValueError(f"the column {gone[0]!r} is missing; restore it")
        readers, row = [(header.index(title), read) for title, read in columns], header
        for line, row in data_rows(chain(top[start + 1 :], rows), header, totals):
            try:
                yield [read(row[place]) for place, read in readers]
            except ValueError as error:
                raise ValueError(f"line {line}: {error}; correct that cell") from None
        if row is header and not may_be_empty:
            raise ValueError("it has no rows of data; check the file")
        if totals != "keep" and "" in row and ends_in_its_sum(db, table):
            if totals == "stop":
                raise ValueError(f"line {line} {NOT_DATA}")
            db.execute(f"DELETE FROM {table} WHERE rowid = last_insert_rowid()")

    marks = ", ".join(["NULLIF(?, '')"] * len(columns))
    try:
        db.executemany(f"INSERT INTO {table} VALUES ({marks})", records())
    except (ValueError, sqlite3.IntegrityError) as error:
        raise ValueError(f"{table}: {error}") from None


def data_rows(rows: Rows, header: list[str], totals: str) -> Rows:
    names_a_total, blank = re.compile(TOTAL, re.IGNORECASE).search, -1
    for line, row in rows:
        if "" in row or len(row) != len(header) or names_a_total(row[0]):
            if not "".join(row).strip():
                blank = line
                continue
            is_note = line == blank + 1 and len(header) > 2 and not any(row[1:])
            if totals != "keep" and (is_note or re.search(TOTAL_ROW, "\t".join(row))):
                if totals == "stop":
                    raise ValueError(f"line {line} {NOT_DATA}")
                continue
            if len(row) != len(header):
                raise ValueError(f"line {line} has {len(row)} cells, not {len(header)}; correct it")
        if row != header:
            yield line, row


def ends_in_its_sum(db: sqlite3.Connection, table: str) -> bool:
    last = db.execute(f"SELECT * FROM {table} ORDER BY rowid DESC LIMIT 1")
    is_sum = "SELECT sum({0} != 0) > 3 AND abs(total({0}) - 2 * ?) < 0.005 FROM {1}"
    return any(
        db.execute(is_sum.format(column[0], table), [value]).fetchone()[0]
        for column, value in zip(last.description, last.fetchone() or (), strict=False)
        if value and not isinstance(value, str)
    )


def merge_spellings(db: sqlite3.Connection, *columns: str) -> dict[str, str]:
    """Values that differ only in case become the commonest of them in the first `table.column`."""
    db.create_function("casefold", 1, str.casefold)
    rows = {name: f"FROM {name.split('.')[0]} WHERE {name} NOT NULL" for name in columns}
    values = " UNION ".join(
        f"SELECT DISTINCT {name} COLLATE BINARY AS v {rows[name]}" for name in rows
    )
    if db.execute(f"SELECT count(*) = count(DISTINCT casefold(v)) FROM ({values})").fetchone()[0]:
        return {}  # which spares a large table the sort
    counts = " UNION ALL ".join(
        f"SELECT {name} AS value, {place} AS place, count(*) AS n, min(rowid) AS first "
        f"{rows[name]} GROUP BY {name} COLLATE BINARY"
        for place, name in enumerate(columns)
    )
    ranked = db.execute(f"SELECT * FROM ({counts}) ORDER BY casefold(value), place, -n, first")
    merged: dict[str, str] = {}
    for _, spellings in groupby((row[0] for row in ranked), str.casefold):
        usual, *others = spellings
        merged |= {other: usual for other in others if other != usual}
    db.create_function("usual", 1, merged.get)
    for table, column in (name.split(".") for name in columns if merged):
        db.execute(f"UPDATE {table} SET {column} = usual({column}) WHERE usual({column}) NOT NULL")
    return merged
