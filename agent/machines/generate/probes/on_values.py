"""Makes further inputs from the user's, in the same format. Nobody knows their right outputs."""

import ast
import random
import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from agent.checks.running import input_of
from agent.core.checks import Invocation
from agent.machines.generate.probes.asserts import function_name, literal_calls

MAX_VARIATIONS = 8
PROBE_SECONDS = 2.0
_TRIES = 40
_MAX_LIMITS = 3
_LONGEST_INPUT = 20_000  # characters; a larger one is slow to vary and to run
_PIECE = re.compile(r"\d+|[^\W\d_]+")
_WHOLE_NUMBER = re.compile(r"-?\d{1,9}")


def vary_invocations(given: list[Invocation], requirements: str) -> list[Invocation]:
    """The same each time, so that scripts from different attempts meet the same inputs."""
    chance = random.Random(0)
    seen = [input_of(each) for each in given[:MAX_VARIATIONS]]
    seen = [each for each in seen if len(str(each)) <= _LONGEST_INPUT]
    # A word of the request is likely a unit or a command, and so has to stay.
    fixed = set(_PIECE.findall(requirements.lower()))
    further: list[Invocation] = []
    for turn in range(_TRIES if seen else 0):
        base = seen[turn % len(seen)]
        decimal = turn == 2 and not re.search(r"integer|whole", requirements, re.IGNORECASE)
        varied = Invocation(
            args=[
                arg
                if _is_a_name(arg, base, fixed) or (turn > 2 and chance.random() < 0.3)
                else _vary_text(arg, chance, decimal)
                for arg in base["args"]
            ],
            stdin=_vary_lines(base["stdin"], chance, decimal),
            files={name: _vary_lines(text, chance, False) for name, text in base["files"].items()},
        )
        varied = {**base, **varied}
        if varied not in seen + further:
            further.append(varied)
        if len(further) == MAX_VARIATIONS:
            break
    at_limits = (each for each in _at_limits(seen, requirements) if each not in seen + further)
    return further + list(at_limits)


def stated_numbers(text: str) -> list[int]:
    """Numbers that data may be compared with, each with its neighbours."""
    found = re.findall(r"(?<![\w.:-])\d{1,9}(?![\w:-]|\.\d)", text)
    limits = list(dict.fromkeys(map(int, found)))[:_MAX_LIMITS]
    return [limit + step for limit in limits for step in (0, -1, 1)]


def _at_limits(given: list[Invocation], requirements: str) -> Iterator[Invocation]:
    for base in given[:1]:
        args = base["args"]
        places = [n for n, arg in enumerate(args) if re.fullmatch(r"-?\d+(\.\d+)?", arg)][:2]
        for number, n in product(dict.fromkeys(stated_numbers(requirements)), places):
            yield {**base, "args": [*args[:n], str(number), *args[n + 1 :]]}


def _is_a_name(arg: str, invocation: Invocation, fixed: set[str]) -> bool:
    if re.match(r"--?[A-Za-z]", arg) or any(name.startswith(arg) for name in invocation["files"]):
        return True
    return arg.isalpha() and (len(arg) == 1 or arg.lower() in fixed or arg in invocation["stdin"])


def _vary_lines(text: str, chance: random.Random, decimal: bool) -> str:
    if not text:
        return text
    if text.lstrip().startswith(("{", "[")):  # JSON has to stay JSON
        return re.sub(r"\b[1-9]\d{0,8}\b", lambda found: str(_near(int(found[0]), chance)), text)
    lines = text.splitlines()
    header = lines[:1] if len(lines) > 1 and re.fullmatch(r"\D+[,\t;]\D+", lines[0][:200]) else []
    rows = lines[len(header) :]
    rows = rows + [chance.choice(rows) for _ in range(chance.randrange(3))]
    rows = [_vary_text(row, chance, decimal) if chance.random() < 0.6 else row for row in rows]
    chance.shuffle(rows)
    return "\n".join(header + rows) + ("\n" if text.endswith("\n") else "")


def _vary_text(text: str, chance: random.Random, decimal: bool = False) -> str:
    if _WHOLE_NUMBER.fullmatch(text):
        number = _near(int(text), chance)
        return f"{number}.5" if decimal else str(number)
    words = text.split(" ")
    if len(words) > 1 and chance.random() < 0.5:
        words.insert(chance.randrange(len(words)), chance.choice(words))
        return " ".join(words)
    pieces = list(_PIECE.finditer(text[:1000]))
    if not pieces:
        return text
    found = chance.choice(pieces)
    piece = found[0]
    if piece.isdecimal():  # a field of a date or a version keeps its width
        piece = piece[:-1] + str(chance.randrange(1, 10))
    else:
        cut = chance.randrange(len(piece)) + 1
        piece = chance.choice([piece + piece[:cut], piece[:cut], piece[::-1], piece.capitalize()])
    return text[: found.start()] + piece + text[found.end() :]


def _near(number: int, chance: random.Random) -> int:
    """Of the same sign, and never far larger: a right script may be slow."""
    size = chance.choice([1, 2, 9, 12, abs(number) + 1, abs(number) + 3, abs(number) // 2 + 1])
    return -size if number < 0 else size


def vary_calls(test: str, requirements: str = "") -> list[str]:
    chance = random.Random(0)
    calls = literal_calls(test)[:MAX_VARIATIONS]

    def written(call: ast.Call, values: list[Any]) -> str:
        return f"{function_name(call)}({', '.join(map(repr, values))})"

    given = {written(*each) for each in calls}
    further = []
    for turn in range(_TRIES if calls else 0):
        call, values = calls[turn % len(calls)]
        varied = [_vary_value(each, chance) if chance.random() < 0.7 else each for each in values]
        # An argument that is a list's length stays its length.
        lengths = {
            len(old): len(new)
            for old, new in zip(values, varied, strict=True)
            if isinstance(old, list | tuple)
        }
        varied = [
            lengths.get(old, new) if type(old) is int else new
            for old, new in zip(values, varied, strict=True)
        ]
        further.append(written(call, varied))
    further = [each for each in dict.fromkeys(further) if each not in given][:MAX_VARIATIONS]
    for call, values in calls[:1]:
        places = [n for n, value in enumerate(values) if type(value) in (int, float)][:2]
        for number, n in product(stated_numbers(requirements), places):
            further.append(written(call, [*values[:n], number, *values[n + 1 :]]))
    return [each for each in dict.fromkeys(further) if each not in given]


def _vary_value(value: Any, chance: random.Random, outermost: bool = True) -> Any:
    if type(value) is int:
        return _near(value, chance)
    if type(value) is float:
        return value + chance.randrange(1, 5) / 2
    if isinstance(value, str):
        return _vary_text(value, chance) if len(value) > 1 else value
    if isinstance(value, dict):
        return {key: _vary_value(each, chance, False) for key, each in value.items()}
    if not isinstance(value, list | tuple) or not value:
        return value
    items = [_vary_value(each, chance, False) if chance.random() < 0.4 else each for each in value]
    if outermost and len({type(each) for each in items}) == 1:
        move = chance.randrange(4)
        items = [items, items[::-1], [*items, items[0]], items[1:] or items][move]
    return type(value)(items)
