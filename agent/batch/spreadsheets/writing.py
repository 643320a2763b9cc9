"""Writes results as CSV or xlsx, in which a document's text stays text."""

import csv
import io
import re
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from agent.batch.spreadsheets.rows import SOURCE_TITLES, Result, Row, Table, table_of
from agent.checks.schema import FitsSchema
from agent.core.errors import UsageError
from agent.core.text import printable
from agent.data.tables.standalone.writing import spreadsheet_safe

# Excel's limits.
_MAX_CELL = 32_767  # in UTF-16
_MAX_ROWS, _MAX_COLUMNS = 1_048_576, 16_384
_MAX_DIGITS = 15


def is_a_spreadsheet(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (".csv", ".xlsx")


def results_beside(spreadsheet: Path) -> Path:
    """They hold everything, and a second run goes on from them."""
    return Path(f"{spreadsheet}.jsonl")


def spreadsheet(path: Path, results: list[Result], schema: FitsSchema | None) -> bytes:
    """Of the kind that the suffix of `path` names."""
    titles, rows = table_of(results, schema)
    table = Table([*map(printable, titles)], [_fitted(row, titles) for row in rows])
    return _csv(table) if path.suffix.lower() == ".csv" else _xlsx(table)


def _fitted(row: Row, titles: list[str]) -> Row:
    """Excel would cut a long cell in silence, or run it over into the next row."""
    whole = [printable(each) if isinstance(each, str) else each for each in row.cells]
    cells = [*map(_fit, whole)]
    if cut := [title for title, a, b in zip(titles[:-1], whole, cells, strict=False) if a != b]:
        cells[-1] = _fit(f"too long for a cell, and cut here: {', '.join(cut)}")
    return Row(cells, row.needs_a_look or bool(cut), row.sources)


def _fit(cell: Any) -> Any:
    if not isinstance(cell, str) or len(wide := cell.encode("utf-16-le")) < 2 * _MAX_CELL:
        return cell
    kept = wide[: 2 * (_MAX_CELL - 100)].decode("utf-16-le", "ignore")
    return f"{kept}… ({len(cell) - len(kept)} more characters)"


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return format(Decimal(repr(cell)), "f").removesuffix(".0")
    return "" if cell is None else str(cell)


def _csv(table: Table) -> bytes:
    def safe(cell: Any) -> str:
        text = _as_text(cell)  # some programs drop leading blanks before they look for a formula
        return f"'{text}" if re.match(r"\s+[-=+@]", text) else spreadsheet_safe(text)

    writer = csv.writer(text := io.StringIO())
    writer.writerows(map(safe, cells) for cells in [table.titles, *(r.cells for r in table.rows)])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel reads it as Windows-1252


def _xlsx(table: Table) -> bytes:
    from xlsxwriter import Workbook

    named = table.titles.index("page") if "page" in table.titles else 0  # `file` and `mail`
    sources = [
        Row([number, *row.cells[:named], *source], False, [])
        for number, row in enumerate(table.rows, 2)
        for source in row.sources
    ]
    if len(table.rows) >= _MAX_ROWS or len(table.titles) > _MAX_COLUMNS:
        raise UsageError(f"xlsx holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} cells; write a .csv")
    with Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        # So that the same results give the same file, and no backup is made of it.
        book.set_properties({"created": datetime(2000, 1, 1)})
        _add_sheet(book, "Results", table)
        titles = ["row", *table.titles[:named], *SOURCE_TITLES]
        for at in range(0, len(sources), _MAX_ROWS - 1):
            name = f"Sources {at // (_MAX_ROWS - 1) + 1}" if at else "Sources"
            _add_sheet(book, name, Table(titles, sources[at : at + _MAX_ROWS - 1]))
    return file.getvalue()


def _add_sheet(book: Any, name: str, table: Table) -> None:
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True, "bottom": 1})
    # A text format keeps a cell text even when someone edits it.
    styles = {
        (needs_a_look, is_text): book.add_format(
            ({"bg_color": "#FFE699"} if needs_a_look else {})
            | ({"num_format": "@"} if is_text else {})
        )
        for needs_a_look in (False, True)
        for is_text in (False, True)
    }
    widths = [len(title) + 3 for title in table.titles]
    for column, title in enumerate(table.titles):
        sheet.write_string(0, column, title, bold)
    for number, row in enumerate(table.rows, 1):
        for column, cell in enumerate(row.cells):
            text = _fit(printable(_as_text(cell)))
            widths[column] = max(widths[column], len(text) + 1)
            if isinstance(cell, int | float) and sum(map(str.isdigit, text)) <= _MAX_DIGITS:
                sheet.write_number(number, column, cell, styles[row.needs_a_look, False])
            elif text:
                sheet.write_string(number, column, text, styles[row.needs_a_look, True])
            else:
                sheet.write_blank(number, column, None, styles[row.needs_a_look, False])
    for column, width in enumerate(widths):
        sheet.set_column(column, column, min(width, 60))
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table.rows), len(table.titles) - 1)
