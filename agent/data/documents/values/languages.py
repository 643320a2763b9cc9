"""Words for months and for large numbers, from Unicode's locale data."""

from functools import cache

from babel import Locale

# Where two languages spell different things alike, the earlier one counts.
_LANGUAGES = "en de fr es it pt nl pl cs sv da nb fi ro hu el ru uk tr id ms"


def month_of(word: str, locale: str | None) -> int | None:
    word = word.casefold()
    return _months("en").get(word) if _is_english(word, locale) else _all_months(locale).get(word)


def scale_of(word: str, locale: str | None, is_money: bool) -> int | None:
    """A short form counts only for money: $5 m is millions, and 5 m is metres."""
    word, scales = word.casefold(), _all_scales(locale)
    return scales.get(word) if is_money or len(word) > 3 or word in ("mio", "mrd", "mln") else None


def _is_english(word: str, locale: str | None) -> bool:
    return not locale and word in _months("en")  # saves loading the other languages


@cache
def _all_months(locale: str | None) -> dict[str, int]:
    return {word: n for each in _last_first(locale) for word, n in _months(each).items()}


@cache
def _all_scales(locale: str | None) -> dict[str, int]:
    return {word: n for each in _last_first(locale) for word, n in _scales(each).items()}


def _last_first(locale: str | None) -> list[str]:
    return [*filter(None, [locale]), *_LANGUAGES.split()][::-1]


@cache
def _months(language: str) -> dict[str, int]:
    return {
        name.casefold().rstrip("."): number
        for context in Locale.parse(language).months.values()
        for width in ("wide", "abbreviated")
        for number, name in context[width].items()
    }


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
