"""Decides whether independently sampled candidates behaved alike."""

import re
from collections import Counter
from collections.abc import Iterable

_DECIMAL = re.compile(r"(?<![\w.])\d+\.\d+(?![\w.])")


def comparable(output: str) -> str:
    """The output without float noise: 8.0 is 8, and 0.30000000000000004 is 0.3."""
    return _DECIMAL.sub(_without_noise, output.rstrip())


def _without_noise(found: re.Match[str]) -> str:
    number = found[0]
    if re.search(r"\.\d*(0{8}|9{8})\d{1,2}$", number) and len(number) <= 22:
        return f"{float(number):.14g}"
    return number.rstrip("0").rstrip(".")


def consensus(behaviours: Iterable[str]) -> str | None:
    """The behaviour that at least two share, if no other is as common."""
    (first, votes), (_, rival), *_ = [*Counter(behaviours).most_common(2), ("", 0), ("", 0)]
    return first if votes >= 2 and votes > rival else None
