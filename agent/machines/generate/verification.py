"""Weighs an attempt's scripts. Runs decide; the model's opinion comes last, and can only reject."""

import ast
import hashlib
import re
from contextlib import suppress

from agent.checks.judge import Judge
from agent.checks.running import behaviour, last_line, run_invocation
from agent.core.checks import Candidate, run_checks
from agent.core.context import Context
from agent.core.source import parse
from agent.machines.generate.by_agreement import rank_by_agreement
from agent.machines.generate.by_checks import rank_by_checks
from agent.machines.generate.checks import all_checks
from agent.machines.generate.data.guards import with_guards
from agent.machines.generate.prompting import request_values
from agent.machines.generate.ranking import Ranking
from agent.machines.generate.script_header import with_dependencies
from agent.machines.generate.state import GenerateState, has_checks, program_of
from agent.machines.generate.trials import Trial
from agent.machines.shared.programs import Program


def rank_candidates(state: GenerateState, context: Context) -> Ranking:
    """What the runs show. It asks no model, and repeats no run, so it is cheap to call again."""
    if start := state.get("start"):
        state = {
            **state,
            "programs": [_unless_unchanged(each, start) for each in state["programs"]],
        }
    return (rank_by_checks if has_checks(state) else rank_by_agreement)(state, context)


def _unless_unchanged(program: Program, start: str) -> Program:
    """Old checks that it still passes would not show that the change is missing."""
    fault = "it is the script that you gave, unchanged"
    is_same = program["source"].split() == start.split()
    with suppress(SyntaxError):
        is_same = ast.dump(parse(program["source"])) == ast.dump(parse(start)) and (
            _comments(program["source"]) <= _comments(start)
        )
    return Program(source=program["source"], fault=fault) if is_same else program


def _comments(source: str) -> set[str]:
    return set(re.findall(r"#[^!\n]*", with_dependencies(source, ())))


def guarded(trial: Trial, state: GenerateState, context: Context) -> tuple[str, str | None]:
    """The script with its guards, and why it then fails. A query's script has its own."""
    is_whole = not program_of(trial.source, state).get("query")
    source = with_guards(trial.source, state, context) if is_whole else trial.source
    for given, before in trial.runs if source != trial.source else ():
        after = run_invocation(context.runs, source, given)
        if behaviour(after) != behaviour(before):
            fix = "correct that, or say in the request what to do with invalid lines"
            return source, f"{last_line(after.stderr) or 'its guards change its output'}; {fix}"
    checks = all_checks(state, context) if source != trial.source else []
    faults = run_checks(checks, Candidate(source), context.runs).faults
    return source, f"with the code that checks its data, {faults[0]}" if faults else None


def digest_of(source: str, state: GenerateState) -> str:
    """Equal for scripts that differ only in layout and comments, on the same inputs."""
    with suppress(SyntaxError):
        source = ast.dump(parse(source))
    inputs = state["invocations"], len(state["examples"])
    return hashlib.sha256(ascii((source, inputs)).encode()).hexdigest()[:16]


def with_opinion(ranking: Ranking, state: GenerateState, context: Context) -> Ranking:
    """Keeps an accepted script, unless the judge is asked and objects, or did so before."""
    trial, evidence = ranking.trial, ranking.evidence
    if not evidence or not (evidence in ("judged", "reviewed") or context.trusts_judge):
        return ranking
    if not (error := state.get("objections", {}).get(digest_of(trial.source, state))):
        values = request_values(state, context) | {"passed_checks": evidence == "examples"}
        judge = Judge(context, context.judge_model, "generate/verifier", values)
        candidate = Candidate(trial.source, runs=[] if evidence == "reviewed" else trial.runs)
        error = next(iter(judge.run(candidate, context.runs).faults), None)
    if not error:
        return ranking
    others = [
        each
        for each in ranking.survivors
        if each["behaviour"] != trial.digest() and each["source"] != trial.source
    ]
    return Ranking(trial, error=error, survivors=others, vetoed=True)
