"""`agentsm npc`."""

import math
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import inputs, options
from agent.cli.run_command import Command, cost_of
from agent.cli.ui import output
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
    event: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What happened, for the character to know.")
    ] = None,
    remark: Annotated[
        bool, typer.Option("--remark", help="Have the character say something about --event.")
    ] = False,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write --session here, as JSON; - is stdout."),
    ] = None,
    load: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Replace --session with a save; - is stdin."),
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
    has_a_turn = text is not None or event is not None or remark
    is_chat = not has_a_turn and inputs.on_terminal()
    if save or load:
        if has_a_turn or forget or index or (save and load):
            raise UsageError("--save and --load each take a command of their own; run it apart")
        if session is None:
            raise UsageError("a save is of one session; add --session NAME")
        _save_or_load(session, save, load, Display(quiet=flags.quiet))
        return
    if index:
        _index(flags)
        if not has_a_turn:
            return
    if forget:
        if session is None:
            raise UsageError("--forget needs to know which session; add --session NAME")
        from agent.cli.ui.chat import memory_of

        Display(quiet=flags.quiet).say(f"turns erased: {memory_of(flags, session).erase()}")
        if not has_a_turn:
            return
    if is_chat and not (flags.json or flags.events or flags.output):
        from agent.cli.ui.chat import Chat

        Chat(flags, session).run()
        return
    with (command := Command(flags)).running(_summarise):
        from agent.machines.npc.machine import NpcRequest

        line = ""
        if text is not None or not has_a_turn:
            line = inputs.main_text(text, "What does the player say?", "Open the door.")
        request = NpcRequest.model_construct(text=line, session=session, event=event, remark=remark)
        command.local = command.local.having(NpcOptions, streams=flags.events)
        command.perform("npc", request)
        # The summary of an order that is not carried out would read as if it were.
        answer = command.outcome.details
        if "reply" in answer and not answer["actions"]:
            command.outcome = replace(command.outcome, result=answer["reply"])


def _save_or_load(session: str, save: Path | None, load: Path | None, display: Display) -> None:
    from agent.core.text import readable_json
    from agent.data.files import as_text, read_stream, read_text
    from agent.machines.shared.documents import parse_json
    from agent.runtime.saves import fetch_save, put_back

    if load:
        name = "stdin" if str(load) == "-" else str(load)
        text = (
            as_text(read_stream(sys.stdin.buffer, name), name)
            if str(load) == "-"
            else read_text(load)
        )
        display.say(f"turns loaded: {put_back(session, parse_json(text, name), name)}")
    elif str(save) == "-":
        output.print_json(fetch_save(session))
    elif save:
        output.check_destination(save, "--save")
        try:
            display.say(output.write_result(save, readable_json(fetch_save(session)), False))
        except OSError as error:
            raise UsageError(f"{output.cannot_write(save, error)}; choose another --save") from None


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
    if "refused" in answer:
        display.say(f"refused: {answer['refused']['reason']}")
    if answer.get("actions") and "reply" in answer:
        display.say(f"and it asks: {answer['reply']}")
    if answer.get("intents"):
        display.say(f"intents: {', '.join(answer['intents'])}")
