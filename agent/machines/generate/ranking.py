"""What the verifier finds, with the user's checks or without."""

from dataclasses import dataclass, field

from agent.core.checks import Invocation
from agent.core.evidence import Evidence
from agent.machines.generate.comparison import Comparison
from agent.machines.generate.state import Question, Survivor
from agent.machines.generate.trials import Trial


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


def closest(trials: list[Trial]) -> Ranking:
    trial = max(trials, key=lambda each: (each.passed, len(each.runs), bool(each.source)))
    return Ranking(trial, error=trial.faults[0], tried=trials)
