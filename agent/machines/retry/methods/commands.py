"""The commands of retry's --run and --check. They are trusted, and run unconfined."""

import os
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import psutil

from agent.checks.command import CANNOT_RUN, ending
from agent.core.budget import Budget
from agent.core.checks import Check, Verdict
from agent.core.errors import UsageError
from agent.core.protocols import Execution, Sandbox
from agent.core.text import as_output, decode, one_line
from agent.data.sources import Source, source_of_text
from agent.machines.retry.options import RetryOptions
from agent.machines.retry.unreliable import ToolError

MAX_OUTPUT_MIB = 64


def run_as_tool(command: str, data: Source, budget: Budget, task: str, error: str | None) -> str:
    feedback = (error or "").replace("\0", "")
    done = _shell(command, data, budget, AGENTSM_FEEDBACK=feedback, AGENTSM_INPUT=data.path)
    if done.exit_code:
        said = replace(done, stdout="") if done.stderr else done
        raise ToolError(f"the command {ending(said)}")
    # Printing the result puts one newline back.
    return done.stdout if done.stdout.endswith("\n\n") else done.stdout.removesuffix("\n")


@dataclass(frozen=True)
class AnswerCommand(Check):
    """Gets an answer on stdin. That is text, and not code, so it needs no sandbox."""

    command: str
    budget: Budget
    source: Source | None

    def run(self, text: str, sandbox: Sandbox) -> Verdict:
        path = self.source.path if self.source else ""
        return Verdict.of(_fault(self.command, text, path, self.budget))


def failed_check(answer: str, options: RetryOptions, budget: Budget) -> str | None:
    """For an answer that was accepted earlier."""
    path = str(options.data[0]) if len(options.data) == 1 else ""
    return next(filter(None, (_fault(each, answer, path, budget) for each in options.check)), None)


def _fault(command: str, answer: str, path: str, budget: Budget) -> str | None:
    done = _shell(command, source_of_text(as_output(answer)), budget, AGENTSM_INPUT=path)
    return f"failed the check, which {ending(done)}" if done.exit_code else None


def _shell(command: str, stdin: Source, budget: Budget, **variables: str) -> Execution:
    budget.stop_if_cancelled()
    # Files and not pipes, so that a daemon which the command starts cannot hold us up.
    with (
        stdin.open() if isinstance(stdin.content, Path) else tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        if isinstance(stdin.content, bytes):
            given.write(stdin.content)
            given.seek(0)
        process = subprocess.Popen(
            command,
            shell=True,
            stdin=given,
            stdout=stdout,
            stderr=stderr,
            env=os.environ | variables,
        )
        try:
            while process.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(min(0.05, budget.seconds_left()))
                if _size(stdout) + _size(stderr) > MAX_OUTPUT_MIB << 20:
                    raise UsageError(
                        f"{command!r} printed over {MAX_OUTPUT_MIB} MiB; redirect its output"
                    )
        finally:
            if process.poll() is None:
                _kill_tree(process)
        done = Execution(process.returncode, _text(stdout), _text(stderr))
    if done.exit_code in CANNOT_RUN:
        raise UsageError(f"cannot run {command!r} ({one_line(done.stderr)}); check its name")
    return done


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return decode(file.read())


def _kill_tree(process: "subprocess.Popen[bytes]") -> None:
    """Each is stopped first, or one could start another after it was listed."""
    root, stopped = psutil.Process(process.pid), set[psutil.Process]()
    while new := {root, *root.children(recursive=True)} - stopped:
        stopped |= new
        try:
            for each in new:
                with suppress(psutil.NoSuchProcess):
                    each.suspend()
        except psutil.AccessDenied:  # another user's, which may go on starting others for ever
            break
    for each in stopped:
        with suppress(psutil.Error):
            each.kill()
    process.wait()
