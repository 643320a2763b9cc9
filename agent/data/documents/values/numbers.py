"""Finds the numbers of a text, each whole, with its sign and its scale."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache

from text_to_num import find_numbers

from agent.data.documents.values.amounts import amount_at
from agent.data.documents.values.places import Number

_MAX_DIGITS = 1000
_SPELLED = ("en", "de", "fr", "es", "it", "pt", "nl", "da")
_PHRASE = re.compile(r"[^\W\d_]+(?:[- \n][^\W\d_]+){0,200}")
_WORD = re.compile(r"\S+")
_EASTERN = dict(
    zip("십十백百천千만万萬억億亿조兆", (1, 1, 2, 2, 3, 3, 4, 4, 4, 8, 8, 8, 12, 12), strict=True)
)
_PLACES = "".join(_EASTERN)
_PART = rf"\d[\d.,]{{0,9}}[{_PLACES}]{{1,2}}"
_DIGITS = re.compile(
    rf"(?P<eastern>(?<![\d.,]){_PART}(?: ?{_PART}){{0,8}}"
    r"(?: ?\d[\d,]{0,4}(?= ?[원円元])|\d{1,4}(?![\w.,]))?)"
    r"|(?P<spaced>(?<![\d.,])(?<!\d[ \xa0-])[1-9]\d{0,2}(?:[ \xa0]\d{3}){1,6}(?:[.,]\d+)?"
    r"(?![ \xa0-]?\d{4}|[.,]?\d))"
    r"|(?P<power>(?<![\w.,])\d(?:\.\d{1,20}[eE][-+]?|[eE][-+])\d{1,3}(?![\w-]))"
    r"|(?P<fraction>(?:(?<![\d.,])\d{1,9} ?)?[¼-¾⅐-⅞])"
    r"|(?P<euros>(?<![\d.,])\d{1,9}€\d\d(?![.,]?\d))"
    r"|\d+(?:[.,']\d+)*|(?<![\w.])\.\d+"
)
_HALF = re.compile(r"(?i)\bhalf[- ](?:a[- ])?\Z")
_AND_A_HALF = re.compile(r"(?i)[- ]and[- ]a[- ]half\b")
# Each digit group of INV-2041-7 or 020-555-0160 is a part of something, and no number.
_ID = re.compile(r"(?<![\w./-])(?:[A-Za-z]+[-/_]?\d+(?:[-/_][A-Za-z]*\d+)+|\d+(?:[-/_]\d+){2,})")


@dataclass
class NumberReader:
    text: str  # with its dates and times blanked out
    locale: str | None
    conventions: Set[str]
    tick: Callable[[], object]

    def numbers(self) -> list[Number]:
        text = _ID.sub(lambda found: " " * len(found[0]), self.text)
        numbers = []
        for found in _DIGITS.finditer(text):
            self.tick()
            if found["eastern"]:
                numbers.append(self._in_context(*found.span(), _eastern(found[0])))
            elif found["spaced"]:
                numbers += self._spaced(found)
            elif found.lastgroup:
                numbers.append(self._in_context(*found.span(), _composed(found)))
            elif len(found[0]) <= _MAX_DIGITS:
                numbers += self._written(*found.span())
        return sorted([*numbers, *self._in_words(numbers)])

    @cached_property
    def _marks(self) -> str:
        """The decimal marks that are possible, by the text's other numbers or else the locale."""
        commas = re.search(
            r"\d\.\d{3},(?:\d|-(?![\d.]))|(?<![\d,.])\d+,\d\d(?![\d,]|\.\d)", self.text
        )
        points = re.search(r"\d,\d{3}\.\d|(?<![\d.])\d+\.\d\d(?![\d]|\.\d)", self.text)
        if bool(commas) != bool(points):
            return "," if commas else "."
        return "".join(self.conventions & {".", ","}) or ".,"

    @cached_property
    def _groups_with_marks(self) -> bool:
        """If so, a plain space parts two numbers."""
        shown = re.search(r"\d(?:,\d{3}\.|\.\d{3},)\d", self.text)
        return bool(shown) or "." in self.conventions

    def _written(self, start: int, end: int) -> Iterator[Number]:
        digits, text = self.text[start:end], self.text
        # In a row of CSV, a comma parts two numbers.
        is_row = "," in digits and bool(
            re.search(r"\S,$", text[max(0, start - 2) : start])
            or re.match(r",[^\s-]", text[end : end + 2])
        )
        if not is_row and (readings := _readings(digits, self._marks)):
            yield self._in_context(start, end, *readings)
            return
        for cell in re.finditer(r"[^,]+", digits):
            if re.fullmatch(r"\d*\.?\d+", cell[0]):
                yield self._in_context(start + cell.start(), start + cell.end(), Decimal(cell[0]))

    def _spaced(self, found: re.Match[str]) -> Iterator[Number]:
        """`1 250,00` is one number, and `2 250.00` is a count and a price."""
        start, written = found.start(), found[0]
        whole = Decimal(re.sub(r"\s", "", written).replace(",", "."))
        is_whole = " " not in written or "," in written or "," in self.conventions
        if is_whole or not self._groups_with_marks:
            number = self._in_context(*found.span(), whole)
            yield number._replace(is_ambiguous=not is_whole and "." in written)
        if not is_whole:
            is_open = "." not in written and not self._groups_with_marks
            for part in re.finditer(r"\S+", written):
                for number in self._written(start + part.start(), start + part.end()):
                    yield number._replace(is_ambiguous=is_open or number.is_ambiguous)

    @cached_property
    def _with_plain_spaces(self) -> str:
        return self.text.replace("\xa0", " ")

    def _in_context(self, start: int, end: int, *readings: Decimal) -> Number:
        return amount_at(self._with_plain_spaces, start, end, readings, self.locale)

    def _in_words(self, in_digits: list[Number]) -> Iterator[Number]:
        """In English, or in the locale's language if text2num knows it."""
        ends = {each.end for each in in_digits}
        for language in dict.fromkeys(("en", (self.locale or "en")[:2])):
            for phrase in _PHRASE.finditer(self.text) if language in _SPELLED else ():
                self.tick()
                words = [*map(_Word, _WORD.finditer(self.text, *phrase.span()))]
                for each in find_numbers(words, language, 0):
                    start, end = words[each.start].found.start(), words[each.end - 1].found.end()
                    if not each.is_ordinal and end not in ends:  # not the "million" of "2 million"
                        value = Decimal(each.text.replace(",", "."))
                        if half := _AND_A_HALF.match(self.text, end):
                            value, end = value + Decimal("0.5"), half.end()
                        elif half := _HALF.search(self.text, max(0, start - 7), start):
                            value, start = value / 2, half.start()
                        yield (number := self._in_context(start, end, value))
                        ends.add(number.end)


