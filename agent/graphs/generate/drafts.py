"""Plans one batch of scripts for a job on data: what the model is shown, and what code adds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from agent.graphs.context import Context
from agent.graphs.generate.data.formats import Lines
from agent.graphs.generate.data.inputs import data_of
from agent.graphs.generate.data.opening import write_opening, write_steps
from agent.graphs.generate.finishing import finish
from agent.graphs.generate.recipes import nearest_recipes
from agent.graphs.generate.state import GenerateState

_NEAREST = 3  # recipes that take turns; a batch sees one


@dataclass(frozen=True)
class Draft:
    values: dict[str, Any] = field(default_factory=lambda: {"reading": None, "recipe": None})
    finish: Callable[[str], str] = str


def draft_for(state: GenerateState, context: Context, batch: int) -> Draft:
    """Each batch shows another example's data and another recipe, so that its samples differ."""
    requirements = state["requirements"]
    data = data_of(state, context.equipment.samples)
    if not data.inputs or state.get("start"):
        return Draft()
    reading = write_opening(data, requirements, shown=batch - 1)
    # An opening reads the data at once, which suits neither an import nor a check for bad input.
    is_plain = state["test"] is None and not any(each["exit_code"] for each in state["examples"])
    is_small = not context.model.profile.repairs
    # Plain lines on stdin need no explaining, so every other batch gets the shorter, usual prompt.
    is_lines = all(each.kind == "stdin" and each.format == Lines() for each in data.inputs)
    values = Draft().values | {"takes_opening": context.takes_opening}
    if not (is_small and is_lines and batch % 2):
        values["reading"] = reading
        if is_small and is_plain and not context.equipment.packages:
            recipe = nearest_recipes(requirements, data)[(batch - 1) % _NEAREST]
            with_steps = batch % 2 == 1
            values["recipe"] = {"request": recipe.request, "script": recipe.script(with_steps)}
            if with_steps:
                values["reading"] = reading = reading + write_steps(requirements)
    if state["test"] is not None:
        return Draft(values)
    finished = partial(
        finish, opening=reading, data=data, requirements=requirements, usage=is_plain
    )
    return Draft(values, finished)
