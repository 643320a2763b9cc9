"""How an attempt ends: the judge's veto, and whether a failure is worth another attempt."""

import ast
import hashlib
from contextlib import suppress

from agent.checks.running import transcript
from agent.core.context import Context
from agent.core.events import event
from agent.core.machine import Update
from agent.core.source import parse
from agent.machines.generate.ranking.checks import NEEDS
from agent.machines.generate.ranking.choice import Ranking, mostly_refused
from agent.machines.generate.request.prompting import request_values
from agent.machines.generate.state import GenerateState, has_checks
from agent.machines.shared.choosing import needs_the_judge, objection
from agent.machines.shared.sampling import NOT_INSTALLED

_MAX_STALLS = 2


def judged(ranking: Ranking, state: GenerateState, context: Context) -> Ranking:
    """Keeps an accepted script, unless the judge objects, or did so before."""
    best, evidence = ranking.best, ranking.evidence
    # A few examples prove little of a script, so it is judged wherever agreement would be.
    if not evidence or not needs_the_judge("agreement" if has_checks(state) else evidence, context):
        return ranking
    values = request_values(state, context) | {
        "script": best.text,
        "passed_checks": evidence == "examples",
        "transcript": [] if evidence == "reviewed" else transcript(best.runs),
    }
    earlier = state.get("objections", {}).get(_digest(best.text, state))
    if not (error := earlier or objection(context, "generate/verifier", values)):
        return ranking
    return Ranking(best, error=error, survivors=ranking.rivals, vetoed=True)


def after_a_failure(
    ranking: Ranking, state: GenerateState, context: Context
) -> tuple[Update, str | None]:
    """The update, and the name of the end state if the run is over."""
    best, error, attempt = ranking.best, str(ranking.error), state["attempts"]
    context.emit(event("attempt_failed", attempt=attempt, error=error, result=best.text))
    if why := _out_of_reach(ranking, state, context):
        return {"status": "failed", "error": why, "candidate": best.text}, "CANNOT_BE_CHECKED"
    update: Update = _progress(ranking, state) | {
        "error": error,
        "last_rejected": best.text,
        "survivors": ranking.survivors,
        "invocations_suspect": ranking.invocations_suspect,
    }
    score = best.passed + (0.5 if best.runs else 0)
    if best.text and score >= state["candidate_score"]:
        update |= {"candidate": best.text, "candidate_score": score}
    if error.endswith(NOT_INSTALLED):
        error += "; if you want that package, name it with --with"
    if attempt >= state["max_attempts"]:
        return update | {"status": "max_attempts", "error": error}, "MAX_ATTEMPTS_REACHED"
    if update["stalls"] >= _MAX_STALLS:
        error = (
            f"no progress: the model only repeats scripts that failed ({error}); "
            "reword the request, or use another --model"
        )
        return update | {"status": "failed", "error": error}, "NO_PROGRESS"
    return update | {"status": "pending"}, None


def _progress(ranking: Ranking, state: GenerateState) -> Update:
    """A repeated script is progress only as one more vote."""
    seen, objections = state.get("seen", []), state.get("objections", {})
    new = {_digest(each["source"], state) for each in state["programs"]}.difference(seen)
    if ranking.vetoed:
        objections = objections | {_digest(ranking.best.text, state): str(ranking.error)}
    is_progress = new or len(ranking.survivors) > len(state["survivors"])
    stalls = 0 if is_progress else state.get("stalls", 0) + 1
    return {"seen": [*seen, *sorted(new)], "objections": objections, "stalls": stalls}


def _digest(source: str, state: GenerateState) -> str:
    """Equal for scripts that differ only in layout and comments, on the same inputs."""
    with suppress(SyntaxError):
        source = ast.dump(parse(source))
    inputs = state["invocations"], len(state["examples"])
    return hashlib.sha256(ascii((source, inputs)).encode()).hexdigest()[:16]


def _out_of_reach(ranking: Ranking, state: GenerateState, context: Context) -> str | None:
    """Why more attempts are of no use."""
    refused = mostly_refused(ranking.verdicts)
    if not refused or not (need := refused[0].refused):
        return None
    if has_checks(state):
        if len(refused) < sum(bool(each.text) for each in ranking.verdicts):
            return None
        way = "a --test that fakes it"
    elif context.require == "reviewed":
        return None
    else:
        way = "--require reviewed to accept a model's reading"
    ways = f"--allow-network to let it out, or {way}" if need == "network" else way
    return f"the script needs {NEEDS[need]}, so the sandbox cannot check it; use {ways}"
