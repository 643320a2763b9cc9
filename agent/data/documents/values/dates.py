"""Finds the dates of a text, and tells whether it has a time of day."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from datetime import date, datetime
from itertools import product

from agent.data.documents.values.languages import month_of
from agent.data.documents.values.places import Date

TIME = re.compile(r"(?<![\d:])\d\d?(?::\d\d){1,2}(?!\d)")
_YEAR = re.compile(r"(?<![\d.,])(?:19|20)\d\d(?![.,]?\d)")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.?[º°]|\.)?"
_NAME = r"(?P<name>(?:[^\W\d_]|[\u0900-\u0965]){3,12})"  # with the vowel signs of Hindi
_OF = r"(?:\s(?:day\sof|of|de))?"
_START = r"(?<![\d.,/:])"
_END = r"(?![\d:]|[./]\d|,\d\d\b)"
_YEAR_FIRST = re.compile(
    r"(?<![\d.,/])(?P<year>\d{4})(?:([-/])|\. ?| ?[년年] ?)(?P<month>\d\d?)"
    r"(?(2)\2|(?:\.| ?[월月]) ?)(?P<day>\d\d?)(?!\d)(?: ?日|일)?"
)
_YEAR_LAST = re.compile(
    r"(?<![\d/])(?<!\d[.,])(\d\d?)"
    r"(?:([-/.])(\d\d?)\2(\d{4}|\d\d)|(\. | [-/.] )(\d\d?)\5(\d{4}))(?!\.?\d)"
)
_RUN_TOGETHER = re.compile(r"(?<![\w.,-])\d{8}(?![\w-]|[.,]\d)")
_NAMED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_START}{_DAY}{_OF}[-/\s]{{0,2}}{_NAME}\.?,?(?:\sdel?)?[-/\s]{{0,2}}"
        rf"'?(?P<year>\d{{4}}|(?<!\s\s)(?<![\n,])(?<!, )\d\d){_END}",
        rf"\b{_NAME}\.?[-/\s]{{0,2}}(?:the\s)?{_DAY}(?:,?[-/\s]{{1,2}}'?|,|(?<=\.))"
        rf"(?P<year>\d{{4}}|(?<=')\d\d){_END}",
        rf"{_START}(?P<year>\d{{4}})\.?[-/\s]{_NAME}\.?[-/\s]{_DAY}{_END}",
        r"(?<!\d)(?P<year>\d\d)년 ?(?P<month>\d\d?)월 ?(?P<day>\d\d?)일",
        rf"{_START}{_DAY}{_OF}[-\s]{_NAME}\b",
        rf"\b{_NAME}\.?\s\s?(?:the\s)?{_DAY}(?<!\.)(?![\w:]|[./]\d)",
        r"(?<!\d)(?P<month>\d\d?)[월月] ?(?P<day>\d\d?)[일日]",
        rf"\b{_NAME}\.?,?\s(?:de\s)?(?P<year>\d{{4}}){_END}",
    )
]


def dates_in(
    text: str, locale: str | None, conventions: Set[str], tick: Callable[[], object]
) -> list[Date]:
    """In the order of the text. Where two overlap, the fuller form counts."""
    taken, dates = bytearray(len(text)), []
    for each in _candidates(text, locale, conventions, tick):
        tick()
        if not any(taken[each.start : each.end]):
            taken[each.start : each.end] = b"\1" * (each.end - each.start)
            dates.append(each)
    return sorted(dates)


def _candidates(
    text: str, locale: str | None, conventions: Set[str], tick: Callable[[], object]
) -> Iterator[Date]:
    full = [
        Date(*found.span(), days)
        for found in _YEAR_FIRST.finditer(text)
        if (days := _day(found["year"], found["month"], found["day"]))
    ]
    full += _year_last(text, conventions)
    yield from full
    next_to: dict[int, dict[str, None]] = defaultdict(dict)
    for each in full:
        _note_the_turn_of_a_year(each.readings, next_to)
    years = dict.fromkeys(_YEAR.findall(text))
    for pattern in _NAMED:
        for found in pattern.finditer(text):
            tick()
            parts = found.groupdict()
            is_full = len(parts.get("year", "")) == 4
            if not (month := parts.get("month") or month_of(parts["name"], locale, is_full)):
                continue
            # A day with no year of its own is of a year that the text names.
            own = [parts["year"]] if "year" in parts else years | next_to[int(month)]
            days = tuple(day for year in own for day in _day(year, month, parts.get("day", 1)))
            if "year" in parts and "day" in parts:
                _note_the_turn_of_a_year(days, next_to)
            if days or not own:
                yield Date(*found.span(), days if "day" in parts else ())
    for found in _RUN_TOGETHER.finditer(text):
        digits = found[0]
        days = _day(digits[:4], digits[4:6], digits[6:]) if _YEAR.match(digits[:4]) else ()
        if not days and _YEAR.match(digits[4:]):
            days = _either_order(digits[:2], digits[2:4], digits[4:], conventions)
        if days:
            yield Date(*found.span(), days, len(days) > 1)


def _note_the_turn_of_a_year(days: Iterable[date], next_to: dict[int, dict[str, None]]) -> None:
    """A bill of December that is due on "5 January" means a year that it doesn't name."""
    for day, step in product(days, range(-3, 4)):
        years, month = divmod(day.month - 1 + step, 12)
        if years:
            next_to[month + 1][f"{day.year + years:04}"] = None


def _year_last(text: str, conventions: Set[str]) -> Iterator[Date]:
    written = [(f, f[1], f[3] or f[6], f[4] or f[7]) for f in _YEAR_LAST.finditer(text)]
    # Another date, such as 25/03/2025, may show which of day and month comes first.
    shown = {
        first
        for _, a, b, year in written
        for first, day, month in (("%d", a, b), ("%m", b, a))
        if int(day) > 12 and _day(year, month, day)
    }
    for found, a, b, year in written:
        if "%y" in conventions and len(year) == 2 and (days := _day(a, b, year)):
            yield Date(*found.span(), days)
        elif days := _either_order(a, b, year, shown if len(shown) == 1 else conventions):
            yield Date(*found.span(), days, len(days) > 1)


def _either_order(a: str, b: str, year: str, first: Set[str]) -> tuple[date, ...]:
    days = tuple(dict.fromkeys(_day(year, b, a) + _day(year, a, b)))
    return days[:1] if "%d" in first else days[-1:] if "%m" in first else days


def _day(year: str, month: str | int, day: str | int) -> tuple[date, ...]:
    """Empty if there is no such day. A year of two digits is from 1969 to 2068, as in POSIX."""
    century = 0 if len(year) > 2 else 1900 if int(year) > 68 else 2000
    with suppress(ValueError):
        return (date(century + int(year), int(month), int(day)),)
    return ()


def has_time(text: str, moment: datetime) -> bool:
    """The zone is not compared. Midnight stands for no time at all."""
    if (moment.hour, moment.minute, moment.second) == (0, 0, 0):
        return True
    rest = f"[:.h]{moment:%M:%S}" if moment.second else f"[:.h]{moment:%M}"
    half = "p" if moment.hour >= 12 else "a"
    on_the_hour = "?" if moment.minute == moment.second == 0 else ""
    by_twelve = rf"0?{moment.hour % 12 or 12}(?:{rest}(?::00)?){on_the_hour} ?{half}\.?m\b"
    by_24 = rf"0?{moment.hour}{rest}(?!\d|(?::\d\d)? ?[ap]\.?m\b)"
    return bool(re.search(rf"(?<![\d:])(?:{by_twelve}|{by_24})", text, re.IGNORECASE))
