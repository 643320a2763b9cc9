"""Weighs scripts against the user's checks."""

from functools import cache

from agent.core.checks import Candidate, run_checks
from agent.core.context import Context
from agent.machines.generate.checks import all_checks
from agent.machines.generate.comparison import compare
from agent.machines.generate.echoes import looks_like_an_echo
from agent.machines.generate.hard_coding import hard_coding
from agent.machines.generate.ranking import Ranking, closest
from agent.machines.generate.state import GenerateState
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
        if not trial.faults and (fault := hard_coding(source, given, test, requirements, context)):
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
    found = compare(state, context, passing, lambda source: not check(source).faults)
    is_echo = looks_like_an_echo(found.best, examples, test, requirements)
    return Ranking(
        check(found.best),
        "examples",
        settled=found.allies >= 2 and found.allies > found.rivals and not is_echo,
        comparison=found,
        question=found.question,
        tried=trials,
    )
