"""The three agents of the retry machine."""

from typing import cast

from agent.core.errors import UsageError
from agent.core.events import event, note
from agent.core.machine import Update
from agent.core.outcome import meets
from agent.core.settings import DEFAULT_ATTEMPTS
from agent.core.text import one_line
from agent.machines.retry.methods.expressions import UncomputableError
from agent.machines.retry.methods.method import Finding, Method
from agent.machines.retry.methods.routing import choose_method, load_method
from agent.machines.retry.state import RetryContext, RetryState, vote_of
from agent.machines.retry.unreliable import ToolError, unreliable_tool
from agent.machines.shared.choosing import needs_the_judge, objection

_QUERY_ATTEMPTS = 2  # with no query that passes, before Python is tried


def execute_task(state: RetryState, context: RetryContext) -> Update:
    if not state.get("task", "").strip():
        raise UsageError("no task given; pass some text")
    is_first = state.get("status") != "pending"
    attempt = 1 if is_first else state["attempts"] + 1
    _enter(context, "start" if is_first else "handle_error", "execute_task", attempt)
    update: Update = {"attempts": attempt, "status": "pending", "hopeless": False}
    if is_first:
        for message in context.database.notes() if context.database else ():
            context.emit(note(message))
        update |= {
            "method": choose_method(state["task"], context),
            "error": None,
            "unconfirmed": [],
        }
        update["max_attempts"] = state.get("max_attempts", DEFAULT_ATTEMPTS)
    elif (
        state["method"] == "query" and attempt > _QUERY_ATTEMPTS and _is_beyond_sql(state, context)
    ):
        update |= {"method": "program", "error": None}
    state = cast(RetryState, state | update)
    if state["method"] != "arithmetic":
        context.ensure_judge_ready()
    method = load_method(state, context)
    seed = None if context.seed is None else f"{context.seed}/{attempt}"
    try:
        answers = unreliable_tool(method.solve, context.fail_rate, seed)()
    except (ToolError, UncomputableError) as failure:
        update["hopeless"] = isinstance(failure, UncomputableError)
        return update | {"answers": [], "result": None, "error": str(failure)}
    shown = None if method.is_partial() else answers[0]["text"]
    return update | {"answers": answers, "result": shown, "error": None}


def verify_result(state: RetryState, context: RetryContext) -> Update:
    _enter(context, "execute_task", "verify_result", state["attempts"])
    if not state["answers"]:
        return {"status": "failed"}
    method = load_method(state, context)
    finding = _judged(method.verify(), method)
    text = finding.answer["text"]
    for other in () if method.is_partial() else state["answers"]:
        if vote_of(other) != vote_of(finding.answer):
            error = f"it gave {one_line(other['text'], 60)!r}, and was not the one chosen"
            result = other["program"] or other["text"]
            context.emit(event("candidate", attempt=state["attempts"], result=result, error=error))
    if not (evidence := finding.evidence):
        shown = None if method.is_partial() else text
        return {
            "status": "failed",
            "result": shown,
            "candidate": shown,
            "error": finding.error,
            "unconfirmed": finding.unconfirmed,
            "hopeless": finding.is_hopeless,
        }
    if context.require and not meets(evidence, context.require):
        raise UsageError(
            f"--require {context.require} is out of reach for this task, which got {evidence}; "
            "add --check, or require less"
        )
    details = method.details(finding.answer)
    if mended := finding.answer.get("mended"):
        context.emit(note(f"mended the {state['method']}: {'; '.join(mended)}"))
        details["mended"] = mended
    return {"status": "success", "result": text, "evidence": evidence, "details": details}


def handle_error(state: RetryState, context: RetryContext) -> Update:
    attempt = state["attempts"]
    _enter(context, "verify_result", "handle_error", attempt)
    context.emit(
        event("attempt_failed", attempt=attempt, error=state["error"], result=state["result"])
    )
    if state["hopeless"]:
        return {"status": "failed"}
    return {"status": "max_attempts" if attempt >= state["max_attempts"] else "pending"}


def _judged(finding: Finding, method: Method) -> Finding:
    answer, context = finding.answer, method.context
    if not finding.evidence or not (context.judge or needs_the_judge(finding.evidence, context)):
        return finding
    values = {"task": method.task, "result": answer["text"], "program": answer["program"]}
    error = objection(context, "retry/verify_result", values | {"data": method.shown_data()})
    return method.rejected(Finding(answer, error=error)) if error else finding


def _is_beyond_sql(state: RetryState, context: RetryContext) -> bool:
    """Whether no query has passed, and a Python program could take over."""
    return not (state["unconfirmed"] or context.wants_script) and context.data is not None


def _enter(context: RetryContext, source: str, node: str, attempt: int) -> None:
    context.emit(event("transition", source=source, event=None, state=node, attempt=attempt))
