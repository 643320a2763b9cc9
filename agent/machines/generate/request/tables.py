"""Decides whether a job is one for a query, by the shape of its data."""

from typing import TYPE_CHECKING

from agent.core.checks import Invocation
from agent.core.events import note
from agent.machines.generate.request.interface import on_the_input_files
from agent.machines.generate.state import GenerateContext, GenerateState
from agent.machines.shared.queries.route import kind_of
from agent.machines.shared.scripts.resources import refuse_utf16

if TYPE_CHECKING:
    from agent.machines.generate.drafting.queries import TableJob


def table_job(state: GenerateState, context: GenerateContext) -> "TableJob | None":
    runs, resources = runs_of(state, context), context.resources
    is_plain = state["test"] is None and not (state.get("start") or state.get("has_harness"))
    has_data = resources.data or any(each["files"] or each["stdin"] for each in runs)
    if not (is_plain and has_data) or resources.packages or resources.network:
        return None
    if (key := ascii(runs)) not in context.table_jobs:
        from agent.machines.generate.drafting.queries import TableJob

        context.table_jobs[key] = TableJob.of(state["requirements"], runs, context, context.reading)
    return context.table_jobs[key]


def runs_of(state: GenerateState, context: GenerateContext) -> list[Invocation]:
    if state["examples"] or not context.resources.data:
        return [*state["examples"]]
    return [on_the_input_files(context.resources.data, state["requirements"])]


def suits_a_query(state: GenerateState, context: GenerateContext) -> bool:
    """With no example, nothing would show that the request asks for some other format."""
    job = table_job(state, context)
    if not job or not (job.outputs or kind_of(state["requirements"], context) == "question"):
        refuse_utf16(context.resources, state["requirements"], context.emit)
        return False
    for message in () if job.outputs else job.database.notes():
        context.emit(note(message))
    return True
