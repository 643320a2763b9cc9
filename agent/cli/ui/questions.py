"""`--ask`: shows where the surviving scripts disagree, and lets the user pick."""

import sys
from typing import TYPE_CHECKING

from agent.cli.ui.display import Display
from agent.core.text import clip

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
    while True:
        answer = _read(f"Which is right? 1-{len(choices)}, t to type it, Enter to stop asking: ")
        if not answer.strip():
            return False
        if answer.strip() in choices:
            return choices[answer.strip()]
        if answer.strip().lower() == "t" and (typed := _typed()):
            return typed


def _typed() -> str:
    print("Type the right output, and end it with an empty line.", file=sys.stderr)
    return "\n".join(iter(lambda: _read("> "), ""))


def _read(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().rstrip("\r\n")
