"""Varies a script's data in the ways that real data differs from tidy examples.

Nobody knows the right output for a probe. It shows which scripts crash, and where they disagree.
"""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from agent.checks.running import input_of
from agent.core.checks import Invocation
from agent.core.text import words_of
from agent.data.texts.formats import NUMBER, Change, Lines, Table
from agent.machines.generate.probes.data import Data
from agent.machines.generate.probes.on_values import stated_numbers

_LONGEST_TEXT = 20_000  # characters; a larger document is slow to vary and to run
_MAX_RECORDS = 12
_IDENTIFIER = re.compile(r"(?i)(^|[_ ])(id|year|no|zip|port|status)$")
_WORDS = re.compile(r"[^\W\d_]+(?: [^\W\d_]+)*")

# Gets a format and a text in it.
Variation = Callable[[Lines, str], str]


def data_probes(data: Data, requirements: str) -> dict[str, Invocation]:
    """By what they add to the run with the most data. The same each time."""
    if not data.inputs:
        return {}
    fullest = max(range(len(data.runs)), key=lambda n: _size(data, n))
    run = data.runs[fullest]
    plain: Invocation = {**input_of(run), "files": _own_files(data, fullest)}
    probes = {
        label: _varied(data, fullest, plain, vary) for label, vary in _variations(run, requirements)
    }
    for source in (each for each in data.inputs if each.kind == "folder"):
        shown = {path: run["files"][path][:_LONGEST_TEXT] for path in source.paths[fullest][:4]}
        for label, added in _additions(shown):
            if not any(_clashes(name, other) for name in added for other in run["files"]):
                probes.setdefault(label, {**plain, "files": plain["files"] | added})
    seen = [plain, *probes.values()]
    return {
        label: each for n, (label, each) in enumerate(probes.items()) if each not in seen[: n + 1]
    }


def with_changed_values(data: Data, changes: Mapping[str, str], mark: str) -> Invocation | None:
    """The first run, with new values for those of `changes`, which is in lower case.

    Where `mark` separates fields and nothing can quote it, no field can hold it.
    """
    if not changes:
        return None
    pattern = "|".join(map(re.escape, sorted(changes, key=len, reverse=True)[:200]))

    def in_text(text: str) -> str:
        whole = rf"(?i)(?<![^\s/=|;:])({pattern})(?![^\s|;:])"
        return re.sub(whole, lambda found: changes.get(found[0].casefold(), found[0]), text)

    def vary(form: Lines, text: str) -> str:
        if form.has_fields:
            return form.with_values(text, lambda _, v: changes.get(v.strip().casefold(), v))
        return text if mark in text or '"' in text else in_text(text)

    plain: Invocation = {**input_of(data.runs[0]), "files": _own_files(data, 0)}
    probe = _varied(data, 0, plain, vary)
    for source in (each for each in data.inputs if each.kind == "folder"):
        paths = {path: posixpath.split(path) for path in source.paths[0]}
        for path, (folder, name) in paths.items():
            if (new := changes.get(name.casefold(), name)) != name:
                probe["files"][posixpath.join(folder, new)] = data.runs[0]["files"][path]
    if not data.inputs:
        probe["args"] = [changes.get(arg.casefold(), arg) for arg in plain["args"]]
    return probe if probe != plain else None


def _size(data: Data, run: int) -> int:
    texts = (text for each in data.inputs if each.texts for text in each.texts[run])
    return sum(map(len, texts)) + sum(len(each.paths[run]) for each in data.inputs)


def _own_files(data: Data, run: int) -> dict[str, str]:
    """The sandbox adds the sample files to every job."""
    return {name: text for name, text in data.runs[run]["files"].items() if name in data.own[run]}


def _varied(data: Data, run: int, plain: Invocation, vary: Variation) -> Invocation:
    probe: Invocation = {**plain, "files": dict(plain["files"])}
    for source in data.inputs:
        for place, text in enumerate(source.texts[run] if source.format else ()):
            if source.format and len(text) <= _LONGEST_TEXT and text.strip():
                if source.kind == "stdin":
                    probe["stdin"] = vary(source.format, text)
                else:
                    probe["files"][source.paths[run][place]] = vary(source.format, text)
    return probe


