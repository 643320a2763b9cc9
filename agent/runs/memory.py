"""What a character remembers of a session."""

import json
from typing import Protocol

from agent.core.errors import UsageError
from agent.graphs.npc.state import Turn
from agent.runs.store import transaction
from agent.runs.tables import StoredTurn

MOST_NAME = 200


class Memory(Protocol):
    def recent(self, most: int) -> list[Turn]: ...

    def add(self, turn: Turn) -> None: ...

    def erase(self) -> int:
        """How many turns there were."""


def _first_recent(count: int, most: int) -> int:
    """Old turns go in blocks, since each cut makes the model read the rest again."""
    fewest = most // 4
    return max(0, count - fewest) // (most - fewest) * (most - fewest)


class PassingMemory:
    """Lasts as long as the process."""

    def __init__(self) -> None:
        self._turns: list[Turn] = []

    def recent(self, most: int) -> list[Turn]:
        return self._turns[_first_recent(len(self._turns), most) :]

    def add(self, turn: Turn) -> None:
        self._turns.append(turn)

    def erase(self) -> int:
        count, self._turns = len(self._turns), []
        return count


class StoredMemory:
    def __init__(self, session: str, character: str | None) -> None:
        """With no character, it can only erase: the session, for all of them."""
        if not session.strip() or len(session) > MOST_NAME or not session.isprintable():
            raise UsageError(f"a session's name is 1 to {MOST_NAME} printable characters")
        self._names = {"session": session, "character": character}
        self._mine = StoredTurn.session == session
        if character is not None:
            self._mine &= StoredTurn.character == character

    def recent(self, most: int) -> list[Turn]:
        with transaction() as database:
            turns = StoredTurn.select(StoredTurn.turn).where(self._mine)
            first = _first_recent(turns.count(database), most)
            rows = turns.order_by(StoredTurn.id).offset(first).execute(database)
            return [json.loads(row.turn) for row in rows]

    def add(self, turn: Turn) -> None:
        with transaction() as database:
            StoredTurn.insert(**self._names, turn=json.dumps(turn)).execute(database)

    def erase(self) -> int:
        with transaction() as database:
            return int(StoredTurn.delete().where(self._mine).execute(database))
