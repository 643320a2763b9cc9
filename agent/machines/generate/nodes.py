"""The agents of the generate machine."""

from dataclasses import asdict
from typing import cast

from langgraph.types import interrupt

from agent.core.checks import run_checks
from agent.core.context import Context
from agent.core.errors import UsageError
from agent.core.events import event, note
from agent.core.machine import Update
from agent.core.outcome import Usage
from agent.core.settings import DEFAULT_ATTEMPTS
from agent.core.text import one_line
from agent.machines.generate.delivery.disclosure import disclose
from agent.machines.generate.delivery.guards import guarded
from agent.machines.generate.drafting.batches import batches_to_try, draw
from agent.machines.generate.probes.old_script import old_behaviour
from agent.machines.generate.ranking.checks import given_checks
from agent.machines.generate.ranking.choice import Ranking, rank
from agent.machines.generate.ranking.endings import after_a_failure, judged
from agent.machines.generate.request.rules import list_rules
from agent.machines.generate.request.tables import runs_of, suits_a_query
from agent.machines.generate.state import Batch, GenerateContext, GenerateState, has_checks
from agent.machines.generate.strategies import strategy_of
from agent.machines.shared.sampling import Candidate

MAX_QUESTIONS = 5

# Event: the state it leaves, and the state it enters.
_TRANSITIONS = {
    "INPUT_RECEIVED": ("AWAITING_INPUT", "REQUIREMENTS_EVALUATION"),
    "REQUIREMENTS_EVALUATED": ("REQUIREMENTS_EVALUATION", "SCRIPT_GENERATION"),
    "REQUIREMENTS_REJECTED": ("REQUIREMENTS_EVALUATION", "INVALID_REQUIREMENTS"),
    "SCRIPT_GENERATED": ("SCRIPT_GENERATION", "SOLUTION_VERIFICATION"),
    "MORE_SAMPLES_NEEDED": ("SOLUTION_VERIFICATION", "SCRIPT_GENERATION"),
    "SOLUTION_VERIFIED": ("SOLUTION_VERIFICATION", "SUCCESSFUL_COMPLETION"),
    "SOLUTION_REJECTED": ("SOLUTION_VERIFICATION", "REQUIREMENTS_REVISION"),
    "REQUIREMENTS_REWRITTEN": ("REQUIREMENTS_REVISION", "SCRIPT_GENERATION"),
}
_REJECTIONS = {
    "vague": "the requirements are too vague{}; say what goes in and what should come out",
    "infeasible": "one Python file cannot do this{}; ask for a smaller part of it",
}


def evaluator(state: GenerateState, context: GenerateContext) -> Update:
    """Makes sure that the request can be done and checked."""
    context.sandbox.ensure_ready()
    for check in given_checks(state, context):
        check.validate(context.runs)
    state = _first_state(state, context)
    if context.require == "examples" and not has_checks(state):
        raise UsageError(
            "an empty script passes every --check, so that is not the evidence `examples`; "
            "add --example or --test, or require less"
        )
    state["by_query"] = by_query = suits_a_query(state, context)
    context.model.ensure_ready()
    context.ensure_judge_ready()
    _move(context, "INPUT_RECEIVED", 0)
    if start := state.get("start"):
        verdict = run_checks(given_checks(state, context), start, context.runs)
        state["error"] = next(iter(verdict.faults), None)
    elif not (by_query or has_checks(state)):  # either of which makes a request clear
        answer = strategy_of(context).evaluate(state, context)
        if answer.verdict != "clear":
            _move(context, "REQUIREMENTS_REJECTED", 0)
            reason = f" ({one_line(answer.reason).rstrip('.')})" if answer.reason else ""
            return {
                **state,
                "status": "rejected",
                "error": _REJECTIONS[answer.verdict].format(reason),
            }
    if by_query and not has_checks(state):
        state["invocations"] = runs_of(state, context)
    elif not has_checks(state):
        state = _updated(state, _new_runs(state, context))
    if not by_query:
        state["rules"] = list_rules(state, context)
    if state.get("keep_behaviour") and (old := old_behaviour(state, context)):
        old.validate(context.runs)
    _move(context, "REQUIREMENTS_EVALUATED", 1)
    return {**state}


def generator(state: GenerateState, context: GenerateContext) -> Update:
    """Draws one batch of candidates."""
    update: Update = {"batch_began": asdict(context.budget.usage)}
    if not (batch := state.get("next_batch")):
        batch = batches_to_try(state, context)[0]
        update |= {"attempts": state["attempts"] + 1, "programs": [], "drafted": []}
    if batch == "scripts" and "rules" not in state:  # queries had no need of them
        update["rules"] = list_rules(state, context)
    state = _updated(state, update)

    def is_enough(new: list[Candidate]) -> bool:
        is_asking = context.asks and state["questions_left"]
        return (
            not is_asking and rank({**state, "programs": state["programs"] + new}, context).settled
        )

    update |= draw(batch, state, context, is_enough)
    _move(context, "SCRIPT_GENERATED", state["attempts"])
    programs = state["programs"] + update["programs"]
    return update | {"programs": programs, "drafted": [*state["drafted"], batch]}


