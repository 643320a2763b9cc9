"""Runs a query, and prints its rows."""

import csv
import math
import re
import sqlite3
import statistics
import sys
from typing import Any


class Median(list[float]):
    def step(self, value: Any) -> None:
        if value is not None:
            self.append(value)

    def finalize(self) -> Any:
        return statistics.median(self) if self else None


def ignore_case_in_any_language(db: sqlite3.Connection) -> None:
    """SQLite's own NOCASE and LIKE know only A to Z."""

    def compare(one: str, other: str) -> int:
        return (one.casefold() > other.casefold()) - (one.casefold() < other.casefold())

    def like(pattern: Any, text: Any) -> Any:
        regex = re.escape(str(pattern)).replace("%", ".*").replace("_", ".")
        return None if text is None else bool(re.fullmatch(regex, str(text), re.I | re.S))

    db.create_collation("NOCASE", compare)
    db.create_function("like", 2, like)


def written(value: Any, form: str = "") -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, float):  # without the noise that binary sums have
        near = (round(value, places) for places in (2, 4, 6))
        value = next((n for n in near if n and math.isclose(n, value, rel_tol=1e-12)), value)
    if form or not isinstance(value, float):
        return format(value, form)
    return str(int(value)) if value.is_integer() else f"{value:.15g}"


def spreadsheet_safe(cell: str) -> str:
    """A spreadsheet would run it as a formula. A plain negative number is none."""
    is_formula = re.match(r"[=+@\t\r]|-(?![0-9]+([.,][0-9]+)*(e[-+][0-9]+)?\Z)", cell)
    return f"'{cell}" if is_formula else cell


def print_csv(rows: Any, header: list[str], forms: list[str], delimiter: str = ",") -> None:
    writer = csv.writer(sys.stdout, delimiter=delimiter, lineterminator="\n")
    if header:
        writer.writerow(map(spreadsheet_safe, header))
    writer.writerows(map(spreadsheet_safe, map(written, row, forms)) for row in rows)


def print_lines(rows: Any, line: str, forms: list[str]) -> None:
    for row in rows:
        print(line.format(*map(written, row, forms)))


def print_value(rows: Any, header: list[str], form: str = "") -> None:
    """Several values are printed as CSV."""
    if len(rows := list(rows)) > 1:
        print_csv(rows, header, [form])
    elif not rows or rows[0][0] is None:
        raise ValueError("the query found no value; check the data")
    else:
        print(written(rows[0][0], form))
