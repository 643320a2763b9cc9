"""Decides whether independently sampled candidates behaved alike."""

import re
from collections import Counter
from collections.abc import Iterable

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_DECIMAL = re.compile(r"(?<![\w.])\d+\.\d+(?![\w.])")


def comparable(output: str) -> str:
    """The output without float noise: 8.0 is 8, and 0.30000000000000004 is 0.3."""
    return _DECIMAL.sub(_without_noise, output.rstrip())


def _without_noise(found: re.Match[str]) -> str:
    number = found[0]
    if re.search(r"\.\d*(0{8}|9{8})\d{1,2}$", number) and len(number) <= 22:
        return f"{float(number):.14g}"
    return number.rstrip("0").rstrip(".")


def computed_number(output: str, given: str) -> str | None:
    """The one new number in a line that answers a numeric input, to four significant digits.

    For the input `3 ft`, both "0.9144" and "3.0 ft is 0.9144 m" give 0.9144.
    """
    inputs = _NUMBER.findall(given)
    numbers = [comparable(number) for number in _NUMBER.findall(output)]
    for echoed in map(comparable, inputs):
        if echoed in numbers and len(numbers) > 1:
            numbers.remove(echoed)
    if not inputs or len(numbers) != 1 or "\n" in output.strip():
        return None
    [number] = numbers
    # An echo alone, as in "7 is prime", leaves the answer in the words.
    if number in map(comparable, inputs):
        return None
    return f"{float(number):.4g}" if "." in number and abs(float(number)) < 1000 else number


def consensus(behaviours: Iterable[str], lead: int = 1) -> str | None:
    """The behaviour that at least two share, if it has `lead` more votes than any other."""
    (first, votes), (_, rival), *_ = [*Counter(behaviours).most_common(2), ("", 0), ("", 0)]
    return first if votes >= 2 and votes - rival >= lead else None
