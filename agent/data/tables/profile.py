"""What a model is told of the tables: facts about whole columns, and the values that it needs."""

import re
import sqlite3
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from agent.data.tables.columns import MAX_VALUES, Column
from agent.data.tables.database import FILE_COLUMN, Database
from agent.data.tables.standalone.writing import written
from agent.data.tables.table import Table

_FEW = 8  # values
_ROOM = 110  # characters, for all the values of a column
_MAX_MENTIONS = 8
_PROFILES: WeakKeyDictionary[Database, list[dict[str, Any]]] = WeakKeyDictionary()


def profile(database: Database) -> list[dict[str, Any]]:
    """Tables with the same columns are described once, as their view."""
    alike = {each.name for tables in database.views.values() for each in tables}
    named = [*database.views.items()]
    named += [(each.name, [each]) for each in database.tables if each.name not in alike]
    if database not in _PROFILES:
        with database.connect() as db:
            _PROFILES[database] = [_table(db, name, some, len(named) == 1) for name, some in named]
    return _PROFILES[database]


def _table(
    db: sqlite3.Connection, name: str, tables: list[Table], is_alone: bool
) -> dict[str, Any]:
    columns = [_column(db, name, tables, column) for column in tables[0].own_columns]
    parts = [each.name for each in tables] if len(tables) > 1 else []
    if parts:
        files = [literal(each.grid.name) for each in tables]
        columns.append(_facts(FILE_COLUMN, "TEXT") | {"values": files[:_FEW]})
    return {
        "name": name,
        "rows": tables[0].rows // len(tables[0].grids) + sum(each.rows for each in tables[1:]),
        "columns": columns,
        "parts": parts,
        "is_listed": is_alone and tables[0].grid.is_a_report and not parts,
    }


def _facts(name: str, kind: str) -> dict[str, Any]:
    flags = dict.fromkeys(("is_key", "references", "range", "sum", "gaps", "is_whole"))
    return {"name": name, "type": kind, "values": [], **flags}


def _column(
    db: sqlite3.Connection, name: str, tables: list[Table], column: Column
) -> dict[str, Any]:
    facts, c = _facts(column.name, column.type), column.name
    facts["is_key"] = [*tables[0].grid.primary_key] == [column.title]
    facts["references"] = column.references
    summary = f"SELECT count(*) - count({c}), min({c}), max({c}), total({c}) FROM {name}"
    facts["gaps"], least, most, total = db.execute(summary).fetchone()
    if column.kind != "text":
        facts["range"] = None if least is None else [literal(least), literal(most)]
        facts["sum"] = written(total) if column.kind == "number" else None
        return facts
    first = db.execute(f"SELECT DISTINCT {c} FROM {name} WHERE {c} NOT NULL LIMIT {_FEW + 1}")
    known = {value.casefold(): value for (value,) in first}
    for value in (v for t in tables for each in t.columns if each.name == c for v in each.values):
        if len(known) <= _FEW:  # from the other examples
            known.setdefault(value.casefold(), value)
    values = [*map(literal, known.values())]
    facts["is_whole"] = (
        len(values) <= _FEW and len("".join(values)) <= _ROOM and not column.is_unique
    )
    facts["values"] = (
        values if facts["is_whole"] else values[: 1 if len("".join(values[:2])) > 30 else 2]
    )
    return facts


def literal(value: Any) -> str:
    """As SQL writes it, on one line. A long text is cut."""
    if not isinstance(value, str):
        return written(value)
    text = " ".join(value.split())
    return "'{}'".format((text if len(text) <= 60 else f"{text[:60]}…").replace("'", "''"))


def mentions(database: Database, question: str) -> list[str]:
    """Conditions that hold a value which the question names, whole or in part."""
    return [
        f"{f'{table}.' if len(database.tables) > 1 else ''}{column} = {literal(value)}"
        for table, column, value in named_values(database, question, whole=False)
    ]


def named_values(database: Database, question: str, whole: bool) -> list[tuple[str, str, str]]:
    """Each with its table and column, the best matches first."""
    asked = f" {_words(question)} "
    names = {*_words(" ".join(database.names).replace("_", " ")).split()}
    found: dict[tuple[str, str, str], int] = {}
    for table in database.tables:
        for column in (each for each in table.columns if each.kind == "text"):
            matches = {
                value: length
                for value in _values(database, table, column, asked)
                if (length := _match(_words(value), asked, names))
            }
            best = [each for each in matches if matches[each] >= min(100, max(matches.values()))]
            for value in best[:3] if len(best) <= 3 or matches[best[0]] >= 100 else ():
                if matches[value] >= 100 or not whole:
                    found[table.name, column.name, value] = matches[value]
    return sorted(found, key=lambda each: -found[each])[:_MAX_MENTIONS]


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _values(database: Database, table: Table, column: Column, asked: str) -> Iterator[str]:
    merged = {other for some in database.merged.values() for other in some}
    yield from (each for each in column.values if each not in merged)
    if len(column.values) >= MAX_VALUES - 1:
        named = (
            f"SELECT DISTINCT {column.name} FROM {table.name} WHERE instr(?, lower({column.name}))"
        )
        with database.connect() as db:
            yield from (value for (value,) in db.execute(f"{named} LIMIT 50", [asked]))


def _match(value: str, asked: str, names: set[str]) -> int:
    """Over 100 if all of the value is in the question, or else the length of its words that are."""
    if len(value) > 1 and value not in names and f" {value} " in asked:
        return 100 + len(value)
    shared = [w for w in value.split() if len(w) > 3 and w not in names and f" {w} " in asked]
    is_enough = len(shared) > 1 or 3 * len("".join(shared)) > len(value)
    return min(99, len("".join(shared))) if is_enough else 0
