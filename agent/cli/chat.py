"""`agentsm npc` on a terminal: a conversation, with each reply shown as it comes."""

from contextlib import suppress
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from agent.cli import inputs
from agent.cli.display import Display
from agent.cli.flags import settings_of
from agent.cli.output import print_error
from agent.core.errors import AgentError
from agent.core.events import Event
from agent.core.outcome import Outcome
from agent.core.settings import Settings
from agent.core.text import printable
from agent.graphs.npc.language import language_of
from agent.runs.memory import Memory
from agent.runs.runner import Run
from agent.runs.talking import Scene, run_npc, warm_up


def chat(flags: dict[str, Any], scene: Scene, memory: Memory) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401 - input() then edits wide characters properly

    settings = settings_of(flags)
    display, console = Display(quiet=flags["quiet"]), Console()
    greeting = scene.character.main.greeting
    language = language_of(greeting or scene.character.main.persona)
    try:
        display.show_activity("warming the model")
        warm_up(Run(settings, emit=display, ask_key=inputs.ask_key), scene, [language])
    finally:
        display.close()
    display.say("/forget erases the conversation, and Ctrl-D ends it.", "dim")
    if greeting:
        console.print(_said(scene, scene.character.filled(greeting, language)))
    while True:
        try:
            line = input("> ").strip()
        except EOFError:
            print()
            return
        try:
            if line in ("/quit", "/exit"):
                return
            if line == "/forget":
                display.say(f"turns erased: {memory.erase()}", always=True)
            elif line:
                _show(console, scene, _turn(console, settings, scene, line, memory))
        except AgentError as error:
            print_error(str(error))
        except KeyboardInterrupt:
            display.say("stopped", "dim")


def _turn(console: Console, settings: Settings, scene: Scene, line: str, memory: Memory) -> Outcome:
    so_far = ""

    def listen(happened: Event) -> None:
        nonlocal so_far
        if happened["type"] == "warning":
            console.print(Text(printable(f"warning: {happened['message']}"), "yellow"))
        elif happened["type"] in ("token", "retract"):
            so_far = so_far + happened["text"] if happened["type"] == "token" else ""
            live.update(_said(scene, f"{so_far} …"), refresh=True)

    with Live(_said(scene, "…"), console=console, auto_refresh=False, transient=True) as live:
        run = Run(settings, emit=listen, ask_key=inputs.ask_key)
        return run_npc(run, scene, line, memory, streams=True)


def _show(console: Console, scene: Scene, outcome: Outcome) -> None:
    answer = outcome.details
    if outcome.status != "success":
        print_error(f"no reply: {outcome.error}")
    elif answer["task"] == "DIALOGUE":
        console.print(_said(scene, answer["content"]))
    else:
        done = " ".join(filter(None, (answer["action"], answer["target"]))) or "no action"
        console.print(Text(printable(f"[{done}] {answer['content']}"), "cyan"))
        if "reply" in answer:
            console.print(_said(scene, answer["reply"]))


def _said(scene: Scene, text: str) -> Text:
    return Text.assemble((printable(f"{scene.character.main.name}: "), "bold"), printable(text))
