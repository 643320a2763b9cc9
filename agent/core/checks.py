"""What every kind of check has in common. The kinds are in agent/checks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NotRequired, Protocol, TypedDict

from agent.core.protocols import Execution, Prompts, Resource, Sandbox

SCRIPT = "script.py"


class Invocation(TypedDict):
    """One way to start a script."""

    args: list[str]
    stdin: str
    files: dict[str, str]
    env: NotRequired[dict[str, str]]
    entry: NotRequired[str]  # one of `files`, which is started in the script's place


class Example(Invocation):
    stdout: str | None  # None: any output
    exit_code: int
    stdout_json: NotRequired[str]  # JSON text
    files_after: NotRequired[dict[str, str | bool]]  # its text, or whether it is there


ScriptRun = tuple[Invocation, Execution]


@dataclass
class Verdict:
    """A candidate passes if there is no fault."""

    text: str = ""  # the script or the answer that it is about
    faults: list[str] = field(default_factory=list)
    passed: int = 0  # how many of the check's cases
    runs: list[ScriptRun] = field(default_factory=list)
    refused: Resource | None = None  # what the sandbox denied a run that failed

    @staticmethod
    def of(fault: str | None, refused: Resource | None = None) -> "Verdict":
        return Verdict(faults=[fault], refused=refused) if fault else Verdict(passed=1)

    def add(self, other: "Verdict") -> None:
        self.faults += other.faults
        self.passed += other.passed
        self.runs += other.runs
        self.refused = self.refused or other.refused


class Check(Protocol):
    def validate(self, sandbox: Sandbox) -> None:
        """Raises UsageError if it cannot fail, or cannot run."""
        return

    def describe(self, prompts: Prompts) -> str:
        """What the model is told of it. Empty for nothing."""
        return ""

    def run(self, text: str, sandbox: Sandbox) -> Verdict: ...


def run_checks(
    checks: Sequence[Check], text: str, sandbox: Sandbox, *, to_the_end: bool = False
) -> Verdict:
    """Every check must pass, so the first that fails is the last to run."""
    verdict = Verdict(text)
    for check in checks:
        verdict.add(check.run(text, sandbox))
        if verdict.faults and not to_the_end:
            break
    return verdict


def check_file_names(names: list[str]) -> None:
    """For files that are put beside a script."""
    paths = [PurePosixPath(name) for name in names]
    taken = set(paths)
    for path in paths:
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in str(path):
            raise ValueError(f"{str(path)!r} must be a relative path inside the script's folder")
        if path.parts[0] == SCRIPT or any(parent in taken for parent in path.parents):
            raise ValueError(f"{str(path)!r} clashes with the script or another file")
