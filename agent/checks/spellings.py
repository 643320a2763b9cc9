"""Finds a string, a number or a date in a document, in any of its usual spellings."""

import re
import unicodedata
from collections.abc import Iterator, Set
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cache, cached_property
from typing import NamedTuple

_LATIN = "0-9A-Za-z\u00c0-\u052f"  # other scripts join their words, or add endings to them
_LOOK_ALIKES = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014\u2212\u00a0\u202f", "''\"\"-----  "
)
_MONTHS = "january february march april may june july august september october november december"
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
    " sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())}
_WORDS |= {word: 20 + 10 * n for n, word in enumerate(_TENS.split())} | {"dozen": 12}
_SCALES = {"%": -2, "k": 3, "thousand": 3, "m": 6, "million": 6, "bn": 9, "billion": 9}
_NUMBER = re.compile(
    r"(?P<minus>(?<![\w-])-[$€£¥₩]?|(?<=[$€£¥₩])-)?(?P<digits>\d+(?:[.,']\d+)*|(?<![\w.])\.\d+)"
    r"(?: ?(?P<scale>%|(?:k|thousand|m|million|bn|billion)\b))?",
    re.IGNORECASE,
)
_SPACED = re.compile(r"(?<![\d.,])(?<!\d )-?\d{1,3}(?: \d{3})+(?:[.,]\d{1,2})?(?!\d)")
_DATE_OR_TIME = re.compile(
    r"(?<![\d.,/-])(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2}|\d\d?(?::\d\d)+)(?!\d)"
)


class Found(NamedTuple):
    start: int
    end: int
    is_ambiguous: bool = False  # as 03/04/2025 and 1.250 are


