"""The npc machine. One run is one turn: recall, run the graph, remember."""

import unicodedata
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import AliasChoices, Field

from agent.core.errors import StoreError, UsageError
from agent.core.events import warning
from agent.core.local_options import LocalOptions
from agent.core.machine import Machine, MachineInput, Run, RunSpec, Update
from agent.core.outcome import Outcome
from agent.core.protocols import MAX_SESSION_NAME, Memory, Request
from agent.machines.npc.language import Language
from agent.machines.npc.prompting import dialogue_prompt
from agent.machines.npc.service import NpcService
from agent.machines.npc.state import NpcContext, Turn
from agent.machines.npc.world import Actions, Facts

if TYPE_CHECKING:
    from agent.core.graph import MachineGraph

MAX_LINE = 2000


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
            character=service.character(request.character),
            world=service.world.for_turn(request.facts, request.actions),
            lore=service.lore,
            router=local.router,
            streams=local.streams,
        )

    def run(self, request: NpcRequest, local: LocalOptions, run: Run) -> Outcome:
        context, text, session = self.context(request, local, run), request.text, request.session
        if not text.strip():
            raise UsageError("the player said nothing; pass some text")
        if len(text) > MAX_LINE:
            raise UsageError(f"{len(text):,} characters is past a line's limit of {MAX_LINE:,}")
        line = unicodedata.normalize("NFC", text.strip())
        start = {"text": line, "max_attempts": run.settings.max}
        if session is None:
            # Words that are not in a session, where they can be erased, are not kept at all.
            spec = RunSpec("(no session)", keeps_words=False)
            return run.supervise(spec, start, self._turn(start, local.memory, context, run))
        character = context.character
        spec = RunSpec(text, request={"input": text}, session=session, character=character.id)
        turn = self._turn(start, run.memory(session, character.id), context, run)
        with run.budget.holding(local.once(NpcService).turn_lock(session, character)):
            return run.supervise(spec, start, turn)

    def _turn(
        self, start: Update, memory: Memory | None, context: NpcContext, run: Run
    ) -> Iterator[Update]:
        state: Update = start | {"history": []}
        try:
            state["history"] = memory.recent(context.model.profile.turns) if memory else []
        except StoreError as error:
            memory = None
            run.emit(warning(f"this turn is not remembered: {error}"))
        for update in run.updates(self.graph, dict(state), context):
            state |= update
            yield update | {"details": _details(state)}
        try:
            if memory and state["status"] == "success":
                facts = context.world.facts if state["task"] == "DIALOGUE" else {}
                told = {key: state[key] for key in ("text", "task", "reply", "lore")}
                memory.add(told | {"content": state["result"], "facts": facts})
        except StoreError as error:
            run.emit(warning(f"this turn is not remembered: {error}"))


def _details(state: Update) -> Update:
    details = {"task": state["task"], "content": state["result"]}
    if state["task"] == "ACTION":
        details |= {"action": state["action"], "target": state["target"]}
    return details | ({"reply": state["reply"]} if state["reply"] else {})


def warm_up(local: LocalOptions, run: Run, languages: list[Language]) -> None:
    """Loads all that a turn needs. The embedded engine also reads the persona into its cache."""
    from agent.machines.npc.router import order_probability
    from agent.machines.npc.vocabulary import vocabulary_of

    Npc().graph()
    context = Npc().context(NpcRequest.model_construct(), local, run)
    order_probability("", vocabulary_of(context.world))
    context.model.ensure_ready()
    facts = context.world.facts
    turn = Turn(text="…", task="DIALOGUE", content="", reply=None, facts=facts, lore=[])
    for language in languages if run.is_embedded else ():
        context.model.complete(Request(dialogue_prompt(context, language, [turn]), max_tokens=1))
