"""The npc machine. One run is one turn: recall, run the graph, remember."""

import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from pydantic import AliasChoices, Field

from agent.core.errors import StoreError, UsageError
from agent.core.events import warning
from agent.core.local_options import LocalOptions
from agent.core.machine import Machine, MachineInput, Run, RunSpec, Update
from agent.core.outcome import Outcome
from agent.core.protocols import MAX_SESSION_NAME, Memory, Request, first_recent
from agent.machines.npc.character.service import NpcService
from agent.machines.npc.dialogue.intents import intents_in
from agent.machines.npc.dialogue.prompt import dialogue_prompt
from agent.machines.npc.language.lexicon import lexicon
from agent.machines.npc.language.text import LANGUAGE_NAMES, Language, language_of
from agent.machines.npc.memory.recall import vector_of
from agent.machines.npc.nodes import language_of_turn
from agent.machines.npc.options import NpcOptions
from agent.machines.npc.orders.restating import cache_prompts
from agent.machines.npc.orders.world import Actions, Aliases, Emotions, Facts
from agent.machines.npc.routing.classifier import order_probability
from agent.machines.npc.state import NpcContext, NpcInput, Turn
from agent.machines.npc.will.conditions import names_read
from agent.machines.npc.will.rules import Name

if TYPE_CHECKING:
    from agent.core.graph import MachineGraph

MAX_LINE = 2000
REMEMBERED_TURNS = 8000  # at most; at least a quarter of them


class NpcRequest(MachineInput):
    text: str = Field("", max_length=MAX_LINE, validation_alias=AliasChoices("text", "input"))
    event: str | None = Field(
        default=None, max_length=MAX_LINE, description="What happened, for the character to know."
    )
    remark: bool = Field(default=False, description="Whether an event with no text gets a reply.")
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
        said = _said(request, is_remembered=bool(session or context.options.memory))
        for name in _unknown_to_conditions(context)[:1]:
            run.emit(warning(f"the facts lack {name!r}, so no condition on it allows anything"))
        title = said["text"] or said["event"]
        # A turn that fails, at whatever point, still has something to say.
        details = _fallback(context, language_of(title))
        start = said | {"max_attempts": run.settings.max, "details": details}
        if session is None:
            # Words that are not in a session, where they can be erased, are not kept at all.
            spec = RunSpec("(no session)", keeps_words=False)
            return run.supervise(
                spec, start, self._turn(start, context.options.memory, context, run)
            )
        character = context.character
        spec = RunSpec(
            text or title, request={"input": text}, session=session, character=character.id
        )
        turn = self._turn(start, run.memory(session, character.id), context, run)
        with run.budget.holding(local.once(NpcService).turn_lock(session, character)):
            return run.supervise(spec, start, turn)

    def _turn(
        self, start: Update, memory: Memory | None, context: NpcContext, run: Run
    ) -> Iterator[Update]:
        state: Update = {key: value for key, value in start.items() if key != "details"}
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
            language = language_of_turn(cast(NpcInput, state))
            run.prefer_language(LANGUAGE_NAMES[language])
            # An event has happened, whether or not this turn ends well.
            kept = _event_alone(state["event"]) if "event" in state else None
            try:
                for update in run.updates(self.graph, dict(state), context):
                    state |= update
                    failed = {} if state["status"] == "success" else _fallback(context, language)
                    yield update | {"details": _details(state) | failed}
                if remember and state["status"] == "success":
                    kept = _to_remember(state, context) | {"run": run.id}
            finally:
                if remember and kept:
                    with _warning_instead(run):
                        remember(kept)


@contextmanager
def _warning_instead(run: Run) -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        run.emit(warning(f"this turn is not remembered: {error}"))


def _said(request: NpcRequest, *, is_remembered: bool) -> Update:
    line, happened = request.text, request.event or ""
    if (size := max(len(line), len(happened))) > MAX_LINE:
        raise UsageError(f"{size:,} characters is past a line's limit of {MAX_LINE:,}")
    line, happened = (unicodedata.normalize("NFC", each).strip() for each in (line, happened))
    if not (line or happened):
        raise UsageError("the player said nothing; pass some text, or an event")
    if request.remark and not happened:
        raise UsageError("there is nothing to remark on; pass an event")
    if not (line or request.remark or is_remembered):
        raise UsageError("nobody would remember this event; pass a session, or ask for a remark")
    if not happened:
        return {"text": line}
    return {"text": line, "event": " ".join(happened.split()), "remark": request.remark}


def _fallback(context: NpcContext, language: Language) -> Update:
    own = context.character.filled(context.character.voice(language).fallback, language)
    return {"fallback": own or lexicon()["replies"][language]["fallback"]}


def _unknown_to_conditions(context: NpcContext) -> list[str]:
    """The world's facts that a request left out of its own, though a condition reads them."""
    conditions = [*context.world.conditions, *context.character.conditions]
    conditions += [each for rule in context.rules for each in (rule.requires, rule.when)]
    read = {name for each in conditions for name, _ in names_read(each)}
    return sorted(read & context.world.left_out)


def _event_alone(event: str) -> Update:
    empty = Turn(text="", task="EVENT", content="", reply=None, facts={}, lore=[])
    return {**empty, "event": event}


def _to_remember(state: Update, context: NpcContext) -> Update:
    turn = {key: state[key] for key in ("text", "task", "reply", "lore")}
    turn |= {
        key: state[key] for key in ("event", "topics", "memories", "unfinished") if state.get(key)
    }
    turn |= {"content": state["result"], "details": _details(state), "facts": {}}
    if pending := state["pending"] + state["later"]:
        turn["pending"] = pending
    if state["refused"]:
        turn["reason"] = state["refused"]["reason"]
    if state["actions"] and state["reply"]:
        turn["done"] = state["result"]
    if state["task"] == "DIALOGUE":
        turn["facts"] = context.world.shown_facts
    if state["task"] == "ACTION":
        return turn
    return turn | vector_of(state["text"] or state["event"], context)


def _details(state: Update) -> Update:
    details = {"task": state["task"], "content": state["result"]}
    if state["task"] == "ACTION":
        details |= {key: state[key] for key in ("action", "target", "actions")}
    if pending := state["pending"]:
        details["pending"] = pending[0] | {"actions": pending}
    if state["intents"] is not None:
        details["intents"] = state["intents"]
    optional = ("reply", "refused", "missing", "later", "emotion")
    return details | {key: state[key] for key in optional if state[key]}


def warm_up(local: LocalOptions, run: Run, languages: list[Language]) -> None:
    """Loads all that a turn needs. The embedded engine also reads the persona into its cache."""
    Npc().graph()
    context = Npc().context(NpcRequest.model_construct(), local, run)
    order_probability("", context.vocabulary)
    run.prefer_language(LANGUAGE_NAMES[language_of(context.character.main.persona)])
    context.model.ensure_ready()
    if context.lore:
        context.lore.prepare(context.embedder, run.emit)
    if not run.is_embedded:
        return
    if context.world.actions:
        cache_prompts(context)
    intents_in("…", [], True, context)
    facts = context.world.shown_facts
    turn = Turn(text="…", task="DIALOGUE", content="", reply=None, facts=facts, lore=[])
    for language in languages:
        prompt = dialogue_prompt(context, language, [turn])
        context.model.complete(Request(prompt, max_tokens=1, is_conversation=True))
