"""Questions on tables: the files that they are asked on, and whether an answer is right."""

import base64
import csv
import io
import math
import re
import sqlite3
import unicodedata
from contextlib import closing, suppress
from itertools import permutations
from typing import Any

_MAX_PERMUTED = 5  # columns
_BUILDING = {
    *(sqlite3.SQLITE_CREATE_TABLE, sqlite3.SQLITE_CREATE_INDEX, sqlite3.SQLITE_REINDEX),
    *(sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_READ, sqlite3.SQLITE_SELECT),
    *(sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_DELETE),
}


def files_of(fields: dict[str, Any]) -> dict[str, Any]:
    """As a request carries them."""
    if "csv" in fields:
        return {"data.csv": fields["csv"]}
    with closing(sqlite3.connect(":memory:")) as db:
        # A dump could otherwise ATTACH, and so write any file.
        db.set_authorizer(lambda action, *_: 0 if action in _BUILDING else sqlite3.SQLITE_IGNORE)
        db.executescript(fields["sql"])
        db.set_authorizer(None)
        return {"data.sqlite": {"base64": base64.b64encode(db.serialize()).decode()}}


def is_right(answer: str, fields: dict[str, Any]) -> bool:
    """`answer` is a bare value, or CSV with or without a header."""
    readings = [[[answer]]]
    if "\n" in answer.strip():
        rows = [row or [""] for row in csv.reader(io.StringIO(answer))]
        readings += [rows, rows[1:]]
    check = _has_the_values if "csv" in fields else _has_the_rows
    return any(check(rows, fields) for rows in readings)


def _has_the_rows(rows: list[list[str]], fields: dict[str, Any]) -> bool:
    """The columns may be in any order."""
    wanted = [tuple(map(_plain, row)) for row in fields["answer"]]
    if not wanted or {*map(len, rows)} != {width := len(wanted[0])}:
        return not rows and not wanted
    arrange: Any = list if fields.get("ordered") else sorted
    orders = permutations(range(width)) if width <= _MAX_PERMUTED else [tuple(range(width))]
    tables = ([tuple(_plain(row[n]) for n in order) for row in rows] for order in orders)
    return any(arrange(each) == arrange(wanted) for each in tables)


def _has_the_values(rows: list[list[str]], fields: dict[str, Any]) -> bool:
    """As WikiTableQuestions is scored: the same set, without accents or notes in brackets."""
    given = {_without_notes(cell) for row in rows for cell in row}
    spellings = zip(fields["answer"], fields.get("answer_canon") or fields["answer"], strict=True)
    wanted = [{*map(_without_notes, each)} for each in spellings]
    return len(given) == len(wanted) and all(each & given for each in wanted)


def _plain(value: Any) -> str:
    text = re.sub(r"^'(?=[-=+@])", "", "" if value is None else str(value)).strip().casefold()
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return f"{number:.9g}"
    return text


def _without_notes(value: Any) -> str:
    letters = unicodedata.normalize("NFKD", re.sub("[\u2010-\u2015\u2212]", "-", str(value)))
    text = " ".join("".join(each for each in letters if not unicodedata.combining(each)).split())
    return _plain(
        re.sub(r"(?<=.)( \([^)]*\)|\[[^\]]*\]|[*†‡#+])+$", "", text).strip('"').rstrip(".")
    )
