"""`agentsm npc`."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer

from agent.cli import inputs, options
from agent.cli.delivery import Machine, cost_of, run_machine
from agent.cli.display import Display
from agent.core.errors import UsageError
from agent.core.outcome import Outcome

if TYPE_CHECKING:
    from agent.runs.memory import Memory
    from agent.runs.runner import Run
    from agent.runs.talking import Scene


def npc(
    context: typer.Context,
    text: Annotated[
        str | None,
        typer.Argument(help="What the player says. Without it, a terminal gets a chat."),
    ] = None,
    world: options.World = None,
    lore: options.Lore = None,
    character: options.Character = None,
    player: options.Player = None,
    session: Annotated[
        str | None, typer.Option(metavar="NAME", help="Remember the conversation under this name.")
    ] = None,
    forget: Annotated[
        bool, typer.Option("--forget", help="Erase what the character remembers of --session.")
    ] = False,
    router: options.Router = "classifier",
    output: options.Output = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    profile: options.Profile = None,
    max: options.Max = None,
    timeout: options.Timeout = None,
    max_tokens: options.MaxTokens = None,
    seed: options.Seed = None,
    prompts: options.Prompts = None,
    no_log: options.NoLog = False,
    json: options.Json = False,
    events: options.Events = False,
    quiet: options.Quiet = False,
    debug: options.Debug = False,
) -> None:
    """Talk to a game character that tells talk from orders, in Korean or English."""

    @cache
    def scene() -> "Scene":
        from agent.runs.talking import read_scene

        return read_scene(character, world, lore, player, router)

    def memory() -> "Memory":
        from agent.runs.memory import PassingMemory, StoredMemory

        return PassingMemory() if session is None else StoredMemory(session, scene().character.id)

    def start(run: "Run", _: Display) -> Outcome:
        from agent.runs.talking import run_npc

        line = inputs.main_text(text, "What does the player say?", "Open the door.")
        outcome = run_npc(run, scene(), line, memory(), streams=events)
        # The summary of an order that is not carried out would read as if it were.
        return replace(outcome, result=outcome.details.get("reply", outcome.result))

    if forget:
        if session is None:
            raise UsageError("--forget needs to know which session; add --session NAME")
        Display(quiet=quiet).say(f"turns erased: {memory().erase()}")
        if text is None:
            return
    if text is None and inputs.on_terminal() and not (json or events or output):
        from agent.cli.chat import chat

        chat(context.params, scene(), memory())
        return
    run_machine(context.params, Machine(start, _summarise))


def _summarise(display: Display, outcome: Outcome) -> None:
    answer = outcome.details
    if answer["task"] == "ACTION":
        display.say(f"action: {answer['action'] or 'none'} · target: {answer['target'] or 'none'}")
    elif outcome.model:
        display.say(cost_of(outcome), "dim")
