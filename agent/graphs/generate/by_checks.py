"""Weighs scripts against the user's examples and test."""

from agent.graphs.context import Context
from agent.graphs.generate.checks import run_checks
from agent.graphs.generate.comparison import compare
from agent.graphs.generate.echoes import echo_fault
from agent.graphs.generate.finding import Finding, closest
from agent.graphs.generate.reshaping import reshaped
from agent.graphs.generate.state import GenerateState
from agent.graphs.generate.trials import Trial, try_out
from agent.graphs.programs import Program


def weigh_by_checks(state: GenerateState, context: Context) -> Finding:
    # Survivors are there if the user's first example came as the answer to a question.
    earlier = [Program(source=each["source"], fault=None) for each in state["survivors"]]
    trials = [_best_form(program, state, context) for program in earlier + state["programs"]]
    passing = [trial for trial in trials if not trial.faults]
    if not passing:
        return closest(trials)
    if context.samples == 1:
        return Finding(passing[0], "examples", settled=True, tried=trials)
    sources = [trial.source for trial in passing]
    found = compare(
        state, context, sources, lambda source: not _check(source, state, context).faults
    )
    return Finding(
        _check(found.best, state, context),
        "examples",
        settled=found.allies >= 2 and found.allies > found.rivals,
        dispute=found.dispute,
        question=found.question,
        crashes=found.crashes,
        tried=trials,
    )


def _best_form(program: Program, state: GenerateState, context: Context) -> Trial:
    if program["fault"]:
        return Trial(program["source"], faults=[program["fault"]])
    trial = _check(program["source"], state, context)
    if not trial.faults:
        return trial
    if any(execution.stopped for _, execution in trial.runs):
        return trial
    sources = reshaped(trial, state["examples"], state["test"])
    mended = (_check(source, state, context) for source in sources)
    return next((each for each in mended if not each.faults), trial)


def _check(source: str, state: GenerateState, context: Context) -> Trial:
    examples, test, requirements = state["examples"], state["test"], state["requirements"]
    trial = run_checks(context.runs, source, examples, test)
    if not trial.faults and (echo := echo_fault(source, examples, test, requirements)):
        trial.faults.append(echo)
    if not trial.faults and state["invocations"]:
        trial.faults += try_out(context.runs, source, state["invocations"], requirements).faults
    return trial
