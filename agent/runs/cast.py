"""Several characters in one world, talked to by many players at once."""

import threading
from dataclasses import replace
from weakref import WeakValueDictionary

from agent.core.errors import UsageError
from agent.core.outcome import Outcome
from agent.core.text import one_line
from agent.graphs.npc.character import Character
from agent.runs.jobs import NpcJob
from agent.runs.memory import StoredMemory
from agent.runs.runner import Run
from agent.runs.talking import Scene, run_npc


class Cast:
    def __init__(self, scene: Scene, characters: dict[str, Character]) -> None:
        self.scene = scene
        self.characters = characters
        self._lock = threading.Lock()
        self._speaking: WeakValueDictionary[tuple[str, str], threading.Lock] = WeakValueDictionary()

    def character(self, name: str | None) -> Character:
        if name is None:
            return self.scene.character
        if name not in self.characters:
            known = one_line(", ".join(self.characters)) or "none was loaded with --characters"
            raise UsageError(f"no character is called {one_line(name, 60)!r}; use one of: {known}")
        return self.characters[name]

    def turn(self, job: NpcJob, run: Run, *, streams: bool = False) -> Outcome:
        """Turns of one session with one character wait for each other, so each hears the last."""
        character = self.character(job.character)
        world = self.scene.world.for_turn(job.facts, job.actions)
        scene = replace(self.scene, character=character, world=world)
        if job.session is None:
            return run_npc(run, scene, job.text, streams=streams)
        memory = StoredMemory(job.session, character.id)
        with self._lock:
            speaking = self._speaking.setdefault((job.session, character.id), threading.Lock())
        with run.budget.holding(speaking):
            return run_npc(run, scene, job.text, memory, streams=streams)

    def erase(self, session: str, name: str | None) -> int:
        return StoredMemory(session, name and self.character(name).id).erase()
