"""The npc machine. One run is one turn: recall, run the graph, remember."""

import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import AliasChoices, Field

from agent.core.errors import StoreError, UsageError
from agent.core.events import warning
from agent.core.local_options import LocalOptions
from agent.core.machine import Machine, MachineInput, Run, RunSpec, Update
from agent.core.outcome import Outcome
from agent.core.protocols import MAX_SESSION_NAME, Memory, Request, first_recent
from agent.machines.npc.character.service import NpcService
from agent.machines.npc.dialogue.prompt import dialogue_prompt
from agent.machines.npc.language.lexicon import lexicon
from agent.machines.npc.language.text import Language, language_of
from agent.machines.npc.memory.recall import vector_of
from agent.machines.npc.options import NpcOptions
from agent.machines.npc.orders.restating import cache_prompts
from agent.machines.npc.orders.world import Actions, Aliases, Emotions, Facts, Name
from agent.machines.npc.routing.classifier import order_probability
from agent.machines.npc.state import NpcContext, Turn

if TYPE_CHECKING:
    from agent.core.graph import MachineGraph

MAX_LINE = 2000
REMEMBERED_TURNS = 8000  # at most; at least a quarter of them


class NpcRequest(MachineInput):
    text: str = Field(max_length=MAX_LINE, validation_alias=AliasChoices("text", "input"))
    session: str | None = Field(
        default=None, max_length=MAX_SESSION_NAME, description="Without it, nothing is kept."
    )
    character: str | None = Field(default=None, description="A name from the --characters folder.")
    facts: Facts | None = Field(default=None, description="Replaces the world's, for this turn.")
    actions: Actions | None = Field(
        default=None, description="Replaces the world's, for this turn."
    )
    aliases: Aliases | None = Field(default=None, description="Adds to the world's, for this turn.")
    emotions: Emotions | None = Field(
        default=None, description="Replaces the world's, for this turn."
    )
    player: Name | None = Field(default=None, description="What {{user}} becomes.")


class Npc(Machine[NpcRequest]):
    """One turn with a character."""

    name = "npc"
    Input = NpcRequest
    resumable = is_tool = False

    def graph(self) -> "MachineGraph":
        from agent.machines.npc.graph import build_graph

        return build_graph()

    def context(self, request: NpcRequest, local: LocalOptions, run: Run) -> NpcContext:
        service = local.once(NpcService)
        return run.context(
            NpcContext,
            character=service.character(request.character, request.player),
            world=service.world.for_turn(
                request.facts, request.actions, request.aliases, request.emotions
            ),
            lore=service.lore,
            options=local.of(NpcOptions),
        )

    def run(self, request: NpcRequest, local: LocalOptions, run: Run) -> Outcome:
        context, text, session = self.context(request, local, run), request.text, request.session
        if not text.strip():
            raise UsageError("the player said nothing; pass some text")
        if len(text) > MAX_LINE:
            raise UsageError(f"{len(text):,} characters is past a line's limit of {MAX_LINE:,}")
        line = unicodedata.normalize("NFC", text.strip())
        language = language_of(line)
        fallback = context.character.filled(context.character.voice(language).fallback, language)
        # A turn that fails, at whatever point, still has something to say.
        details = {"fallback": fallback or lexicon()["replies"][language]["fallback"]}
        start = {"text": line, "max_attempts": run.settings.max, "details": details}
        if session is None:
            # Words that are not in a session, where they can be erased, are not kept at all.
            spec = RunSpec("(no session)", keeps_words=False)
            return run.supervise(
                spec, start, self._turn(start, context.options.memory, context, run)
            )
        character = context.character
        spec = RunSpec(text, request={"input": text}, session=session, character=character.id)
        turn = self._turn(start, run.memory(session, character.id), context, run)
        with run.budget.holding(local.once(NpcService).turn_lock(session, character)):
            return run.supervise(spec, start, turn)

    def _turn(
        self, start: Update, memory: Memory | None, context: NpcContext, run: Run
    ) -> Iterator[Update]:
        state: Update = {key: start[key] for key in ("text", "max_attempts")}
        turns, remember = [], None
        with ExitStack() as stack:
            with _warning_instead(run):
                if memory:
                    remember = stack.enter_context(memory.adding())
                    turns = memory.recent(REMEMBERED_TURNS)
            # A batch that was killed just after this turn comes to it again.
            if done := next((turn for turn in turns if turn.get("run") == run.id), None):
                ended = {"status": "success", "attempts": 1, "result": done["content"]}
                yield ended | {"details": done["details"]}
                return
            older = first_recent(len(turns), context.strategy.turns)
            state["history"], context = turns[older:], replace(context, older_turns=turns[:older])
            for update in run.updates(self.graph, dict(state), context):
                state |= update
                failed = {} if state["status"] == "success" else start["details"]
                yield update | {"details": _details(state) | failed}
            if remember and state["status"] == "success":
                with _warning_instead(run):
                    remember(_to_remember(state, context) | {"run": run.id})


@contextmanager
def _warning_instead(run: Run) -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        run.emit(warning(f"this turn is not remembered: {error}"))


def _to_remember(state: Update, context: NpcContext) -> Update:
    turn = {key: state[key] for key in ("text", "task", "reply", "lore")}
    turn |= {key: state[key] for key in ("memories", "pending") if state.get(key)}
    turn |= {"content": state["result"], "details": _details(state)}
    if state["task"] == "ACTION":
        return turn | {"facts": {}}
    return turn | {"facts": context.world.facts} | vector_of(state["text"], context)


def _details(state: Update) -> Update:
    details = {"task": state["task"], "content": state["result"]}
    if state["task"] == "ACTION":
        details |= {key: state[key] for key in ("action", "target", "actions")}
    if pending := state["pending"]:
        details["pending"] = pending[0] | {"actions": pending}
    return details | {key: state[key] for key in ("reply", "emotion") if state[key]}


def warm_up(local: LocalOptions, run: Run, languages: list[Language]) -> None:
    """Loads all that a turn needs. The embedded engine also reads the persona into its cache."""
    Npc().graph()
    context = Npc().context(NpcRequest.model_construct(), local, run)
    order_probability("", context.vocabulary)
    context.model.ensure_ready()
    if context.lore:
        context.lore.prepare(context.embedder, run.emit)
    if not run.is_embedded:
        return
    if context.world.actions:
        cache_prompts(context)
    facts = context.world.facts
    turn = Turn(text="…", task="DIALOGUE", content="", reply=None, facts=facts, lore=[])
    for language in languages:
        prompt = dialogue_prompt(context, language, [turn])
        context.model.complete(Request(prompt, max_tokens=1, is_conversation=True))
