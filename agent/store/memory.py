"""What a character remembers of a session."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import peewee

from agent.core.errors import StoreError, UsageError
from agent.core.keys import without_keys
from agent.core.protocols import MAX_SESSION_NAME, first_recent
from agent.store import get_store
from agent.store.history import delete_runs
from agent.store.tables import StoredRun, StoredTurn

_BEGUN = ""  # in place of a turn that has not ended


class PassingMemory:
    """Lasts as long as the process."""

    def __init__(self) -> None:
        self._turns: list[Any] = []

    def recent(self, most: int) -> list[Any]:
        return self._turns[first_recent(len(self._turns), most) :]

    def add(self, turn: Any) -> None:
        self._turns.append(turn)

    def adding(self) -> AbstractContextManager[Callable[[Any], None]]:
        return nullcontext(self.add)

    def erase(self) -> int:
        count, self._turns = len(self._turns), []
        return count


class StoredMemory:
    def __init__(self, session: str, character: str | None) -> None:
        """With no character, it is the session of all of them."""
        if not session.strip() or len(session) > MAX_SESSION_NAME or not session.isprintable():
            raise UsageError(f"a session's name is 1 to {MAX_SESSION_NAME} printable characters")
        self.session, self._character = session, character

    def recent(self, most: int) -> list[Any]:
        with get_store().transaction() as database:
            turns = StoredTurn.select(StoredTurn.turn).where(self._ended)
            first = first_recent(turns.count(database), most)
            rows = turns.order_by(StoredTurn.id).offset(first).execute(database)
            return [json.loads(row.turn) for row in rows]

    def add(self, turn: Any) -> None:
        with self.adding() as add:
            add(turn)

    @contextmanager
    def adding(self) -> Iterator[Callable[[Any], None]]:
        """The turn's row is made first, so that erasing the session meanwhile takes it too."""
        row = {"session": self.session, "character": self._character, "turn": _BEGUN}
        with get_store().transaction() as database:
            row_id = StoredTurn.insert(row).execute(database)
        # SQLite gives an erased row's id out again.
        is_begun = (StoredTurn.id == row_id) & self._mine(StoredTurn) & (StoredTurn.turn == _BEGUN)
        was_added = False

        def add(turn: Any) -> None:
            nonlocal was_added
            with get_store().transaction() as database:
                text = json.dumps(without_keys(turn))
                StoredTurn.update(turn=text).where(is_begun).execute(database)
            was_added = True

        try:
            yield add
        finally:
            if not was_added:
                with suppress(StoreError), get_store().transaction() as database:
                    StoredTurn.delete().where(is_begun).execute(database)

    def by_character(self) -> dict[str, list[Any]]:
        turns: dict[str, list[Any]] = {}
        with get_store().transaction() as database:
            rows = StoredTurn.select().where(self._ended).order_by(StoredTurn.id)
            for row in rows.execute(database):
                turns.setdefault(row.character, []).append(json.loads(row.turn))
        return turns

    def erase(self) -> int:
        return self.replace({})

    def replace(self, turns: Mapping[str, Sequence[Any]]) -> int:
        """In one step. The session's recorded runs go too. Returns how many turns went."""
        rows = [
            {"session": self.session, "character": name, "turn": json.dumps(turn)}
            for name, own in turns.items()
            for turn in without_keys(own)
        ]
        with get_store().transaction() as database:
            delete_runs(database, StoredRun.select(StoredRun.id).where(self._mine(StoredRun)))
            count = StoredTurn.select().where(self._ended).count(database)
            StoredTurn.delete().where(self._mine(StoredTurn)).execute(database)
            for some in peewee.chunked(rows, 200):
                StoredTurn.insert_many(some).execute(database)
        get_store().wipe_deleted()
        return int(count)

    @property
    def _ended(self) -> Any:
        return self._mine(StoredTurn) & (StoredTurn.turn != _BEGUN)

    def _mine(self, table: type[StoredRun | StoredTurn]) -> Any:
        mine = table.session == self.session
        return mine if self._character is None else mine & (table.character == self._character)
