"""Votes, and then the judge. Both come after the checks, and the judge can only reject."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from agent.core.context import Context
from agent.core.errors import UnreadableReplyError
from agent.core.outcome import Evidence
from agent.core.structured_output import Form, ask_form
from agent.core.text import one_line


class Opinion(Form):
    verdict: Literal["success", "failed"]
    reason: str = ""


def commonest(votes: Sequence[str]) -> str:
    return Counter(votes).most_common(1)[0][0]


def have_agreed(votes: Sequence[str], context: Context, is_last_attempt: bool = False) -> bool:
    """At least two must agree. When no more samples will come, a narrower lead has to do."""
    (_, most), (_, rival), *_ = [*Counter(votes).most_common(2), ("", 0), ("", 0)]
    lead = context.model.profile.lead
    return most >= 2 and most - rival >= max(1, lead - 1 if is_last_attempt else lead)


def evidence_of(votes: Sequence[str], context: Context, is_last_attempt: bool) -> Evidence | None:
    """What the commonest vote can be accepted on. Each vote is what one candidate did."""
    if have_agreed(votes, context, is_last_attempt):
        return "agreement"
    return None if context.wants_agreement else "judged"


def needs_the_judge(evidence: Evidence, context: Context) -> bool:
    """A small model's own opinion is not worth asking for, where anything else speaks."""
    if evidence in ("judged", "reviewed"):
        return True
    if context.judge_model:
        return evidence != "computed"
    return evidence == "agreement" and not context.model.profile.is_small


def objection(context: Context, prompt: str, values: dict[str, Any]) -> str | None:
    try:
        opinion = ask_form(context, Opinion, prompt, values, model=context.judge_model)
    except UnreadableReplyError:
        return "the judge's verdict was unreadable"
    reason = one_line(opinion.reason) or "no reason given"
    return None if opinion.verdict == "success" else f"the judge rejected it: {reason}"
