"""With no checks, weighs scripts against each other on the derived invocations."""

from agent.core.text import one_line
from agent.graphs.agreement import consensus
from agent.graphs.context import Context
from agent.graphs.generate.comparison import compare
from agent.graphs.generate.finding import Finding, closest
from agent.graphs.generate.reach import is_needed, need_of, was_blocked
from agent.graphs.generate.state import GenerateState, Invocation, Survivor
from agent.graphs.generate.trials import Trial, command_line, try_out, uncleanness
from agent.graphs.programs import crash


def weigh_by_agreement(state: GenerateState, context: Context) -> Finding:
    # A usage line's runs each cover a part of the work, so none may be left out.
    if state["usage"] is not None or state["survivors"]:
        return _weigh(state, context)
    valid = _valid_invocations(state, context)
    finding = _weigh({**state, "invocations": valid}, context)
    finding.invocations = valid if finding.survivors else None
    return finding


def _valid_invocations(state: GenerateState, context: Context) -> list[Invocation]:
    """Leaves out the inputs on which most of the working scripts fail, if two or more remain."""
    invocations, requirements = state["invocations"], state["requirements"]
    successes = [0] * len(invocations)
    for program in state["programs"]:
        if not program["fault"]:
            trial = try_out(context.runs, program["source"], invocations, requirements)
            for place, (invocation, execution) in enumerate(trial.runs):
                successes[place] += not uncleanness(execution, invocation, requirements)
    valid = [
        each for each, n in zip(invocations, successes, strict=True) if 2 * n >= max(successes)
    ]
    return valid if len(valid) >= 2 else invocations


def _weigh(state: GenerateState, context: Context) -> Finding:
    def run(source: str, repeat: int = 0) -> Trial:
        return try_out(context.runs, source, state["invocations"], state["requirements"], repeat)

    trials = [
        Trial(each["source"], faults=[each["fault"]]) if each["fault"] else run(each["source"])
        for each in state["programs"]
    ]
    for trial in trials:
        # It may have caught the sandbox's refusal, and printed "offline" for every host.
        if not trial.faults and (need := need_of(trial.source, context)):
            trial.faults.append(f"it ran without {need}, which shows nothing")
    if is_needed(trials, context):
        trials = [trial for trial in trials if need_of(trial.source, context)]
        return _none_ran_cleanly(trials, context)
    clean = [trial for trial in trials if not trial.faults]
    if clean and context.samples == 1 and not context.wants_agreement:
        return Finding(clean[0], "judged")
    survivors = state["survivors"] + [
        Survivor(
            source=trial.source,
            behaviour=trial.digest() if run(trial.source, 1).digest() == trial.digest() else None,
        )
        for trial in clean
    ]
    if not survivors:
        return _none_ran_cleanly(trials, context)

    behaviours = [each["behaviour"] for each in survivors if each["behaviour"]]
    is_last = state["attempts"] >= state["max_attempts"]
    shared = consensus(behaviours, context.lead(is_last))
    unsteady = [each["source"] for each in survivors if not each["behaviour"]]
    if shared:
        agreeing = [each["source"] for each in survivors if each["behaviour"] == shared]
        best = compare(state, context, agreeing, lambda s: run(s).digest() == shared).best
        settled = consensus(behaviours, context.lead(False)) is not None
        finding = Finding(run(best), "agreement", settled=settled)
    # Output that depends on chance or the clock cannot be compared.
    elif len(unsteady) >= 2 and len(unsteady) > len(behaviours) and context.require != "agreement":
        finding = Finding(run(unsteady[-1]), "judged")
    elif not clean:
        finding = closest(trials)
    elif not context.wants_agreement:
        finding = Finding(clean[0], "judged")
    else:
        finding = Finding(clean[0], error=_disagreement(clean))
    finding.survivors, finding.tried = survivors, trials
    if context.asks and len(steady := [s["source"] for s in survivors if s["behaviour"]]) > 1:
        finding.question = compare(state, context, steady, lambda _: False).question
    return finding


def _none_ran_cleanly(trials: list[Trial], context: Context) -> Finding:
    finding = closest(trials)
    finding.invocations_suspect = bool(finding.trial.runs) and not finding.trial.passed
    trial = finding.trial
    is_excused = (
        trial.runs
        and need_of(trial.source, context)
        and (was_blocked(trial) or not any(crash(execution) for _, execution in trial.runs))
    )
    return Finding(trial, "reviewed") if is_excused and context.require == "reviewed" else finding


def _disagreement(clean: list[Trial]) -> str:
    for runs in zip(*(trial.runs for trial in clean), strict=True):
        printed = list(dict.fromkeys(one_line(execution.stdout, 60) for _, execution in runs))
        if len(printed) > 1:
            shown = " or ".join(map(repr, printed))
            return f"the candidates disagree: `{command_line(runs[0][0])}` printed {shown}"
    return "a script ran cleanly, but not enough others behaved like it"
