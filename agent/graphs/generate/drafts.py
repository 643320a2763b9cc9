"""Plans one batch of scripts for a job on data: what the model is shown, and what code adds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from agent.graphs.context import Context
from agent.graphs.generate.data.inputs import data_of
from agent.graphs.generate.data.opening import write_opening
from agent.graphs.generate.finishing import finish
from agent.graphs.generate.recipes import nearest_recipes
from agent.graphs.generate.state import GenerateState

_RECIPES = 2


@dataclass(frozen=True)
class Draft:
    values: dict[str, Any] = field(default_factory=lambda: {"reading": None, "recipes": []})
    finish: Callable[[str], str] = str


def draft_for(state: GenerateState, context: Context, batch: int) -> Draft:
    """Each batch shows another example's data and other recipes, so that its samples differ."""
    requirements = state["requirements"]
    data = data_of(state, context.equipment.samples)
    if not data.inputs or state.get("start"):
        return Draft()
    reading = write_opening(data, requirements, shown=batch - 1)
    # An opening reads the data at once, which suits neither an import nor a check for bad input.
    is_plain = state["test"] is None and not any(each["exit_code"] for each in state["examples"])
    recipes = []
    if is_plain and not context.model.profile.repairs and not context.equipment.packages:
        first = (batch - 1) % 4 * _RECIPES
        recipes = nearest_recipes(requirements, data)[first : first + _RECIPES][::-1]
    values = {
        "reading": reading,
        "recipes": [{"request": each.request, "script": each.script} for each in recipes],
        "takes_opening": context.takes_opening,
    }
    if state["test"] is not None:
        return Draft(values)
    finished = partial(
        finish, opening=reading, data=data, requirements=requirements, usage=is_plain
    )
    return Draft(values, finished)
