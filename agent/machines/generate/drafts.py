"""Plans one batch of scripts for a job on data: what the model is shown, and what code adds."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from agent.core.context import Context
from agent.core.source import imported_packages, parse
from agent.data.texts.formats import Lines
from agent.machines.generate.data.inputs import data_of
from agent.machines.generate.data.opening import write_opening, write_steps
from agent.machines.generate.finishing import finishing, with_tidy_imports
from agent.machines.generate.quotations import without_quotations
from agent.machines.generate.recipes import nearest_recipes
from agent.machines.generate.renaming import renaming_of
from agent.machines.generate.script_header import with_dependencies
from agent.machines.generate.state import GenerateState, Rule, stated_text
from agent.machines.shared.autofix import Fixes

_NEAREST = 3  # recipes that take turns; a batch sees one


@dataclass(frozen=True)
class Draft:
    values: dict[str, Any] = field(
        default_factory=lambda: dict.fromkeys(("reading", "recipe", "renames"))
    )
    fixes: Fixes = field(default_factory=dict)
    is_a_function: bool = False  # whether the model writes only that, and a fix adds the rest


def draft_for(state: GenerateState, context: Context, batch: int, stressed: list[Rule]) -> Draft:
    def with_header(source: str) -> str:
        packages = context.resources.packages
        needed = list(packages.requirements) if packages else []
        for tool, modules in packages.tools.items() if packages else ():
            if modules.isdisjoint(imported_packages(parse(source))):
                needed.remove(tool)
        return with_dependencies(source, needed, state.get("start") or "")

    draft = _for_renaming(state, context, batch) or _for_the_data(state, context, batch)
    data, stated = data_of(state, context.resources.data), stated_text(state)
    fixes = {**draft.fixes, "set the PEP 723 header": with_header}
    if data.inputs:
        opening = draft.values["reading"] or ""
        unquote = partial(without_quotations, data=data, stated=stated, opening=opening)
        fixes = {"removed text that quotes your data": unquote, **fixes}
    return replace(draft, values=draft.values | {"stressed": stressed}, fixes=fixes)


def _for_renaming(state: GenerateState, context: Context, batch: int) -> Draft | None:
    """Every third batch writes a whole script, since a name may depend on the other files."""
    is_plain = state["test"] is None and not (state.get("start") or context.model.profile.repairs)
    renaming = is_plain and batch % 3 and renaming_of(state["examples"], state["requirements"])
    if not renaming:
        return None
    values = Draft().values | {"renames": renaming.asserts()}
    fixes = {"added the code that moves the files": renaming.script}
    return Draft(values, fixes | {"tidied the imports": with_tidy_imports}, is_a_function=True)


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
    return Draft(values, finishing(reading, data, usage=is_plain))
