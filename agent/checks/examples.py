"""Runs a script on the user's examples."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from agent.checks.running import command_line, crash, failure, for_a_prompt, run_invocation
from agent.core.checks import SCRIPT, Check, Example, Verdict
from agent.core.errors import UsageError
from agent.core.protocols import Execution, Prompts, Sandbox
from agent.core.source import syntax_fault
from agent.core.text import clip

MAX_DESCRIBED = 8


@dataclass(frozen=True)
class Examples(Check):
    examples: Sequence[Example]

    def validate(self, sandbox: Sandbox) -> None:
        expects = any(each["exit_code"] or (each["stdout"] or "").strip() for each in self.examples)
        if not expects and not self.run("", sandbox).faults:
            raise UsageError(
                "an empty script passes every example; add one that expects some output"
            )

    def describe(self, prompts: Prompts) -> str:
        shown = for_a_prompt(self.examples[:MAX_DESCRIBED])
        return prompts.render("checks/examples", examples=shown)[0][1]

    def run(self, text: str, sandbox: Sandbox) -> Verdict:
        # Python exits 1 on a syntax error, and prints no traceback.
        if fault := syntax_fault(text):
            return Verdict.of(fault)
        verdict = Verdict()
        for example in self.examples:
            execution = run_invocation(sandbox, text, example)
            fault = _fault(example, execution)
            verdict.add(
                Verdict.of(fault and f"`{command_line(example)}` {fault}", execution.refused)
            )
            verdict.runs.append((example, execution))
            if execution.stopped:
                break  # each further run would wait as long
        return verdict


def expected_texts(example: Mapping[str, Any]) -> dict[str | None, str]:
    """By the name of the file that is to hold each. None is stdout."""
    texts = {None: example.get("stdout"), **example.get("files_after", {})}
    return {name: text for name, text in texts.items() if isinstance(text, str)}


def _fault(example: Example, execution: Execution) -> str | None:
    if crashed := crash(execution):
        return crashed
    if execution.exit_code != example["exit_code"]:
        return f"{failure(execution) or 'exited 0'}, expected exit {example['exit_code']}"
    expected, printed = example["stdout"], execution.stdout.rstrip()
    if expected is not None and printed != expected.rstrip():
        return f"printed {_mismatch(printed, expected.rstrip())}"
    if "stdout_json" in example and _as_data(printed) != _as_data(example["stdout_json"]):
        return (
            f"printed {clip(printed, 160)!r}, expected the JSON {clip(example['stdout_json'], 160)}"
        )
    return _wrong_file(example, execution)


def _as_data(text: str) -> object:
    """None if it is not JSON. Numbers are exact, and true is not 1."""

    def number(digits: str) -> tuple[Decimal]:
        return (Decimal(digits),)

    try:
        value: Any = json.loads(text, parse_int=number, parse_float=number, parse_constant=int)
    except (ValueError, RecursionError, ArithmeticError):
        return None
    return [value]


def _wrong_file(example: Example, execution: Execution) -> str | None:
    for name, expected in example.get("files_after", {}).items():
        text = execution.watched[name]
        if (text is None) != (expected is False):
            if text is not None:
                return f"left {name}, which should be gone"
            return f"left no file {name}, {_in_its_place(example, execution)}"
        if isinstance(expected, str) and text is not None:
            # The csv module ends its lines with CRLF, which nobody types into an example.
            written, wanted = (each.replace("\r\n", "\n").rstrip() for each in (text, expected))
            if written != wanted:
                return f"left in {name} {_mismatch(written, wanted)}"
    if given := next((name for name in execution.disturbed if name != SCRIPT), None):
        how = "deleted or moved" if execution.changed_files[given] is None else "changed"
        return f"{how} {given}, which files_after does not name"
    return None


def _in_its_place(example: Example, execution: Execution) -> str:
    if made := [name for name in execution.created if name not in example.get("files_after", {})]:
        return f"but made {', '.join(made[:5])}"
    gone = [name for name, text in execution.changed_files.items() if text is None]
    return f"and deleted {', '.join(gone[:5])}" if gone else "and made no other"


def worth_showing_from(one: str, other: str) -> int:
    """Long outputs are shown from just before where they part."""
    pairs = enumerate(zip(one, other, strict=False))
    parting = next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))
    return parting - 20 if parting > 100 else 0


def _mismatch(printed: str, expected: str) -> str:
    start = worth_showing_from(printed, expected)
    shown, wanted = (("…" if start else "") + clip(t[start:], 160) for t in (printed, expected))
    is_line_ends = printed.replace("\r\n", "\n") == expected.replace("\r\n", "\n")
    hint = " (only the line endings differ)" if is_line_ends else ""
    return f"{shown!r}, expected {wanted!r}{hint}"
