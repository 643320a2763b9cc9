"""Runs the verifier alone, on a script that exists. No model is involved."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from agent.checks.coverage import lines_note, uncovered_lines
from agent.checks.examples import Examples
from agent.core.checks import Candidate, Verdict, run_checks
from agent.core.errors import UsageError
from agent.core.events import event
from agent.core.outcome import Outcome
from agent.core.protocols import Sandbox
from agent.graphs.context import Context
from agent.graphs.generate.echoes import ECHO_WARNING, looks_like_an_echo
from agent.runs.about import About
from agent.runs.equipping import Wishes, equip
from agent.runs.given_checks import GivenChecks
from agent.runs.runner import Run


def run_verify(run: Run, name: str, script: str, given: GivenChecks, wishes: Wishes) -> Outcome:
    equipment = equip(run, wishes, script, given.commands)
    examples = given.read_examples()
    others, test = given.others(equipment)
    checks = [Examples(examples), *others] if examples else others
    if not checks:
        raise UsageError("there is nothing to check; add --example, --examples, --test or --check")

    def check(sandbox: Sandbox) -> Verdict:
        return run_checks(checks, Candidate(script), sandbox, to_the_end=True)

    def updates() -> Iterator[dict[str, Any]]:
        sandbox = run.context(Context).sandbox
        sandbox.ensure_ready()
        for each in checks:
            each.validate(sandbox)
        verdict = check(sandbox)
        count = len(examples) + len(others)
        details = {"checks": count, "passed": verdict.passed, "faults": verdict.faults}
        for fault in verdict.faults[1:]:
            run.emit(event("note", message=fault))
        if verdict.faults:
            yield {"status": "failed", "error": verdict.faults[0], "details": details}
            return
        with suppress(SyntaxError):  # a command may pass a file that is not Python
            details["uncovered_lines"] = lines = uncovered_lines(script, sandbox, check)
            if lines:
                run.emit(event("note", message=lines_note(lines)))
        if looks_like_an_echo(script, examples, test, ""):
            run.warn(ECHO_WARNING)
        yield {"status": "success", "evidence": "examples", "details": details}

    about = About("verify", name, {"input": script, **given.as_request(examples)})
    start = {"attempts": 1, "max_attempts": 1, "result": None, "error": None}
    return run.supervise(about, start, updates())
