"""Loads a data folder's tasks, and scores answers. Only the scoring sees `hidden`."""

import json
import math
import re
import secrets
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent.core.errors import UsageError
from agent.core.protocols import Sandbox, SandboxJob
from agent.machines.shared.files import read_text

OWN_DATA = Path(__file__).with_name("data")
# Each suite's file goes by one of these names, and its lines need these keys.
SUITES = {
    "files": (("file-jobs",), {"id", "requirement", "examples", "hidden"}),
    "shell": (("shell-tasks",), {"id", "requirement", "examples", "hidden"}),
    "functions": (("mbpp", "functions"), {"id", "requirement", "imports", "examples", "hidden"}),
    "problems": (("svamp", "word-problems"), {"id", "task", "answer"}),
    "requests": (("bad-requests",), {"id", "requirement"}),
}
_SCRIPT_SUITES = ("files", "shell")
_NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?")


@dataclass(frozen=True)
class Question:
    """All that a method may see of a task."""

    suite: str
    text: str
    examples: list[dict[str, Any]]
    test: str | None


@dataclass(frozen=True)
class Task:
    suite: str
    source: str  # the file's name
    fields: dict[str, Any]

    @property
    def key(self) -> str:
        """Changes with the task, so that a stored result is never taken for another's."""
        digest = zlib.crc32(json.dumps(self.fields, sort_keys=True).encode())
        return f"{self.source}/{self.fields['id']}@{digest:08x}"

    @property
    def question(self) -> Question:
        fields = self.fields
        return Question(
            self.suite,
            fields["task" if self.suite == "problems" else "requirement"],
            fields["examples"] if self.suite in _SCRIPT_SUITES else [],
            self._asserts("examples") if self.suite == "functions" else None,
        )

    def is_right(self, answer: str, sandbox: Sandbox) -> bool:
        if self.suite in _SCRIPT_SUITES:
            cases = self.fields["hidden"] + self.fields["examples"]
            return all(_behaves(answer, case, sandbox) for case in cases)
        if self.suite == "functions":
            return _passes(answer, self._asserts("examples", "hidden"), sandbox)
        if self.suite == "problems" and (numbers := _NUMBER.findall(answer)):
            return math.isclose(float(numbers[-1].replace(",", "")), self.fields["answer"])
        return False

    def _asserts(self, *kinds: str) -> str:
        return "".join(f"{line}\n" for kind in ("imports", *kinds) for line in self.fields[kind])


def _behaves(script: str, case: dict[str, Any], sandbox: Sandbox) -> bool:
    files, after = case.get("files", {}) | {"script.py": script}, case.get("files_after", {})
    run = sandbox.run(
        SandboxJob(files, case.get("args", []), case.get("stdin", ""), watched=[*after])
    )
    return (
        run.exit_code == case.get("exit_code", 0)
        and (case.get("stdout") is None or run.stdout.rstrip() == case["stdout"].rstrip())
        and all(_holds(run.watched[name], expected) for name, expected in after.items())
    )


def _holds(text: str | None, expected: str | bool | None) -> bool:
    if text is None or not isinstance(expected, str):
        return (text is not None) == (expected not in (None, False))
    return text.replace("\r\n", "\n").rstrip() == expected.replace("\r\n", "\n").rstrip()


def _passes(script: str, asserts: str, sandbox: Sandbox) -> bool:
    token = secrets.token_hex(8)  # exiting early is no pass
    test = f"from script import *\n{asserts}import sys\nsys.stdout.write('{token}')\n"
    return (
        token in sandbox.run(SandboxJob({"script.py": script, "t.py": test}, entry="t.py")).stdout
    )


def load(folder: Path) -> dict[str, list[Task]]:
    """The folder's suites. Vague and impossible requests come from ours if it has none."""
    suites = {}
    for suite, (names, _) in SUITES.items():
        paths = (folder / f"{name}.jsonl" for name in names)
        if path := next((path for path in paths if path.is_file()), None):
            suites[suite] = _read(suite, path)
    if not suites:
        raise UsageError(f"{folder} holds no tasks; lay it out like {OWN_DATA}")
    return {"requests": _read("requests", OWN_DATA / "bad-requests.jsonl")} | suites


def _read(suite: str, path: Path) -> list[Task]:
    tasks: dict[str, Task] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
        except ValueError as error:
            raise UsageError(f"{path} line {number} is not JSON ({error}); fix it") from None
        if missing := SUITES[suite][1].difference(fields if isinstance(fields, dict) else ()):
            raise UsageError(f"{path} line {number} has no {min(missing)!r}; add it")
        if str(fields["id"]) in tasks:
            raise UsageError(f"{path} line {number} repeats the id {fields['id']!r}; change it")
        tasks[str(fields["id"])] = Task(suite, path.stem, fields)
    return list(tasks.values())
