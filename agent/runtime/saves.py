"""Takes a character's session out of the store, and puts one back."""

from typing import Any

from agent.core.validation import validated
from agent.machines.npc.memory.saves import Save, save_of
from agent.store.memory import StoredMemory


def fetch_save(session: str) -> dict[str, Any]:
    """A session that has not begun gives an empty save."""
    return save_of(StoredMemory(session, None).by_character())


def put_back(session: str, save: object, place: str) -> int:
    """How many turns it has. A save with a fault changes nothing."""
    turns = validated(Save, save, place).turns
    StoredMemory(session, None).replace(turns)
    return sum(map(len, turns.values()))
