"""The @once calls that have begun, and their keys, which hold across runs. Pruning leaves both."""

import peewee

from agent.store import get_store
from agent.store.tables import StoredCall, StoredKey


class _TakenError(Exception):
    """Rolls the transaction back."""


class StoredOnceCalls:
    """A run that is not recorded counts its calls in memory, and stores only their keys."""

    def __init__(self, run_id: str, *, is_recorded: bool) -> None:
        self._run_id, self._is_recorded = run_id, is_recorded
        self._numbers: set[int] = set()

    def begin(self, number: int, key: str | None) -> bool:
        if number in self._numbers or ((key or self._is_recorded) and not self._store(number, key)):
            return False
        self._numbers.add(number)
        return True

    def _store(self, number: int, key: str | None) -> bool:
        """Both or neither. The tables' keys decide, since a lock is lost with a connection."""
        try:
            with get_store().transaction() as database:
                if self._is_recorded:
                    _claim(database, StoredCall.insert(run=self._run_id, number=number))
                if key and (self.holder_of(key) or [None])[0] != self._run_id:
                    _claim(database, StoredKey.insert(key=key, run=self._run_id, number=number))
        except _TakenError:
            return False
        get_store().flush()
        return True

    def begun(self) -> int:
        if not self._is_recorded:
            return len(self._numbers)
        query = "SELECT count(*) FROM agentsm_calls WHERE run = ?"
        return int(get_store().sql(query, self._run_id)[0][0])

    def holder_of(self, key: str) -> tuple[str, int] | None:
        rows = get_store().sql("SELECT run, number FROM agentsm_keys WHERE key = ?", key)
        return (rows[0][0], rows[0][1]) if rows else None

    def free(self, key: str) -> None:
        get_store().sql("DELETE FROM agentsm_keys WHERE key = ? AND run = ?", key, self._run_id)


def _claim(database: peewee.Database, insert: peewee.Insert) -> None:
    if not insert.on_conflict_ignore().as_rowcount().execute(database):
        raise _TakenError
