"""What a character remembers of a session."""

import json
from typing import Any

from agent.core.errors import UsageError
from agent.core.keys import without_keys
from agent.core.protocols import MAX_SESSION_NAME, first_recent
from agent.store import get_store
from agent.store.history import delete_runs
from agent.store.tables import StoredRun, StoredTurn


class PassingMemory:
    """Lasts as long as the process."""

    def __init__(self) -> None:
        self._turns: list[Any] = []

    def recent(self, most: int) -> list[Any]:
        return self._turns[first_recent(len(self._turns), most) :]

    def add(self, turn: Any) -> None:
        self._turns.append(turn)

    def erase(self) -> int:
        count, self._turns = len(self._turns), []
        return count


class StoredMemory:
    def __init__(self, session: str, character: str | None) -> None:
        """With no character, it can only erase: the session, for all of them."""
        if not session.strip() or len(session) > MAX_SESSION_NAME or not session.isprintable():
            raise UsageError(f"a session's name is 1 to {MAX_SESSION_NAME} printable characters")
        self.session, self._character = session, character

    def recent(self, most: int) -> list[Any]:
        with get_store().transaction() as database:
            turns = StoredTurn.select(StoredTurn.turn).where(self._mine(StoredTurn))
            first = first_recent(turns.count(database), most)
            rows = turns.order_by(StoredTurn.id).offset(first).execute(database)
            return [json.loads(row.turn) for row in rows]

    def add(self, turn: Any) -> None:
        with get_store().transaction() as database:
            told = json.dumps(without_keys(turn))
            row = {"session": self.session, "character": self._character, "turn": told}
            StoredTurn.insert(row).execute(database)

    def erase(self) -> int:
        """The session's recorded runs go too."""
        with get_store().transaction() as database:
            delete_runs(database, StoredRun.select(StoredRun.id).where(self._mine(StoredRun)))
            count = StoredTurn.delete().where(self._mine(StoredTurn)).execute(database)
        get_store().wipe_deleted()
        return int(count)

    def _mine(self, table: type[StoredRun | StoredTurn]) -> Any:
        mine = table.session == self.session
        return mine if self._character is None else mine & (table.character == self._character)
