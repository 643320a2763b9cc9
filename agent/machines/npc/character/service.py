"""The characters, world and lore of one process, which many players may talk to at once."""

import threading
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from agent.core.errors import UsageError
from agent.core.local_options import LocalOptions
from agent.core.text import one_line
from agent.core.validation import validated
from agent.data.files import MAX_MIB, files_in, read_text
from agent.machines.npc.character.character import Character
from agent.machines.npc.character.files import read_character, read_characters
from agent.machines.npc.character.replies import check_replies
from agent.machines.npc.language.text import as_speech
from agent.machines.npc.memory.lore import Lore
from agent.machines.npc.options import NpcOptions
from agent.machines.npc.orders.world import World
from agent.machines.shared.documents import parse_json


class NpcService:
    """Get it with `local.once(NpcService)`."""

    def __init__(self, local: LocalOptions) -> None:
        options = local.of(NpcOptions)
        declared = parse_json(read_text(options.world), str(options.world)) if options.world else {}
        self._default = read_character(options.character)
        self._named = read_characters(options.characters) if options.characters else {}
        self._player = options.player
        self.world = validated(World, declared, str(options.world))
        _check(self._default, self.world, str(options.character))
        for name, each in self._named.items():
            _check(each, self.world, f"the character {name} of {options.characters}")
        self.lore = _read_lore(options.lore) if options.lore else None
        self._lock = threading.Lock()
        self._speaking: WeakValueDictionary[tuple[str, str], threading.Lock] = WeakValueDictionary()

    def character(self, name: str | None = None, player: str | None = None) -> Character:
        if name is not None and name not in self._named:
            known = one_line(", ".join(self._named)) or "none was loaded with --characters"
            raise UsageError(f"no character is called {one_line(name, 60)!r}; use one of: {known}")
        found = self._default if name is None else self._named[name]
        return replace(found, player=as_speech(player or self._player or ""))

    def turn_lock(self, session: str, character: Character) -> threading.Lock:
        """Turns of one session with one character wait for each other, so each hears the last."""
        with self._lock:
            return self._speaking.setdefault((session, character.id), threading.Lock())


def _check(character: Character, world: World, place: str) -> None:
    try:
        world.check(character.rules, character.conditions)
        check_replies(character, [each.reason for each in (*world.rules, *character.rules)])
    except ValueError as error:
        raise UsageError(f"in {place}, {error}") from None


def _read_lore(folder: Path) -> Lore:
    paths = [folder] if folder.is_file() else files_in(folder, (".txt", ".md", ".markdown"))
    if sum(path.stat().st_size for path in paths) > MAX_MIB << 20:
        raise UsageError(f"{folder} holds over {MAX_MIB} MiB of lore; pass a part of it")
    return Lore(folder, [read_text(path) for path in paths])