@dataclass
class _Word:
    """A token, as text2num wants it."""

    found: re.Match[str]

    def text(self) -> str:
        return "twelve" if self.found[0].lower() == "dozen" else self.found[0]

    def nt_separated(self, previous: object) -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return False


@lru_cache(4096)
def _readings(digits: str, marks: str) -> tuple[Decimal, ...]:
    readings = {}
    for point, group in ((".", "[,']"), (",", "[.']")):
        whole = rf"\d*|(?!0)\d{{1,3}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
        if found := re.fullmatch(rf"({whole})(?:[{point}](\d+))?", digits):
            readings[point] = Decimal(re.sub(r"\D", "", found[1]) + f".{found[2] or ''}")
    if len(set(readings.values())) < 2:
        return (*set(readings.values()),)
    if len(marks) == 1:
        return (readings[marks],)
    return (*readings.values(),) if "." in digits else (readings["."],)


def _composed(found: re.Match[str]) -> Decimal:
    """As 1.5E+06, 1½ and 12€50 are."""
    if written := found["fraction"]:
        return int(written[:-1] or 0) + Decimal(str(unicodedata.numeric(written[-1])))
    return Decimal(format(Decimal(found[0].replace("€", ".")), "f"))


def _eastern(written: str) -> Decimal:
    """As in 1억 2천5백만, where each large place multiplies the small ones before it."""
    total = section = Decimal(0)
    for digits, place in re.findall(rf"([\d.,]*)([{_PLACES}]|$)", written):
        value = next(iter(_readings(digits, ".")), Decimal(0)) if digits else Decimal(0)
        if (power := _EASTERN.get(place, 0)) < 4:
            section += value * 10**power
        else:
            total, section = total + (section + value) * 10**power, Decimal(0)
    return total + section
