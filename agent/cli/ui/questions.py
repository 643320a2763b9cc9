"""Asks the user which of several outputs is right (`--ask`), or what a workflow waits for."""

import sys
import termios
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from agent.cli.inputs import ask_line
from agent.cli.ui.display import Display
from agent.core.text import clip, printable
from agent.machines.workflow.options import Answer

if TYPE_CHECKING:
    from agent.machines.generate.state import Question


def ask_which(display: Display, question: "Question") -> str | bool:
    """The right output, or False if the user leaves it to the majority."""
    display.close()
    display.say(f"The candidates disagree on\n  $ {question['command']}", "bold", always=True)
    choices = {str(number): output for number, output in enumerate(question["outputs"], 1)}
    for number, output in choices.items():
        first, *rest = clip(output, 1000).split("\n") if output else ["(nothing)"]
        lines = [f"  [{number}] {first}", *(f"      {line}" for line in rest)]
        display.say("\n".join(lines), always=True)
    prompt = f"Which is right? 1-{len(choices)}, t to type it, Enter to stop asking: "
    while answer := ask_line(prompt).strip().lower():
        if answer in choices:
            return choices[answer]
        if answer == "t" and (typed := _typed()):
            return typed
    return False


def _typed() -> str:
    print("Type the right output, and end it with an empty line.", file=sys.stderr)
    return "\n".join(iter(lambda: ask_line("> "), ""))


def ask_person(display: Display, waiting: dict[str, Any]) -> Answer | None:
    """`waiting` has `pending`, and may have `answers`. An empty line leaves the run waiting."""
    display.close()
    return ask_about(waiting["pending"], is_first="answers" not in waiting)


def ask_about(
    pending: Mapping[str, Any], *, is_first: bool, asks_why: bool = False
) -> Answer | None:
    if not is_first:  # what was typed ahead was meant for an earlier question
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    print(printable(pending["text"]), file=sys.stderr)
    if pending["kind"] == "reply":
        return Answer("say", text) if (text := ask_line("> ").strip()) else None
    states = pending.get("next_states")
    checked = " it [h]appened, it [d]id not happen," if states else ""

    def why() -> str:
        return ask_line("Why? (optional) ").strip() if asks_why else ""

    while word := ask_line(f"[y]es, [n]o,{checked} or Enter to decide later: ").strip().lower():
        if word in ("y", "yes"):
            return Answer("approve", why())
        if word in ("n", "no"):
            return Answer("deny", ask_line("Why not? ").strip())
        if states and word == "d":
            return Answer("not_happened", why())
        if states and word == "h" and (result := ask_line("With what result? ").strip()):
            only = states[0] if len(states) == 1 else ""
            if state := ask_line(f"Which state is next? [{' or '.join(states)}] ").strip() or only:
                return Answer("happened", why(), result=result, state=state)
    return None


def how_to_answer(pending: Mapping[str, Any]) -> str:
    resume = f"agentsm resume {pending['id']}"
    if pending["kind"] == "reply":
        return f'{pending["text"]}\nto answer: {resume} --say "TEXT"'
    ways = f'to run it: {resume} --approve\nto refuse: {resume} --deny "REASON"'
    if states := pending.get("next_states"):
        ways += f'\nif it took effect: {resume} --happened "RESULT" --state {"|".join(states)}'
        ways += f"\nif it did not: {resume} --not-happened"
    return f"{pending['text']}\n{ways}"
