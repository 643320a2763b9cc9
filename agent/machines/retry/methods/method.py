"""What every method has in common. A failed check overrules any vote or model."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from agent.core.checks import run_checks
from agent.core.outcome import Evidence
from agent.core.text import one_line
from agent.machines.retry.state import Answer, RetryContext, RetryState, vote_of
from agent.machines.retry.unreliable import ToolError
from agent.machines.shared.choosing import evidence_of

ADD_INPUT = "stdin is read only if you ask; add --input -, or < /dev/null if it needs none"
_EMPTY = (
    "the answers agree on nothing or zero, which a wrong filter gives too; "
    "if that may be right, add --check"
)


@dataclass
class Finding:
    """`answer` goes on to the judge if there is `evidence`; otherwise `error` says why not."""

    answer: Answer
    evidence: Evidence | None = None
    error: str | None = None
    unconfirmed: list[Answer] = field(default_factory=list)
    is_hopeless: bool = False


class Method(ABC):
    """Made anew in each node, for one attempt."""

    def __init__(self, state: RetryState, context: RetryContext) -> None:
        self.state, self.context = state, context
        self.task, self.attempt = state["task"], state["attempts"]

    @abstractmethod
    def solve(self) -> list[Answer]:
        """At least one answer, or ToolError. The state's `error` is the last attempt's."""

    def verify(self) -> Finding:
        """What can be established with no model's opinion."""
        answers = self.commonest_first(self.state["answers"])
        if self.context.checks:
            return self.first_to_pass(answers, "examples")
        return self.without_checks(answers)

    def without_checks(self, answers: list[Answer]) -> Finding:
        return (
            self.by_votes()
            if self.context.require == "agreement"
            else Finding(answers[0], "judged")
        )

    def rejected(self, finding: Finding) -> Finding:
        """For an answer that passed the user's checks, and failed all the same."""
        return finding

    def shown_data(self) -> str | None:
        """What the judge sees of the data."""
        data = self.context.data
        return data and "\n".join(data[:600].split("\n")[:6])

    def details(self, answer: Answer) -> dict[str, Any]:
        """Shows the work behind an accepted answer, and gives the keys that `--json` has for it."""
        return {}

    def is_partial(self) -> bool:
        """Whether an answer may be for only the start of the data."""
        return False

    def completed(self, answer: Answer) -> Answer:
        return answer

    def is_empty(self, answer: Answer) -> bool:
        """A filter that is wrong in any way gives nothing, so agreement on that shows nothing."""
        return False

    def preference(self, answer: Answer) -> tuple[int, ...]:
        """Among answers with as many votes, the least comes first."""
        return (len(answer["text"]),)

    def commonest_first(self, answers: list[Answer]) -> list[Answer]:
        votes = Counter(map(vote_of, answers))
        return sorted(answers, key=lambda each: (-votes[vote_of(each)], *self.preference(each)))

    def first_to_pass(self, answers: list[Answer], evidence: Evidence) -> Finding:
        failures: dict[str, Finding] = {}
        for given in answers:
            try:
                answer = self.completed(given)
            except ToolError as error:
                failures[str(error)] = Finding(given, error=f"on all the data, {error}")
                continue
            if (text := answer["text"]) not in failures:
                if not (faults := run_checks(self.context.checks, text, self.context.runs).faults):
                    return Finding(answer, evidence)
                failures[text] = Finding(answer, error=f"{one_line(text, 80)!r} {faults[0]}")
        return next(iter(failures.values()))

    def by_votes(self) -> Finding:
        pool = self.commonest_first(self.state["unconfirmed"] + self.state["answers"])
        is_last = self.attempt >= self.state["max_attempts"]
        evidence = evidence_of([*map(vote_of, pool)], self.context, is_last)
        if evidence is None:
            # The values stay out of the message: the next samples read it, and must be independent.
            return Finding(pool[0], error="independent answers did not agree", unconfirmed=pool)
        alike = [each for each in pool if vote_of(each) == vote_of(pool[0])]
        finding = self.first_to_pass(alike if evidence == "agreement" else pool[:1], evidence)
        if finding.evidence != "agreement" or not self.is_empty(finding.answer):
            return finding
        if self.context.wants_agreement:
            return Finding(finding.answer, error=_EMPTY, unconfirmed=pool)
        return Finding(finding.answer, "judged")
