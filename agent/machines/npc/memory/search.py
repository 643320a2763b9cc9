"""Finds passages by their words, and by their meaning where they have vectors."""

import re
import sqlite3
from collections.abc import Iterable, Sequence

import regex

from agent.machines.npc.language.text import is_korean, plain

# The cosine from which two texts are about the same thing, for the one embedding model there is.
_RELATED = 0.35
_DEPTH = 10  # of each ranking
_COMMON = re.compile(
    r"an?|the|i[stnf]?|are|was|were|be|been|do|does|did|ha(?:ve|s|d)|wh(?:at|o|ere|en|y|ich)|how"
    r"|you|your|me|my|we|us|our|he|she|his|her|they|them|their|its|th(?:is|at|ere|ese|ose|en)|here"
    r"|of|to|on|at|by|for|from|with|about|and|or|but|so|not?|yes|can|could|w(?:ill|ould)|tell|know"
    r"|any(?:thing)?|some(?:thing)?|all|much|many|[a-z]|ll|re|ve|don|hello|hi|thanks?|remember|told"
    r"|[이그저나너내뭐왜]|여기|거기|어디|누구|누가|언제|대해|알려|말해|줘|있어|있는|있다|없어|뭐야|아니|우리|기억나?"
)
_PARTICLE = re.compile(r"(?<=.)(?:에서|에게|으로|이야|[은는이가을를의에도로와과야])$")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")


def terms(text: str) -> list[str]:
    """A Korean word gives its first syllables, since its endings vary."""
    found: list[str] = []
    for word in re.findall(r"[^\W_]+", plain(text)):
        if is_korean(word):
            stem = _PARTICLE.sub("", word)
            found += [stem, word[:2]] if stem != word[:2] else [stem]
        elif _UNSPACED.search(word):
            found += [word[at : at + 2] for at in range(max(1, len(word) - 1))]
        else:
            found.append(word)
    return [term for term in found if not _COMMON.fullmatch(term)]


def index_words(database: sqlite3.Connection, passages: Iterable[tuple[int, str]]) -> None:
    database.execute("DROP TABLE IF EXISTS words")
    database.execute("CREATE VIRTUAL TABLE words USING fts5(terms, content='', tokenize=porter)")
    rows = ((number, " ".join(terms(text))) for number, text in passages)
    database.executemany("INSERT INTO words (rowid, terms) VALUES (?, ?)", rows)


def by_words(database: sqlite3.Connection, line: str) -> list[int]:
    """Ranked by BM25."""
    query = " OR ".join(f'"{term}"' for term in list(dict.fromkeys(terms(line)))[:50])
    sql = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?"
    return [number for (number,) in database.execute(sql, (query, _DEPTH))] if query else []


class Meanings:
    def __init__(self, vectors: dict[int, bytes]) -> None:
        import numpy as np

        self._numbers = list(vectors)
        rows = np.frombuffer(b"".join(vectors.values()), np.int8).reshape(len(vectors), -1)
        self._rows = rows.astype(np.float32)
        self._rows /= np.linalg.norm(self._rows, axis=1, keepdims=True)

    def near(self, vector: bytes) -> list[int]:
        import numpy as np

        wanted = np.frombuffer(vector, np.int8).astype(np.float32)
        cosines = self._rows @ (wanted / np.linalg.norm(wanted))
        return [
            self._numbers[at] for at in (-cosines).argsort()[:_DEPTH] if cosines[at] >= _RELATED
        ]


def fused(*rankings: Sequence[int]) -> list[int]:
    """Reciprocal rank fusion. Of equals, the earlier ranking's comes first."""
    scores: dict[int, float] = {}
    for ranking in rankings:
        for rank, number in enumerate(ranking):
            scores[number] = scores.get(number, 0) + 1 / (2 + rank)
    return sorted(scores, key=lambda number: -scores[number])
