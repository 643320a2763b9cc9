"""With no checks of behaviour, weighs scripts against each other on the derived invocations."""

from functools import cache

from agent.checks.agreement import Agreement, consensus
from agent.checks.running import behaviour, command_line, crash
from agent.core.checks import Candidate, Invocation, run_checks
from agent.core.context import Context
from agent.core.text import one_line
from agent.machines.generate.checks import all_checks, observed_fault
from agent.machines.generate.comparison import compare
from agent.machines.generate.ranking import Ranking, closest, mostly_refused
from agent.machines.generate.state import GenerateState, Survivor
from agent.machines.generate.trials import Trial, try_out


def rank_by_agreement(state: GenerateState, context: Context) -> Ranking:
    # A usage line's runs each cover a part of the work, so none may be left out.
    if state["usage"] is not None or state["survivors"]:
        return _rank(state, context)
    valid = _valid_invocations(state, context)
    ranking = _rank({**state, "invocations": valid}, context)
    ranking.invocations = valid if ranking.survivors else None
    return ranking


def _valid_invocations(state: GenerateState, context: Context) -> list[Invocation]:
    """Leaves out the inputs on which most of the working scripts crash, if two or more remain."""
    invocations = state["invocations"]
    successes = [0] * len(invocations)
    for program in state["programs"]:
        if not program["fault"]:
            trial = try_out(context.runs, program["source"], invocations)
            for place, (_, execution) in enumerate(trial.runs):
                successes[place] += not crash(execution)
    valid = [
        each for each, n in zip(invocations, successes, strict=True) if 2 * n >= max(successes)
    ]
    return valid if len(valid) >= 2 else invocations


def _rank(state: GenerateState, context: Context) -> Ranking:
    checks, invocations = all_checks(state, context), state["invocations"]

    @cache
    def run(source: str) -> Trial:
        if faults := run_checks(checks, Candidate(source), context.runs).faults:
            return Trial(source, faults=faults)
        trial = try_out(context.runs, source, invocations)
        if not trial.faults and (fault := observed_fault(trial, invocations, state, context)):
            trial.faults, trial.passed = [fault], 0
        return trial

    def steady_behaviour(source: str) -> str | None:
        digest = run(source).digest()
        return digest if try_out(context.runs, source, invocations, 1).digest() == digest else None

    trials = [
        Trial(each["source"], faults=[each["fault"]]) if each["fault"] else run(each["source"])
        for each in state["programs"]
    ]
    if refused := mostly_refused(trials):
        return _none_ran_cleanly(refused, context)
    clean = [trial for trial in trials if not trial.faults]
    if clean and context.samples == 1 and not context.wants_agreement:
        return Ranking(clean[0], "judged")
    # Earlier survivors are looked at afresh, since a resumed run may come from another release.
    survivors = [
        Survivor(
            source=each["source"],
            behaviour=steady_behaviour(each["source"]),
            mended=each.get("mended", []),
            query=each.get("query", ""),
        )
        for each in state["survivors"] + [p for p in state["programs"] if not p["fault"]]
        if not run(each["source"]).faults
    ]
    if not survivors:
        return _none_ran_cleanly(trials, context)

    votes = [each["behaviour"] for each in survivors if each["behaviour"]]
    lead = context.lead(state["attempts"] >= state["max_attempts"])
    agreement = Agreement(votes, lead, lambda candidate: run(candidate.text).digest())

    def agrees(source: str) -> bool:
        return not run(source).faults and not agreement.run(Candidate(source), context.runs).faults

    steady = [each["source"] for each in survivors if each["behaviour"]]
    unsteady = [each["source"] for each in survivors if not each["behaviour"]]
    if agreeing := list(filter(agrees, steady)):
        found = compare(state, context, agreeing)
        settled = consensus(votes, context.lead(False)) is not None
        ranking = Ranking(run(found.best), agreement.evidence, settled=settled, comparison=found)
    # Output that depends on chance or the clock cannot be compared.
    elif len(unsteady) >= 2 and len(unsteady) > len(votes) and context.require != "agreement":
        ranking = Ranking(run(unsteady[-1]), "judged")
    elif not clean:
        ranking = closest(trials)
    elif not context.wants_agreement:
        ranking = Ranking(clean[0], "judged")
    else:
        ranking = Ranking(clean[0], error=_disagreement(clean))
    ranking.survivors, ranking.tried = survivors, trials
    if context.asks and len(steady) > 1:
        ranking.question = compare(state, context, steady).question
    return ranking


def _none_ran_cleanly(trials: list[Trial], context: Context) -> Ranking:
    ranking = closest(trials)
    trial = ranking.trial
    ranking.invocations_suspect = bool(trial.runs) and not trial.passed
    # A script's own bug is never excused.
    is_excused = trial.refused and all(run.refused or not crash(run) for _, run in trial.runs)
    return Ranking(trial, "reviewed") if is_excused and context.require == "reviewed" else ranking


def _disagreement(clean: list[Trial]) -> str:
    for runs in zip(*(trial.runs for trial in clean), strict=True):
        if len({behaviour(execution) for _, execution in runs}) > 1:
            printed = list(dict.fromkeys(one_line(execution.stdout, 60) for _, execution in runs))
            shown = f"printed {' or '.join(map(repr, printed))}"
            how = shown if len(printed) > 1 else "left different files or exit codes"
            return f"the candidates disagree: `{command_line(runs[0][0])}` {how}"
    return "a script ran cleanly, but not enough others behaved like it"
