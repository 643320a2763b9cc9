"""The numbers in a line: those that a document can hold, and those of talk and of Korean."""

import re
from decimal import Decimal
from typing import NamedTuple

from agent.data.documents.values import Values

_GROUPS = re.compile(r"\b(?:(half) an? |an? )?(dozen|couple|pair)\b", re.IGNORECASE)
_TENS = "열 스물|스무 서른 마흔 쉰 예순 일흔 여든 아흔"
_ONES = "하나|한 둘|두 셋|세|석 넷|네|넉 다섯 여섯 일곱 여덟 아홉"
_NATIVE = {
    word: step * place
    for words, step in ((_TENS, 10), (_ONES, 1))
    for place, spellings in enumerate(words.split(), 1)
    for word in spellings.split("|")
}
_DIGITS = "일이삼사오육칠팔구"
_SCALES = {"십": 10, "백": 100, "천": 1000, "만": 10**4, "억": 10**8}
COUNTERS = "개|번|칸|마리|걸음|병|자루|명|장|닢|냥|살|권|발|잔|그릇|조각|덩이|켤레|벌|골드|원|년"
# Most of these words also mean something else, so they are numbers only before a counter.
_KOREAN = re.compile(
    rf"(?<![\w.,])(?:(?P<tens>{_TENS.replace(' ', '|')})? ?(?P<ones>{_ONES.replace(' ', '|')})?"
    rf"(?<=\w)(?:(?= ?(?:{COUNTERS}))|(?<=[나둘셋넷섯곱덟홉물른흔])(?=[만요]?\b))"
    rf"|(?P<sino>[{_DIGITS}십백천만억]*[십백천만억][{_DIGITS}]?)(?= ?(?:{COUNTERS})))"
)


class Number(NamedTuple):
    start: int
    end: int
    value: Decimal


def numbers_in(text: str) -> list[Number]:
    """In their order. Of two that overlap, the longer counts."""
    written = Values(text, "en_US").numbers  # Korean, too, writes 1,250.5
    found = [Number(each.start, each.end, each.readings[0]) for each in written]
    for group in _GROUPS.finditer(text):
        size = Decimal(12 if group[2].lower() == "dozen" else 2)
        before = next((each for each in found if each.end + 1 == group.start(2)), None)
        start, times = (before.start, before.value) if before else (group.start(), 1)
        found.append(Number(start, group.end(), size * times / (2 if group[1] else 1)))
    found += [Number(*each.span(), v) for each in _KOREAN.finditer(text) if (v := _korean(each))]
    kept: list[Number] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if not kept or each.start >= kept[-1].end:
            kept.append(each)
    return kept


def _korean(found: re.Match[str]) -> Decimal:
    if found["sino"]:
        return Decimal(_sino(found["sino"]))
    return Decimal(_NATIVE.get(found["tens"], 0) + _NATIVE.get(found["ones"], 0))


def _sino(word: str) -> int:
    total = group = digit = 0
    for letter in word:
        if letter in _DIGITS:
            digit = _DIGITS.index(letter) + 1
        elif _SCALES[letter] < 10**4:
            group, digit = group + (digit or 1) * _SCALES[letter], 0
        else:
            total, group, digit = total + (group + digit or 1) * _SCALES[letter], 0, 0
    return total + group + digit
