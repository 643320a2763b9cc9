"""A text, read once into its values."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import cache, cached_property

from agent.data.documents.values.dates import TIME, dates_in, has_time
from agent.data.documents.values.numbers import NumberReader
from agent.data.documents.values.places import Date, Number, Place
from agent.data.documents.values.words import Words
from agent.data.tables.spellings import conventions_of

# One character for one, so that places stay as they are. NFKC would make 120¹ into 1201.
_LOOK_ALIKES = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2011\u2012\u2013\u2014\ufe63\u202f\u2009\u2007\u066b\u066c\uffe5",
    "''\"\"------\xa0\xa0\xa0.'¥",
) | {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
_DIRECTION_AFTER_A_SIGN = re.compile("([-\u2212])([\u200e\u200f\u061c]+)")


class Values:
    def __init__(
        self, text: str, locale: str | None = None, tick: Callable[[], object] = lambda: None
    ) -> None:
        """`tick` is called often, and raises when time is up."""
        self.text = unicodedata.normalize("NFC", text)
        self._plain = self.text.translate(_LOOK_ALIKES)
        self.locale, self._tick = locale, tick
        self._conventions = conventions_of(locale) if locale else set()
        self.find = cache(self._find)

    @cached_property
    def dates(self) -> list[Date]:
        return dates_in(self._plain, self.locale, self._conventions, self._tick)

    @cached_property
    def numbers(self) -> list[Number]:
        """A day, a month or a minute is no number of its own, but a year is."""
        pieces, at = [], 0
        for each in self.dates:
            written = self._plain[each.start : each.end]
            # Only a full date is sure: "3 may" and "20250304" could be a count and an id.
            if len(re.findall(r"\d+", written)) > 1:
                written = re.sub(r"\d{4}|(.)", lambda f: " " if f[1] else f[0], written)
            pieces += [self._plain[at : each.start], written]
            at = each.end
        text = TIME.sub(lambda found: " " * len(found[0]), "".join([*pieces, self._plain[at:]]))
        text = _DIRECTION_AFTER_A_SIGN.sub(r"\2\1", text)
        return NumberReader(text, self.locale, self._conventions, self._tick).numbers()

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    def line_at(self, place: int) -> int:
        """Counted from 1."""
        return bisect_right(self.line_starts, place)

    def line(self, number: int) -> Place:
        after = self.line_starts[number : number + 1]
        return Place(self.line_starts[number - 1], after[0] - 1 if after else len(self.text))

    def dates_at(self, place: Place) -> list[Date]:
        """Those that overlap it."""
        first = bisect_right(self.dates, place.start, key=lambda each: each.end)
        return self.dates[first : bisect_left(self.dates, (place.end,))]

    def _find(self, value: str | float) -> list[Place]:
        """Every place where it stands whole, in the order of the text."""
        # U+FFFD stands for what a reader could not make out, which may be a sign or a digit.
        return [
            each
            for each in self._places(value)
            if "\ufffd" not in self.text[max(each.start - 1, 0) : each.end + 1]
        ]

    def _places(self, value: str | float) -> list[Place]:
        if not isinstance(value, str):
            return self._by_value.get(Decimal(str(value)), [])
        plain = unicodedata.normalize("NFC", value).translate(_LOOK_ALIKES).strip()
        if re.match(r"\d{4}-\d\d-\d\d", plain) and (places := self._date(plain)):
            return places
        if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", plain):
            return self._number_as_text(plain)
        return [*self._words.find(plain)] or self._grouped(plain)

    def _date(self, text: str) -> list[Place]:
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return self._by_value.get(moment.date(), []) if has_time(self._plain, moment) else []
        return []

    def _number_as_text(self, text: str) -> list[Place]:
        """Text keeps its zeros, and is no part of an id, so bare digits must stand as they are."""
        as_number = self._by_value.get(Decimal(text), [])
        is_exact = {(each.start, each.end) for each in self._words.find(text)}.__contains__
        places = [
            each._replace(is_ambiguous=each.is_ambiguous and not is_exact(each[:2]))
            for each in as_number
            if is_exact(each[:2])
            or "." in text
            or not self._plain[each.start : each.end].isdecimal()
        ]
        return places or self._grouped(text)

    def _grouped(self, text: str) -> list[Place]:
        """A telephone or account number, which is written in groups."""
        is_grouped = re.fullmatch(r"\+?[-\d ()]+", text) and not Values(text).dates
        return self._by_digits.get(re.sub(r"\D", "", text), []) if is_grouped else []

    @cached_property
    def _words(self) -> Words:
        edges = {at for each in self.dates for at in (each.start, each.end)}
        return Words(self._plain, edges, self._tick)

    @cached_property
    def _by_value(self) -> dict[Decimal | date, list[Place]]:
        places = defaultdict(list)
        values: Iterable[Number | Date] = (*self.numbers, *self.dates)
        for each in values:
            for reading in {*each.readings}:
                places[reading].append(Place(each.start, each.end, each.is_ambiguous))
        return places

    @cached_property
    def _by_digits(self) -> dict[str, list[Place]]:
        places = defaultdict(list)
        for found in re.finditer(r"(?<![\w-])\d+(?:(?:[-. ]|\) ?| ?\()\d+)*", self._plain):
            if len(digits := re.sub(r"\D", "", found[0])) >= 7:
                places[digits].append(Place(*found.span()))
        return places
