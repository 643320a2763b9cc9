"""Exact arithmetic on fractions."""

import math
import re
from decimal import Context, Decimal
from fractions import Fraction

MAX_DIGITS = 10_000
MAX_NESTING = 100
_MAX_BITS = math.ceil(MAX_DIGITS * math.log2(10))

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_TOKEN = re.compile(rf"{_NUMBER}|\*\*|//|[-+*/%^(),]")
_QUESTION = re.compile(r"^(what is|what's|calculate|compute|evaluate):?\s", re.IGNORECASE)
_SIGNS = str.maketrans({"×": "*", "÷": "/", "−": "-"})


class UncomputableError(Exception):
    """The task is arithmetic, and has no exact answer. Another attempt would end the same way."""


def expression_in(task: str) -> list[str] | None:
    """The tokens of a task that is nothing but arithmetic."""
    text = _QUESTION.sub("", task.strip()).translate(_SIGNS).rstrip("?= \t\r\n")
    text = re.sub(r"(?<=[\d)]) x (?=[-\d(.])|(?<=\d)(?<!\b0)x(?=\d)", "*", text)
    tokens = _TOKEN.findall(text)
    if "".join(tokens) != "".join(text.split()) or not re.search(r"\d", text):
        return None
    return tokens


def compute(tokens: list[str]) -> Fraction:
    if "," in tokens:
        raise UncomputableError("a comma in a number is ambiguous; write 1500 or 1.5")
    parser = _Parser(tokens)
    try:
        value = parser.sum()
    except ZeroDivisionError:
        raise UncomputableError("division by zero") from None
    parser.expect("")
    return value


def to_text(value: Fraction) -> str:
    """A decimal where one is exact, and a fraction otherwise."""
    # Through Decimal, since str() refuses integers of over 4,300 digits.
    numerator, denominator = Decimal(value.numerator), Decimal(value.denominator)
    if pow(10, value.denominator.bit_length(), value.denominator):
        return f"{numerator:f}/{denominator:f}"
    digits = value.numerator.bit_length() + value.denominator.bit_length() + 1
    return f"{Context(prec=digits).divide(numerator, denominator):f}"


def approximately(value: Fraction) -> str:
    return str(Context(prec=12).divide(Decimal(value.numerator), Decimal(value.denominator)))


class _Parser:
    """Python's precedence, with ^ for powers. Chains are loops, so only nesting is limited."""

    def __init__(self, tokens: list[str]) -> None:
        self._left = ["", *reversed(tokens)]
        self._depth = 0

    def _take(self, *wanted: str) -> str | None:
        return self._left.pop() if self._left[-1] in wanted else None

    def _unexpected(self) -> UncomputableError:
        found = repr(self._left[-1][:20]) if self._left[-1] else "end"
        return UncomputableError(f"unexpected {found} in the arithmetic; write it like 2*(3+4)")

    def expect(self, token: str) -> None:
        if self._take(token) is None:
            raise self._unexpected()

    def sum(self) -> Fraction:
        value = self._product()
        while sign := self._take("+", "-"):
            term = self._product()
            value = _bounded(value + term if sign == "+" else value - term)
        return value

    def _product(self) -> Fraction:
        value = self._signed()
        while operator := self._take("*", "/", "//", "%"):
            if operator == "%" and self._left[-1] in ("+", "-", "*", "/", ")", ""):
                raise UncomputableError("% means remainder here; write a percentage as 15/100")
            factor = self._signed()
            if operator == "*":
                value *= factor
            elif operator == "/":
                value /= factor
            else:
                value = Fraction(value // factor) if operator == "//" else value % factor
            _bounded(value)
        return value

    def _signed(self) -> Fraction:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise UncomputableError(f"the arithmetic nests over {MAX_NESTING} deep; flatten it")
        if sign := self._take("+", "-"):
            value = self._signed() * (-1 if sign == "-" else 1)
        else:
            value = self._atom()
            if self._take("**", "^"):
                value = _power(value, self._signed())
        self._depth -= 1
        return value

    def _atom(self) -> Fraction:
        if self._take("("):
            value = self.sum()
            self.expect(")")
            return value
        if not re.fullmatch(_NUMBER, self._left[-1]):
            raise self._unexpected()
        digits, _, exponent = self._left.pop().lower().partition("e")
        if len(digits) > MAX_DIGITS or len(exponent) > 9:
            raise _too_large()
        scale = _power(Fraction(10), Fraction(int(exponent or 0)))
        return _bounded(Fraction(Decimal(digits)) * scale)


def _too_large() -> UncomputableError:
    return UncomputableError(f"a number would have over {MAX_DIGITS:,} digits; use smaller ones")


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _bounded(value: Fraction) -> Fraction:
    if _bits(value) > _MAX_BITS:
        raise _too_large()
    return value


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent.denominator > 1:
        degree = exponent.denominator
        base = Fraction(_root(base.numerator, degree), _root(base.denominator, degree))
    if (_bits(base) - 1) * abs(exponent.numerator) > _MAX_BITS:
        raise _too_large()
    return _bounded(base**exponent.numerator)


def _root(number: int, degree: int) -> int:
    if number in (0, 1):
        return number
    if number > 0 and degree <= number.bit_length():
        # Newton's method from above ends on the root's floor.
        root: int = 1 << -(-number.bit_length() // degree)
        while (lower := ((degree - 1) * root + number // root ** (degree - 1)) // degree) < root:
            root = lower
        if root**degree == number:
            return root
    raise UncomputableError(
        "that power has no exact value; ask in words, as in 'the square root of 2 to 6 decimals'"
    )
