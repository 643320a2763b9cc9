"""Chooses among an attempt's candidates: by the user's checks, or else by their agreement."""

from dataclasses import dataclass, field

from agent.checks.running import behaviour, command_line, crash, input_of
from agent.core.checks import Invocation, Verdict
from agent.core.context import Context
from agent.core.outcome import Evidence
from agent.core.text import one_line
from agent.machines.generate.ranking.checks import Checker, try_out
from agent.machines.generate.ranking.tie_break import TieBreak, break_tie
from agent.machines.generate.request.rules import weigh
from agent.machines.generate.state import GenerateState, Question, Rule, has_checks
from agent.machines.shared.choosing import commonest, evidence_of, have_agreed
from agent.machines.shared.sampling import Candidate


@dataclass
class Ranking:
    """`best` is accepted if there is `evidence`; otherwise it is the one that came closest."""

    best: Verdict
    evidence: Evidence | None = None
    error: str | None = None
    verdicts: list[Verdict] = field(default_factory=list)  # on all of this attempt's candidates
    settled: bool = False  # more samples would be wasted
    survivors: list[Candidate] = field(default_factory=list)  # they keep their votes
    rivals: list[Candidate] = field(default_factory=list)  # survivors that differ from the best
    tie_break: TieBreak | None = None
    question: Question | None = None  # a dispute that the user could settle
    unshown: list[Rule] = field(default_factory=list)  # rules that no script is known to follow
    invocations: list[Invocation] | None = None  # those to go on with, if some were invalid
    invocations_suspect: bool = False
    vetoed: bool = False  # by the judge


def rank(state: GenerateState, context: Context) -> Ranking:
    """It asks no model, and repeats no run, so it is cheap to call again."""
    if has_checks(state):
        return _by_checks(state, context)
    # A usage line's runs each cover a part of the work, so none may be left out.
    if state["usage"] is not None or state["survivors"]:
        return _by_agreement(state, context)
    valid = _valid_invocations(state, context)
    ranking = _by_agreement({**state, "invocations": valid}, context)
    ranking.invocations = valid if ranking.survivors else None
    return ranking


def mostly_refused(verdicts: list[Verdict]) -> list[Verdict]:
    """Where half of the scripts were refused, those that ran are likely dodging the job."""
    refused = [each for each in verdicts if each.refused]
    return refused if 2 * len(refused) >= sum(bool(each.text) for each in verdicts) else []


def _by_checks(state: GenerateState, context: Context) -> Ranking:
    checker, candidates = Checker(state, context), state["survivors"] + state["programs"]
    verdicts = [*map(checker.verdict_on, candidates)]
    passing = [each for each in candidates if not checker.verdict_on(each).faults]
    if not passing:
        return _closest(verdicts)
    if context.samples == 1:
        return Ranking(checker.verdict_on(passing[0]), "examples", None, verdicts, settled=True)
    given = [*map(input_of, state["examples"])]  # the user may have answered for a rule's input
    rules = [each for each in state.get("rules", ()) if each["invocation"] not in given]
    findings = weigh(rules, [each["source"] for each in passing], context)
    ranking = Ranking(checker.check(findings.kept[0]), verdicts=verdicts, unshown=findings.unshown)
    if findings.dispute:
        ranking.error, ranking.question = findings.dispute, findings.question
        ranking.survivors = passing
        return ranking
    ranking.tie_break = tie_break = break_tie(state, context, findings.kept)
    ranking.best, ranking.evidence = checker.check(tie_break.best), "examples"
    ranking.settled = tie_break.allies > max(1, tie_break.rivals) and not findings.unshown
    ranking.question = tie_break.question if context.asks else None
    return ranking


def _by_agreement(state: GenerateState, context: Context) -> Ranking:
    checker = Checker(state, context)
    verdicts = [*map(checker.verdict_on, state["programs"])]
    if refused := mostly_refused(verdicts):
        return _none_ran_cleanly(refused, context)
    clean = [each for each in verdicts if not each.faults]
    if clean and context.samples == 1 and not context.wants_agreement:
        return Ranking(clean[0], "judged")
    candidates = state["survivors"] + state["programs"]
    survivors = [each for each in candidates if not checker.verdict_on(each).faults]
    if not survivors:
        return _none_ran_cleanly(verdicts, context)

    sources = [each["source"] for each in survivors]
    steady = [each for each in sources if checker.vote_of(each)]
    unsteady = [each for each in sources if each not in steady]
    votes = [*map(checker.vote_of, steady)]
    evidence = evidence_of(votes, context, state["attempts"] >= state["max_attempts"])
    if evidence == "agreement":
        agreeing = [each for each in steady if checker.vote_of(each) == commonest(votes)]
        tie_break = break_tie(state, context, agreeing)
        ranking = Ranking(checker.check(tie_break.best), evidence, tie_break=tie_break)
        ranking.settled = have_agreed(votes, context)
    # Output that depends on chance or the clock cannot be compared.
    elif len(unsteady) >= 2 and len(unsteady) > len(votes) and context.require != "agreement":
        ranking = Ranking(checker.check(unsteady[-1]), "judged")
    elif clean:
        ranking = Ranking(clean[0], evidence, None if evidence else _disagreement(clean))
    else:
        ranking = _closest(verdicts)
    ranking.survivors, ranking.verdicts = survivors, verdicts
    chosen = _behaviours(ranking.best)
    ranking.rivals = [c for c in survivors if _behaviours(checker.verdict_on(c)) != chosen]
    if context.asks and len(steady) > 1:
        ranking.question = break_tie(state, context, steady).question
    return ranking


def _valid_invocations(state: GenerateState, context: Context) -> list[Invocation]:
    """Leaves out the inputs on which most of the working scripts crash, if two or more remain."""
    invocations = state["invocations"]
    successes = [0] * len(invocations)
    for candidate in (each for each in state["programs"] if not each.get("fault")):
        runs = try_out(context.runs, candidate["source"], invocations).runs
        for place, (_, execution) in enumerate(runs):
            successes[place] += not crash(execution)
    valid = [
        each for each, n in zip(invocations, successes, strict=True) if 2 * n >= max(successes)
    ]
    return valid if len(valid) >= 2 else invocations


def _closest(verdicts: list[Verdict]) -> Ranking:
    best = max(verdicts, key=lambda each: (each.passed, len(each.runs), bool(each.text)))
    return Ranking(best, error=best.faults[0], verdicts=verdicts)


def _none_ran_cleanly(verdicts: list[Verdict], context: Context) -> Ranking:
    ranking = _closest(verdicts)
    best = ranking.best
    ranking.invocations_suspect = bool(best.runs) and not best.passed
    # A script's own bug is never excused.
    is_excused = best.refused and all(run.refused or not crash(run) for _, run in best.runs)
    return Ranking(best, "reviewed") if is_excused and context.require == "reviewed" else ranking


def _behaviours(verdict: Verdict) -> list[tuple[str, str]]:
    return [behaviour(execution) for _, execution in verdict.runs]


def _disagreement(clean: list[Verdict]) -> str:
    for runs in zip(*(each.runs for each in clean), strict=True):
        if len({behaviour(execution) for _, execution in runs}) > 1:
            printed = list(dict.fromkeys(one_line(execution.stdout, 60) for _, execution in runs))
            shown = f"printed {' or '.join(map(repr, printed))}"
            how = shown if len(printed) > 1 else "left different files or exit codes"
            return f"the candidates disagree: `{command_line(runs[0][0])}` {how}"
    return "a script ran cleanly, but not enough others behaved like it"
