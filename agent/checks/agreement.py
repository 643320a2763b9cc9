"""Decides whether independently sampled candidates behaved alike."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from agent.core.checks import Candidate, Check, Verdict
from agent.core.outcome import Evidence
from agent.core.protocols import Sandbox

_DECIMAL = re.compile(r"(?<![\w.])\d+\.\d+(?![\w.])")


@dataclass(frozen=True)
class Agreement(Check):
    """Passes a candidate that behaves as the others mostly do."""

    votes: Sequence[str]  # each candidate's behaviour
    lead: int
    behaviour_of: Callable[[Candidate], str]
    evidence: ClassVar[Evidence] = "agreement"

    def run(self, candidate: Candidate, sandbox: Sandbox) -> Verdict:
        agrees = self.behaviour_of(candidate) == consensus(self.votes, self.lead)
        # The values stay out of the message: the next samples read it, and must be independent.
        return Verdict.of(None if agrees else "independent answers did not agree")


def comparable(output: str) -> str:
    """The output without float noise: 8.0 is 8, and 0.30000000000000004 is 0.3."""
    return _DECIMAL.sub(_without_noise, output.rstrip())


def _without_noise(found: re.Match[str]) -> str:
    number = found[0]
    if re.search(r"\.\d*(0{8}|9{8})\d{1,2}$", number) and len(number) <= 22:
        return f"{float(number):.14g}"
    return number.rstrip("0").rstrip(".")


def consensus(behaviours: Iterable[str], lead: int = 1) -> str | None:
    """The behaviour that at least two share, if it has `lead` more votes than any other."""
    (first, votes), (_, rival), *_ = [*Counter(behaviours).most_common(2), ("", 0), ("", 0)]
    return first if votes >= 2 and votes - rival >= lead else None
