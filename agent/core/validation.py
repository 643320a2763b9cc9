"""Turns pydantic's errors into one line that names the cause and the fix."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from agent.core.errors import UsageError
from agent.core.text import one_line

M = TypeVar("M", bound=BaseModel)


def validated(form: type[M], given: object, place: str) -> M:
    try:
        return form.model_validate(given)
    except ValidationError as error:
        known = [each.alias or name for name, each in form.model_fields.items()]
        raise UsageError(f"in {place}, {first_problem(error.errors(), known)}") from None


def first_problem(problems: Sequence[Any], known: Iterable[str] = ()) -> str:
    # A mistyped key is also a missing one, and the first says more.
    problem = min(problems, key=lambda each: each["type"] != "extra_forbidden")
    place = one_line(".".join(map(str, problem["loc"])), 100)
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        fix = f"use {', '.join(known)}" if known and "." not in place else "correct or remove it"
        return f"the key {place!r} is unknown; {fix}"
    if problem["type"].startswith("missing"):
        return f"the key {place!r} is missing; add it"
    if problem["type"] in ("string_pattern_mismatch", "string_too_short"):
        return f"{place!r} is empty; give it some text"
    reason = problem["msg"].removeprefix("Value error, ").partition(" or instance of")[0]
    return f"{place!r} is wrong: {reason}" if place else reason
