"""A machine's data: a pydantic model for its transitions, and JSON in the checkpoints."""

import json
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
    stored: Stored = json.loads(text)
    for name, value in load(model, stored):
        if value != getattr(meant, name):
            raise UsageError(
                f"{model.__name__}.{name} would change when it is stored; "
                "give it a type that JSON keeps whole"
            )
    return stored
