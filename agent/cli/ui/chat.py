"""`agentsm npc` on a terminal: a conversation, with each reply shown as it comes."""

from contextlib import closing, suppress
from dataclasses import replace

from rich.console import Console
from rich.live import Live
from rich.text import Text

from agent.cli import inputs
from agent.cli.options import Flags
from agent.cli.ui.display import Display
from agent.cli.ui.output import print_error
from agent.core.errors import AgentError
from agent.core.events import Event
from agent.core.machine import Job
from agent.core.outcome import Outcome
from agent.core.protocols import Memory
from agent.core.text import printable
from agent.machines.npc.character.service import NpcService
from agent.machines.npc.language.text import language_of
from agent.machines.npc.machine import NpcRequest, warm_up
from agent.machines.npc.options import NpcOptions
from agent.machines.registry import load_machine
from agent.runtime.runner import Runner
from agent.runtime.settings import load_settings
from agent.store.memory import PassingMemory, StoredMemory


def memory_of(flags: Flags, session: str | None) -> Memory:
    character = flags.local.once(NpcService).character()
    return PassingMemory() if session is None else StoredMemory(session, character.id)


class Chat:
    def __init__(self, flags: Flags, session: str | None) -> None:
        self._session, self._memory = session, memory_of(flags, session)
        self._settings = load_settings(flags.settings)
        local = replace(flags.local, ask_key=inputs.ask_key)
        self._local = local.having(NpcOptions, memory=self._memory, streams=True)
        self._character = flags.local.once(NpcService).character()
        self._display, self._console = Display(quiet=flags.quiet), Console()

    def run(self) -> None:
        with suppress(ImportError):
            import readline  # noqa: F401 - input() then edits wide characters properly

        voice, display = self._character.main, self._display
        language = language_of(voice.greeting or voice.persona)
        with closing(display):
            display.show_activity("warming the model")
            warm_up(self._local, Runner(self._settings, self._local, display), [language])
        display.say("/forget erases the conversation, and Ctrl-D ends it.", "dim")
        if voice.greeting:
            self._console.print(self._said(self._character.filled(voice.greeting, language)))
        while (line := _next_line()) not in ("/quit", "/exit"):
            try:
                if line == "/forget":
                    display.say(f"turns erased: {self._memory.erase()}", always=True)
                elif line:
                    self._show(self._turn(line))
            except AgentError as error:
                print_error(str(error))
            except KeyboardInterrupt:
                display.say("stopped", "dim")

    def _turn(self, line: str) -> Outcome:
        so_far, console = "", self._console

        def listen(happened: Event) -> None:
            nonlocal so_far
            if happened["type"] == "warning":
                console.print(Text(printable(f"warning: {happened['message']}"), "yellow"))
            elif happened["type"] in ("token", "retract"):
                so_far = so_far + happened["text"] if happened["type"] == "token" else ""
                live.update(self._said(f"{so_far} …"), refresh=True)

        job = Job(load_machine("npc"), NpcRequest.model_construct(text=line, session=self._session))
        with Live(self._said("…"), console=console, auto_refresh=False, transient=True) as live:
            return Runner(self._settings, self._local, listen, job).perform()

    def _show(self, outcome: Outcome) -> None:
        answer, console = outcome.details, self._console
        if outcome.status != "success":
            print_error(f"no reply: {outcome.error}")
            console.print(self._said(answer["fallback"]))
        elif answer["task"] == "DIALOGUE":
            console.print(self._said(answer["content"]))
        else:
            each = (f"{one['action']} {one['target'] or ''}".strip() for one in answer["actions"])
            done = ", ".join(each) or "no action"
            console.print(Text(printable(f"[{done}] {answer['content']}"), "cyan"))
            if "reply" in answer:
                console.print(self._said(answer["reply"]))
        if answer.get("intents"):
            console.print(Text(printable(f"[heard: {', '.join(answer['intents'])}]"), "cyan"))

    def _said(self, text: str) -> Text:
        return Text.assemble((printable(f"{self._character.main.name}: "), "bold"), printable(text))


def _next_line() -> str:
    try:
        return input("> ").strip()
    except EOFError:
        print()
        return "/quit"
