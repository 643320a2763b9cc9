"""What a field's values looked like, and whether other values are of the same sort."""

import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence

from agent.core.text import one_line
from agent.data.documents.currencies import SIGNS
from agent.machines.select.rules import FieldRule, SeenValues

_NUMBER = r"[-+\u2212(]?\d[\d.,' ]*\)?"
_UNIT = rf"(?:[A-Z]{{0,2}}[{SIGNS}]|[A-Z]{{3}})"
_DAY, _MONTH = r"\d{1,2}(?:st|nd|rd|th|\.)?", r"[^\W\d]{3,10}\.?"
# The first that fits counts.
_KINDS = {
    "date": rf"(?:\d{{4}}[-/.]\d\d[-/.]\d\d|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|{_DAY} {_MONTH},? \d{{4}}|{_MONTH} {_DAY},? \d{{4}})(?:[T ,]+\d.{{0,25}})?",
    "whole number": r"[-+\u2212]?(?:\d{1,3}(?:[,.' ]\d{3})+|\d+)",
    "decimal number": r"[-+\u2212]?[\d,.' ]*[.,]\d+",
    "price": rf"[-+\u2212(]?{_UNIT} ?{_NUMBER}|{_NUMBER} ?{_UNIT}",
    "percentage": rf"{_NUMBER} ?%",
    "link": r"(?:https?:/)?/\S*",
    "mail address": r"[^\s@]+@[^\s@]+\.\w+",
    "measure": rf"{_NUMBER} ?[^\d\s]{{1,8}}",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _KINDS.items()}
TEXT = "text"
_NUMBERS = {"whole number", "decimal number"}
_MAX_HASHES = 30
_MAX_LOOKED_AT = 500
_ENOUGH = 3  # values, to say that a column has changed when one could be chance
_STRETCH = 4  # times the remembered lengths


def kind_of(value: str) -> str:
    fitting = (kind for kind, each in _PATTERNS.items() if each.fullmatch(value))
    return next(fitting, TEXT) if len(value) <= 2000 else TEXT


def hash_of(value: str, digits: int = 3) -> str:
    """So short that many values share it."""
    return f"{zlib.crc32(value.encode(errors='replace')):08x}"[:digits]


def remembered(values: Sequence[str], *, is_single: bool) -> SeenValues:
    commonest = (value for value, _ in Counter(values).most_common(_MAX_HASHES))
    return SeenValues(
        kinds=Counter(map(kind_of, values)),
        shortest=min(map(len, values)),
        longest=max(map(len, values)),
        is_single=is_single,
        hashes=" ".join(sorted(map(hash_of, commonest))),
    )


def odd_values(
    fields: Mapping[str, FieldRule], values: Mapping[str, list[str]], by_position: set[str]
) -> str | None:
    """Says which field has values of another sort. Those found by position are held to more."""
    seen = {name: each.seen for name, each in fields.items() if each.seen and values[name]}
    some = {name: values[name][:: 1 + len(values[name]) // _MAX_LOOKED_AT] for name in seen}
    for name, known in seen.items():
        if fault := _other_kind(known, some[name]):
            return f"{name} {fault}"
    placed = [name for name in seen if name in by_position]
    fits = {(a, b): _fits(some[a], seen[b]) for a in placed for b in placed}
    for name, other in fits:
        gains = zip(
            fits[name, other], fits[name, name], fits[other, name], fits[other, other], strict=True
        )
        if any(min(a - b, c - d) > 0.5 for a, b, c, d in gains) and len(some[name]) > 1:
            return f"{name} and {other} seem swapped, as {name} is {one_line(some[name][0], 40)!r}"
    for name in placed:
        if fault := _other_length(seen[name], some[name]):
            return f"{name} {fault}"
    return None


def _other_kind(seen: SeenValues, values: list[str]) -> str | None:
    total = sum(seen.kinds.values())
    usual = {kind for kind, count in seen.kinds.items() if count > total / 10}
    if TEXT in usual:  # a name may be a path, or "3D"
        usual |= {"link", "measure"}
    # A title may be "1984", and a decimal number may be round.
    possible = {*_KINDS} if TEXT in usual else _NUMBERS if usual & _NUMBERS else set()
    if len(values) < _ENOUGH - (TEXT in usual):
        usual |= possible | {*seen.kinds}
    odd = [(kind, each) for each in values if (kind := kind_of(each)) not in usual]
    # Among whole numbers and decimal ones, only a complete change counts.
    most = 0.9 if all(kind in possible & _NUMBERS and TEXT not in usual for kind, _ in odd) else 0.5
    if len(odd) <= len(values) * most:
        return None
    was = max(seen.kinds, key=seen.kinds.__getitem__)
    now = f"{len(odd)} of {len(values)} are not, such as" if len(values) > 1 else "it is"
    return f"was {was if was == TEXT else f'a {was}'}, but here {now} {one_line(odd[0][1], 40)!r}"


def _other_length(seen: SeenValues, values: list[str]) -> str | None:
    odd = [v for v in values if not seen.shortest / _STRETCH <= len(v) <= seen.longest * _STRETCH]
    if min(len(values), sum(seen.kinds.values())) < _ENOUGH or len(odd) <= len(values) * 0.8:
        return None
    return (
        f"had {seen.shortest} to {seen.longest} characters, "
        f"but here has {len(odd[0])}, in {one_line(odd[0], 40)!r}"
    )


def _fits(values: list[str], seen: SeenValues) -> tuple[float, float]:
    """The shares that have a remembered length, and a remembered hash."""
    hashes = {*seen.hashes.split()}
    by_length = sum(seen.shortest <= len(each) <= seen.longest for each in values)
    return by_length / len(values), sum(hash_of(each) in hashes for each in values) / len(values)
