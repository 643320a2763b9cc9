"""Conditions on the facts. They are data, and nothing in them is evaluated as code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from math import prod
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator

from agent.machines.npc.language.numbers import numbers_in
from agent.machines.npc.language.text import plain


def as_text(value: Any) -> Any:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_product(value: Any) -> Any:
    return value if isinstance(value, dict) or value is None else {"times": [value]}


def _as_test(value: Any) -> Any:
    return value if isinstance(value, dict | Test) else {"is": value}


Texts = Annotated[list[Annotated[str, BeforeValidator(as_text)]], BeforeValidator(as_list)]


class Product(BaseModel):
    model_config = ConfigDict(extra="forbid")

    times: list[FiniteFloat | str] = Field(min_length=1, max_length=8)  # numbers, and names

    def value(self, known: Mapping[str, str]) -> Decimal | None:
        factors = [
            number_of(known.get(each, "") if isinstance(each, str) else str(each))
            for each in self.times
        ]
        return None if None in factors else Decimal(prod(f for f in factors if f is not None))


Limit = Annotated[Product | None, BeforeValidator(_as_product)]


class Test(BaseModel):
    """Of one fact. All its parts must hold."""

    model_config = ConfigDict(extra="forbid")

    one_of: Texts | None = Field(None, alias="is")
    none_of: Texts | None = Field(None, alias="not")
    has: Texts | None = None
    min: Limit = None
    max: Limit = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not any(vars(self).values()):
            raise ValueError("it tests nothing; give a value, or is, not, has, min or max")
        return self

    def holds(self, value: str, known: Mapping[str, str]) -> bool | None:
        number = number_of(value)
        for limit, sign in ((self.min, 1), (self.max, -1)):
            if limit is None:
                continue
            if number is None or (bound := limit.value(known)) is None:
                return None
            if sign * number < sign * bound:
                return False
        return (
            (self.one_of is None or _comparable(value) in map(_comparable, self.one_of))
            and _comparable(value) not in map(_comparable, self.none_of or ())
            and {*map(_comparable, self.has or ())} <= {*map(_comparable, _items(value))}
        )


_AllOf = Annotated[dict[str, Annotated[Test, BeforeValidator(_as_test)]], Field(min_length=1)]
# One of the mappings must hold, with all its tests.
Condition = Annotated[list[_AllOf], BeforeValidator(as_list), Field(min_length=1)]


def holds(condition: Condition, known: Mapping[str, str]) -> bool | None:
    """None if that depends on something that is not known."""

    def all_hold(tests: dict[str, Test]) -> bool | None:
        results = [
            t.holds(known[name], known) if name in known else None for name, t in tests.items()
        ]
        return False if False in results else None if None in results else True

    results = [all_hold(tests) for tests in condition]
    return True if True in results else None if None in results else False


def names_read(condition: Condition | None) -> Iterator[tuple[str, bool]]:
    """Each name, and whether it is read as a number."""
    for tests in condition or ():
        for name, test in tests.items():
            limits = [each for each in (test.min, test.max) if each]
            yield name, bool(limits)
            yield from ((f, True) for limit in limits for f in limit.times if isinstance(f, str))


def number_of(value: str) -> Decimal | None:
    """The first, so "70 of 100" is 70."""
    if isinstance(whole := _comparable(value), Decimal):
        return whole
    return next((each.value for each in numbers_in(value)), None)


def _comparable(value: str) -> Decimal | str:
    with suppress(ArithmeticError):
        if (number := Decimal(value)).is_finite() and abs(number.adjusted()) < 400:
            return number
    return plain(value)


def _items(value: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(value), list):
            return [as_text(each) for each in items]
    return value.split(",")
