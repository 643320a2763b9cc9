"""Draws one batch of candidates, and says which kinds an attempt may try."""

from collections.abc import Callable
from functools import partial

from agent.checks.running import for_a_prompt
from agent.core.context import Context
from agent.core.machine import Update
from agent.core.source import imported_packages, parse
from agent.machines.generate.drafting.edits import passing_edits
from agent.machines.generate.drafting.prompts import Plan
from agent.machines.generate.drafting.quotations import without_quotations
from agent.machines.generate.probes.asserts import function_name, literal_calls
from agent.machines.generate.probes.data import data_of
from agent.machines.generate.request.prompting import request_values
from agent.machines.generate.request.tables import table_job
from agent.machines.generate.state import Batch, GenerateContext, GenerateState, stated_text
from agent.machines.generate.strategies import strategy_of
from agent.machines.shared.autofix import Fixes
from agent.machines.shared.sampling import Candidate, sample_candidates
from agent.machines.shared.scripts.header import with_dependencies

# Gets the samples that are finished. If it says yes, the engine cancels the others.
Enough = Callable[[list[Candidate]], bool]


def batches_to_try(state: GenerateState, context: GenerateContext) -> list[Batch]:
    """In one attempt, in this order, until a candidate passes."""
    may_edit = state["examples"] and context.samples > 1
    whole: list[Batch] = ["scripts", "edits"] if may_edit else ["scripts"]
    if not (state.get("by_query") and (job := table_job(state, context))):
        return whole
    return ["queries", "queries"] if job.needs_its_reader else ["queries", "queries", *whole]


def draw(batch: Batch, state: GenerateState, context: GenerateContext, enough: Enough) -> Update:
    """`programs` in the update has only the new candidates."""
    if batch == "confirmation":
        batch = "scripts" if "scripts" in state["drafted"] else "queries"
    if batch == "edits":
        whole = [each for each in state["programs"] if not each.get("query")]
        return {"programs": passing_edits(whole, state["examples"], context)}
    if batch == "scripts":
        return _scripts({**state, "batches": state["batches"] + 1}, context, enough)
    job, number = table_job(state, context), state.get("query_batches", 0) + 1
    assert job
    error = strategy_of(context).query_error(state)
    return {"programs": job.sample(context, number, error, enough), "query_batches": number}


def _scripts(state: GenerateState, context: GenerateContext, enough: Enough) -> Update:
    strategy = strategy_of(context)
    plan, calls = strategy.plan(state, context), literal_calls(state["test"] or "")
    values = request_values(state, context) | strategy.feedback(state, context) | vars(plan)
    values |= {
        "usage": state["usage"],
        "runs": for_a_prompt(state["invocations"]),
        "functions": list(dict.fromkeys(function_name(call) for call, _ in calls)),
        "revised": state["revised"],
        "stressed": state.get("stressed", []),
        "takes_opening": context.takes_opening,
    }
    candidates = sample_candidates(
        context,
        "generate/generator",
        values,
        batch=state["batches"],
        max_tokens=900 + len(state.get("start") or "") // 2,
        enough=enough,
        runnable=(bool(state["examples"]) or not state["test"]) and not plan.renames,
        fixes=_fixes(plan, state, context),
    )
    return {"programs": candidates, "batches": state["batches"]}


def _fixes(plan: Plan, state: GenerateState, context: Context) -> Fixes:
    def with_header(source: str) -> str:
        packages = context.resources.packages
        needed = list(packages.requirements) if packages else []
        for tool, modules in packages.tools.items() if packages else ():
            if modules.isdisjoint(imported_packages(parse(source))):
                needed.remove(tool)
        return with_dependencies(source, needed, state.get("start") or "")

    data = data_of(state, context.resources.data)
    unquoted = partial(
        without_quotations, data=data, stated=stated_text(state), opening=plan.reading or ""
    )
    first = {"removed text that quotes your data": unquoted} if data.inputs else {}
    return {**first, **plan.fixes, "set the PEP 723 header": with_header}
