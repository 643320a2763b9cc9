"""Loads a data folder's tasks, and scores answers. Only the scoring sees `hidden`."""

import json
import math
import re
import secrets
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt, model_validator

from agent.bench import questions
from agent.core.errors import UsageError
from agent.core.machine import Job
from agent.core.protocols import Sandbox, SandboxJob
from agent.core.validation import validated
from agent.data.files import read_text
from agent.machines.registry import load_machine
from agent.machines.shared.documents import parse_json

SHIPPED = Path(__file__).with_name("data")
_FEW = 3


class _Fields(BaseModel):
    id: str | int | None = None


class _Case(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    args: list[str] = []
    stdin: str = ""
    files: dict[str, str] = {}
    stdout: str | None = None
    exit_code: int = 0
    files_after: dict[str, str | bool | None] = {}

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if self.stdout is None and not self.files_after and not self.exit_code:
            raise ValueError("give it stdout, files_after or exit_code")
        if any(
            Path(name).is_absolute() or ".." in Path(name).parts
            for name in self.files | self.files_after
        ):
            raise ValueError("name its files inside the working folder")
        return self


class _Request(_Fields):
    requirement: str


class _Script(_Request):
    examples: list[_Case] = []
    hidden: list[_Case] = Field(min_length=1)


class _Function(_Request):
    imports: list[str] = []
    examples: list[str] = Field(min_length=1)
    hidden: list[str] = Field(min_length=1)


class _Problem(_Fields):
    task: str
    answer: StrictInt | StrictFloat | str


class _OnATable(_Fields):
    question: str
    csv: str
    answer: list[str | StrictInt | StrictFloat] = Field(min_length=1)


class _OnADatabase(_Fields):
    question: str
    sql: str  # a dump; or `db` names a line of databases.jsonl, which has it
    answer: list[list[Any]]
    ordered: bool = False


# In a folder, each suite's file goes by one of these names.
SUITES: dict[str, tuple[tuple[str, ...], type[_Fields]]] = {
    "files": (("file-jobs",), _Script),
    "joins": (("table-jobs",), _Script),
    "databases": (("db-questions",), _OnADatabase),
    "tables": (("table-questions",), _OnATable),
    "shell": (("shell-tasks",), _Script),
    "functions": (("mbpp", "functions"), _Function),
    "problems": (("svamp", "word-problems"), _Problem),
    "requests": (("bad-requests",), _Request),
}
QUESTION_SUITES = ("databases", "tables")
TABLE_SUITES = ("joins", *QUESTION_SUITES)
_SCRIPT_SUITES = ("files", "joins", "shell")
_NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?")


@dataclass(frozen=True)
class Question:
    """All that a method may see of a task."""

    suite: str
    text: str
    examples: list[dict[str, Any]]
    test: str | None
    files: dict[str, Any] = field(default_factory=dict)

    def job(self, *, with_checks: bool = True) -> Job:
        is_asked = self.suite in ("problems", *QUESTION_SUITES)
        machine = load_machine("retry" if is_asked else "generate")
        fields: dict[str, Any] = {"input": self.text, "files": self.files}
        if with_checks and not is_asked:
            fields |= {"examples": self.examples, "test": self.test}
        return Job(machine, machine.Input.model_validate(fields))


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
        if self.suite in QUESTION_SUITES:
            return Question(self.suite, fields["question"], [], None, questions.files_of(fields))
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
        if self.suite in QUESTION_SUITES:
            return questions.is_right(answer, self.fields)
        if self.suite == "functions":
            return _passes(answer, self._asserts("examples", "hidden"), sandbox)
        if self.suite == "problems" and isinstance(expected := self.fields["answer"], str):
            return answer.strip().rstrip(".").casefold() == expected.strip().rstrip(".").casefold()
        if self.suite == "problems" and (numbers := _NUMBER.findall(answer)):
            return math.isclose(float(numbers[-1].replace(",", "")), self.fields["answer"])
        return False

    def _asserts(self, *kinds: str) -> str:
        return "".join(
            f"{line}\n" for kind in ("imports", *kinds) for line in self.fields.get(kind, ())
        )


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
        raise UsageError(f"{folder} holds no tasks; lay it out like {SHIPPED}")
    return {"requests": _read("requests", SHIPPED / "bad-requests.jsonl")} | suites


def chosen(source: str | None, limit: int | None) -> list[Task]:
    """From a file, a folder, or one of our suites. With no source, a few of each of ours."""
    if source is None or (source in SUITES and not Path(source).is_file()):
        tasks = [
            each for name, some in load(SHIPPED).items() for each in some if source in (None, name)
        ]
        limit = limit or (None if source else _FEW)
    elif Path(source).is_dir():
        tasks = [each for some in load(Path(source)).values() for each in some]
    else:
        tasks = _read(None, Path(source))
    suites = dict.fromkeys(each.suite for each in tasks if each.suite != "requests")
    if not suites:
        raise UsageError(f"{source} holds no task with an answer; see docs/bench.md for the format")
    return [each for name in suites for each in [t for t in tasks if t.suite == name][:limit]]


def _suite_of(fields: dict[str, Any]) -> str:
    if "task" in fields:
        return "problems"
    if "question" in fields:
        return "tables" if "csv" in fields else "databases"
    cases = hidden if isinstance(hidden := fields.get("hidden"), list) else []
    if any(isinstance(case, str) for case in cases):
        return "functions"
    return "files" if any(isinstance(case, dict) and "files" in case for case in cases) else "shell"


def _dump(name: object, path: Path, place: str) -> object:
    for line in filter(str.strip, read_text(path).split("\n")):
        if isinstance(each := parse_json(line, str(path)), dict) and each.get("db") == name:
            return each.get("sql")
    raise UsageError(f"{place} names the db {name!r}, which {path} lacks; add it")


def _read(suite: str | None, path: Path) -> list[Task]:
    """With no suite, each line's fields tell which it is of."""
    tasks: dict[str, Task] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        fields = parse_json(line, place := f"{path} line {number}")
        if not isinstance(fields, dict):
            raise UsageError(f"{place} is no JSON object; write one task on each line")
        kind = suite or _suite_of(fields)
        if kind == "databases" and "sql" not in fields:
            fields["sql"] = _dump(fields.get("db"), path.with_name("databases.jsonl"), place)
        validated(SUITES[kind][1], fields, place)
        fields = {"id": number, **({"examples": []} if kind in _SCRIPT_SUITES else {})} | fields
        if str(fields["id"]) in tasks:
            raise UsageError(f"{place} repeats the id {fields['id']!r}; change it")
        tasks[str(fields["id"])] = Task(kind, path.stem, fields)
    return list(tasks.values())
