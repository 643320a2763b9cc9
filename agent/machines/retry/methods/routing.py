"""Picks the method for a task, once."""

from pkgutil import resolve_name
from typing import Literal

from agent.core.errors import UsageError
from agent.core.structured_output import Form, ask_form
from agent.machines.retry.methods.expressions import expression_in
from agent.machines.retry.methods.method import ADD_INPUT, Method
from agent.machines.retry.state import MethodName, RetryContext, RetryState
from agent.machines.shared.queries.route import kind_of

# Each is imported when it is needed, since some use libraries that are slow to import.
_METHODS = {
    "arithmetic": "arithmetic:ByArithmetic",
    "tool": "tool:ByTool",
    "query": "query:ByQuery",
    "program": "program:ByProgram",
    "json": "extraction:ByExtraction",
    "text": "text:ByText",
}


class Approach(Form):
    method: Literal["program", "text"]


class Needs(Form):
    needs: Literal["nothing", "data"]


def choose_method(task: str, context: RetryContext) -> MethodName:
    if context.tool:
        return "tool"
    is_in_doubt = context.has_unread_stdin and not expression_in(task)
    if is_in_doubt and ask_form(context, Needs, "retry/needs_data", {"task": task}).needs == "data":
        raise UsageError(f"the task needs data, and {ADD_INPUT}")
    if context.schema:
        return "json"
    if context.source or context.database:
        kind = "question" if context.wants_script else kind_of(task, context)
        if kind == "summary":
            return "text"
        is_for_sql = kind == "question" or (context.database and len(context.database.tables) > 1)
        return "query" if context.database and is_for_sql else "program"
    if expression_in(task):
        return "arithmetic"
    return ask_form(context, Approach, "retry/execute_task", {"task": task}, cached=True).method


def load_method(state: RetryState, context: RetryContext) -> Method:
    method: Method = resolve_name(f"{__package__}.{_METHODS[state['method']]}")(state, context)
    return method
