"""The verify machine: generate's checks alone, on a script that exists. No model is involved."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agent.checks.coverage import lines_note, uncovered_lines
from agent.checks.examples import Examples
from agent.core.checks import Verdict, run_checks
from agent.core.context import Context
from agent.core.errors import UsageError
from agent.core.events import note
from agent.core.local_options import LocalOptions
from agent.core.machine import Machine, Run, Update, main_text
from agent.core.outcome import Outcome
from agent.core.protocols import Sandbox
from agent.core.settings import Settings
from agent.machines.shared.scripts.header import unmet_dependencies
from agent.machines.shared.scripts.options import ScriptOptions
from agent.machines.shared.scripts.request import CheckedRequest, UserChecks, prepare_checks


class VerifyRequest(CheckedRequest):
    input: str = main_text("script", "The source of a Python script.")


class Verify(Machine[VerifyRequest]):
    """Runs a Python script on examples and pytest tests, in a sandbox and with no model."""

    name = "verify"
    Input = VerifyRequest
    resumable = False

    def defaults(self, given: Settings, local: LocalOptions) -> Settings:
        return Settings(model="local:")  # so that none of the user's model settings is in the way

    def run(self, request: VerifyRequest, local: LocalOptions, run: Run) -> Outcome:
        if unmet := unmet_dependencies(request.input, local.of(ScriptOptions).packages):
            flags = " ".join(f"--with {name}" for name in unmet)
            raise UsageError(f"the script's header names a package; pass {flags}")
        given = prepare_checks(request, request.input, local.of(ScriptOptions), run)
        if not (given.examples or given.others):
            raise UsageError(
                "there is nothing to check; add --example, --examples, --test or --check"
            )
        spec = replace(given.spec, title=request.name)
        start = {"attempts": 1, "max_attempts": 1, "result": None}
        return run.supervise(spec, start, _verify(request.input, given, run.context(Context)))


def _verify(script: str, given: UserChecks, context: Context) -> Iterator[Update]:
    checks = [Examples(given.examples), *given.others] if given.examples else given.others

    def check(sandbox: Sandbox) -> Verdict:
        return run_checks(checks, script, sandbox, to_the_end=True)

    context.sandbox.ensure_ready()
    for each in checks:
        each.validate(context.sandbox)
    verdict = check(context.sandbox)
    count = len(given.examples) + len(given.others)
    details: dict[str, Any] = {"checks": count, "passed": verdict.passed, "faults": verdict.faults}
    for fault in verdict.faults[1:]:
        context.emit(note(fault))
    if verdict.faults:
        yield {"status": "failed", "error": verdict.faults[0], "details": details}
        return
    with suppress(SyntaxError):  # a command may pass a file that is not Python
        details["uncovered_lines"] = lines = uncovered_lines(script, context.sandbox, check)
        if lines:
            context.emit(note(lines_note(lines)))
    yield {"status": "success", "evidence": "examples", "details": details}
