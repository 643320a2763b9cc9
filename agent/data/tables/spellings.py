"""The ways in which a column may spell numbers or dates, and the choice among those that fit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal

from agent.data.tables.standalone import cells

_UNIT = re.compile(r"[A-Z]{0,3}[$€£¥₩₹₽₺₪₫฿]|%|원|円|zł|Kč|\bkr\b\.?|(?<![^\s(-])[A-Z]{3}(?!\S)")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", ", %H:%M", ", %I:%M %p")
_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%d. %m. %Y"),
    *("%d/%m/%y", "%m/%d/%y", "%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%Y. %m. %d."),
    *("%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y", "%B %d %Y", "%b %d %Y", "%b. %d, %Y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%A, %B %d, %Y", "%a, %d %b %Y", "%Y년 %m월 %d일"),
)
# Unless each part has two digits, these are versions or scores.
_SHORT_DAYS = ("%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d")


@dataclass(frozen=True)
class Spelling:
    kind: Literal["number", "date"]
    form: str  # the decimal point; or a format for strptime, which is empty for ISO 8601
    unit: str = ""

    @cached_property
    def read(self) -> cells.Reader:
        return (
            cells.number(self.form, self.unit) if self.kind == "number" else cells.date(self.form)
        )

    @property
    def convention(self) -> str:
        """What a file's columns share, and a locale tells: the point, or a date's first part."""
        return self.form if self.kind == "number" else self.form[:2].lower()

    def fits(self, cell: str) -> bool:
        try:
            self.read(cell)
        except ValueError:
            return False
        return True


def spellings_of(cell: str) -> list[Spelling]:
    """Those that fit a column's first value."""
    return [each for each in _candidates(cell) if each.fits(cell)]


def _candidates(cell: str) -> Iterator[Spelling]:
    if len(cell) > 40 or not re.search("[0-9]", cell):
        return
    yield from (Spelling("number", point, unit_in(cell)) for point in ".,")
    if re.match(r"\d{4}-\d\d-\d\d", cell):
        yield Spelling("date", "")
    elif re.search(r"\w\W+\w+\W+\w", cell):
        short = _SHORT_DAYS if re.match(r"\d\d\W\d\d\W\d\d(?!\d)", cell) else ()
        times = _TIMES[1:] if ":" in cell else _TIMES[:1]
        yield from (Spelling("date", day + time) for day, time in product(_DAYS + short, times))


def unit_in(cell: str) -> str:
    from babel.numbers import is_currency

    found = _UNIT.search(cell)
    unit = found[0] if found else ""
    return "" if re.fullmatch("[A-Z]{3}", unit) and not is_currency(unit) else unit


def conventions_of(locale: str) -> set[str]:
    from babel import dates, numbers

    first = re.search("[dMy]", dates.get_date_format("short", locale).pattern)
    return {numbers.get_decimal_symbol(locale), f"%{first[0].lower()}" if first else ""}
