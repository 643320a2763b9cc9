"""The @once calls that have begun, and their keys, which hold across runs. Pruning leaves both."""

import peewee

from agent.store import get_store
from agent.store.tables import StoredCall, StoredKey


class _TakenError(Exception):
    """Rolls the transaction back."""


def begin_call(run_id: str, number: int | None, key: str | None) -> bool:
    """The tables' keys decide, since a run's lock is lost with a connection.

    Both are stored or neither. A run that is not recorded has no `number`.
    """
    try:
        with get_store().transaction() as database:
            if number is not None:
                _claim(database, StoredCall.insert(run=run_id, number=number))
            if key and (holder_of(key) or [None])[0] != run_id:
                _claim(database, StoredKey.insert(key=key, run=run_id, number=number or 0))
    except _TakenError:
        return False
    get_store().flush()
    return True


def _claim(database: peewee.Database, insert: peewee.Insert) -> None:
    if not insert.on_conflict_ignore().as_rowcount().execute(database):
        raise _TakenError


def calls_begun(run_id: str) -> int:
    return int(get_store().sql("SELECT count(*) FROM agentsm_calls WHERE run = ?", run_id)[0][0])


def holder_of(key: str) -> tuple[str, int] | None:
    rows = get_store().sql("SELECT run, number FROM agentsm_keys WHERE key = ?", key)
    return (rows[0][0], rows[0][1]) if rows else None


def free_key(run_id: str, key: str) -> None:
    get_store().sql("DELETE FROM agentsm_keys WHERE key = ? AND run = ?", key, run_id)
