"""Shows what a workflow waits for, and asks on a terminal."""

import sys
from typing import Any

from agent.cli.ui.display import Display
from agent.core.local_options import Answer
from agent.core.outcome import Outcome
from agent.core.text import printable, readable_json


def ask_person(display: Display, waiting: dict[str, Any]) -> Answer | None:
    """`waiting` has `pending`, and may have `data`. An empty line leaves the run waiting."""
    display.close()
    print(printable(_question(waiting)), file=sys.stderr)
    if waiting["pending"]["kind"] == "reply":
        return Answer("say", text) if (text := _line("> ")) else None
    while word := _line("[y]es, [n]o, or Enter to decide later: ").lower():
        if word in ("y", "yes"):
            return Answer("approve")
        if word in ("n", "no"):
            return Answer("deny", _line("Why not? "))
    return None


def how_to_answer(outcome: Outcome) -> str:
    resume = f"agentsm resume {outcome.run_id}"
    if outcome.details["pending"]["kind"] == "reply":
        ways = f'to answer: {resume} --say "TEXT"'
    else:
        ways = f'to run it: {resume} --approve\nto refuse: {resume} --deny "REASON"'
    return f"{_question(outcome.details)}\n{ways}"


def _question(waiting: dict[str, Any]) -> str:
    """With the data, since that is where a call's amount may be."""
    pending = waiting["pending"]
    if pending["kind"] == "reply" or "data" not in waiting:
        return str(pending["text"])
    return f"data: {readable_json(waiting['data'])}\n{pending['text']}"


def _line(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()
