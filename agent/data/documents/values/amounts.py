"""What stands around a number and changes its value: a sign, a word for its scale, or a %."""

from collections.abc import Sequence
from decimal import Decimal

import regex
from babel.numbers import is_currency

from agent.data.documents.currencies import CURRENCY, SIGNS
from agent.data.documents.values.languages import scale_of
from agent.data.documents.values.places import Number

_UNIT = rf"(?:[A-Z]{{0,3}}[{SIGNS}]|{CURRENCY}|[A-Z]{{2,3}}|\bR|원|円)"
# A spreadsheet's format for accounts puts the currency at the far end of the cell.
_BEFORE = regex.compile(
    r"(?P<open>[(<] ?)?"
    rf"(?:(?P<minus>(?<![\w%{SIGNS}-])-|[−△▲] ?)|(?P<dash>(?<![\w-])- )|(?P<word>\b(?i:minus) ))?"
    rf"(?:(?P<unit>{_UNIT})(?: ?|(?<=[{SIGNS}])(?: {{2,40}}| \| ))"
    r"(?P<open2>\( ?)?(?P<minus2>[-−])?)?",
    regex.REVERSE,
)
_AFTER = regex.compile(
    rf"(?P<percent> ?%)?(?P<currency> ?{CURRENCY})?"
    rf"(?:(?P<minus>[-−](?![\w-]|[{SIGNS}] ?\d))|(?P<side> ?[CD][Rr]\b| [-−](?= *$| \|)))?"
    rf"(?P<unit> ?{_UNIT}(?![A-Za-z]))?(?P<close> ?[)>])?(?P<goes_on> (?!{CURRENCY})[^\W\d])?",
    regex.MULTILINE,
)
# Nothing stands there that a dash could part from the amount.
_STARTS_A_VALUE = regex.compile(rf"(?:\| |\t|: +|(?<!\d ?)(?P<unit>[{SIGNS}]) ?)", regex.REVERSE)
_STANDS_APART = regex.compile(rf"(?:^|  |(?<!\d ?){CURRENCY} )", regex.REVERSE | regex.MULTILINE)
# A capital after a price, as in "$4.99 T", is a tax code.
_SCALE = regex.compile(
    r"(?!(?<=[.,]\d\d)(?: [A-Z]|T)\b| [A-LN-Z]\b)(?: ?|-(?=\p{L}{4}))(?P<word>\p{L}{1,12})"
    rf"(?!\w|(?<!\p{{L}}{{4}})-)(?P<unit>\.? ?{CURRENCY})?"
)
_CURRENCY = regex.compile(CURRENCY)


def amount_at(
    text: str, start: int, end: int, readings: Sequence[Decimal], locale: str | None
) -> Number:
    """`readings` are those of its digits alone."""
    is_ambiguous = len(readings) > 1
    has_decimals = any(each.as_tuple().exponent != 0 for each in readings)
    has_marks = not text[start:end].isdecimal()
    before = _BEFORE.match(text, 0, start)
    assert before  # it may match nothing
    unit = before["unit"] or ""
    is_money = bool(unit) and (bool(_CURRENCY.search(unit)) or is_currency(unit))
    ends_a_code = not is_money and text[start - 1 : start].isalpha()
    while not ends_a_code and (word := _SCALE.match(text, end)):
        may_be_short = is_money or bool(word["unit"]) or word[0] in ("k", "K", "M")
        if not (scale := scale_of(word["word"], locale, may_be_short)):
            break
        # 2M may be users or metres of cable.
        plain = readings if word[0] == "M" and not is_money else ()
        readings, end = [*plain, *(each * scale for each in readings)], word.end("word")
        if scale != 100:  # as in "2 hundred thousand"
            break
    after = _AFTER.match(text, end)
    assert after
    if after["percent"]:  # 15% is asked for as 15 and as 0.15
        readings, end = [*readings, *(each / 100 for each in readings)], after.end("percent")
    is_amount = has_marks or bool(unit or after["currency"] or after["unit"])
    # The hyphen of CHF-45.00 is a sign, and that of INV-2041 or CAD-2041 is none.
    has_inner_minus = before["minus2"] and (
        not text[before.start("minus2") - 1].isupper() or (is_money and has_marks)
    )
    if after["currency"] and unit and before.end("unit") == before.start("minus2"):
        has_inner_minus = False  # 10 €-45 € is a range
    signs: tuple[int, ...] = (1,)
    if before["minus"] or has_inner_minus:
        signs, start = (-1,), before.start("minus" if before["minus"] else "minus2")
    elif after["minus"] and is_amount:
        signs, end = (-1,), after.end("minus")
    elif after["close"] and (before["open"] or before["open2"]):
        # Brackets are also an aside, as in "Ann (45)" or "a lamp ($40) and a rug".
        is_aside = not is_amount or after["goes_on"] or after["percent"]
        signs = (1, -1) if is_aside else (-1,)
    elif before["dash"] and (has_marks or is_money or after["currency"]):
        signs = _signs_after_a_dash(text, before.start("dash"), has_unit=bool(unit))
    elif before["word"] or (after["side"] and (is_amount or after["side"][-1].isalpha())):
        signs = (1, -1)  # a credit is negative on a bill, and positive on a bank statement
    signed = tuple(each if sign > 0 else each.copy_negate() for sign in signs for each in readings)
    return Number(start, end, signed, is_ambiguous, has_decimals)


def _signs_after_a_dash(text: str, dash: int, *, has_unit: bool) -> tuple[int, ...]:
    """With a space after it, as in "Fee - 45.00". A list's bullet looks the same."""
    if lead := _STARTS_A_VALUE.match(text, 0, dash):
        return (1,) if lead["unit"] and has_unit else (-1,)  # "$ - $ 45" is a zero and 45
    return (1, -1) if _STANDS_APART.match(text, 0, dash) else (1,)
