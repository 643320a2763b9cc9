"""One turn with a character: recall, run the graph, remember."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agent.core.errors import StoreError, UsageError
from agent.core.outcome import Outcome
from agent.core.protocols import Request
from agent.graphs.npc.character import Character
from agent.graphs.npc.language import Language
from agent.graphs.npc.lore import Lore
from agent.graphs.npc.prompting import dialogue_prompt
from agent.graphs.npc.state import NpcContext, RouterName, Turn
from agent.graphs.npc.world import World
from agent.runs.about import About
from agent.runs.characters import read_character
from agent.runs.documents import filled_form, parse_json
from agent.runs.files import MOST_MIB, files_in, read_text
from agent.runs.memory import Memory, StoredMemory
from agent.runs.runner import Run, compiled

MOST_LINE = 2000


@dataclass(frozen=True)
class Scene:
    character: Character
    world: World = field(default_factory=World)
    lore: Lore | None = None
    router: RouterName = "classifier"


def read_scene(
    character: Path | None = None,
    world: Path | None = None,
    lore: Path | None = None,
    player: str | None = None,
    router: RouterName = "classifier",
) -> Scene:
    declared = parse_json(read_text(world), str(world)) if world else {}
    return Scene(
        read_character(character, player),
        filled_form(World, declared, str(world)),
        _read_lore(lore) if lore else None,
        router,
    )


def _read_lore(folder: Path) -> Lore:
    paths = [folder] if folder.is_file() else files_in(folder, (".txt", ".md", ".markdown"))
    if sum(path.stat().st_size for path in paths) > MOST_MIB << 20:
        raise UsageError(f"{folder} holds over {MOST_MIB} MiB of lore; pass a part of it")
    return Lore(map(read_text, paths))


def _context(run: Run, scene: Scene, streams: bool = False) -> NpcContext:
    return run.context(NpcContext, **vars(scene), streams=streams)


def run_npc(
    run: Run, scene: Scene, text: str, memory: Memory | None = None, *, streams: bool = False
) -> Outcome:
    if not text.strip():
        raise UsageError("the player said nothing; pass some text")
    if len(text) > MOST_LINE:
        raise UsageError(f"{len(text):,} characters is past a line's limit of {MOST_LINE:,}")

    from agent.graphs.npc.graph import build_graph

    context = _context(run, scene, streams)
    start = {"text": unicodedata.normalize("NFC", text.strip()), "max_attempts": run.settings.max}

    def warn(error: StoreError) -> None:
        run.warn(f"this turn is not remembered: {error}")

    def updates(memory: Memory | None) -> Iterator[dict[str, Any]]:
        history: list[Turn] = []
        try:
            history = memory.recent(context.model.profile.turns) if memory else []
        except StoreError as error:
            memory = None
            warn(error)
        state: dict[str, Any] = start | {"history": history}
        for update in run.updates(build_graph, dict(state), context):
            state |= update
            yield update | {"details": _answer(state)}
        try:
            if memory and state["status"] == "success":
                memory.add(_turn(state, scene.world))
        except StoreError as error:
            warn(error)

    # Words that are not in a session, where they can be erased, are not kept at all.
    about = About("npc", "(no session)", {}, keeps_words=False)
    if isinstance(memory, StoredMemory):
        about = About(
            "npc", text, {"input": text}, session=memory.session, character=scene.character.id
        )
    return run.supervise(about, start, updates(memory))


def _answer(state: dict[str, Any]) -> dict[str, Any]:
    answer = {"task": state["task"], "content": state["result"]}
    if state["task"] == "ACTION":
        answer |= {"action": state["action"], "target": state["target"]}
    return answer | ({"reply": state["reply"]} if state["reply"] else {})


def _turn(state: dict[str, Any], world: World) -> Turn:
    return Turn(
        text=state["text"],
        task=state["task"],
        content=state["result"],
        reply=state["reply"],
        facts=world.facts if state["task"] == "DIALOGUE" else {},
        lore=state["lore"],
    )


def warm_up(run: Run, scene: Scene, languages: list[Language]) -> None:
    """Loads all that a turn needs. The embedded engine also reads the persona into its cache."""
    from agent.graphs.npc.graph import build_graph
    from agent.graphs.npc.router import order_probability
    from agent.graphs.npc.vocabulary import vocabulary_of

    compiled(build_graph)
    order_probability("", vocabulary_of(scene.world))
    context = _context(run, scene)
    context.model.ensure_ready()
    turn = Turn(text="…", task="DIALOGUE", content="", reply=None, facts=scene.world.facts, lore=[])
    for language in languages if run.is_embedded else ():
        context.model.complete(Request(dialogue_prompt(context, language, [turn]), max_tokens=1))
