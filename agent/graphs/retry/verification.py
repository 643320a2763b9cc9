"""Weighs an attempt's answers. A failed check overrules any approval by a model."""

import re
from collections import Counter
from dataclasses import dataclass, field

from agent.core.evidence import Evidence
from agent.core.text import one_line
from agent.graphs.agreement import comparable, consensus
from agent.graphs.asking import objection
from agent.graphs.retry import arithmetic
from agent.graphs.retry.solving import data_sample
from agent.graphs.retry.state import Answer, RetryContext, RetryState


@dataclass
class Finding:
    """`answer` is accepted if there is `evidence`; otherwise `error` says why not."""

    answer: Answer
    evidence: Evidence | None = None
    error: str | None = None
    unconfirmed: list[Answer] = field(default_factory=list)


def verify(state: RetryState, context: RetryContext) -> Finding:
    finding = _without_opinion(state, context)
    if finding.error:
        return finding
    vetoes = finding.evidence == "agreement" and context.trusts_judge
    vetoes |= finding.evidence == "examples" and context.judge_model is not None
    if finding.evidence is None or context.judge or vetoes:
        values = {
            "task": state["task"],
            "result": finding.answer["text"],
            "program": finding.answer["program"],
            "data": data_sample(context),
        }
        if error := objection(context, "retry/verify_result", values):
            return Finding(finding.answer, error=error)
    return Finding(finding.answer, finding.evidence or "judged")


def _without_opinion(state: RetryState, context: RetryContext) -> Finding:
    """What code can establish. A finding with neither evidence nor error is left to the judge."""
    answers = _commonest_first(state["answers"])
    finding = Finding(answers[0])
    if state["method"] == "arithmetic":
        finding.evidence = "computed"
    elif state["method"] == "tool":
        finding = _against_arithmetic(state["task"], answers[0])
    if finding.error:
        return finding
    if context.check:
        errors: dict[str, str | None] = {}
        for answer in answers:
            text = answer["text"]
            if text not in errors and errors.setdefault(text, context.check(text)) is None:
                return Finding(answer, finding.evidence or "examples")
        first = answers[0]["text"]
        return Finding(answers[0], error=f"{one_line(first, 80)!r} {errors[first]}")
    if state["method"] == "tool" and not answers[0]["text"].strip():
        return Finding(answers[0], error="the tool printed nothing; if that is fine, use --check")
    if state["method"] == "program" or context.require == "agreement":
        return finding if finding.evidence else _by_agreement(state, context)
    return finding


def _by_agreement(state: RetryState, context: RetryContext) -> Finding:
    pool = _commonest_first(state["unconfirmed"] + state["answers"])
    lead = context.lead(state["attempts"] >= state["max_attempts"])
    if consensus((comparable(answer["text"]) for answer in pool), lead) is not None:
        return Finding(pool[0], "agreement")
    if not context.wants_agreement:
        return Finding(pool[0])
    # The values stay out of the message: the next samples read it, and must be independent.
    return Finding(pool[0], error="independent answers did not agree", unconfirmed=pool)


def _commonest_first(answers: list[Answer]) -> list[Answer]:
    votes = Counter(comparable(answer["text"]) for answer in answers)
    return sorted(answers, key=lambda each: (-votes[comparable(each["text"])], len(each["text"])))


def _against_arithmetic(task: str, answer: Answer) -> Finding:
    """A tool's answer to arithmetic needs no judge."""
    asked, text = arithmetic.expression_in(task), answer["text"].strip()
    if not asked or not re.fullmatch(r"-?[0-9]+([./][0-9]+)?", text):
        return Finding(answer)
    try:
        exact = arithmetic.compute(asked)
        if arithmetic.compute(arithmetic.expression_in(text) or []) == exact:
            return Finding(answer, "computed")
    except arithmetic.UncomputableError as error:
        return Finding(answer, error=str(error))
    wanted = arithmetic.to_text(exact)
    return Finding(answer, error=f"{one_line(text, 80)} is not {one_line(wanted, 80)}")
