"""Words for months and for large numbers, from Unicode's locale data."""

from functools import cache

from babel import Locale

# Where two languages spell different things alike, the earlier one counts.
_LANGUAGES = "de fr es it pt nl pl cs sv da nb fi ro hu el ru uk tr id ms"


def month_of(word: str, locale: str | None, has_a_year: bool) -> int | None:
    """Another language's short form, such as Italian "set", is too often a word to count alone."""
    word = word.casefold()
    own = _months(locale or "en").get(word) or _months("en").get(word)
    return own or (_all_months().get(word) if has_a_year or len(word) > 3 else None)


def scale_of(word: str, locale: str | None, is_money: bool) -> int | None:
    """A short form counts only for money: $5 m is millions, and 5 m is metres."""
    word = word.casefold()
    own = _scales(locale or "en").get(word) or _scales("en").get(word)
    if len(word) > 3 or word in ("mio", "mrd", "mln"):
        return own or _all_scales().get(word)
    return own if is_money else None


@cache
def _all_months() -> dict[str, int]:
    return {word: n for each in _LANGUAGES.split()[::-1] for word, n in _months(each).items()}


@cache
def _all_scales() -> dict[str, int]:
    return {word: n for each in _LANGUAGES.split()[::-1] for word, n in _scales(each).items()}


@cache
def _months(language: str) -> dict[str, int]:
    return {
        name.casefold().rstrip("."): number
        for context in Locale.parse(language).months.values()
        for width in ("wide", "abbreviated")
        for number, name in context[width].items()
    }


@cache
def _scales(language: str) -> dict[str, int]:
    if language == "en":  # Britain's short forms are "m" and "bn"
        return _scales("en_US") | _scales("en_GB") | {"dozen": 12, "hundred": 100}
    return {
        word.casefold(): int(size)
        for width in Locale.parse(language).compact_decimal_formats.values()
        for patterns in width.values()
        for size, each in patterns.items()
        if each.pattern.count("0") == 1 and (word := each.pattern.strip("0 \xa0'.")).isalpha()
    }
