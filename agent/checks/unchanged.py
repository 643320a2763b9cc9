"""Compares a changed script with the user's own, on inputs that ask for no change."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from agent.checks.examples import worth_showing_from
from agent.checks.running import behaviour, crash, run_invocation
from agent.core.checks import Check, Invocation, Verdict
from agent.core.errors import UsageError
from agent.core.protocols import Execution, Prompts, Sandbox
from agent.core.text import clip

_SECONDS_FOR_A_RUN = 2.0


class Difference(TypedDict):
    input: str
    before: str
    after: str


@dataclass(frozen=True)
class Unchanged(Check):
    old: str
    inputs: Mapping[str, Invocation]  # by how each is shown

    def validate(self, sandbox: Sandbox) -> None:
        if not any(self._before(each, sandbox) for each in self.inputs.values()):
            raise UsageError(
                "--keep-behaviour has no input on which your script works; add an example of one"
            )

    def describe(self, prompts: Prompts) -> str:
        return prompts.render("checks/unchanged")[0][1]

    def run(self, text: str, sandbox: Sandbox) -> Verdict:
        found = self.differences(text, sandbox)
        return Verdict.of(
            f"it changes what no example asks for: {described(found[0])}" if found else None
        )

    def differences(self, source: str, sandbox: Sandbox) -> list[Difference]:
        found = []
        for name, invocation in self.inputs.items():
            if before := self._before(invocation, sandbox):
                after = run_invocation(sandbox, source, invocation)
                if crash(after) or behaviour(after) != behaviour(before):
                    old, new = _sides(before, after)
                    found.append(Difference(input=name, before=old, after=new))
                if after.stopped:
                    break  # each further run would wait as long
        return found

    def _before(self, invocation: Invocation, sandbox: Sandbox) -> Execution | None:
        """None where the old script crashes, or depends on chance or the clock."""
        first = run_invocation(sandbox, self.old, invocation, _SECONDS_FOR_A_RUN)
        if crash(first):
            return None
        second = run_invocation(sandbox, self.old, invocation, _SECONDS_FOR_A_RUN, repeat=1)
        return first if behaviour(first) == behaviour(second) else None


def _sides(before: Execution, after: Execution) -> tuple[str, str]:
    start = worth_showing_from(before.stdout, after.stdout)

    def side(run: Execution, other: Execution) -> str:
        parts = [f"printed {'…' if start else ''}{clip(run.stdout[start:].rstrip(), 160)!r}"]
        if run.exit_code != other.exit_code:
            parts.append(f"exited {run.exit_code}")
        for name, text in list(run.changed_files.items())[:5]:
            if name not in other.changed_files or run.digests.get(name) != other.digests.get(name):
                parts.append(
                    f"deleted {name}" if text is None else f"wrote {clip(text, 80)!r} to {name}"
                )
        return crash(run) or ", ".join(parts)

    return side(before, after), side(after, before)


def described(difference: Difference) -> str:
    return f"on {difference['input']}, yours {difference['before']}, and it {difference['after']}"
