"""Runs the verifier alone, on a script that exists. No model is involved."""

from collections.abc import Iterator, Sequence
from typing import Any

from agent.core.errors import UsageError
from agent.core.events import event
from agent.core.outcome import Outcome
from agent.graphs.context import Context
from agent.graphs.generate.checks import refuse_checks_that_cannot_fail, run_checks
from agent.graphs.generate.echoes import echo_fault
from agent.runs.about import About
from agent.runs.equipping import Wishes, equip
from agent.runs.machines import read_checks, refuse_missing_packages
from agent.runs.runner import Run


def run_verify(
    run: Run, name: str, script: str, examples: Sequence[object], test: str | None, wishes: Wishes
) -> Outcome:
    equipment = equip(run, wishes)
    cases = read_checks(examples, test, equipment)
    refuse_missing_packages(script, equipment)
    if not cases and test is None:
        raise UsageError("there is nothing to check; add --example, --examples or --test")

    def updates() -> Iterator[dict[str, Any]]:
        context = run.context(Context)
        context.sandbox.ensure_ready()
        refuse_checks_that_cannot_fail(context.sandbox, cases, test)
        trial = run_checks(context.sandbox, script, cases, test)
        if not trial.faults and (echo := echo_fault(script, cases, test, "")):
            run.warn(echo)  # only the request could tell whether that is its job
        checks = len(cases) + (test is not None)
        details = {"checks": checks, "passed": trial.passed, "faults": trial.faults}
        for fault in trial.faults[1:]:
            context.emit(event("note", message=fault))
        if trial.faults:
            yield {"status": "failed", "error": trial.faults[0], "details": details}
        else:
            yield {"status": "success", "evidence": "examples", "details": details}

    about = About("verify", name, {"input": script, "examples": cases, "test": test})
    start = {"attempts": 1, "max_attempts": 1, "result": None, "error": None}
    return run.supervise(about, start, updates())
