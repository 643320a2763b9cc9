"""The store on a PostgreSQL server, which many machines can share."""

import hashlib
import select
import time
from contextlib import AbstractContextManager, suppress
from typing import Any
from urllib.parse import urlsplit

import peewee
import psycopg
from langgraph.checkpoint.postgres import PostgresSaver

from agent.core.errors import StoreError
from agent.core.text import one_line
from agent.store.base import Statement, Store, create_tables

_TRUSTED_SECONDS = 0.2


class PostgresStore(Store):
    is_shared = True
    _failures = (peewee.PeeweeException, psycopg.Error)

    def __init__(self, url: str) -> None:
        self.url = url
        self.place = "the database at AGENTSM_DATABASE_URL"
        self._locks: set[str] = set()  # the server would grant its holder a lock twice
        self._lost: set[str] = set()  # those of them that went with a connection
        self._connections = 0
        self._asked_at = 0.0
        super().__init__(
            peewee.PostgresqlDatabase(
                url, thread_safe=False, prefer_psycopg3=True, connect_timeout=10, keepalives_idle=10
            )
        )

    def try_lock(self, run_id: str) -> bool:
        with self._connected():
            if run_id in self._locks or not self._advisory("pg_try_advisory_lock", run_id):
                return False
            self._locks.add(run_id)
            return True

    def unlock(self, run_id: str) -> None:
        with self._in_use, suppress(*self._failures):
            self._locks.discard(run_id)
            self._lost.discard(run_id)
            if not self._database.is_closed():
                self._advisory("pg_advisory_unlock", run_id)

    def hold_on(self, run_id: str) -> int | None:
        with self._connected():
            self._lock_again(self._lost & {run_id})
            return None if run_id in self._lost else self._connections

    def _lock_again(self, lost: set[str]) -> None:
        self._lost -= {each for each in lost if self._advisory("pg_try_advisory_lock", each)}

    def all_or_none(self, *statements: Statement) -> None:
        """Two take one round trip, in place of four. More would run in no set order."""
        if len(statements) == 2:
            (first, values), (second, more) = statements
            self.sql(f"WITH first AS ({first}) {second}", *values, *more)
        else:
            super().all_or_none(*statements)

    def _advisory(self, function: str, name: str) -> bool:
        number = int.from_bytes(hashlib.sha256(f"agentsm {name}".encode()).digest()[:7])
        return bool(self._database.execute_sql(f"SELECT {function}(%s)", (number,)).fetchone()[0])

    def _connect(self) -> None:
        self._database.connect()
        self._connections, self._lost = self._connections + 1, set(self._locks)
        # So that the server drops the locks of a machine that has vanished, within a minute.
        self._database.execute_sql(
            "SELECT set_config('tcp_keepalives_idle', '15', false),"
            " set_config('tcp_keepalives_interval', '5', false)"
        )
        self._lock_again(self._lost)
        if not self._has("agentsm_format"):
            self._set_up(with_our_tables=True)

    def _has(self, table: str) -> bool:
        found = self._database.execute_sql("SELECT to_regclass(%s)::text", (table,)).fetchone()
        return found[0] is not None

    def _set_up(self, *, with_our_tables: bool = False) -> PostgresSaver:
        # Polled, since the checkpointer builds indexes that would wait for a blocked query.
        while not self._advisory("pg_try_advisory_lock", "set-up"):
            time.sleep(0.05)
        try:
            saver = PostgresSaver(self._database.connection())
            saver.setup()
            if with_our_tables and not self._has("agentsm_format"):
                from procrastinate.schema import SchemaManager

                with self._atomic():
                    if not self._has("procrastinate_jobs"):
                        self._database.connection().execute(SchemaManager.get_schema())
                    create_tables(self._database)
            return saver
        finally:
            self._advisory("pg_advisory_unlock", "set-up")

    def _is_alive(self) -> bool:
        """Asks, since a restarted server leaves a connection looking open.

        One that answered a moment ago is taken for alive, unless the server has said more since.
        """
        connection, now = self._database.connection(), time.monotonic()
        try:
            waiting = select.poll()
            waiting.register(connection.fileno(), select.POLLIN)
            if now - self._asked_at > _TRUSTED_SECONDS or waiting.poll(0):
                connection.execute("")
                self._asked_at = now
        except psycopg.Error:
            return False
        return True

    def _atomic(self) -> AbstractContextManager[Any]:
        return self._database.atomic()

    def _new_saver(self) -> PostgresSaver:
        return self._set_up()

    def _explained(self, error: Exception) -> StoreError:
        cause = str(error).partition("\n")[0].replace(self.url, "the URL")
        with suppress(ValueError):
            cause = cause.replace(urlsplit(self.url).password or self.url, "***")
        return StoreError(f"cannot use {self.place}: {one_line(cause)}; check it and the server")
