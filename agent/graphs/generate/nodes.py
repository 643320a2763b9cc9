"""The four agents of the generate machine."""

from collections.abc import Sequence
from typing import Any, Literal

from agent.core.events import event
from agent.core.protocols import Request
from agent.core.settings import DEFAULT_ATTEMPTS
from agent.core.text import one_line
from agent.graphs.asking import Form, ask_form
from agent.graphs.context import Context
from agent.graphs.generate.checks import refuse_checks_that_cannot_fail
from agent.graphs.generate.interface import derive_interface
from agent.graphs.generate.state import GenerateState, Invocation, has_checks
from agent.graphs.generate.trials import command_line
from agent.graphs.generate.verification import verify
from agent.graphs.programs import sample_programs
from agent.graphs.replies import without_thinking

Update = dict[str, Any]

# Event: the state it leaves, and the state it enters.
_TRANSITIONS = {
    "INPUT_RECEIVED": ("AWAITING_INPUT", "REQUIREMENTS_EVALUATION"),
    "REQUIREMENTS_EVALUATED": ("REQUIREMENTS_EVALUATION", "SCRIPT_GENERATION"),
    "REQUIREMENTS_REJECTED": ("REQUIREMENTS_EVALUATION", "INVALID_REQUIREMENTS"),
    "SCRIPT_GENERATED": ("SCRIPT_GENERATION", "SOLUTION_VERIFICATION"),
    "SOLUTION_VERIFIED": ("SOLUTION_VERIFICATION", "SUCCESSFUL_COMPLETION"),
    "SOLUTION_REJECTED": ("SOLUTION_VERIFICATION", "REQUIREMENTS_REVISION"),
    "REQUIREMENTS_REWRITTEN": ("REQUIREMENTS_REVISION", "SCRIPT_GENERATION"),
}
_REJECTIONS = {
    "vague": "the requirements are too vague{}; say what goes in and what should come out",
    "infeasible": "one Python file cannot do this{}; ask for a smaller part of it",
}


class Evaluation(Form):
    verdict: Literal["clear", "vague", "infeasible"]


class ExplainedEvaluation(Evaluation):
    reason: str = ""


def _move(context: Context, name: str, attempt: int, to: str | None = None) -> None:
    source, target = _TRANSITIONS[name]
    context.emit(
        event("transition", source=source, event=name, state=to or target, attempt=attempt)
    )


def _show_interface(context: Context, usage: str, invocations: list[Invocation]) -> Update:
    context.emit(event("note", message=f"usage: {usage}"))
    return {"usage": usage, "invocations": invocations}


def evaluator(state: GenerateState, context: Context) -> Update:
    examples, test = state.get("examples", []), state.get("test")
    context.sandbox.ensure_ready()
    refuse_checks_that_cannot_fail(context.sandbox, examples, test)
    trusted = context.model.profile.trusts_opinion
    context.model.ensure_ready()
    _move(context, "INPUT_RECEIVED", 0)
    update: Update = {
        "max_attempts": state.get("max_attempts", DEFAULT_ATTEMPTS),
        "examples": examples,
        "test": test,
        "status": "pending",
        "attempts": 0,
        "invocations": [],
        "survivors": [],
        "candidate_score": -1,
    } | dict.fromkeys(
        ("result", "evidence", "error", "revised", "usage", "last_rejected", "candidate")
    )

    if trusted or not has_checks(state):
        values = {**_request(state | update), "explain": trusted}  # type: ignore[arg-type]
        form = ExplainedEvaluation if trusted else Evaluation
        answer = ask_form(context, form, "generate/evaluator", values)
        if answer.verdict != "clear":
            reason = one_line(getattr(answer, "reason", "")).rstrip(".")
            _move(context, "REQUIREMENTS_REJECTED", 0)
            error = _REJECTIONS[answer.verdict].format(f" ({reason})" if reason else "")
            return update | {"status": "rejected", "error": error}
    if not has_checks(state):
        update |= _show_interface(context, *derive_interface(context, state["requirements"]))
    _move(context, "REQUIREMENTS_EVALUATED", 1)
    return update


def _described(invocations: Sequence[Invocation]) -> list[dict[str, Any]]:
    return [{**each, "command": command_line(each)} for each in invocations]


def _request(state: GenerateState) -> dict[str, Any]:
    """What the user asked for, as prompts see it."""
    return {
        "requirements": state["requirements"],
        "examples": _described(state["examples"][:8]),
        "test": state["test"],
    }


def generator(state: GenerateState, context: Context) -> Update:
    attempt = state["attempts"] + 1
    # Repairs of one script are not independent, so they can't count towards agreement.
    repairs = context.samples == 1
    values = _request(state) | {
        "usage": state["usage"],
        "runs": _described(state["invocations"]),
        "revised": state["revised"],
        "error": state["error"],
        "previous": state["last_rejected"] if repairs else None,
    }
    programs = sample_programs(context, "generate/generator", values, attempt, max_tokens=900)
    _move(context, "SCRIPT_GENERATED", attempt)
    return {"attempts": attempt, "programs": programs}


def verifier(state: GenerateState, context: Context) -> Update:
    attempt = state["attempts"]
    finding = verify(state, context)
    trial = finding.trial
    if finding.evidence:
        for run in trial.transcript():
            context.emit(event("run", attempt=attempt, **run))
        _move(context, "SOLUTION_VERIFIED", attempt)
        return {
            "status": "success",
            "result": trial.source,
            "evidence": finding.evidence,
            "error": None,
        }

    context.emit(event("attempt_failed", attempt=attempt, error=finding.error, result=trial.source))
    is_last = attempt >= state["max_attempts"]
    _move(context, "SOLUTION_REJECTED", attempt, to="MAX_ATTEMPTS_REACHED" if is_last else None)
    update: Update = {
        "status": "max_attempts" if is_last else "pending",
        "error": finding.error,
        "last_rejected": trial.source,
        "survivors": finding.survivors,
        "invocations_suspect": finding.invocations_suspect,
    }
    score = trial.passed + (0.5 if trial.runs else 0)
    if trial.source and score >= state["candidate_score"]:
        update |= {"candidate": trial.source, "candidate_score": score}
    return update


def rewriter(state: GenerateState, context: Context) -> Update:
    attempt = state["attempts"]
    messages = context.prompts.render(
        "generate/rewriter", requirements=state["requirements"], error=state["error"]
    )
    reply = context.model.complete(Request(messages, attempt=attempt, max_tokens=160))[0]
    update: Update = {"revised": None if reply.truncated else without_thinking(reply.text)}
    # If no script gets through any run, the runs may be at fault. They get two attempts each.
    if state["invocations_suspect"] and attempt % 2 == 0:
        interface = derive_interface(context, state["requirements"], attempt)
        update |= _show_interface(context, *interface)
    _move(context, "REQUIREMENTS_REWRITTEN", attempt + 1)
    return update
