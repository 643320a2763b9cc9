"""Runs the user's command beside a script, in the sandbox, since it may run the script."""

from dataclasses import dataclass

from agent.core.checks import SCRIPT, Check, Verdict
from agent.core.errors import UsageError
from agent.core.protocols import Execution, Prompts, Sandbox, SandboxJob
from agent.core.text import one_line

CANNOT_RUN = (126, 127)  # as the shell says it
_SECONDS = 60  # a type checker starts slowly
# The environment is set by Python, so Python starts the shell. That file is not named *.py,
# or a linter would check it too.
_SHELL = "import os, sys\nos.execv('/bin/sh', ['sh', '-c', sys.argv[1]])\n"
_BAD_SCRIPTS = ("", "def broken(:\n")


@dataclass(frozen=True)
class Command(Check):
    command: str
    name: str = SCRIPT  # what the user calls the script

    def validate(self, sandbox: Sandbox) -> None:
        for source in _BAD_SCRIPTS:
            done = self._execute(source, sandbox)
            if done.exit_code in CANNOT_RUN:
                raise UsageError(
                    f"cannot run {self.command!r} in the sandbox ({one_line(done.stderr, 200)}); "
                    "supply a program with --with PACKAGE, or a file with --input"
                )
            if done.exit_code:
                return
        raise UsageError(
            f"--check {self.command!r} passes an empty and a broken script; "
            f"make it exit non-zero when {self.name} is wrong"
        )

    def describe(self, prompts: Prompts) -> str:
        return prompts.render("checks/command", command=self.command, name=self.name)[0][1]

    def run(self, text: str, sandbox: Sandbox) -> Verdict:
        done = self._execute(text, sandbox)
        how = f"was stopped: {done.stopped}" if done.stopped else ending(done)
        return Verdict.of(f"`{self.command}` {how}" if done.exit_code else None, done.refused)

    def _execute(self, source: str, sandbox: Sandbox) -> Execution:
        files = {SCRIPT: source, self.name: source, ".check": _SHELL}
        job = SandboxJob(
            files, [self.command], source, ".check", _SECONDS, with_pytest=True, with_programs=True
        )
        return sandbox.run(job)


def ending(done: Execution) -> str:
    said = one_line((done.stdout + done.stderr)[-1000:], 1000)
    return f"exited {done.exit_code}" + (f": {said}" if said else "")