def _variations(run: Invocation, requirements: str) -> Iterator[tuple[str, Variation]]:
    words = words_of(requirements)
    stated = words | words_of(" ".join(run["args"]))  # such a value may select rows, so it stays
    may_have_decimals = _decimal_fields(requirements)

    def numbers(new: Callable[[str, str], str], more: bool = False) -> Variation:
        def change(name: str, value: str) -> str:
            is_amount = NUMBER.fullmatch(value) and not _IDENTIFIER.search(name)
            return new(name, value) if is_amount else value

        return _values(change, more)

    def in_turn(values: list[str]) -> Variation:
        turns = itertools.cycle(values)
        return numbers(lambda _name, _value: next(turns), more=True)

    def decimal(name: str, value: str) -> str:
        return f"{value}.25" if "." not in value and may_have_decimals(name) else value

    def with_comma(_: str, value: str) -> str:
        is_free = _WORDS.fullmatch(value) and not words_of(value) & stated
        return f"{value}, é" if is_free else value

    def negative(_: str, value: str) -> str:
        return next(signs) + value.lstrip("-") if float(value) else value

    signs, expects_gaps = itertools.cycle(["-", ""]), bool(words & {"empty", "missing"})
    yield "decimals", numbers(decimal)
    yield "larger numbers", _values(_magnitudes(), more=False)
    yield "negative numbers", numbers(negative)
    yield "ties", in_turn(["7"])
    if near := stated_numbers(" ".join([*run["args"], requirements])):
        yield "numbers near those in the request", in_turn([*map(str, near)])
    yield "repeated records", lambda form, text: form.with_records(text, _twice_and_reversed)
    yield (
        "a comma in a field",
        lambda form, text: form.with_values(text, with_comma) if form.has_fields else text,
    )
    yield "empty fields", lambda form, text: _with_empty_fields(form, text, expects_gaps)
    yield "a blank last line", lambda _, text: text.rstrip("\n") + "\n\n"


def _decimal_fields(requirements: str) -> Callable[[str], bool]:
    """Whether a field may hold decimals: not if the request says near its name that it's whole."""
    spans = re.findall(
        r"(?i)(?:\w+\W+){0,3}(?:integer|whole)s?(?:\W+\w+){0,3}", requirements[:4000]
    )
    near = words_of(" ".join(spans))
    return lambda name: not spans or bool(name and words_of(name).isdisjoint(near))


def _values(change: Change, more: bool) -> Variation:
    def vary(form: Lines, text: str) -> str:
        return form.with_values(
            form.with_records(text, _twice_and_reversed) if more else text, change
        )

    return vary


def _magnitudes() -> Change:
    """Numbers whose order as text is another. Equal ones stay equal, so that joins still match."""
    fresh, seen = itertools.cycle(["10", "9", "100", "25", "3", "1000"]), dict[str, str]()

    def change(_: str, value: str) -> str:
        if NUMBER.fullmatch(value) and value not in seen:
            seen[value] = next(fresh)
        return seen.get(value, value)

    return change


def _twice_and_reversed(records: list[Any]) -> list[Any]:
    return (records[: _MAX_RECORDS // 2] * 2)[::-1]


def _with_empty_fields(form: Lines, text: str, numbers_too: bool) -> str:
    """Numbers stay unless the request expects gaps, or a script that never converts would win."""

    def emptied(rows: list[Any]) -> list[Any]:
        gaps = [
            [*row[:place], "", *row[place + 1 :]]
            for row in rows[:1]
            for place, cell in enumerate(row[:_MAX_RECORDS])
            if _WORDS.fullmatch(cell) or (numbers_too and place and NUMBER.fullmatch(cell))
        ]
        return rows + gaps

    return form.with_records(text, emptied) if isinstance(form, Table) else text


def _additions(files: dict[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Files to add to a folder, named like those that are there."""
    parts = [(*posixpath.split(path), text) for path, text in files.items()]
    yield (
        "subfolders",
        {posixpath.join(folder, "more", "deep", name): text for folder, name, text in parts},
    )
    yield (
        "dots and spaces in names",
        {posixpath.join(folder, f"x.y {name}"): text * 2 for folder, name, text in parts},
    )
    folder, name, text = parts[0]
    stem, suffix = posixpath.splitext(name)
    odd = {f"{stem}2{suffix.upper()}": text, f"{stem}3{suffix}": "", "plain": text}
    yield (
        "empty or oddly named files",
        {posixpath.join(folder, name): text for name, text in odd.items()},
    )


def _clashes(one: str, other: str) -> bool:
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")
