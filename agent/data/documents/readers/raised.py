"""Digits that are set above the line, which must not join the number before them."""

import re

from agent.data.documents.currencies import CURRENCY

_RAISE = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_LOWER = {raised: plain for plain, raised in _RAISE.items()}
_CENTS = re.compile(
    rf"(?P<whole>(?P<sign>{CURRENCY} ?)?(?<![\d.,])(?:\d{{1,3}}(?:(?P<group>[.,'])\d{{3}})+|\d+))"
    rf"(?P<point>[.,])?(?P<cents>[⁰¹²³⁴-⁹]{{2}})(?![⁰¹²³⁴-⁹])(?(sign)|(?=\s?{CURRENCY}(?!\d)))"
)


def raised(text: str) -> str:
    return text.translate(_RAISE)


def with_cents(text: str) -> str:
    """$24⁹⁵ is $24.95, and 1.299⁹⁵ € is 1.299,95 €."""

    def level(found: re.Match[str]) -> str:
        point = found["point"] or ("," if found["group"] == "." else ".")
        return found["whole"] + point + found["cents"].translate(_LOWER)

    return _CENTS.sub(level, text) if re.search("[⁰¹²³⁴-⁹]{2}", text) else text
