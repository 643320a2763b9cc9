"""Weighs an attempt's scripts. Runs decide; the model's opinion comes last, and can only reject."""

from agent.graphs.asking import objection
from agent.graphs.context import Context
from agent.graphs.generate.by_agreement import weigh_by_agreement
from agent.graphs.generate.by_checks import weigh_by_checks
from agent.graphs.generate.finding import Finding
from agent.graphs.generate.state import GenerateState, has_checks


def weigh(state: GenerateState, context: Context) -> Finding:
    """What the runs show. It asks no model, and repeats no run, so it is cheap to call again."""
    return (weigh_by_checks if has_checks(state) else weigh_by_agreement)(state, context)


def with_opinion(finding: Finding, state: GenerateState, context: Context) -> Finding:
    """Keeps an accepted script, unless the judge is asked and objects."""
    trial, evidence = finding.trial, finding.evidence
    if not evidence or not (evidence in ("judged", "reviewed") or context.trusts_judge):
        return finding
    values = {
        "requirements": state["requirements"],
        "script": trial.source,
        "transcript": [] if evidence == "reviewed" else trial.transcript(),
        "passed_checks": evidence == "examples",
    }
    if not (error := objection(context, "generate/verifier", values)):
        return finding
    others = [
        each
        for each in finding.survivors
        if each["behaviour"] != trial.digest() and each["source"] != trial.source
    ]
    return Finding(trial, error=error, survivors=others)
