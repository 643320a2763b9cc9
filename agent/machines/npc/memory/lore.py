"""Finds the passages of lore that a line is about."""

import hashlib
import os
import re
import shlex
import sqlite3
import textwrap
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from agent.core.events import Emit, event, warning
from agent.core.paths import cache_folder
from agent.core.protocols import Embedder
from agent.machines.npc.memory.search import Meanings, by_words, fused, index_words

PASSAGE_CHARACTERS = 300
EMBEDDED_UNASKED = 1000  # passages
_BATCH = 32
_VERSION = "1"  # raise it when passages are cut or indexed in another way
_TABLES = """
CREATE TABLE IF NOT EXISTS source (digest TEXT);
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT, vector BLOB);
"""


def passages_of(document: str) -> Iterator[str]:
    """Paragraphs, cut between sentences, each under its heading."""
    heading = ""
    document = re.sub(r"(?s)\A---\n.*?\n---\n|<!--.*?-->", "", document)
    for block in re.split(r"\n\s*\n|^(#+ .*)$|\n(?=\s*[-*] )", document, flags=re.MULTILINE):
        text = " ".join((block or "").split())
        if text.startswith("#"):
            heading = text.strip("# ")[:80] + ": "
            continue
        passage = ""
        for sentence in re.split(r"(?<=[.!?]) ", text.lstrip("-* ")):
            for piece in textwrap.wrap(sentence, PASSAGE_CHARACTERS):
                if passage and len(passage) + len(piece) > PASSAGE_CHARACTERS:
                    yield heading + passage
                    passage = ""
                passage = f"{passage} {piece}".strip()
        if passage:
            yield heading + passage


class Lore:
    """Its index is kept in the cache, and built again when the files change."""

    def __init__(self, place: Path, documents: Sequence[str]) -> None:
        self._place, self._documents = place, documents
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._meanings: Meanings | None = None
        self._has_vectors: bool | None = None  # None: not looked at yet

    def about(self, line: str, most: int, embedder: Embedder | None, emit: Emit) -> list[str]:
        self.prepare(embedder, emit)
        vectors = embedder.embed([line]) if embedder and self._meanings else []
        with self._lock:
            assert self._database
            near = self._meanings.near(vectors[0]) if self._meanings and vectors else []
            best = fused(near, by_words(self._database, line))[:most]
            sql = "SELECT text FROM passages WHERE id = ?"
            return [text for each in best for (text,) in self._database.execute(sql, (each,))]

    def prepare(self, embedder: Embedder | None, emit: Emit, *, whole: bool = False) -> bool:
        """Whether it can be searched by meaning. Without `whole`, a long job is not begun."""
        with self._lock:
            database = self._database = self._database or self._open()
            if embedder is None or (self._has_vectors is not None and not whole):
                return bool(self._has_vectors)
            sql = "SELECT id, text FROM passages WHERE vector IS NULL ORDER BY length(text)"
            missing = database.execute(sql).fetchall()
            if len(missing) > EMBEDDED_UNASKED and not whole:
                self._has_vectors = False
                command = f"agentsm npc --lore {shlex.quote(str(self._place))} --index"
                emit(warning(f"lore is searched by words alone, until you run `{command}`"))
                return False
            for start in range(0, len(missing), _BATCH):
                numbers, texts = zip(*missing[start : start + _BATCH], strict=True)
                if not (vectors := embedder.embed(texts)):
                    return False
                with database:
                    rows = zip(vectors, numbers, strict=True)
                    database.executemany("UPDATE passages SET vector = ? WHERE id = ?", rows)
                done = start + len(numbers)
                emit(event("progress", task="indexing lore", done=done, total=len(missing)))
            stored = dict(database.execute("SELECT id, vector FROM passages"))
            self._has_vectors, self._meanings = True, Meanings(stored) if stored else None
            return True

    def _open(self) -> sqlite3.Connection:
        name = hashlib.sha256(os.fsencode(self._place.resolve())).hexdigest()[:32]
        path = cache_folder() / "lore" / f"{name}.sqlite3"
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            return self._current(path)
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                path.unlink(missing_ok=True)
            return self._current(":memory:")

    def _current(self, path: Path | str) -> sqlite3.Connection:
        """Passages that have not changed keep their vectors."""
        digest = hashlib.sha256("\0".join([_VERSION, *self._documents]).encode()).hexdigest()
        database = sqlite3.connect(path, timeout=60, check_same_thread=False)
        database.executescript(_TABLES)
        if database.execute("SELECT digest FROM source").fetchone() == (digest,):
            return database
        passages = dict.fromkeys(each for text in self._documents for each in passages_of(text))
        with database:
            database.execute("BEGIN IMMEDIATE")
            stored = dict(database.execute("SELECT text, id FROM passages"))
            gone = [(number,) for text, number in stored.items() if text not in passages]
            database.executemany("DELETE FROM passages WHERE id = ?", gone)
            new = [(text,) for text in passages if text not in stored]
            database.executemany("INSERT INTO passages (text) VALUES (?)", new)
            index_words(database, database.execute("SELECT id, text FROM passages").fetchall())
            database.execute("REPLACE INTO source (rowid, digest) VALUES (1, ?)", (digest,))
        return database
