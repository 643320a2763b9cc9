"""What the verifier finds, with the user's checks or without."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from agent.core.evidence import Evidence
from agent.graphs.generate.state import Invocation, Question, Survivor
from agent.graphs.generate.trials import Trial


@dataclass
class Finding:
    """`trial` is accepted if there is `evidence`; otherwise it is the one that came closest."""

    trial: Trial
    evidence: Evidence | None = None
    error: str | None = None
    survivors: list[Survivor] = field(default_factory=list)
    invocations: list[Invocation] | None = None  # those to go on with, if some were invalid
    invocations_suspect: bool = False
    settled: bool = False  # more samples would be wasted
    dispute: str | None = None  # an input on which the survivors part
    question: Question | None = None  # the same, if the user could settle it
    crashes: Sequence[str] = ()  # what in the data makes the accepted script crash
    tried: list[Trial] = field(default_factory=list)  # all of this attempt's scripts


def closest(trials: list[Trial]) -> Finding:
    trial = max(trials, key=lambda each: (each.passed, len(each.runs), bool(each.source)))
    return Finding(trial, error=trial.faults[0], tried=trials)
