"""The store as one file that only its user can read."""

import os
import sqlite3
import tempfile
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import peewee
from filelock import FileLock, Timeout

from agent.core.errors import StoreError
from agent.core.text import one_line
from agent.store.base import Store, create_tables

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

_WAIT_SECONDS = 60
_PRAGMAS = {"secure_delete": "on", "synchronous": "normal"}


class SqliteStore(Store):
    is_shared = False
    _failures = (peewee.PeeweeException, sqlite3.Error, OSError)

    def __init__(self, path: Path) -> None:
        self.place = str(path)
        self._path = path
        self._locks: dict[str, FileLock] = {}
        self._savers_connection: sqlite3.Connection | None = None
        super().__init__(
            peewee.SqliteDatabase(
                str(path),
                thread_safe=False,
                check_same_thread=False,
                timeout=_WAIT_SECONDS,
                pragmas=_PRAGMAS,
            )
        )

    def close(self) -> None:
        with self._in_use:
            if self._savers_connection:
                self._savers_connection.close()
            super().close()

    def try_lock(self, run_id: str) -> bool:
        path = self._path.with_name("locks") / run_id
        with self._connected(), suppress(Timeout):
            path.parent.mkdir(mode=0o700, exist_ok=True)
            (lock := FileLock(path, mode=0o600, thread_local=False)).acquire(blocking=False)
            self._locks[run_id] = lock
            return True
        return False

    def unlock(self, run_id: str) -> None:
        with self._in_use:
            with suppress(OSError):
                Path(self._locks[run_id].lock_file).unlink()
            self._locks.pop(run_id).release()

    def flush(self) -> None:
        # Commits go to this file unsynced. SQLite holds no lock on it that a close could drop.
        with self._connected(), suppress(FileNotFoundError), open(f"{self._path}-wal", "rb") as log:  # noqa: PTH123
            os.fsync(log.fileno())

    def wipe_deleted(self) -> None:
        with self._connected():
            self._database.execute_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _connect(self) -> None:
        if not self._path.exists():
            self._create()
        self._database.connect()

    def _create(self) -> None:
        """Made aside and then linked, so that nobody ever sees it half made."""
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._path.parent, prefix=".new-") as new:
            pragmas = {"auto_vacuum": "full", "journal_mode": "wal"}
            database = peewee.SqliteDatabase(new.name, pragmas=pragmas)
            with database.connection_context(), database.atomic():
                create_tables(database)
            with suppress(FileExistsError):
                os.link(new.name, self._path)

    def _is_alive(self) -> bool:
        return self._path.exists()

    def _atomic(self) -> AbstractContextManager[Any]:
        # Taking the write lock at once waits its turn. Asking for it later can fail outright.
        return self._database.atomic("IMMEDIATE")

    def _new_saver(self) -> "BaseCheckpointSaver[Any]":
        from langgraph.checkpoint.sqlite import SqliteSaver

        # Not peewee's, which commits each row: a kill could then leave half of a node's writes.
        self._savers_connection = connection = sqlite3.connect(
            self._path, _WAIT_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False
        )
        for name, value in _PRAGMAS.items():
            connection.execute(f"PRAGMA {name} = {value}")
        return SqliteSaver(connection)

    def _explained(self, error: Exception) -> StoreError:
        cause = one_line(getattr(error, "strerror", None) or str(error))
        is_damaged = "malformed" in cause or "not a database" in cause or "no such" in cause
        fix = "move it away" if is_damaged else "check the disk and the folder's permissions"
        return StoreError(f"cannot use {self.place}: {cause}; {fix}")
