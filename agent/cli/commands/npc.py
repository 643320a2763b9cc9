"""`agentsm npc`."""

import math
from contextlib import closing
from dataclasses import replace
from typing import Annotated

import typer

from agent.cli import inputs, options
from agent.cli.run_command import Command, cost_of
from agent.cli.ui.display import Display
from agent.core.errors import ModelError, UsageError, how_to_install
from agent.core.outcome import Outcome
from agent.machines.npc.options import NpcOptions


@options.shared(
    "router output",
    options.CHARACTER,
    options.RUN,
    options.RESULT,
    first="world character lore session model json",
)
def npc(
    flags: options.Flags,
    text: Annotated[
        str | None,
        typer.Argument(help="What the player says. Without it, a terminal gets a chat."),
    ] = None,
    session: Annotated[
        str | None, typer.Option(metavar="NAME", help="Remember the conversation under this name.")
    ] = None,
    forget: Annotated[
        bool, typer.Option("--forget", help="Erase what the character remembers of --session.")
    ] = False,
    index: Annotated[
        bool, typer.Option("--index", help="Index all of --lore by meaning, however long it takes.")
    ] = False,
) -> None:
    """Talk to a game character that tells talk from orders, in Korean or English.

    agentsm npc "Ring the bell twice." --world world.json --json
    agentsm npc "Who made the bell?" --lore lore --session save-1
    """
    is_chat = text is None and inputs.on_terminal()
    if index:
        _index(flags)
        if text is None:
            return
    if forget:
        if session is None:
            raise UsageError("--forget needs to know which session; add --session NAME")
        from agent.cli.ui.chat import memory_of

        Display(quiet=flags.quiet).say(f"turns erased: {memory_of(flags, session).erase()}")
        if text is None:
            return
    if is_chat and not (flags.json or flags.events or flags.output):
        from agent.cli.ui.chat import Chat

        Chat(flags, session).run()
        return
    with (command := Command(flags)).running(_summarise):
        from agent.machines.npc.machine import NpcRequest

        line = inputs.main_text(text, "What does the player say?", "Open the door.")
        command.local = command.local.having(NpcOptions, streams=flags.events)
        command.perform("npc", NpcRequest.model_construct(text=line, session=session))
        # The summary of an order that is not carried out would read as if it were.
        if reply := command.outcome.details.get("reply"):
            command.outcome = replace(command.outcome, result=reply)


def _index(flags: options.Flags) -> None:
    from agent.core.budget import Budget
    from agent.machines.npc.character.service import NpcService
    from agent.models.embeddings import LocalEmbedder

    if (lore := flags.local.once(NpcService).lore) is None:
        raise UsageError("--index needs some lore; add --lore DIR")
    with closing(Display(quiet=flags.quiet)) as display:
        if (embedder := LocalEmbedder.if_installed(Budget(math.inf), display)) is None:
            raise UsageError(f"--index needs an extra; {how_to_install('embeddings')}")
        if not lore.prepare(embedder, display, whole=True):
            raise ModelError("the lore is not indexed; check the connection, and run this again")
    display.say("the lore is indexed")


def _summarise(display: Display, outcome: Outcome) -> None:
    answer = outcome.details
    if answer["task"] == "ACTION":
        for order in answer["actions"] or [{"action": "none", "target": None}]:
            display.say(f"action: {order['action']} · target: {order['target'] or 'none'}")
    elif outcome.model:
        display.say(cost_of(outcome), "dim")
