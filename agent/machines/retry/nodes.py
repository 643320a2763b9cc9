"""The three agents of the retry machine."""

import json
from typing import Any

from agent.core.errors import UsageError
from agent.core.events import event, note
from agent.core.machine import Update
from agent.core.outcome import Evidence, meets
from agent.core.settings import DEFAULT_ATTEMPTS
from agent.core.text import one_line
from agent.machines.retry.arithmetic import UncomputableError
from agent.machines.retry.solving import choose_method, solve
from agent.machines.retry.state import Answer, Method, RetryContext, RetryState, vote_of
from agent.machines.retry.unreliable import ToolError, unreliable_tool
from agent.machines.retry.verification import verify

_QUERY_ATTEMPTS = 2  # with no query that passes, before Python is tried


def _enter(context: RetryContext, source: str, node: str, attempt: int) -> None:
    context.emit(event("transition", source=source, event=None, state=node, attempt=attempt))


def execute_task(state: RetryState, context: RetryContext) -> Update:
    if not state.get("task", "").strip():
        raise UsageError("no task given; pass some text")
    retrying = state.get("status") == "pending"
    attempt = state["attempts"] + 1 if retrying else 1
    error = state["error"] if retrying else None
    _enter(context, "handle_error" if retrying else "start", "execute_task", attempt)
    if context.database and not retrying:
        for message in context.database.notes():
            context.emit(note(message))
    method = (state["method"] if retrying else None) or choose_method(state["task"], context)
    if method == "query" and attempt > _QUERY_ATTEMPTS and _is_beyond_sql(state, context):
        method, error = "program", None
    if method != "arithmetic":
        context.ensure_judge_ready()
    update: Update = {
        "max_attempts": state.get("max_attempts", DEFAULT_ATTEMPTS),
        "attempts": attempt,
        "method": method,
        "status": "pending",
        "answers": [],
        "unconfirmed": state["unconfirmed"] if retrying else [],
        "hopeless": False,
        "result": None,
        "error": None,
    }
    seed = None if context.seed is None else f"{context.seed}/{attempt}"
    tool = unreliable_tool(solve, context.fail_rate, seed)
    try:
        answers = tool(method, state["task"], error, attempt, update["unconfirmed"], context)
    except (ToolError, UncomputableError) as failure:
        return update | {"error": str(failure), "hopeless": isinstance(failure, UncomputableError)}
    shown = None if _is_partial(method, context) else answers[0]["text"]
    return update | {"answers": answers, "result": shown}


def _is_beyond_sql(state: RetryState, context: RetryContext) -> bool:
    """Whether no query has passed, and a Python program could take over."""
    return not (state["unconfirmed"] or context.wants_script) and context.data is not None


def _is_partial(method: Method | None, context: RetryContext) -> bool:
    """Whether an answer may be for only the start of the data."""
    return method == "program" and context.all_data is not None


def verify_result(state: RetryState, context: RetryContext) -> Update:
    _enter(context, "execute_task", "verify_result", state["attempts"])
    if not state["answers"]:
        return {"status": "failed"}
    finding = verify(state, context)
    text = finding.answer["text"]
    for other in state["answers"]:
        if vote_of(other) != vote_of(finding.answer) and not _is_partial(state["method"], context):
            error = f"it gave {one_line(other['text'], 60)!r}, and was not the one chosen"
            result = other["program"] or other["text"]
            context.emit(event("candidate", attempt=state["attempts"], result=result, error=error))
    if finding.evidence:
        _require(finding.evidence, context)
        update: Update = {"status": "success", "result": text, "evidence": finding.evidence}
        if finding.answer["program"]:
            update["details"] = _disclose(state, finding.answer, context)
        if context.schema:
            update["details"] = {"data": json.loads(text), "spans": _spans(text, context)}
        return update
    # The command worked, so another run would do its work twice.
    is_done = context.is_command and not finding.failed_a_check
    shown = None if _is_partial(state["method"], context) else text
    return {
        "status": "failed",
        "result": shown,
        "candidate": shown,
        "error": f"{finding.error}{'; the command exited 0, so it is not run again' * is_done}",
        "unconfirmed": finding.unconfirmed,
        "hopeless": is_done or finding.is_hopeless,
    }


def _disclose(state: RetryState, answer: Answer, context: RetryContext) -> dict[str, Any]:
    details: dict[str, Any] = {"program": answer["program"]}
    if state["method"] == "query":
        from agent.machines.retry.querying import disclose

        details |= disclose(state["task"], answer, context)
    elif context.source or context.database:
        context.emit(note(f"program:\n{str(answer['program']).rstrip()}"))
    if mended := answer.get("mended"):
        context.emit(note(f"mended the {state['method']}: {'; '.join(mended)}"))
        details["mended"] = mended
    return details


def _spans(answer: str, context: RetryContext) -> list[dict[str, Any]]:
    spans = []
    for path, _, found in context.grounding.values(answer) if context.grounding else ():
        assert context.grounding and found
        text = context.grounding.document.text[found.start : found.end]
        spans.append({"path": [*path], "start": found.start, "end": found.end, "text": text})
        if found.is_ambiguous:
            raise UsageError(
                f"{text} can be read in two ways; settle it with --locale en_US, de_DE or the like"
            )
    return spans


def _require(evidence: Evidence, context: RetryContext) -> None:
    if context.require and not meets(evidence, context.require):
        raise UsageError(
            f"--require {context.require} is out of reach for this task, which got {evidence}; "
            "add --check, or require less"
        )


def handle_error(state: RetryState, context: RetryContext) -> Update:
    attempt = state["attempts"]
    _enter(context, "verify_result", "handle_error", attempt)
    context.emit(
        event("attempt_failed", attempt=attempt, error=state["error"], result=state["result"])
    )
    if state["hopeless"]:
        return {"status": "failed"}
    return {"status": "max_attempts" if attempt >= state["max_attempts"] else "pending"}
