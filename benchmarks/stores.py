"""An empty store of each kind, for the benchmarks that are about the store."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from agent.store import close_stores


def each_store() -> Iterator[str]:
    """Sets each as the store in turn. `.ci/with-postgres` provides the server for PostgreSQL."""
    server = os.environ.get("AGENTSM_TEST_DATABASE_URL")
    for name in ["SQLite", *(["PostgreSQL"] if server else [])]:
        with tempfile.TemporaryDirectory() as data, _database(name != "SQLite" and server) as url:
            os.environ.update(XDG_DATA_HOME=data, AGENTSM_DATABASE_URL=url, AGENTSM_LOG="1")
            try:
                yield name
            finally:
                close_stores()


@contextmanager
def _database(server: str | None) -> Iterator[str]:
    if not server:
        yield ""
        return
    import psycopg

    name = f"bench_{secrets.token_hex(6)}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield f"{server.rpartition('/')[0]}/{name}"
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
