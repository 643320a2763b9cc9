"""The agents of the generate machine."""

from typing import Literal, cast

from langgraph.types import interrupt

from agent.core.checks import Candidate, Invocation, run_checks
from agent.core.context import Context
from agent.core.errors import UsageError
from agent.core.events import event, note
from agent.core.machine import Update
from agent.core.protocols import Request
from agent.core.replies import without_thinking
from agent.core.settings import DEFAULT_ATTEMPTS
from agent.core.structured_output import Form, ask_form
from agent.core.text import one_line
from agent.machines.generate.batches import Batches, shown_rules
from agent.machines.generate.checks import given_checks, old_behaviour
from agent.machines.generate.disclosure import disclose
from agent.machines.generate.interface import derive_interface
from agent.machines.generate.prompting import request_values
from agent.machines.generate.ranking import Ranking, out_of_reach
from agent.machines.generate.state import GenerateContext, GenerateState, has_checks
from agent.machines.generate.tables import runs_of, suits_a_query
from agent.machines.generate.verification import digest_of, guarded, rank_candidates, with_opinion
from agent.machines.shared.programs import NOT_INSTALLED

MAX_QUESTIONS = 5
_MAX_STALLS = 2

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


def _show_interface(context: Context, usage: str | None, invocations: list[Invocation]) -> Update:
    if usage:
        context.emit(note(f"usage: {usage}"))
    return {"usage": usage, "invocations": invocations}


def evaluator(state: GenerateState, context: GenerateContext) -> Update:
    context.sandbox.ensure_ready()
    for check in given_checks(state, context):
        check.validate(context.runs)
    trusted = context.model.profile.trusts_opinion
    update: Update = {
        "max_attempts": state.get("max_attempts", DEFAULT_ATTEMPTS),
        "examples": state.get("examples", []),
        "test": state.get("test"),
        "has_harness": state.get("test") is None
        and bool(run_checks(context.checks, Candidate(""), context.runs).faults),
        "seen": [],
        "objections": {},
        "stalls": 0,
        "status": "pending",
        "attempts": 0,
        "invocations": [],
        "survivors": [],
        "candidate_score": -1,
        "batches": 0,
        "question": None,
        "questions_left": MAX_QUESTIONS if context.asks or context.asks_of_rules else 0,
    } | dict.fromkeys(
        ("result", "evidence", "error", "revised", "usage", "last_rejected", "candidate")
    )

    state = cast(GenerateState, state | update)
    if context.require == "examples" and not has_checks(state):
        raise UsageError(
            "an empty script passes every --check, so that is not the evidence `examples`; "
            "add --example or --test, or require less"
        )
    update["by_query"] = by_query = suits_a_query(state, context)
    context.model.ensure_ready()
    context.ensure_judge_ready()
    _move(context, "INPUT_RECEIVED", 0)
    asked, start = request_values(state, context), state.get("start")
    if start:
        verdict = run_checks(given_checks(state, context), Candidate(start), context.runs)
        update["error"] = next(iter(verdict.faults), None)
    # Checks or a script make a request clear, and a small model misjudges what data makes clear.
    if not (start or by_query or has_checks(state)) and (
        trusted or not context.resources.input_files
    ):
        values = asked | {"explain": trusted}
        form = ExplainedEvaluation if trusted else Evaluation
        answer = ask_form(context, form, "generate/evaluator", values, cached=True)
        if answer.verdict != "clear":
            reason = one_line(getattr(answer, "reason", "")).rstrip(".")
            _move(context, "REQUIREMENTS_REJECTED", 0)
            error = _REJECTIONS[answer.verdict].format(f" ({reason})" if reason else "")
            return update | {"status": "rejected", "error": error}
    if by_query and not has_checks(state):
        update["invocations"] = runs_of(state, context)
    elif not has_checks(state):
        update |= _show_interface(context, *derive_interface(context, asked))
    if not by_query:
        update["rules"] = shown_rules(state, context)
    state = cast(GenerateState, state | update)
    if state.get("keep_behaviour") and (old := old_behaviour(state, context)):
        old.validate(context.runs)
    _move(context, "REQUIREMENTS_EVALUATED", 1)
    return update


def generator(state: GenerateState, context: GenerateContext) -> Update:
    update = Batches(state, context).draw()
    _move(context, "SCRIPT_GENERATED", update["attempts"])
    return update


