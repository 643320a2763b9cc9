"""Weighs scripts against the user's checks."""

from functools import cache

from agent.checks.running import input_of
from agent.core.checks import Candidate, run_checks
from agent.core.context import Context
from agent.machines.generate.checks import all_checks, observed_fault
from agent.machines.generate.comparison import compare
from agent.machines.generate.echoes import looks_like_an_echo
from agent.machines.generate.ranking import Ranking, closest
from agent.machines.generate.rules import weigh
from agent.machines.generate.state import GenerateState, Survivor
from agent.machines.generate.trials import Trial, try_out


def rank_by_checks(state: GenerateState, context: Context) -> Ranking:
    checks = all_checks(state, context)
    examples, test, requirements = state["examples"], state["test"], state["requirements"]

    @cache
    def check(source: str) -> Trial:
        trial = Trial(source)
        trial.add(run_checks(checks, Candidate(source), context.runs))
        if not trial.faults and state["invocations"]:
            trial.faults += try_out(context.runs, source, state["invocations"]).faults
        given = [*examples, *state["invocations"]]
        if not trial.faults and (fault := observed_fault(trial, given, state, context)):
            trial.faults.append(fault)
        return trial

    # Survivors are there if the user's first example came as the answer to a question.
    trials = [check(each["source"]) for each in state["survivors"]] + [
        Trial(each["source"], faults=[each["fault"]]) if each["fault"] else check(each["source"])
        for each in state["programs"]
    ]
    passing = [trial.source for trial in trials if not trial.faults]
    if not passing:
        return closest(trials)
    if context.samples == 1:
        return Ranking(check(passing[0]), "examples", settled=True, tried=trials)
    given = [*map(input_of, examples)]  # the user may have answered for a rule's input
    rules = [each for each in state.get("rules", ()) if each["invocation"] not in given]
    findings = weigh(rules, passing, context)
    if findings.dispute:
        return Ranking(
            check(findings.kept[0]),
            error=findings.dispute,
            survivors=[
                Survivor(
                    source=each["source"],
                    behaviour=None,
                    mended=each.get("mended", []),
                    query=each.get("query", ""),
                )
                for each in [*state["survivors"], *state["programs"]]
                if each["source"] in passing
            ],
            question=findings.question,
            tried=trials,
            passes_examples=True,
            unshown=findings.unshown,
        )
    found = compare(state, context, findings.kept)
    is_echo = looks_like_an_echo(found.best, examples, test, requirements)
    return Ranking(
        check(found.best),
        "examples",
        settled=found.allies > max(1, found.rivals) and not (is_echo or findings.unshown),
        comparison=found,
        question=found.question if context.asks else None,
        tried=trials,
        passes_examples=True,
        unshown=findings.unshown,
    )
