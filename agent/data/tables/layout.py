"""How a query's rows are printed: by default, or as a user's examples show."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from agent.data.tables.standalone.writing import spreadsheet_safe, written

Row = Sequence[Any]
_FIXED = (".2f", ".1f", ".3f", ".4f")
_OTHER_FORMS = (".0f", ",.2f", ",.1f", ",.0f")
_ABOUT_DECIMALS = {"decimal", "decimals", "places", "cents", "rounded"}
_MAX_COLUMNS, _LONGEST_LINE, _MAX_TEMPLATES = 8, 120, 200


@dataclass(frozen=True)
class Layout:
    kind: Literal["value", "csv", "lines"]
    places: tuple[int, ...]  # the columns that are printed, in their order
    forms: tuple[str, ...]  # for each, how `format` writes a number
    header: tuple[str, ...] = ()
    delimiter: str = ","
    line: str = ""  # a template with {} for each column

    def text(self, rows: Sequence[Row]) -> str:
        """What the saved script prints."""
        cells = [[*map(written, (row[n] for n in self.places), self.forms)] for row in rows]
        if self.kind == "lines":
            return "\n".join(self.line.format(*row) for row in cells)
        if self.kind == "value" and len(cells) == 1:
            return cells[0][0]
        writer = csv.writer(text := io.StringIO(), delimiter=self.delimiter, lineterminator="\n")
        writer.writerows(map(spreadsheet_safe, row) for row in (self.header, *cells) if row)
        return text.getvalue().removesuffix("\n")


def plain_layout(columns: Sequence[str], rows: int, forms: Sequence[str]) -> Layout:
    """A bare value, or CSV with a header."""
    kind: Any = "value" if len(columns) == rows == 1 else "csv"
    return Layout(kind, tuple(range(len(columns))), tuple(forms), tuple(columns))


def fit_layout(
    results: Sequence[Sequence[Row]], outputs: Sequence[str], words: set[str]
) -> Layout | None:
    """One that prints each example's rows as its output. Fixed text must be among `words`.

    Without that rule, a name in the only row of the examples could pass for a label.
    """
    outputs = [each.replace("\r\n", "\n").rstrip() for each in outputs]
    pairs = [*zip(results, outputs, strict=True)]
    extra = {len(output.splitlines()) - len(rows) for rows, output in pairs}
    if extra not in ({0}, {1}) or not any(results):
        return None
    # 2.5 may have one decimal by chance, or because the request says so.
    forms = [*_FIXED, ""] if words & _ABOUT_DECIMALS else ["", *_FIXED]
    forms += _OTHER_FORMS
    layouts = [*_as_csv(pairs, extra == {1}, forms, words)]
    if extra == {0}:
        lines = [each for rows, text in pairs for each in zip(rows, text.splitlines(), strict=True)]
        row, line = min(lines, key=lambda each: None in each[0])
        if len(row) <= _MAX_COLUMNS and len(line) <= _LONGEST_LINE:
            layouts += islice(_as_lines(row, line, forms, words), _MAX_TEMPLATES)
    fitting = (each for each in layouts if all(each.text(r).rstrip() == out for r, out in pairs))
    return next(fitting, None)


def _as_csv(
    pairs: list[tuple[Sequence[Row], str]], has_header: bool, forms: Sequence[str], words: set[str]
) -> Iterator[Layout]:
    rows = [row for some, _ in pairs for row in some]
    for delimiter in ",\t;":
        tables = [[*csv.reader(output.split("\n"), delimiter=delimiter)] for _, output in pairs]
        header = tables[0][0] if has_header else []
        wanted = [row for table in tables for row in table[1 if has_header else 0 :] if row]
        is_csv = has_header or bool(words & {"csv", "tsv"})
        if not is_csv or not set(re.findall(r"\w+", " ".join(header).lower())) <= words:
            continue
        if len(wanted) != len(rows) or len({*map(len, wanted), len(header or wanted[0])}) > 1:
            continue
        chosen: dict[int, str] = {}
        for cells in zip(*wanted, strict=True):
            for place, form in ((n, f) for n in range(len(rows[0])) for f in forms):
                printed = tuple(spreadsheet_safe(written(row[place], form)) for row in rows)
                if place not in chosen and printed == cells:
                    chosen[place] = form
                    break
        if len(chosen) == len(wanted[0]):
            yield Layout("csv", (*chosen,), (*chosen.values(),), (*header,), delimiter)


def _as_lines(row: Row, line: str, forms: Sequence[str], words: set[str]) -> Iterator[Layout]:
    def fits(rest: str, template: str, chosen: dict[int, str]) -> Iterator[Layout]:
        if not rest:
            if chosen:
                yield Layout("lines", (*chosen,), (*chosen.values(),), line=template)
            return
        for place, cell in enumerate(row):
            for form in [""] if cell is None or isinstance(cell, str) else forms:
                if place not in chosen and (text := written(cell, form)) and rest.startswith(text):
                    yield from fits(rest[len(text) :], template + "{}", chosen | {place: form})
        token = re.split(r"(\W|\d+)", rest, maxsplit=1)
        fixed = token[0] or token[1]
        if not fixed.isdigit() and (not token[0] or fixed.lower() in words):
            escaped = fixed.replace("{", "{{").replace("}", "}}")
            yield from fits(rest[len(fixed) :], template + escaped, chosen)

    return fits(line, "", {})
