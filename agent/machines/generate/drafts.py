"""Plans one batch of scripts for a job on data: what the model is shown, and what code adds."""

from dataclasses import dataclass, field
from typing import Any

from agent.core.context import Context
from agent.core.source import imported_packages, parse
from agent.machines.generate.data.formats import Lines
from agent.machines.generate.data.inputs import data_of
from agent.machines.generate.data.opening import write_opening, write_steps
from agent.machines.generate.finishing import finishing
from agent.machines.generate.recipes import nearest_recipes
from agent.machines.generate.script_header import with_dependencies
from agent.machines.generate.state import GenerateState
from agent.machines.shared.autofix import Fixes

_NEAREST = 3  # recipes that take turns; a batch sees one


@dataclass(frozen=True)
class Draft:
    values: dict[str, Any] = field(default_factory=lambda: {"reading": None, "recipe": None})
    fixes: Fixes = field(default_factory=dict)


def draft_for(state: GenerateState, context: Context, batch: int) -> Draft:
    def with_header(source: str) -> str:
        packages = context.resources.packages
        needed = list(packages.requirements) if packages else []
        for tool, modules in packages.tools.items() if packages else ():
            if modules.isdisjoint(imported_packages(parse(source))):
                needed.remove(tool)
        return with_dependencies(source, needed, state.get("start") or "")

    draft = _for_the_data(state, context, batch)
    return Draft(draft.values, {**draft.fixes, "set the PEP 723 header": with_header})


def _for_the_data(state: GenerateState, context: Context, batch: int) -> Draft:
    """Each batch shows another example's data and another recipe, so that its samples differ."""
    requirements = state["requirements"]
    data = data_of(state, context.resources.data)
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
        if is_small and is_plain and not context.resources.packages:
            recipe = nearest_recipes(requirements, data)[(batch - 1) % _NEAREST]
            with_steps = batch % 2 == 1
            values["recipe"] = {"request": recipe.request, "script": recipe.script(with_steps)}
            if with_steps:
                values["reading"] = reading = reading + write_steps(requirements)
    if state["test"] is not None:
        return Draft(values)
    return Draft(values, finishing(reading, data, requirements, usage=is_plain))
