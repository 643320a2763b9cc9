"""Words for months and for large numbers, from Unicode's locale data."""

import re
import unicodedata
from functools import cache

from babel import Locale

# Where two languages spell different things alike, the earlier one counts.
_LANGUAGES = "de fr es it pt nl pl cs sv da nb fi ro hu el ru uk tr id ms"
# In common use, but not in that data.
_MORE_MONTHS = {"janner": 1, "maerz": 3, "mrz": 3}
_MORE_SCALES = {"dozen": 12, "hundred": 100, "mm": 10**6, "mn": 10**6, "tsd": 1000}
_MORE_SCALES |= {"lakh": 10**5, "lakhs": 10**5, "crore": 10**7, "crores": 10**7}


def month_of(word: str, locale: str | None, has_a_year: bool) -> int | None:
    """Another language's short form, such as Italian "set", is too often a word to count alone."""
    word = _bare(word)
    own = _months(locale or "en").get(word) or _months("en").get(word)
    return own or (_all_months().get(word) if has_a_year or len(word) > 3 else None)


def scale_of(word: str, locale: str | None, is_money: bool) -> int | None:
    """A short form counts only for money: $5 m is millions, and 5 m is metres."""
    word = word.casefold()
    own = _scales(locale or "en").get(word) or _scales("en").get(word)
    if len(word) > 3 or word in ("mio", "mrd", "mln", "mld", "tsd", "bn"):
        return own or _all_scales().get(word)
    return own if is_money else None


def _bare(word: str) -> str:
    """Capitals and tills drop accents, and Turkish has an i without a dot."""
    letters = unicodedata.normalize("NFD", word.casefold().replace("\u0131", "i"))
    return re.sub("[\u0300-\u036f]", "", letters)


@cache
def _all_months() -> dict[str, int]:
    known = {word: n for each in _LANGUAGES.split()[::-1] for word, n in _months(each).items()}
    return known | _MORE_MONTHS


@cache
def _all_scales() -> dict[str, int]:
    return {word: n for each in _LANGUAGES.split()[::-1] for word, n in _scales(each).items()}


@cache
def _months(language: str) -> dict[str, int]:
    return {
        _bare(name).rstrip("."): number
        for context in Locale.parse(language).months.values()
        for width in ("wide", "abbreviated")
        for number, name in context[width].items()
    }


@cache
def _scales(language: str) -> dict[str, int]:
    if language == "en":  # Britain's short forms are "m" and "bn"
        return _scales("en_US") | _scales("en_GB") | _MORE_SCALES
    return {
        word.casefold(): int(size)
        for width in Locale.parse(language).compact_decimal_formats.values()
        for patterns in width.values()
        for size, each in patterns.items()
        if each.pattern.count("0") == 1 and (word := each.pattern.strip("0 \xa0'.")).isalpha()
    }
