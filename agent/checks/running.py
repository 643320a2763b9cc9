"""Runs a script on one invocation, and tells what happened."""

import shlex
from collections.abc import Sequence
from typing import Any

from agent.core.checks import SCRIPT, Invocation, ScriptRun
from agent.core.protocols import Execution, Sandbox, SandboxJob
from agent.core.text import clip, one_line

NO_EFFECTS = ascii((0, []))  # as `behaviour` puts it
_MAX_RUNS_SHOWN, _MAX_FILES_SHOWN = 10, 20


def run_invocation(
    sandbox: Sandbox,
    source: str,
    invocation: Invocation,
    seconds: float = SandboxJob.seconds,
    repeat: int = 0,
) -> Execution:
    expected: Any = invocation.get("files_after", ())
    job = SandboxJob(
        {**invocation["files"], SCRIPT: source},
        invocation["args"],
        invocation["stdin"],
        invocation.get("entry", SCRIPT),
        seconds=seconds,
        repeat=repeat,
        watched=[*expected],
        env=invocation.get("env", {}),
    )
    return sandbox.run(job)


def input_of(given: Invocation) -> Invocation:
    """Without what an example expects."""
    plain = Invocation(args=given["args"], stdin=given["stdin"], files=given["files"])
    return {**plain, "env": given["env"]} if given.get("env") else plain


def crash(execution: Execution) -> str | None:
    """How the run broke down. An exit code that the script chose is no crash."""
    if execution.stopped:
        return f"was stopped: {execution.stopped}"
    if execution.exit_code and "Traceback (most recent call last):" in execution.stderr:
        return f"crashed: {last_line(execution.stderr)}"
    return None


def failure(execution: Execution) -> str | None:
    """Why a run that should exit 0 did not."""
    if crashed := crash(execution):
        return crashed
    if execution.exit_code:
        said = last_line(execution.stderr or execution.stdout)
        return f"exited {execution.exit_code}" + (f": {said}" if said else "")
    return None


def last_line(text: str) -> str:
    return one_line(text.strip().rpartition("\n")[2], 200)


def behaviour(execution: Execution) -> tuple[str, str]:
    """What it printed, and its other effects. Two runs behaved alike if these are equal."""
    files = [(name, execution.digests.get(name)) for name in sorted(execution.changed_files)]
    return execution.stdout.rstrip(), ascii((execution.exit_code, files))


def command_line(invocation: Invocation) -> str:
    variables = [f"{name}={shlex.quote(text)}" for name, text in invocation.get("env", {}).items()]
    command = " ".join([*variables, shlex.join(["python", SCRIPT, *invocation["args"]])])
    if invocation["stdin"]:
        command = f"printf {clip(invocation['stdin'], 200)!r} | {command}"
    if given := list(invocation["files"].items())[:5]:
        command += "  # " + ", ".join(f"{name} holds {clip(text, 200)!r}" for name, text in given)
    return command


def for_a_prompt(invocations: Sequence[Invocation]) -> list[dict[str, Any]]:
    absent: dict[str, Any] = {"files_after": {}, "env": {}, "stdout_json": None}
    return [{**absent, **each, "command": command_line(each)} for each in invocations]


def transcript(runs: Sequence[ScriptRun]) -> list[dict[str, Any]]:
    return [_described(*run) for run in runs[:_MAX_RUNS_SHOWN]]


def _described(invocation: Invocation, execution: Execution) -> dict[str, Any]:
    shown = dict(list(execution.changed_files.items())[:_MAX_FILES_SHOWN])
    return {
        "command": command_line(invocation),
        "stdout": clip(execution.stdout, 1000),
        "stderr": execution.stderr[-1000:],
        "exit_code": execution.exit_code,
        "changed_files": {name: text and clip(text, 300) for name, text in shown.items()},
        "created": [name for name in execution.created if name in shown],
        "more_files": len(execution.changed_files) - len(shown),
    }
