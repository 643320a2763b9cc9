"""The database that keeps what outlives a run, and its format version."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import peewee

from agent.core.errors import StoreError
from agent.core.settings import store_file
from agent.core.text import one_line
from agent.runs.tables import FORMAT, TABLES, StoreFormat

_LOCK_SECONDS = 60


@contextmanager
def transaction() -> Iterator[peewee.Database]:
    """Pass the database to each query: the tables are bound to none. Raises StoreError."""
    path = store_file()
    database = peewee.SqliteDatabase(
        str(path), timeout=_LOCK_SECONDS, pragmas={"secure_delete": 1, "synchronous": "normal"}
    )
    try:
        if not path.exists():
            _create(path)
        # Taking the write lock at once waits its turn. Asking for it later can fail outright.
        with database.atomic("IMMEDIATE"):
            _check_format(database, path)
            yield database
    except (peewee.PeeweeException, sqlite3.Error, OSError) as error:
        cause = one_line(getattr(error, "strerror", None) or str(error))
        raise StoreError(f"cannot use {path}: {cause}; repair it, or move it away") from error
    finally:
        database.close()


def _create(path: Path) -> None:
    """Made aside and then linked, so that nobody ever sees it half made."""
    import tempfile

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".new-") as new:
        database = peewee.SqliteDatabase(new.name, pragmas={"journal_mode": "wal"})
        with database.connection_context(), database.atomic():
            for table in TABLES:
                peewee.SchemaManager(table, database).create_all()
            StoreFormat.insert(version=FORMAT).execute(database)
        with suppress(FileExistsError):
            os.link(new.name, path)


def _check_format(database: peewee.Database, path: Path) -> None:
    version = StoreFormat.select(StoreFormat.version).scalar(database)
    if version != FORMAT:
        raise StoreError(
            f"{path} has format {version}, and this agentsm reads {FORMAT}; upgrade agentsm"
        )
