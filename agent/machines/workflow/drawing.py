"""Draws a machine's states as Mermaid, without calling any of its functions."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from enum import EnumType
from types import CodeType, FunctionType

from agent.machines.workflow.gate import FIRST_STATE, Gate


def draw(gate: Gate) -> str:
    ids = {state: f"s{number}" for number, state in enumerate(gate.states)}
    lines = ["stateDiagram-v2", *(f'state "{_plain(s)}" as {ids[s]}' for s in gate.states)]
    lines.append(f"[*] --> {ids[FIRST_STATE]}")
    for state, allowed in gate.states.items():
        arrows = defaultdict(list)
        for name in allowed:
            for target in next_states(gate, state, name):
                arrows[target].append(_plain(name))
        lines += [f"{ids[state]} --> {ids[to]}: {', '.join(by)}" for to, by in arrows.items()]
        if not allowed:
            lines.append(f"{ids[state]} --> [*]")
    return "\n    ".join(lines) + "\n"


def next_states(gate: Gate, state: str, name: str) -> list[str]:
    """Those that a function's code names, or else the one that it began in."""
    transition = gate.states[state].get(name)
    try:
        named = set(_texts_in(transition and transition.function, set()))
    except ValueError:  # it uses a variable that has no value yet
        return list(gate.states)
    return [each for each in gate.states if each in named] or [state]


def _plain(text: str) -> str:
    return re.sub(r"[^\w ]", lambda found: f"#{ord(found[0])};", text)


def _texts_in(value: object, seen: set[object]) -> Iterator[str]:
    """Follows constants, variables, enums, and helper functions of the same module."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, tuple | frozenset):
        for each in value:
            yield from _texts_in(each, seen)
    elif isinstance(value, CodeType):
        yield from _texts_in(value.co_consts, seen)
    elif callable(value):
        function = inspect.unwrap(getattr(value, "__func__", value))
        if isinstance(function, FunctionType) and function not in seen:
            seen.add(function)
            yield from _texts_in((function.__code__, *_used_by(function)), seen)


def _used_by(function: FunctionType) -> Iterator[object]:
    variables = inspect.getclosurevars(function)
    for each in (*variables.nonlocals.values(), *variables.globals.values()):
        if isinstance(each, EnumType):
            yield from (getattr(each, name, None) for name in function.__code__.co_names)
        elif isinstance(each, str) or getattr(each, "__module__", None) == function.__module__:
            yield each
