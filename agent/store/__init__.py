"""The database that keeps what outlives a run: SQLite, or PostgreSQL when its URL is set.

The database  tables (the schema and its migrations), base, sqlite, postgres
A run         record writes it, checkpoints and texts hold its state and input, history reads it
Workflows     inbox (answers and messages), once_calls, cases (served runs, and which are due)
Left out      masking (the environment's keys), forgetting (the user's data)
Besides runs  memory (a character's turns), replaced (copies of overwritten files)
"""

import atexit
import os
import threading
from typing import TYPE_CHECKING

from agent.core.errors import StoreError, how_to_install
from agent.core.paths import store_file

if TYPE_CHECKING:
    from agent.store.base import Store

URL_VARIABLE = "AGENTSM_DATABASE_URL"

_lock = threading.Lock()
# By process too, since a forked child must neither use nor close its parent's connections.
_stores: dict[tuple[int, str], "Store"] = {}


def database_url() -> str:
    return os.environ.get(URL_VARIABLE, "").strip()


def get_store() -> "Store":
    """It connects on first use."""
    key = os.getpid(), database_url() or str(store_file())
    with _lock:
        if key not in _stores:
            _stores[key] = _new_store(database_url())
        return _stores[key]


def _new_store(url: str) -> "Store":
    if not url:
        from agent.store.sqlite import SqliteStore

        return SqliteStore(store_file())
    if not url.startswith(("postgresql://", "postgres://")):
        raise StoreError(f"{URL_VARIABLE} must start with postgresql://; correct or unset it")
    try:
        from agent.store.postgres import PostgresStore
    except ImportError as error:
        raise StoreError(f"{URL_VARIABLE} needs an extra; {how_to_install('postgres')}") from error
    return PostgresStore(url.replace("postgres://", "postgresql://", 1))


@atexit.register
def close_stores() -> None:
    with _lock:
        for key in [key for key in _stores if key[0] == os.getpid()]:
            _stores.pop(key).close()
