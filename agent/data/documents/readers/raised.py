"""Digits that are set above the line, which must not join the number before them."""

import regex

_RAISE = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_LOWER = {raised: plain for plain, raised in _RAISE.items()}
_CENTS = regex.compile(r"(\p{Sc} ?\d[\d,]{0,20})\.?([⁰¹²³⁴-⁹]{2})(?![⁰¹²³⁴-⁹])")


def raised(text: str) -> str:
    return text.translate(_RAISE)


def with_cents(text: str) -> str:
    """$24⁹⁵ is $24.95."""
    return _CENTS.sub(lambda found: f"{found[1]}.{found[2].translate(_LOWER)}", text)
