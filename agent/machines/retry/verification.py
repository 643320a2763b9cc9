"""Weighs an attempt's answers. A failed check overrules any approval by a model."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field

from agent.checks.agreement import Agreement
from agent.checks.judge import Judge
from agent.core.checks import Candidate, Check, run_checks
from agent.core.outcome import Evidence
from agent.core.text import one_line, readable_json
from agent.machines.retry import arithmetic
from agent.machines.retry.solving import data_sample, on_all_the_data
from agent.machines.retry.state import Answer, RetryContext, RetryState, vote_of
from agent.machines.retry.summary import invented_number
from agent.machines.retry.unreliable import ToolError

_EMPTY = (
    "the answers agree on nothing or zero, which a wrong filter gives too; "
    "if that may be right, add --check"
)


@dataclass
class Finding:
    """`answer` is accepted if there is `evidence`; otherwise `error` says why not."""

    answer: Answer
    evidence: Evidence | None = None
    error: str | None = None
    unconfirmed: list[Answer] = field(default_factory=list)
    failed_a_check: bool = False  # one of the user's
    is_hopeless: bool = False


def verify(state: RetryState, context: RetryContext) -> Finding:
    finding = _without_opinion(state, context)
    if finding.error:
        return finding
    answer = finding.answer
    vetoes = finding.evidence == "agreement" and context.trusts_judge
    vetoes |= finding.evidence in ("examples", "grounded") and context.judge_model is not None
    if finding.evidence is None or context.judge or vetoes:
        values = {"task": state["task"], "data": data_sample(state["method"], context)}
        judge = Judge(context, context.judge_model, "retry/verify_result", values)
        if faults := judge.run(Candidate(answer["text"], answer["program"]), context.runs).faults:
            return Finding(answer, error=faults[0])
    return Finding(answer, finding.evidence or "judged")


def _without_opinion(state: RetryState, context: RetryContext) -> Finding:
    """What code can establish. A finding with neither evidence nor error is left to the judge."""
    answers = _commonest_first(state["answers"])
    finding = Finding(answers[0])
    if context.schema:
        if (finding := _against_the_schema(answers[0], context)).error:
            return finding
        if not context.checks:
            return _by_agreement(state, context) if _needs_votes(finding, context) else finding
        return _first_to_pass([finding.answer], "examples", context)
    if state["method"] == "arithmetic":
        finding.evidence = "computed"
    elif state["method"] == "tool":
        finding = _against_arithmetic(state["task"], answers[0])
    if context.checks:
        checked = _first_to_pass(answers, finding.evidence or "examples", context)
        return finding if finding.error and not checked.error else checked
    if finding.error:
        return finding
    if state["method"] == "tool" and not answers[0]["text"].strip():
        if context.is_command:  # its exit code is the check, and there is nothing to judge
            return Finding(answers[0], "examples")
        return Finding(answers[0], error="the tool returned nothing; if that is fine, use `check`")
    if state["method"] == "text" and (given := data_sample("text", context)):
        faults = {
            each["text"]: invented_number(each["text"], given + state["task"]) for each in answers
        }
        if all(faults.values()):
            return Finding(answers[0], error=f"{faults[answers[0]['text']]} is not in the data")
        finding = Finding(next(each for each in answers if not faults[each["text"]]))
    if state["method"] in ("query", "program") or context.require == "agreement":
        return finding if finding.evidence else _by_agreement(state, context)
    return finding


def _against_the_schema(answer: Answer, context: RetryContext) -> Finding:
    checks: list[Check] = [each for each in (context.schema, context.grounding) if each]
    if faults := run_checks(checks, Candidate(answer["text"]), context.runs).faults:
        return Finding(answer, error=faults[0], failed_a_check=True)
    text = readable_json(json.loads(answer["text"]))
    # With only nulls and choices, nothing was looked for, so nothing is shown.
    is_grounded = context.grounding and context.grounding.values(text)
    return Finding(Answer(text=text, program=None), "grounded" if is_grounded else None)


def _needs_votes(finding: Finding, context: RetryContext) -> bool:
    return not finding.evidence and context.require == "agreement"


def _first_to_pass(
    answers: list[Answer], evidence: Evidence | None, context: RetryContext
) -> Finding:
    failures: dict[str, Finding] = {}
    for given in answers:
        try:
            answer = on_all_the_data(given, context)
        except ToolError as error:
            failures[str(error)] = Finding(given, error=f"on all the data, {error}")
            continue
        if (text := answer["text"]) not in failures:
            if not (faults := run_checks(context.checks, Candidate(text), context.runs).faults):
                return Finding(answer, evidence)
            why = f"{one_line(text, 80)!r} {faults[0]}"
            failures[text] = Finding(answer, error=why, failed_a_check=True)
    return next(iter(failures.values()))


def _by_agreement(state: RetryState, context: RetryContext) -> Finding:
    pool = _commonest_first(state["unconfirmed"] + state["answers"])
    votes = [*map(vote_of, pool)]
    lead = context.lead(state["attempts"] >= state["max_attempts"])
    # A query that few samples come to is seldom right, however many more are drawn.
    drawn, most = state["attempts"] * context.samples, votes.count(votes[0])
    is_sampled = state["method"] == "query" and context.wants_agreement
    if is_sampled and 2 * most < drawn:
        is_hopeless = state["attempts"] > 1 and 8 * most < 3 * drawn
        error = f"only {most} of {drawn} queries gave the same answer"
        advice = (
            "; ask in the words of the columns, or use a stronger --model" if is_hopeless else ""
        )
        return Finding(pool[0], error=error + advice, unconfirmed=pool, is_hopeless=is_hopeless)
    agreement = Agreement(votes, lead, lambda candidate: candidate.text)
    faults = [agreement.run(Candidate(vote), context.runs).faults for vote in votes]
    if agreeing := [each for each, fault in zip(pool, faults, strict=True) if not fault]:
        finding = _first_to_pass(agreeing, agreement.evidence, context)
        if finding.error or not _is_empty(finding.answer, context):
            return finding
    if not context.wants_agreement:
        return _first_to_pass(pool[:1], None, context)
    if agreeing:
        return Finding(finding.answer, error=_EMPTY, unconfirmed=pool)
    return Finding(pool[0], error=faults[0][0], unconfirmed=pool)


def _is_empty(answer: Answer, context: RetryContext) -> bool:
    """A filter that is wrong in any way gives these too, so agreement on them shows nothing."""
    if "is_empty" in answer or not (answer["program"] and (context.source or context.database)):
        return answer.get("is_empty", False)
    return bool(re.fullmatch(r"-?0(\.0*)?|None|null|nan|\[\]|\{\}|\(\)|set\(\)", answer["text"]))


def _commonest_first(answers: list[Answer]) -> list[Answer]:
    votes = Counter(map(vote_of, answers))

    def rank(answer: Answer) -> tuple[int, int, int]:
        length = len(answer["program"] or "") if "vote" in answer else len(answer["text"])
        return (
            -votes[vote_of(answer)],
            len(answer.get("mended", ())) if "vote" in answer else 0,
            length,
        )

    return sorted(answers, key=rank)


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
