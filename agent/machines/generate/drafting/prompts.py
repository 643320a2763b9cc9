"""Plans one batch of whole scripts: what the model is shown, and what code does to each reply."""

from dataclasses import dataclass, field, replace

from agent.core.context import Context
from agent.data.texts.formats import Lines
from agent.machines.generate.drafting.mends import mends_for_data, with_tidy_imports
from agent.machines.generate.drafting.opening import write_opening, write_steps
from agent.machines.generate.drafting.recipes import nearest_recipes
from agent.machines.generate.drafting.renaming import renaming_of
from agent.machines.generate.probes.data import Data, data_of
from agent.machines.generate.state import GenerateState
from agent.machines.shared.autofix import Fixes

_NEAREST = 3  # recipes that take turns; a batch sees one


@dataclass(frozen=True)
class Plan:
    reading: str | None = None  # the script's first lines, which code wrote
    recipe: dict[str, str] | None = None  # a solved job
    renames: list[str] | None = None  # if the model is to write only the mapping of names
    keeps_extensions: bool = False  # if so, code splits them off, and a small model leaves them
    fixes: Fixes = field(default_factory=dict)


def for_renaming(state: GenerateState) -> Plan | None:
    """Every third batch writes a whole script, since a name may depend on the other files."""
    if state["test"] is not None or state.get("start") or state["batches"] % 3 == 0:
        return None
    if not (renaming := renaming_of(state["examples"], state["requirements"])):
        return None
    fixes = {"added the code that moves the files": renaming.script}
    return Plan(
        renames=renaming.asserts(),
        keeps_extensions=renaming.keeps_extensions,
        fixes=fixes | {"tidied the imports": with_tidy_imports},
    )


def with_opening(state: GenerateState, data: Data, steps: str = "") -> Plan:
    """Each batch shows another example's data, so that its samples differ."""
    if not data.inputs or state.get("start"):
        return Plan()
    reading = write_opening(data, state["requirements"], shown=state["batches"] - 1) + steps
    if state["test"] is not None:
        return Plan(reading)
    return Plan(reading, fixes=mends_for_data(reading, data, usage=_reads_at_once(state)))


def with_recipe(state: GenerateState, context: Context) -> Plan:
    """Each batch gets another recipe, and every other one the request's clauses as steps."""
    batch, requirements = state["batches"], state["requirements"]
    data, is_odd = data_of(state, context.resources.data), batch % 2 == 1
    # Plain lines on stdin need no explaining, so every other batch gets the shorter, usual prompt.
    if is_odd and all(each.kind == "stdin" and each.format == Lines() for each in data.inputs):
        return replace(with_opening(state, data), reading=None)
    suits_a_recipe = data.inputs and not state.get("start") and _reads_at_once(state)
    if not suits_a_recipe or context.resources.packages:
        return with_opening(state, data)
    recipe = nearest_recipes(requirements, data)[(batch - 1) % _NEAREST]
    plan = with_opening(state, data, write_steps(requirements) if is_odd else "")
    return replace(plan, recipe={"request": recipe.request, "script": recipe.script(is_odd)})


def _reads_at_once(state: GenerateState) -> bool:
    """That suits neither an import by a test, nor an example of bad input."""
    return state["test"] is None and not any(each["exit_code"] for each in state["examples"])