class Document:
    def __init__(self, text: str, conventions: Set[str] = frozenset()) -> None:
        """`conventions` are a locale's: its decimal mark, and "%d" or "%m" for what comes first."""
        self._conventions = conventions
        self.text = unicodedata.normalize("NFC", text)
        self._plain = self.text.translate(_LOOK_ALIKES)  # of the same length
        self.find = cache(self._find)  # the check and the spans ask for the same values

    def _find(self, value: str | float) -> Found | None:
        if not isinstance(value, str):
            return self._numbers.get(Decimal(str(value)))
        plain = unicodedata.normalize("NFC", value).translate(_LOOK_ALIKES).strip()
        if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", plain):
            found = self._numbers.get(Decimal(plain))
            return found or (None if "." in plain else self._digits(plain))
        if re.match(r"\d{4}-\d\d-\d\d", plain) and (found := self._date(plain)):
            return found
        is_grouped = re.fullmatch(r"\+?[-\d ()]+", plain) and not _DATE_OR_TIME.search(plain)
        digits = re.sub(r"\D", "", plain) if is_grouped else ""
        return (self._words(plain) or self._digits(digits)) if plain else None

    def _search(self, pattern: str) -> Found | None:
        found = re.search(pattern, self._plain, re.IGNORECASE)
        return Found(*found.span()) if found else None

    def _words(self, text: str) -> Found | None:
        """Whole words only: Ann is not in "annual", nor $1 in "$1,250"."""
        before = rf"(?<![{_LATIN}])" if re.match(f"[{_LATIN}]", text) else ""
        before = r"(?<!\d)(?<!\d[.,])" if text[0].isdecimal() else before  # as in v1.2.3
        ends_in_latin = re.match(f"[{_LATIN}]", text[-1])
        after = rf"(?![{_LATIN}])(?!(?<=\d)[.,]\d{{2}})" if ends_in_latin else ""
        # A line break in a quoted mail brings a >, and one in an address stands for a comma.
        gap = r"(?:,?\s[\s>]*)"
        return self._search(before + gap.join(map(re.escape, re.split(r",?\s+", text))) + after)

    def _digits(self, digits: str) -> Found | None:
        """A telephone or account number, which is written in groups."""
        groups = r"[-. ()]{0,2}".join(digits) if len(digits) >= 7 else None
        return self._search(rf"(?<!\d){groups}(?!\d)") if groups else None

    @cached_property
    def _numbers(self) -> dict[Decimal, Found]:
        """Each number's first place. A day, a month or a minute is no number of its own."""
        numbers: dict[Decimal, Found] = {}

        def only_the_year(found: re.Match[str]) -> str:
            return re.sub(r"\d{4}|(.)", lambda each: " " if each[1] else each[0], found[0])

        text = _DATE_OR_TIME.sub(only_the_year, self._plain)
        has_commas = bool(re.search(r"\d\.\d{3},\d|(?<![\d,.])\d+,\d\d(?![\d,]|\.\d)", text))
        has_points = bool(re.search(r"\d,\d{3}\.\d|(?<![\d.])\d+\.\d\d(?![\d]|\.\d)", text))
        if has_commas == has_points:
            has_commas, has_points = "," in self._conventions, "." in self._conventions
        for found in _NUMBER.finditer(text):
            start, end = found.start(), found.end("digits")
            # In a row of CSV, a comma parts two numbers.
            is_row = bool(re.search(r"\S,$", text[max(0, start - 2) : start]))
            is_row |= bool(re.match(r",\S", text[end : end + 2]))
            readings = [] if is_row else _readings(found["digits"], has_commas, has_points)
            for number in readings:
                signs = [-1] if found["minus"] else [1]
                is_bracketed = re.search(r"\(\W?$", text[max(0, start - 2) : start])
                for sign in [*signs, -1] if is_bracketed and text[end : end + 1] == ")" else signs:
                    numbers.setdefault(number * sign, Found(start, end, len(readings) > 1))
                    if scale := _SCALES.get((found["scale"] or "").lower()):
                        numbers.setdefault((number * sign).scaleb(scale), Found(*found.span()))
            for cell in () if readings else re.finditer(r"(?:^-)?[\d.]+", text[start:end]):
                if cell[0].count(".") < 2:
                    place = Found(start + cell.start(), start + cell.end())
                    numbers.setdefault(Decimal(cell[0]), place)
        for found in _SPACED.finditer(text):
            number = Decimal(found[0].replace(" ", "").replace(",", "."))
            numbers.setdefault(number, Found(*found.span()))
        words = "|".join(_WORDS)
        for found in re.finditer(rf"(?ai)\b({words})(?:(?<=ty)[- ]({words}))?\b", text):
            total = sum(_WORDS[word.lower()] for word in found.groups() if word)
            numbers.setdefault(Decimal(total), Found(*found.span()))
        return numbers

    def _date(self, text: str) -> Found | None:
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            found = next(filter(None, self._days(moment)), None)
            return found if self._has_time(moment) else None
        return None

    def _days(self, date: datetime) -> Iterator[Found | None]:
        day, month, year = f"0?{date.day}", f"0?{date.month}", f"{date.year}"
        full = _MONTHS.split()[date.month - 1]
        name, nth = rf"\b(?:{full}|{full[:3]}t?)\b\.?", rf"{day}(?:st|nd|rd|th)?"
        named = rf"(?:{nth}(?:\.|\s+of)?[-\s]*{name}|{name}\s*(?:the\s+)?{nth})"
        yield self._search(rf"(?<!\d){year}[-/.년年] ?{month}[-/.월月] ?{day}(?!\d)[일日]?")
        yield self._search(rf"(?<!\d)(?:{named},?[-\s]+{year}|{date:%Y%m%d})(?!\d)")
        yield self._search(rf"(?<!\d){day}-{name}-{year[2:]}(?!\d)")
        # Another date, such as 25/03/2025, may show which of day and month comes first.
        pairs = re.findall(r"(?<![\d/.-])(\d\d?)[-/.](\d\d?)[-/.]\d\d", self._plain)
        shown = {n for pair in pairs for n in (0, 1) if int(pair[n]) > 12 >= int(pair[1 - n])}
        if len(shown) != 1:
            shown = {n for n, first in enumerate(("%d", "%m")) if first in self._conventions}
        is_open = date.day <= 12 and date.day != date.month
        for place, (first, second) in enumerate([(day, month), (month, day)]):
            pattern = rf"(?<![\d/.-]){first}([-/.]){second}\1(?:{year}|{year[2:]})(?!\d)"
            if (not is_open or shown != {1 - place}) and (found := self._search(pattern)):
                yield found._replace(is_ambiguous=is_open and len(shown) != 1)
        if self._search(rf"(?<!\d){year}(?!\d)"):  # a day with no year of its own
            yield self._search(rf"(?<!\d)(?:{named}(?![\w]|\.?,?[-\s]*\d{{4}}))")
            yield self._search(rf"(?<![\d년年])(?<![년年] ){month}[월月] ?{day}[일日]")

    def _has_time(self, moment: datetime) -> bool:
        """The zone is not compared. Midnight stands for no time at all."""
        if (moment.hour, moment.minute, moment.second) == (0, 0, 0):
            return True
        rest = f"[:.h]{moment:%M:%S}" if moment.second else f"[:.h]{moment:%M}"
        half = "p" if moment.hour >= 12 else "a"
        on_the_hour = "?" if moment.minute == moment.second == 0 else ""
        by_twelve = rf"0?{moment.hour % 12 or 12}(?:{rest}(?::00)?){on_the_hour} ?{half}\.?m\b"
        by_24 = rf"0?{moment.hour}{rest}(?!\d|(?::\d\d)? ?[ap]\.?m\b)"
        return bool(self._search(rf"(?<![\d:])(?:{by_twelve}|{by_24})"))


def _readings(digits: str, has_commas: bool, has_points: bool) -> list[Decimal]:
    """`has_commas` and `has_points` tell which decimal marks the document uses elsewhere."""
    readings = {}
    for point, group in ((".", "[,']"), (",", "[.']")):
        whole = rf"\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
        if found := re.fullmatch(rf"({whole})(?:[{point}](\d+))?", digits):
            readings[point] = Decimal(re.sub(r"\D", "", found[1]) + f".{found[2] or 0}")
    if len(set(readings.values())) < 2:
        return [*set(readings.values())]
    if has_commas != has_points:
        return [readings["," if has_commas else "."]]
    return [*readings.values()] if "." in digits else [readings["."]]
