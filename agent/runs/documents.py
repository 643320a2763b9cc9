"""Reads a user's JSON or TOML into a form, and names the place of any mistake."""

import json
import tomllib
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from agent.core.errors import UsageError
from agent.core.text import one_line

M = TypeVar("M", bound=BaseModel)


def parse_json(text: str, name: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        keys: dict[str, Any] = {}
        for key, value in pairs:
            if keys.setdefault(key, value) is not value:
                raise UsageError(f"{name} has the key {key!r} twice; keep one")
        return keys

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        place = f"{line}column {error.colno}"
        raise UsageError(f"{name} is not JSON at {place} ({error.msg}); correct it") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name} is not JSON: {one_line(str(error), 150)}; correct it") from None


def parse_toml(text: str, name: str) -> Any:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name} is not TOML: {one_line(str(error), 150)}; correct it") from None


def filled_form(form: type[M], given: object, name: str) -> M:
    try:
        return form.model_validate(given)
    except ValidationError as error:
        raise UsageError(f"in {name}, {first_problem(error.errors())}") from None


def first_problem(problems: Sequence[Any]) -> str:
    # A mistyped key is also a missing one, and the first says more.
    problem = min(problems, key=lambda each: each["type"] != "extra_forbidden")
    place = one_line(".".join(map(str, problem["loc"])), 100)
    if problem["type"] == "extra_forbidden":
        return f"the key {place!r} is unknown; correct or remove it"
    if problem["type"] == "missing":
        return f"the key {place!r} is missing; add it"
    if problem["type"] in ("string_pattern_mismatch", "string_too_short"):
        return f"{place!r} is empty; give it some text"
    reason = problem["msg"].removeprefix("Value error, ").partition(" or instance of")[0]
    return f"{place!r} is wrong: {reason}" if place else reason
