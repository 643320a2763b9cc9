"""Runs a task as a user would, and scores the answer on the cases that it did not see."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import mean
from typing import Any

from agent.bench.tasks import TABLE_SUITES, Task
from agent.core.context import Context
from agent.core.errors import ModelError, NoSandboxError, UsageError
from agent.core.events import Emit
from agent.core.outcome import Outcome, failure_of
from agent.core.settings import Settings
from agent.runtime.runner import Runner


def refuse_to_score(outcome: Outcome) -> None:
    """A server that is down says nothing of its model. One that cannot write JSON does."""
    if outcome.status == NoSandboxError.status:
        raise NoSandboxError(outcome.error)
    is_the_models_fault = any(
        each in str(outcome.error) for each in ("readable JSON", "too long", "refused")
    )
    if outcome.status == ModelError.status and not is_the_models_fault:
        raise ModelError(outcome.error)


def score(task: Task, settings: Settings, emit: Emit) -> dict[str, Any]:
    try:
        outcome = Runner(settings, emit=emit, job=task.question.job()).perform()
    except UsageError as error:
        if task.suite not in TABLE_SUITES:
            raise
        outcome = failure_of(error)  # a table that is refused counts as unsolved
    refuse_to_score(outcome)
    sandbox = Runner(settings).context(Context).sandbox  # with a clock of its own
    return {
        **(_unchecked(task, settings, emit) if task.suite in TABLE_SUITES else {}),
        "suite": task.suite,
        "id": task.fields["id"],
        "accepted": outcome.result is not None,
        "right": outcome.result is not None and task.is_right(outcome.result, sandbox),
        "tokens": outcome.usage.total_tokens,
        "seconds": outcome.usage.seconds,
        **{name: getattr(outcome, name) for name in ("model", "evidence", "result", "error")},
    }


def _unchecked(task: Task, settings: Settings, emit: Emit) -> dict[str, Any]:
    from agent.bench.unchecked import unchecked_reply

    context = Runner(settings, emit=emit).context(Context)
    reply = ""
    with suppress(UsageError):
        reply = unchecked_reply(task.question, context)
    seconds = context.budget.usage.seconds
    return {"unchecked_right": task.is_right(reply, context.sandbox), "unchecked_seconds": seconds}


def totals(scores: Sequence[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """By suite. Tokens and seconds are means."""
    suites: dict[str, list[dict[str, Any]]] = {}
    for each in scores:
        suites.setdefault(each["suite"], []).append(each)
    return {name: _total(name, some) for name, some in suites.items()}


def _total(suite: str, scores: Sequence[dict[str, Any]]) -> dict[str, Any]:
    total = {
        "tasks": len(scores),
        "right": sum(each["right"] for each in scores),
        "wrong": sum(each["accepted"] and not each["right"] for each in scores),
        "tokens": round(mean(each["tokens"] for each in scores)),
        "seconds": round(mean(each["seconds"] for each in scores), 1),
    }
    if suite in TABLE_SUITES:
        total["unchecked_right"] = sum(each["unchecked_right"] for each in scores)
    return total
