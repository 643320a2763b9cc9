"""Where a value stands in a text, and what it may mean."""

from datetime import date
from decimal import Decimal
from typing import NamedTuple


class Place(NamedTuple):
    start: int
    end: int
    is_ambiguous: bool = False  # as 03/04/2025 and 1.250 are


class Number(NamedTuple):
    start: int
    end: int
    readings: tuple[Decimal, ...]
    is_ambiguous: bool = False
    has_decimals: bool = False


class Date(NamedTuple):
    start: int
    end: int
    readings: tuple[date, ...]  # none for a date that lacks a part, such as "March 2025"
    is_ambiguous: bool = False