def verifier(state: GenerateState, context: GenerateContext) -> Update:
    attempt = state["attempts"]
    ranking = rank_candidates(state, context)
    kept: Update = {"invocations": ranking.invocations or state["invocations"]}
    if ranking.question and state["questions_left"]:
        return kept | {"question": ranking.question}
    for other in ranking.tried:
        if other.source != ranking.trial.source:
            error = other.faults[0] if other.faults else "it ran well, and was not the one chosen"
            context.emit(event("candidate", attempt=attempt, result=other.source, error=error))
    ranking = with_opinion(ranking, state, context)
    trial = ranking.trial
    if ranking.evidence:
        source, fault = guarded(trial, cast(GenerateState, state | kept), context)
        if fault:  # the next script would get the same guards
            _move(context, "SOLUTION_REJECTED", attempt, to="CANNOT_BE_CHECKED")
            return {"status": "failed", "error": fault, "candidate": trial.source}
        details = disclose(ranking, source, cast(GenerateState, state | kept), context)
        _move(context, "SOLUTION_VERIFIED", attempt)
        return {
            "status": "success",
            "result": _with_crlf(source) if state.get("has_crlf") else source,
            "evidence": ranking.evidence,
            "error": None,
            "details": details,
        }

    context.emit(event("attempt_failed", attempt=attempt, error=ranking.error, result=trial.source))
    if why := out_of_reach(ranking, state, context):
        _move(context, "SOLUTION_REJECTED", attempt, to="CANNOT_BE_CHECKED")
        return {"status": "failed", "error": why, "candidate": trial.source}
    is_last = attempt >= state["max_attempts"]
    progress = _progress(ranking, state)
    is_stuck = progress["stalls"] >= _MAX_STALLS and not is_last
    if (is_last or is_stuck) and str(ranking.error).endswith(NOT_INSTALLED):
        ranking.error = f"{ranking.error}; if you want that package, name it with --with"
    status, ending = ("max_attempts", "MAX_ATTEMPTS_REACHED") if is_last else ("pending", None)
    if is_stuck:
        status, ending = "failed", "NO_PROGRESS"
        ranking.error = (
            f"no progress: the model only repeats scripts that failed ({ranking.error}); "
            "reword the request, or use another --model"
        )
    _move(context, "SOLUTION_REJECTED", attempt, to=ending)
    update: Update = kept | progress
    update |= {
        "status": status,
        "error": ranking.error,
        "last_rejected": trial.source,
        "survivors": ranking.survivors,
        "invocations_suspect": ranking.invocations_suspect,
    }
    score = trial.passed + (0.5 if trial.runs else 0)
    if trial.source and score >= state["candidate_score"]:
        update |= {"candidate": trial.source, "candidate_score": score}
    return update


def _with_crlf(source: str) -> str:
    """Python reads either line end alike. A `#!` line with a CR would name no program."""
    shebang = source[: source.find("\n") + 1] if source.startswith("#!") else ""
    return shebang + source.removeprefix(shebang).replace("\n", "\r\n")


def _progress(ranking: Ranking, state: GenerateState) -> Update:
    """A repeated script is news only as one more vote."""
    seen, objections = state.get("seen", []), state.get("objections", {})
    new = {digest_of(each["source"], state) for each in state["programs"]}.difference(seen)
    if ranking.vetoed:
        objections = objections | {digest_of(ranking.trial.source, state): str(ranking.error)}
    is_news = new or len(ranking.survivors) > len(state["survivors"])
    stalls = 0 if is_news else state.get("stalls", 0) + 1
    return {"seen": [*seen, *sorted(new)], "objections": objections, "stalls": stalls}


def ask_user(state: GenerateState, context: Context) -> Update:
    """The answer is the right output for the question's input, or false to be asked no more."""
    question = state["question"]
    assert question
    answer = interrupt(question)
    if not isinstance(answer, str):
        return {"question": None, "questions_left": 0}
    given = question["invocation"]
    example = {**given, "stdout": answer, "exit_code": 0}
    context.emit(event("example", example=example))
    return {
        "examples": [*state["examples"], example],
        "question": None,
        "questions_left": state["questions_left"] - 1,
    }


def rewriter(state: GenerateState, context: Context) -> Update:
    attempt = state["attempts"]
    update: Update = {"revised": None}
    if context.model.profile.repairs:
        messages = context.prompts.render(
            "generate/rewriter", requirements=state["requirements"], error=state["error"]
        )
        reply = context.model.complete(Request(messages, attempt=attempt, max_tokens=160))[0]
        update["revised"] = None if reply.truncated else without_thinking(reply.text)
    # If no script gets through any run, the runs may be at fault. A usage line gets two tries.
    if (
        state["invocations_suspect"]
        and not state.get("by_query")
        and (attempt % 2 == 0 or not state["usage"])
    ):
        interface = derive_interface(context, request_values(state, context), attempt)
        update |= _show_interface(context, *interface)
    _move(context, "REQUIREMENTS_REWRITTEN", attempt + 1)
    return update