def verifier(state: GenerateState, context: GenerateContext) -> Update:
    """Checks and ranks the candidates. It then wants more, asks the user, accepts or rejects."""
    attempt, ranking = state["attempts"], rank(state, context)
    if batch := _next_batch(ranking, state, context):
        _move(context, "MORE_SAMPLES_NEEDED", attempt)
        return {"next_batch": batch, "batch_error": ranking.error, "stressed": ranking.unshown}
    update: Update = {"next_batch": None, "drafted": [], "batch_error": None}
    update |= {
        "stressed": ranking.unshown,
        "invocations": ranking.invocations or state["invocations"],
    }
    if ranking.question and state["questions_left"]:
        return update | {"question": ranking.question}
    for other in ranking.verdicts:
        if other.text != ranking.best.text:
            error = other.faults[0] if other.faults else "it ran well, and was not the one chosen"
            context.emit(event("candidate", attempt=attempt, result=other.text, error=error))

    ranking = judged(ranking, state, context)
    if not ranking.evidence:
        failure, ending = after_a_failure(ranking, state, context)
        _move(context, "SOLUTION_REJECTED", attempt, to=ending)
        return update | failure
    state = _updated(state, update)
    script, fault = guarded(ranking.best, state, context)
    if fault:  # the next script would get the same guards
        _move(context, "SOLUTION_REJECTED", attempt, to="CANNOT_BE_CHECKED")
        return update | {"status": "failed", "error": fault, "candidate": ranking.best.text}
    update["details"] = disclose(ranking, script, state, context)
    _move(context, "SOLUTION_VERIFIED", attempt)
    result = _with_crlf(script) if state.get("has_crlf") else script
    return update | {
        "status": "success",
        "result": result,
        "evidence": ranking.evidence,
        "error": None,
    }


def ask_user(state: GenerateState, context: Context) -> Update:
    """The answer is the right output for the question's input, or false to be asked no more."""
    question = state["question"]
    assert question
    answer = interrupt(question)
    if not isinstance(answer, str):
        return {"question": None, "questions_left": 0}
    example = {**question["invocation"], "stdout": answer, "exit_code": 0}
    context.emit(event("example", example=example))
    return {
        "examples": [*state["examples"], example],
        "question": None,
        "questions_left": state["questions_left"] - 1,
    }


def rewriter(state: GenerateState, context: Context) -> Update:
    """Puts the request another way, for the next attempt."""
    attempt = state["attempts"]
    update: Update = {"revised": strategy_of(context).rewrite(state, context)}
    # If no script gets through any run, the runs may be at fault. A usage line gets two tries.
    is_their_turn = attempt % 2 == 0 or not state["usage"]
    if state["invocations_suspect"] and is_their_turn and not state.get("by_query"):
        update |= _new_runs(state, context, attempt)
    _move(context, "REQUIREMENTS_REWRITTEN", attempt + 1)
    return update


def _next_batch(ranking: Ranking, state: GenerateState, context: GenerateContext) -> Batch | None:
    drafted = state.get("drafted")
    if not drafted or drafted[-1] == "confirmation":
        return None
    if not (ranking.evidence or ranking.survivors):
        return next(iter(batches_to_try(state, context)[len(drafted) :]), None)
    # A few checks are weak evidence. So if only one script passes, or two tie, it samples again.
    is_unsure = has_checks(state) and not ranking.settled
    can_afford = context.budget.affords(Usage(**state["batch_began"]))
    return "confirmation" if is_unsure and can_afford else None


def _first_state(given: GenerateState, context: GenerateContext) -> GenerateState:
    is_harness = given.get("test") is None and run_checks(context.checks, "", context.runs).faults
    update: Update = {
        "max_attempts": given.get("max_attempts", DEFAULT_ATTEMPTS),
        "examples": given.get("examples", []),
        "test": given.get("test"),
        "has_harness": bool(is_harness),
        "status": "pending",
        "candidate_score": -1,
        "questions_left": MAX_QUESTIONS if context.asks or context.asks_of_rules else 0,
        "objections": {},
    }
    update |= dict.fromkeys(("attempts", "batches", "stalls"), 0)
    update |= {key: [] for key in ("invocations", "survivors", "seen", "stressed")}
    update |= dict.fromkeys(("result", "evidence", "error", "candidate", "last_rejected"))
    update |= dict.fromkeys(("usage", "revised", "question", "next_batch", "batch_error"))
    return _updated(given, update)


def _updated(state: GenerateState, update: Update) -> GenerateState:
    return cast(GenerateState, state | update)


def _new_runs(state: GenerateState, context: Context, attempt: int = 0) -> Update:
    runs = strategy_of(context).runs(state, context, attempt)
    if runs.usage:
        context.emit(note(f"usage: {runs.usage}"))
    return runs._asdict()


def _move(context: Context, name: str, attempt: int, to: str | None = None) -> None:
    source, target = _TRANSITIONS[name]
    context.emit(
        event("transition", source=source, event=name, state=to or target, attempt=attempt)
    )


def _with_crlf(source: str) -> str:
    """Python reads either line end alike. A `#!` line with a CR would name no program."""
    shebang = source[: source.find("\n") + 1] if source.startswith("#!") else ""
    return shebang + source.removeprefix(shebang).replace("\n", "\r\n")
