"""Shows what a workflow waits for, and asks on a terminal."""

import sys
import termios
from collections.abc import Mapping
from typing import Any

from agent.cli.ui.display import Display
from agent.core.text import printable
from agent.machines.workflow.options import Answer


def ask_person(display: Display, waiting: dict[str, Any]) -> Answer | None:
    """`waiting` has `pending`, and may have `answers`. An empty line leaves the run waiting."""
    display.close()
    if "answers" in waiting:  # what was typed ahead was meant for an earlier question
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    print(printable(waiting["pending"]["text"]), file=sys.stderr)
    if waiting["pending"]["kind"] == "reply":
        return Answer("say", text) if (text := _line("> ")) else None
    while word := _line("[y]es, [n]o, or Enter to decide later: ").lower():
        if word in ("y", "yes"):
            return Answer("approve")
        if word in ("n", "no"):
            return Answer("deny", _line("Why not? "))
    return None


def how_to_answer(pending: Mapping[str, Any]) -> str:
    resume = f"agentsm resume {pending['id']}"
    if pending["kind"] == "reply":
        ways = f'to answer: {resume} --say "TEXT"'
    else:
        ways = f'to run it: {resume} --approve\nto refuse: {resume} --deny "REASON"'
    return f"{pending['text']}\n{ways}"


def _line(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()
