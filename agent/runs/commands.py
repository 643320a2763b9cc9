"""The user's own commands, from --run and --check. They are trusted, and run unconfined."""

import os
import subprocess
import tempfile
from contextlib import suppress
from typing import IO

import psutil

from agent.core.budget import Budget
from agent.core.errors import UsageError
from agent.core.protocols import Execution
from agent.core.text import as_output, decode, encode, one_line
from agent.graphs.retry.unreliable import ToolError

MOST_OUTPUT_MIB = 64
_CANNOT_RUN = (126, 127)


def run_as_tool(command: str, stdin: str, budget: Budget, task: str, error: str | None) -> str:
    done = _shell(command, stdin, budget, AGENTSM_FEEDBACK=(error or "").replace("\0", ""))
    if done.exit_code:
        raise ToolError(f"the command {_ending(done.exit_code, done.stderr or done.stdout)}")
    # Printing the result puts one newline back.
    return done.stdout if done.stdout.endswith("\n\n") else done.stdout.removesuffix("\n")


def run_as_check(command: str, budget: Budget, result: str) -> str | None:
    done = _shell(command, as_output(result), budget)
    if done.exit_code:
        return f"failed the check, which {_ending(done.exit_code, done.stdout + done.stderr)}"
    return None


def _ending(exit_code: int, output: str) -> str:
    said = one_line(output[-1000:], 1000)
    return f"exited {exit_code}" + (f": {said}" if said else "")


def _shell(command: str, stdin: str, budget: Budget, **variables: str) -> Execution:
    # Files and not pipes, so that a daemon which the command starts cannot hold us up.
    with (
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        given.write(encode(stdin))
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
                if _size(stdout) + _size(stderr) > MOST_OUTPUT_MIB << 20:
                    raise UsageError(
                        f"{command!r} printed over {MOST_OUTPUT_MIB} MiB; redirect its output"
                    )
        finally:
            if process.poll() is None:
                _kill_tree(process)
        done = Execution(process.returncode, _text(stdout), _text(stderr))
    if done.exit_code in _CANNOT_RUN:
        raise UsageError(f"cannot run {command!r} ({one_line(done.stderr)}); check its name")
    return done


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return decode(file.read())


def _kill_tree(process: "subprocess.Popen[bytes]") -> None:
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
