"""Shows the plan of `apply` or `undo`, and asks whether to carry it out."""

import os
import sys
import termios
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from agent.cli import inputs
from agent.cli.run_command import Command, counted
from agent.cli.ui.output import print_result
from agent.core.text import clip, printable
from agent.data.trees.scanning import quoted
from agent.machines.apply.options import ApplyOptions, Plan

# Deletions come last, next to the question.
_LABELS = {"renamed": "rename", "created": "create", "changed": "change", "deleted": "DELETE"}
_MOST = {"renamed": 30, "created": 30, "changed": 30, "deleted": 100}
_MOST_DIFFS, _MOST_LINES = 5, 12
_RED, _PLAIN = "\x1b[1;31m", "\x1b[0m"


def perform(command: Command, machine: str, has_consent: bool, **options: Any) -> None:
    from agent.core.machine import MachineInput

    shown: Plan = {}

    def confirm(plan: Plan, may_go_on: bool) -> bool:
        shown.update(plan)
        command.display.close()
        is_asked = may_go_on and not has_consent and _can_ask()
        if not command.flags.json:
            _show(plan, on_stdout=True)
        if is_asked and (command.flags.json or not sys.stdout.isatty()):
            _show(plan)
        if may_go_on and not (has_consent or is_asked):
            command.display.say("this is only the plan; add --yes to carry it out")
        return _ask(plan) if is_asked else has_consent

    command.local = command.local.having(ApplyOptions, confirm=confirm, **options)
    try:
        command.perform(machine, MachineInput())
    finally:
        outcome = command.outcome
        command.outcome = replace(outcome, details=outcome.details | shown)
    if outcome.status == "success" and shown.get("changes"):
        command.display.say(f"done; to take it back: agentsm undo {outcome.run_id}", "green")


def _can_ask() -> bool:
    """A pipe on stdin is the script's, and the user may still be there."""
    if inputs.on_terminal():
        return True
    with suppress(OSError):
        if sys.stderr.isatty() and inputs.stdin_holds_data():
            Path("/dev/tty").open().close()
            return True
    return False


def _ask(plan: Plan) -> bool:
    deleted = plan["totals"]["deleted"]
    question = f"Go ahead, and delete {deleted:,}?" if deleted else "Go ahead?"
    more = ", or a to show all" if [*lines_of(plan)] != [*lines_of(plan, whole=True)] else ""
    while (answer := _answer(f"{question} [y/N{more}] ")) == "a":
        _show(plan, whole=True)
    return answer in ("y", "yes")


def _answer(question: str) -> str:
    with nullcontext(sys.stdin) if inputs.on_terminal() else Path("/dev/tty").open() as terminal:
        termios.tcflush(terminal, termios.TCIFLUSH)  # what was typed ahead is no consent
        print(question, end="", file=sys.stderr, flush=True)
        return terminal.readline().strip().lower()


def _show(plan: Plan, *, on_stdout: bool = False, whole: bool = False) -> None:
    stream, lines = sys.stdout if on_stdout else sys.stderr, [*lines_of(plan, whole)]
    if not stream.isatty() and on_stdout:
        print_result("\n".join(lines))
        return
    if stream.isatty() and not os.environ.get("NO_COLOR"):
        alarming = (_LABELS["deleted"], "REFUSED")
        lines = [f"{_RED}{each}{_PLAIN}" if each.startswith(alarming) else each for each in lines]
    print("\n".join(lines), file=stream, flush=True)


def lines_of(plan: Plan, whole: bool = False) -> Iterator[str]:
    """Only our own words start a line: a name is quoted, and all other text follows a bar."""
    for stream, title in (("stdout", "The script printed:"), ("stderr", "On stderr:")):
        if text := plan.get(stream, "").rstrip():
            yield from (title, *_barred(text, whole, keeps_the_end=True), "")
    for action, label in _LABELS.items():
        changes = [each for each in plan["changes"] if each["action"] == action]
        listed = changes if whole else changes[: _MOST[action]]
        for number, change in enumerate(listed):
            yield f"{label}  {_described(change)}"
            if change.get("diff") and (whole or number < _MOST_DIFFS):
                diff = change["diff"].removesuffix("\n")
                yield from _barred(diff.partition("\n")[2] if action == "created" else diff, whole)
        if len(listed) < len(changes):
            yield f"{label}  … and {len(changes) - len(listed):,} more"
    for each in plan.get("left_alone", ()):
        kept = f"; the old one is {quoted(each['kept'])}" if each["kept"] else ""
        yield f"leave   {quoted(each['path'])}: {each['reason']}{kept}"
    for fault in plan.get("faults", ()):
        yield f"REFUSED {printable(' '.join(fault.splitlines()))}"
    totals = plan["totals"].items()
    words = [f"{n:,} to {_LABELS[action]}" for action, n in totals if n]
    yield ", ".join(words) if words else "No changes."


def _described(change: dict[str, Any]) -> str:
    end = "/" if change["kind"] == "folder" else ""
    name = quoted(change["path"] + end)
    if change["action"] == "renamed":
        return f"{quoted(change['from'] + end)} -> {name}"
    facts = [f"a link to {quoted(change['link'])}"] if "link" in change else []
    if change["kind"] == "file" and ("old_size" in change or change["action"] != "changed"):
        before = f"{change['old_size']:,} -> " if "old_size" in change else ""
        facts.append(before + counted(change["size"], "byte"))
    if "modes" in change:
        facts.append(f"mode {' -> '.join(change['modes'])}")
    if "times" in change:
        facts.append(f"time {' -> '.join(map(_time, change['times']))}")
    return f"{name} ({', '.join(facts)})" if facts else name


def _time(seconds: float) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"
    return f"{seconds:.0f}"


def _barred(text: str, whole: bool, keeps_the_end: bool = False) -> Iterator[str]:
    lines = text.split("\n")
    if not whole and (more := len(lines) - _MOST_LINES) > 1:
        head = _MOST_LINES // 2 if keeps_the_end else _MOST_LINES
        lines[head : head + more] = [f"… {more:,} more lines"]
    for line in lines:
        plain = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line.expandtabs(4))
        yield f"    | {plain if whole else clip(plain, 160)}"
