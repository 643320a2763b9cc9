"""A machine's data: a pydantic model for its transitions, and JSON in the checkpoints."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from agent.core.errors import UsageError
from agent.core.text import one_line
from agent.core.validation import first_problem

Stored = dict[str, Any]


def load(model: type[BaseModel], stored: Stored) -> BaseModel:
    """A new object each time, so that changes to it are dropped unless it is dumped."""
    try:
        return model.model_validate_json(json.dumps(stored), by_alias=False, by_name=True)
    except ValidationError as error:
        problem = first_problem(error.errors())
        raise UsageError(
            f"the data is no {model.__name__} ({problem}); correct the value, or the model"
        ) from None


def dump(data: BaseModel) -> Stored:
    """Refuses what would not come back as it went in, such as a SecretStr."""
    model = type(data)
    try:
        meant = model.model_validate(dict(data), by_alias=False, by_name=True)
        text = meant.model_dump_json(by_alias=False, round_trip=True, warnings=False)
    except ValueError as error:
        cause = first_problem(error.errors()) if isinstance(error, ValidationError) else error
        raise UsageError(
            f"cannot store the {model.__name__} ({one_line(str(cause))}); correct the value"
        ) from None
    stored: Stored = with_sorted_sets(meant, json.loads(text))
    for name, value in load(model, stored):
        if value != getattr(meant, name):
            raise UsageError(
                f"{model.__name__}.{name} would change when it is stored; "
                "give it a type that JSON keeps whole"
            )
    return stored


def refreshed(model: type[BaseModel], stored: Stored) -> Stored:
    """As a transition would get it today. `stored` itself, unless the model has been changed."""
    data = load(model, stored)
    return stored if (now := dump(data)) == with_sorted_sets(data, stored) else now


def check_kept(model: type[BaseModel] | None, stored: Stored | None) -> None:
    """Raises if a stored value would be ignored, as it is after its field was renamed."""
    if model and stored is None:
        raise UsageError(f"the run began without a {model.__name__}; start a new one")
    now = refreshed(model, stored) if model and stored else {}
    if (name := next(dropped(stored, now), None)) is not None:
        raise UsageError(
            f"the run's data has {name}, which the machine's data no longer has; "
            "restore that field until the run has ended"
        )


def dropped(before: object, now: object) -> Iterator[str]:
    """The path of each field that is no longer there."""
    if isinstance(before, dict) and isinstance(now, dict):
        for name, part in before.items():
            if name in now:
                yield from (f"{name}.{each}" for each in dropped(part, now[name]))
            else:
                yield name
    elif isinstance(before, list) and isinstance(now, list):
        for pair in zip(before, now, strict=False):
            yield from dropped(*pair)


def with_sorted_sets(value: object, dumped: Any) -> Any:
    """`dumped` is `value` as JSON, where a set would have another order in each process."""
    if isinstance(dumped, list) and isinstance(value, set | frozenset):
        return sorted(dumped, key=json.dumps)
    if isinstance(dumped, list) and isinstance(value, list | tuple) and len(value) == len(dumped):
        return [*map(with_sorted_sets, value, dumped)]
    if not isinstance(dumped, dict):
        return dumped
    named = (getattr(value, name, None) for name in dumped)
    parts = iter(value.values()) if isinstance(value, Mapping) else named
    return {name: with_sorted_sets(next(parts, None), each) for name, each in dumped.items()}
