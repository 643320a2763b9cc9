import gc
import io
import os
import secrets
import sys
from dataclasses import dataclass
from functools import cache

import pytest
import typer
from hypothesis import settings

from agent.cli.main import run
from agent.store import close_stores
from tests.scripted import UNKNOWN_PROMPTS, ScriptedServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# As in the command's own `main`: the libraries' many objects make each collection slow.
gc.set_threshold(100_000, 50, 100)
# Typer would build every command again for each call, which takes longer than most commands.
typer.main.get_command = cache(typer.main.get_command)


@pytest.fixture(autouse=True)
def isolated(request, monkeypatch, tmp_path, tmp_path_factory):
    """No test sees the developer's keys, settings or cache, or reaches the real hub."""
    for name in list(os.environ):
        ours = name.startswith(("AGENTSM_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_"))
        if ours and not name.startswith("AGENTSM_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
    monkeypatch.chdir(tmp_path)
    if not request.node.get_closest_marker("smoke"):
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setattr("agent.models.embeddings.is_installed", lambda: False)
        monkeypatch.setattr("agent.models.downloads.obtain", _no_embedded_model)
    UNKNOWN_PROMPTS.clear()
    yield
    close_stores()
    assert not UNKNOWN_PROMPTS, "add this prompt's template to tests/scripted.py"


def _no_embedded_model(*_, **__):
    pytest.fail("this test must not need the embedded model")


@pytest.fixture
def server(monkeypatch):
    """A scripted OpenAI-compatible server, set as the model."""
    with ScriptedServer() as scripted:
        monkeypatch.setenv("AGENTSM_BASE_URL", scripted.url)
        monkeypatch.setenv("AGENTSM_MODEL", "scripted")
        yield scripted


@pytest.fixture
def waits(monkeypatch):
    """Records each backoff in place of sleeping."""
    waited = []
    monkeypatch.setattr("agent.core.budget.Budget.sleep", lambda _, s: waited.append(s))
    return waited


@dataclass
class Done:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsysbinary, monkeypatch):
    """Runs the command line in this process."""

    def cli(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        code = run([str(each) for each in arguments])
        close_stores()
        captured = capsysbinary.readouterr()
        return Done(code, captured.out.decode(errors="surrogateescape"), captured.err.decode())

    return cli


@pytest.fixture
def postgres(monkeypatch):
    """A new database, set as the store. `.ci/with-postgres` provides the server."""
    server_url = os.environ.get("AGENTSM_TEST_DATABASE_URL")
    if not server_url:
        pytest.skip("needs PostgreSQL; run `.ci/with-postgres make test`")
    import psycopg

    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        url = f"{server_url.rpartition('/')[0]}/{name}"
        monkeypatch.setenv("AGENTSM_DATABASE_URL", url)
        yield url
        close_stores()
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def each_store(request):
    if request.param == "postgres":
        request.getfixturevalue("postgres")
    return request.param
