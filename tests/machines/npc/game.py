"""A small shop to test with, on a scripted model."""

import json
from pathlib import Path

from agent import npc
from tests.scripted import scripted

WORLD = {
    "actions": {
        "give": {"item": ["potion", "arrow"], "amount": "integer"},
        "pay": {"payee": ["guard"], "coins": {"min": 0, "max": 50}},
        "open": ["gate", "chest"],
        "attack": ["wolf", "cat"],
    },
    "facts": {"potion price": 12, "potion stock": 4, "arrow price": 2, "player gold": 30}
    | {"wolf": "at the gate", "trust": 1},
    "aliases": {"potion": "물약", "gate": "성문"},
}


class Game:
    def __init__(self, character=None, **world):
        Path("world.json").write_text(json.dumps(WORLD | world))
        self.files = {"world": "world.json"}
        if character is not None:
            Path("c.toml").write_text(f'name = "Odo"\npersona = "A trader."\n{character}')
            self.files["character"] = "c.toml"
        self.model = scripted()
        self.script = self.model.script

    def turn(self, text="", facts=None, session="s", **more):
        facts = WORLD["facts"] | facts if facts else None
        given = {"session": session, "facts": facts, "model": self.model, "profile": "small"}
        return npc(text, **self.files, **given, **more)

    def say(self, text="", facts=None, **more):
        return self.turn(text, facts, **more).details

    @property
    def prompts(self):
        return "\n".join(each for some in self.script.prompts.values() for each in some)
