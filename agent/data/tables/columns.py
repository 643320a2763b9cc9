"""Reads every cell of a table once, to settle what each column holds and how it is spelled."""

import re
import sqlite3
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal

from agent.core.errors import UsageError
from agent.data.reading import Reading
from agent.data.tables.grids import Grid, naming
from agent.data.tables.spellings import Spelling, conventions_of, spellings_of, unit_in
from agent.data.tables.standalone import cells
from agent.data.tables.standalone.loading import data_rows

MAX_COLUMNS = 900
MAX_VALUES = 10_000  # of a column, kept in memory
_CELLS_AT_ONCE = 100_000
# These are gaps only among numbers or dates. Among words, NA may be Namibia.
_GAPS = frozenset(
    {"-", "--", "\u2013", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
)
_CODE = re.compile(r"0\d+|\+?\d{16,}|\+\d[\d ]{7,}")  # a postcode, a card, a phone number
_NO_UNIT = re.compile(r"(?s)[(\[].*|(?<=\d)(st|nd|rd|th)\b|s\b|[^\w$€£¥%]|\d")
_MONTH = r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(rf"(?i)\d+[-/.]\d+[-/.]\d+|{_MONTH}\w*\.? \d|\d\.? {_MONTH}")


@dataclass
class Column:
    name: str  # in SQL
    title: str  # in the file
    kind: Literal["text", "number", "date", "first_number"] = "text"
    options: dict[str, Any] = field(default_factory=dict)  # of its function in `cells`
    has_decimals: bool = False
    values: list[str] = field(default_factory=list)  # distinct, up to MAX_VALUES
    odd_cell: str = ""  # where one is that keeps it from being numbers or dates
    has_dates: bool = False  # as text
    has_gaps_in_twin: bool = False  # whether some of its cells hold no number
    twin: str | None = None  # the column that holds the number of each of its cells
    is_unique: bool = False
    keeps_case: bool = False
    references: tuple[str, str] | None = None

    @property
    def type(self) -> str:
        if self.kind in ("text", "date"):
            return self.kind.upper()
        return "REAL" if self.has_decimals else "INTEGER"

    @property
    def definition(self) -> str:
        if self.kind in ("text", "date"):  # to SQLite, a DATE is a number
            return f"{self.name} TEXT{'' if self.keeps_case else ' COLLATE NOCASE'}"
        return f"{self.name} {self.type}"

    @property
    def reader(self) -> cells.Reader:
        return str.strip if self.kind == "text" else getattr(cells, self.kind)(**self.options)


def sql_name(title: str, taken: Collection[str] = ()) -> str:
    """A name that needs no quotes, since models forget them."""
    name = re.sub(r"\W+", "_", title.replace("%", " percent ").replace("#", " number ")).strip("_")
    name = name[:60] if re.match(r"(?!sqlite_)\D", name, re.IGNORECASE) else f"_{name[:60] or 'x'}"
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            is_free = db.execute(f"WITH {name}({name}) AS (SELECT 7) SELECT {name} FROM {name}")
            name += "" if is_free.fetchone() == (7,) else "_"
        except sqlite3.Error:
            name += "_"
    lowered = {each.lower() for each in (*taken, "rowid")}
    numbered = (f"{name}_{n}" if n > 1 else name for n in range(1, len(lowered) + 2))
    return next(each for each in numbered if each.lower() not in lowered)


class _Survey:
    """What the cells of one column have shown so far."""

    def __init__(self) -> None:
        self.values: dict[str, None] = {}
        self.gaps: set[str] = set()
        self.spellings: list[Spelling] | None = None
        self.unclear = ""  # a cell that those spellings read differently
        self.odd_cell = ""
        self.has_decimals = False

    def add(self, column: Sequence[str], lines: Sequence[int]) -> None:
        new = [cell for cell in dict.fromkeys(map(str.strip, column)) if cell not in self.values]
        self.values |= dict.fromkeys(filter(None, new[: MAX_VALUES - len(self.values)]))
        for cell in filter(None, new) if self.spellings != [] else ():
            if cell.lower() in _GAPS:
                self.gaps.add(cell)
            elif not self._narrow(cell):
                self.odd_cell = f"line {lines[[*map(str.strip, column)].index(cell)]} has {cell!r}"
                return

    def _narrow(self, cell: str) -> bool:
        spellings = spellings_of(cell) if self.spellings is None else self.spellings
        if cell.isdecimal() and cell.isascii() and all(s.kind == "number" for s in spellings):
            self.spellings = [] if _CODE.fullmatch(cell) else spellings
            return bool(self.spellings)
        fitting = [each for each in spellings if each.fits(cell)]
        if not fitting and (unit := unit_in(cell)):  # the cells so far may have left it out
            bare = (each for each in spellings if each.kind == "number" and not each.unit)
            fitting = [each for s in bare if (each := replace(s, unit=unit)).fits(cell)]
        self.spellings = [] if _CODE.fullmatch(cell) else fitting
        if len(fitting) > 1 and not self.unclear and len({s.read(cell) for s in fitting}) > 1:
            self.unclear = cell
        self.has_decimals = self.has_decimals or any("." in s.read(cell) for s in fitting)
        return bool(self.spellings)

    @property
    def is_ambiguous(self) -> bool:
        return bool(self.unclear) and len({s.read(self.unclear) for s in self.spellings or ()}) > 1


def settle_columns(
    grids: Sequence[Grid], reading: Reading, tick: Callable[[], object]
) -> list[Column]:
    """`grids` are the same table in several examples. `tick` is called now and then."""
    first = grids[0]
    if len(first.titles) > MAX_COLUMNS:
        raise UsageError(f"{first.label} has over {MAX_COLUMNS} columns; pass fewer")
    surveys = {title: _Survey() for title in first.titles}
    for grid in grids:
        with naming(grid.source, grid.label):
            rows = data_rows(grid.rows(), [*grid.titles], totals_for(grid, reading))
            while chunk := [*islice(rows, _CELLS_AT_ONCE // len(surveys))]:
                tick()
                lines, block = zip(*chunk, strict=True)
                for title, texts in zip(grid.titles, zip(*block, strict=True), strict=True):
                    surveys[title].add(texts, lines)
    known = [each.spellings for each in surveys.values() if each.spellings]
    shown = {some[0].convention for some in known if len({s.convention for s in some}) == 1}
    preferred = conventions_of(reading.locale) if reading.locale else shown
    columns: list[Column] = []
    for title, survey in surveys.items():
        if not survey.values and not first.has_own_titles and title.startswith("column_"):
            continue
        column = Column(sql_name(title, [c.name for c in columns]), title, values=[*survey.values])
        columns.append(column)
        if survey.spellings:
            _spell(column, _chosen(survey, preferred, first, title), survey)
        else:
            columns += _twin(column, survey, "," if "," in preferred else ".", [*surveys])
    return columns


def totals_for(grid: Grid, reading: Reading) -> str:
    return reading.totals if grid.is_a_report else "keep"


def _chosen(survey: _Survey, preferred: set[str], grid: Grid, title: str) -> Spelling:
    assert survey.spellings
    usual = survey.spellings[0]
    if usual.kind == "number" and grid.is_typed and "," not in survey.unclear:
        return usual
    liked = [each for each in survey.spellings if each.convention in preferred]
    if len({each.convention for each in liked}) == 1:
        return liked[0]
    delimiter = grid.options.get("delimiter", ",")
    if not survey.is_ambiguous:
        return survey.spellings[-1] if usual.kind == "number" and delimiter == ";" else usual
    # Those who write 1,25 or 1.250 don't separate with commas, and write 950 beside it.
    is_plain = delimiter == "," if "," in survey.unclear else delimiter != ";"
    has_bare = any(cell.lstrip("-").isdecimal() for cell in survey.values)
    if usual.kind == "number" and is_plain and ("," in survey.unclear or not has_bare):
        return usual
    readings = " or ".join(dict.fromkeys(each.read(survey.unclear) for each in survey.spellings))
    raise UsageError(
        f"{grid.label}: in the column {title!r}, {survey.unclear!r} could be {readings}; "
        "say how the file is written, with --locale en_US, en_GB, de_DE or the like"
    )


def _spell(column: Column, spelling: Spelling, survey: _Survey) -> None:
    column.kind, column.has_decimals = spelling.kind, survey.has_decimals
    key = "point" if spelling.kind == "number" else "form"
    options = {key: spelling.form, "unit": spelling.unit, "gaps": tuple(sorted(survey.gaps))}
    column.options = {name: value for name, value in options.items() if value and value != "."}


def _twin(column: Column, survey: _Survey, point: str, titles: list[str]) -> list[Column]:
    """A second column, where most of a text's cells start with a number."""
    values = [cell for cell in column.values[:500] if cell.lower() not in _GAPS]
    column.has_dates = 2 * sum(bool(_DATE.search(cell)) for cell in values) > len(values)
    column.odd_cell = survey.odd_cell
    numbers = [*filter(None, map(read := cells.first_number(point), values))]
    if column.has_dates or 2 * len(numbers) <= len(values) or any(map(_CODE.fullmatch, values)):
        return []
    # 5 kg and 300 g, or $5 and €5, cannot be added or compared.
    if len({_NO_UNIT.sub("", cell.lower()) for cell in values if read(cell)} - {""}) > 1:
        return []
    column.has_gaps_in_twin = not all(read(c) for c in column.values if c.lower() not in _GAPS)
    column.has_gaps_in_twin |= len(column.values) >= MAX_VALUES - 1
    column.twin = sql_name(f"{column.name}_number", [*map(sql_name, titles)])
    options: dict[str, Any] = {"point": point} if point != "." else {}
    if not column.has_gaps_in_twin:  # so that a script stops at a cell that it would leave out
        options["gaps"] = tuple(sorted(cell for cell in column.values if cell.lower() in _GAPS))
    return [Column(column.twin, column.title, "first_number", options, has_decimals=True)]
