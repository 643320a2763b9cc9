"""Runs a script on invocations, and says whether it ran cleanly."""

import hashlib
import math
import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from agent.core.protocols import Execution, Job, Sandbox
from agent.core.text import clip, one_line
from agent.graphs.agreement import comparable, computed_number
from agent.graphs.generate.output_form import wrong_form
from agent.graphs.generate.state import Invocation
from agent.graphs.programs import failure, reads_input

_MOST_FILES_SHOWN = 20
_NUMBER_FORM = re.compile(
    r"\d\.\d|decimal|round|digit|places|precision|format|integer|whole|float|exact|zero",
    re.IGNORECASE,
)
_USAGE = re.compile(r"^\W*usage\b", re.IGNORECASE | re.MULTILINE)
_COMPLAINT = re.compile(
    r"(?:^|: )\W*(?:an? )?(?:(error)|un(supported|known)|please (provide|specify)|(none)$)"
    r"|\b(?:in|not (?:a )?)(valid)\b",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass
class Trial:
    source: str
    runs: list[tuple[Invocation, Execution]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    passed: int = 0
    form_is_open: bool = False

    def record(self, invocation: Invocation, execution: Execution, fault: str | None) -> None:
        self.runs.append((invocation, execution))
        if fault:
            self.faults.append(f"`{command_line(invocation)}` {fault}")
        else:
            self.passed += 1

    def transcript(self) -> list[dict[str, Any]]:
        return [_told(invocation, execution) for invocation, execution in self.runs[:10]]

    def behaviours(self) -> list[str]:
        return [
            ascii((self._printed(invocation, execution), sorted(execution.changed_files.items())))
            for invocation, execution in self.runs
        ]

    def _printed(self, invocation: Invocation, execution: Execution) -> str:
        if not self.form_is_open:
            return execution.stdout.rstrip()
        given = " ".join(invocation["args"])
        return computed_number(execution.stdout, given) or comparable(execution.stdout)

    def digest(self) -> str:
        return hashlib.sha256(repr(self.behaviours()).encode()).hexdigest()


def _told(invocation: Invocation, execution: Execution) -> dict[str, Any]:
    shown = dict(list(execution.changed_files.items())[:_MOST_FILES_SHOWN])
    return {
        "command": command_line(invocation),
        "stdout": clip(execution.stdout, 1000),
        "stderr": execution.stderr[-1000:],
        "exit_code": execution.exit_code,
        "changed_files": {name: text and clip(text, 300) for name, text in shown.items()},
        "created": [name for name in execution.created if name in shown],
        "more_files": len(execution.changed_files) - len(shown),
    }


def command_line(invocation: Invocation) -> str:
    command = shlex.join(["python", "script.py", *invocation["args"]])
    if invocation["stdin"]:
        command = f"printf {clip(invocation['stdin'], 200)!r} | {command}"
    if given := list(invocation["files"].items())[:5]:
        command += "  # " + ", ".join(f"{name} holds {clip(text, 200)!r}" for name, text in given)
    return command


def run_invocation(
    sandbox: Sandbox,
    source: str,
    invocation: Invocation,
    seconds: float = math.inf,
    repeat: int = 0,
) -> Execution:
    files = {**invocation["files"], "script.py": source}
    expected: Any = invocation.get("files_after", ())
    args, stdin = invocation["args"], invocation["stdin"]
    return sandbox.run(Job(files, args, stdin, seconds=seconds, repeat=repeat, watched=[*expected]))


def try_out(
    sandbox: Sandbox, source: str, invocations: list[Invocation], requirements: str, repeat: int = 0
) -> Trial:
    # A number's form and label don't count, unless the request may care. We can tell in English.
    form_is_open = requirements.isascii() and not _NUMBER_FORM.search(requirements)
    trial = Trial(source, form_is_open=form_is_open)
    for invocation in invocations:
        execution = run_invocation(sandbox, source, invocation, repeat=repeat)
        trial.record(invocation, execution, uncleanness(execution, invocation, requirements))
        if execution.stopped:
            return trial  # each further run would wait as long
    constant = len(invocations) > 1 and len(set(trial.behaviours())) == 1
    if not trial.faults and constant and reads_input(source):
        printed = one_line(trial.runs[0][1].stdout, 80)
        trial.faults.append(f"it printed {printed!r} for every input, which shows nothing")
        trial.passed = 0
    return trial


def uncleanness(execution: Execution, invocation: Invocation, requirements: str) -> str | None:
    return (
        failure(execution)
        or _idleness(execution, invocation, requirements)
        or wrong_form(execution.stdout.strip(), _input_text(invocation), requirements)
    )


def _input_text(invocation: Invocation) -> str:
    return " ".join([*invocation["args"], invocation["stdin"], *invocation["files"].values()])


def _idleness(execution: Execution, invocation: Invocation, requirements: str) -> str | None:
    """How a run that exited 0 did none of its work."""
    if execution.changed_files:
        return None
    printed = execution.stdout.strip()
    if not printed:
        return "printed nothing and changed no file"
    inputs = _input_text(invocation)
    if _USAGE.search(printed) and not _USAGE.search(inputs):
        # "disk usage" in a request may well lead to a line such as "Usage: 42%".
        about_usage = "usage" in requirements.lower() and not re.search(r"\.py|[<\[]", printed)
        if not about_usage:
            return "printed only its usage"
    for found in _COMPLAINT.finditer(printed):
        stem = found[found.lastindex or 0].lower()
        if stem not in f"{requirements} {inputs}".lower():  # else it may be the very result
            return f"printed a complaint: {one_line(printed, 120)!r}"
    return None
