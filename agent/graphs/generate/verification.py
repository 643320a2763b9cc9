"""Weighs an attempt's scripts. Runs decide; the model's opinion comes last, and can only reject."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from agent.core.evidence import Evidence
from agent.core.text import one_line
from agent.graphs.agreement import consensus
from agent.graphs.asking import objection
from agent.graphs.context import Context
from agent.graphs.generate.checks import run_checks
from agent.graphs.generate.state import GenerateState, Survivor, has_checks
from agent.graphs.generate.trials import Trial, command_line, try_out
from agent.graphs.programs import imported_modules
from agent.graphs.replies import parse

# Modules that need the network or a screen, which the sandbox doesn't give.
_NOT_EXERCISABLE = {
    *("socket", "socketserver", "urllib.request", "http.client", "http.server"),
    *("ftplib", "smtplib", "imaplib", "poplib", "curses", "tkinter", "turtle"),
}
_BLOCKED = re.compile(
    r"Permission denied|not permitted|urlopen error|gaierror|setupterm|DISPLAY|_tkinter|_curses"
)


@dataclass
class Finding:
    """`trial` is accepted if there is `evidence`; otherwise it is the one that came closest."""

    trial: Trial
    evidence: Evidence | None = None
    error: str | None = None
    survivors: list[Survivor] = field(default_factory=list)
    invocations_suspect: bool = False


def verify(state: GenerateState, context: Context) -> Finding:
    if has_checks(state):
        return _against_checks(state, context)
    return _against_each_other(state, context)


def _trials(state: GenerateState, run: Callable[[str], Trial]) -> list[Trial]:
    """One for each program; a repeated script is run once."""
    run_once = cache(run)
    return [
        Trial(each["source"], faults=[each["fault"]]) if each["fault"] else run_once(each["source"])
        for each in state["programs"]
    ]


def _against_checks(state: GenerateState, context: Context) -> Finding:
    trials = _trials(
        state, lambda source: run_checks(context.sandbox, source, state["examples"], state["test"])
    )
    passing = [trial for trial in trials if not trial.faults]
    if not passing:
        return _closest(state, context, trials)
    votes = Counter(trial.source for trial in passing)
    return _settle(state, context, max(passing, key=lambda t: votes[t.source]), "examples")


def _against_each_other(state: GenerateState, context: Context) -> Finding:
    def run(source: str) -> Trial:
        return try_out(context.sandbox, source, state["invocations"], state["requirements"])

    trials = _trials(state, run)
    clean = [trial for trial in trials if not trial.faults]
    if not clean:
        finding = _closest(state, context, trials)
        finding.survivors = state["survivors"]
        nothing_worked = not any(trial.passed for trial in trials) and not state["survivors"]
        finding.invocations_suspect = nothing_worked and bool(finding.trial.runs)
        return finding
    if context.samples == 1 and not context.wants_agreement:
        return _settle(state, context, clean[0], "judged")

    digests = {trial.source: trial.digest() for trial in clean}
    steady = {source: run(source).digest() == digest for source, digest in digests.items()}
    survivors = state["survivors"] + [
        Survivor(source=t.source, behaviour=digests[t.source] if steady[t.source] else None)
        for t in clean
    ]
    shared = consensus(each["behaviour"] for each in survivors if each["behaviour"])
    unsteady = [trial for trial in clean if not steady[trial.source]]
    # Output that depends on chance or the clock cannot be compared.
    incomparable = len(unsteady) >= 2 and len(unsteady) * 2 > len(survivors)
    agreeing = [each["source"] for each in survivors if shared and each["behaviour"] == shared]
    # The shortest has the fewest branches that the invocations did not reach.
    agreed = run(min(agreeing, key=len)) if agreeing else None
    if agreed and agreed.digest() == shared:
        finding = _settle(state, context, agreed, "agreement")
    elif incomparable and context.require != "agreement":
        finding = _settle(state, context, unsteady[0], "judged")
    elif not context.wants_agreement:
        finding = _settle(state, context, clean[0], "judged")
    else:
        return Finding(clean[0], error=_disagreement(clean), survivors=survivors)
    rejected = finding.trial.digest()
    finding.survivors = [each for each in survivors if each["behaviour"] != rejected]
    return finding


def _settle(state: GenerateState, context: Context, trial: Trial, evidence: Evidence) -> Finding:
    """Accepts a script, unless the model is asked and objects."""
    if evidence in ("judged", "reviewed") or context.model.profile.trusts_opinion:
        values = {
            "requirements": state["requirements"],
            "script": trial.source,
            "transcript": [] if evidence == "reviewed" else trial.transcript(),
            "passed_checks": evidence == "examples",
        }
        if error := objection(context, "generate/verifier", values):
            return Finding(trial, error=error)
    return Finding(trial, evidence)


def _closest(state: GenerateState, context: Context, trials: list[Trial]) -> Finding:
    trial = max(trials, key=lambda each: (each.passed, len(each.runs), bool(each.source)))
    if not has_checks(state) and (module := _module_out_of_reach(trial)):
        if context.require == "reviewed":
            return _settle(state, context, trial, "reviewed")
        error = f"{trial.faults[0]} ({module} can't work in the sandbox; see --require reviewed)"
        return Finding(trial, error=error)
    return Finding(trial, error=trial.faults[0])


def _module_out_of_reach(trial: Trial) -> str | None:
    """Only when the run failed for want of it: a script's own bug is never excused."""
    outputs = [execution.stdout + execution.stderr for _, execution in trial.runs]
    blocked = sum(bool(_BLOCKED.search(output)) for output in outputs)
    if not outputs or blocked < len(trial.faults):
        return None
    return min(imported_modules(parse(trial.source)) & _NOT_EXERCISABLE, default=None)


def _disagreement(clean: list[Trial]) -> str:
    for runs in zip(*(trial.runs for trial in clean), strict=True):
        printed = list(dict.fromkeys(one_line(execution.stdout, 60) for _, execution in runs))
        if len(printed) > 1:
            shown = " or ".join(map(repr, printed))
            return f"the candidates disagree: `{command_line(runs[0][0])}` printed {shown}"
    return "a script ran cleanly, but not enough others behaved like it"
