"""What the verifier finds, with the user's checks or without, and when it can find nothing."""

from dataclasses import dataclass, field

from agent.core.checks import Invocation
from agent.core.context import Context
from agent.core.outcome import Evidence
from agent.machines.generate.comparison import Comparison
from agent.machines.generate.state import GenerateState, Question, Rule, Survivor, has_checks
from agent.machines.generate.trials import NEEDS, Trial


@dataclass
class Ranking:
    """`trial` is accepted if there is `evidence`; otherwise it is the one that came closest."""

    trial: Trial
    evidence: Evidence | None = None
    error: str | None = None
    survivors: list[Survivor] = field(default_factory=list)
    invocations: list[Invocation] | None = None  # those to go on with, if some were invalid
    invocations_suspect: bool = False
    vetoed: bool = False  # by the judge
    settled: bool = False  # more samples would be wasted
    comparison: Comparison | None = None  # how it was chosen among those that passed
    question: Question | None = None  # a dispute that the user could settle
    tried: list[Trial] = field(default_factory=list)  # all of this attempt's scripts
    passes_examples: bool = False  # though a dispute may keep it from being accepted
    unshown: list[Rule] = field(default_factory=list)  # rules that no script is known to follow


def closest(trials: list[Trial]) -> Ranking:
    trial = max(trials, key=lambda each: (each.passed, len(each.runs), bool(each.source)))
    return Ranking(trial, error=trial.faults[0], tried=trials)


def mostly_refused(trials: list[Trial]) -> list[Trial]:
    """Where half of the scripts were refused, those that ran are likely dodging the job."""
    refused = [trial for trial in trials if trial.refused]
    return refused if 2 * len(refused) >= sum(bool(trial.source) for trial in trials) else []


def out_of_reach(ranking: Ranking, state: GenerateState, context: Context) -> str | None:
    """Why more attempts are of no use."""
    refused = mostly_refused(ranking.tried)
    if not refused or not (need := refused[0].refused):
        return None
    ways = ["--allow-network to let it out"] * (need == "network")
    if has_checks(state):
        if len(refused) < sum(bool(trial.source) for trial in ranking.tried):
            return None
        ways.append("a --test that fakes it")
    elif context.require == "reviewed":
        return None
    else:
        ways.append("--require reviewed to accept a model's reading")
    return (
        f"the script needs {NEEDS[need]}, so the sandbox cannot check it; use {', or '.join(ways)}"
    )
