"""What both databases share: one connection for all threads, and the format check."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

import peewee

from agent.core.errors import StoreError
from agent.store.tables import MIGRATIONS, TABLES, StoreFormat, current_format

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

Statement = tuple[str, Sequence[object]]  # with ? for each value


class Store(ABC):
    place: str  # for messages, so without a password
    is_shared: bool  # whether other people may write to it
    _failures: tuple[type[Exception], ...]

    def __init__(self, database: peewee.Database) -> None:
        self._database = database
        self._in_use = threading.RLock()
        self._saver: BaseCheckpointSaver[Any] | None = None

    @contextmanager
    def transaction(self) -> Iterator[peewee.Database]:
        """Pass the database to each query: the tables are bound to none."""
        with self._connected(), self._atomic():
            yield self._database

    def sql(self, statement: str, *values: object) -> list[Any]:
        """One statement, with ? for each value, and its rows. It joins an open transaction.

        For what runs at each step or poll: building a query takes longer than running it.
        """
        with self._connected():
            cursor = self._database.execute_sql(
                statement.replace("?", self._database.param), values
            )
            return list(cursor.fetchall()) if cursor.description else []

    def all_or_none(self, *statements: Statement) -> None:
        """Writes that do not depend on each other."""
        with self.transaction() if len(statements) > 1 else nullcontext():
            for statement, values in statements:
                self.sql(statement, *values)

    @contextmanager
    def checkpoints(self) -> Iterator["BaseCheckpointSaver[Any]"]:
        with self._connected():
            self._saver = self._saver or self._new_saver()
            yield self._saver

    def close(self) -> None:
        with self._in_use, suppress(*self._failures):
            self._saver = None
            self._database.close()

    @abstractmethod
    def try_lock(self, run_id: str) -> bool:
        """The lock dies with this process."""

    @abstractmethod
    def unlock(self, run_id: str) -> None: ...

    def hold_on(self, run_id: str) -> int | None:
        """For a run that this process has locked. None: another has taken the lock meanwhile.

        The number changes whenever the lock may have been free for a while.
        """
        return 0

    def is_running(self, run_id: str) -> bool:
        """Whether any process holds the run's lock."""
        if is_free := self.try_lock(run_id):
            self.unlock(run_id)
        return not is_free

    def flush(self) -> None:  # noqa: B027
        """Makes what is committed outlast a power cut, where a commit alone does not."""

    def wipe_deleted(self) -> None:  # noqa: B027
        """Leaves no copy of deleted rows in the files, where that can be done."""

    @contextmanager
    def _connected(self) -> Iterator[None]:
        with self._in_use:
            try:
                # Within a transaction, a new connection would commit its second half alone.
                is_idle = not (self._database.is_closed() or self._database.in_transaction())
                if is_idle and not self._is_alive():
                    self.close()
                if self._database.is_closed():
                    self._open()
                yield
            except self._failures as error:
                raise self._explained(error) from error

    def _open(self) -> None:
        try:
            self._connect()
            if self._format() != current_format():
                self._migrate()
        except BaseException:
            self.close()
            raise

    def _format(self) -> int:
        version = StoreFormat.select(StoreFormat.version).scalar(self._database)
        if version not in range(1, current_format() + 1):
            raise StoreError(
                f"{self.place} has format {version}, and this agentsm reads up to "
                f"{current_format()}; upgrade agentsm"
            )
        return int(version)

    def _migrate(self) -> None:
        with self._atomic():
            # The write waits for any other process that is migrating.
            StoreFormat.update(version=StoreFormat.version).execute(self._database)
            for migration in MIGRATIONS[self._format() - 1 :]:
                migration(self._database)
            StoreFormat.update(version=current_format()).execute(self._database)

    @abstractmethod
    def _connect(self) -> None:
        """Creates the store first, if there is none."""

    @abstractmethod
    def _is_alive(self) -> bool: ...

    @abstractmethod
    def _atomic(self) -> AbstractContextManager[Any]: ...

    @abstractmethod
    def _new_saver(self) -> "BaseCheckpointSaver[Any]": ...

    @abstractmethod
    def _explained(self, error: Exception) -> StoreError: ...


def create_tables(database: peewee.Database) -> None:
    for table in TABLES:
        peewee.SchemaManager(table, database).create_all()
    StoreFormat.insert(version=current_format()).execute(database)
