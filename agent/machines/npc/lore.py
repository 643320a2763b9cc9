"""Finds the passages of lore that a line is about."""

import re
import sqlite3
import textwrap
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from agent.machines.npc.character import BookEntry
from agent.machines.npc.language import is_korean, plain

PASSAGE_CHARACTERS = 300
_COMMON = re.compile(
    r"an?|the|i[stnf]?|are|was|were|be|been|do|does|did|ha(?:ve|s|d)|wh(?:at|o|ere|en|y|ich)|how"
    r"|you|your|me|my|we|us|our|he|she|his|her|they|them|their|its|th(?:is|at|ere|ese|ose|en)|here"
    r"|of|to|on|at|by|for|from|with|about|and|or|but|so|not?|yes|can|could|w(?:ill|ould)|tell|know"
    r"|any(?:thing)?|some(?:thing)?|all|much|many|[a-z]|ll|re|ve|don|hello|hi|thanks?"
    r"|[이그저나너뭐왜]|여기|거기|어디|누구|누가|언제|대해|알려|말해|줘|있어|있는|있다|없어|뭐야|아니|우리"
)
_PARTICLE = re.compile(r"(?<=.)(?:에서|에게|으로|이야|[은는이가을를의에도로와과야])$")


def terms(text: str) -> list[str]:
    """A Korean word gives its first syllables, since its endings vary."""
    found: list[str] = []
    for word in re.findall(r"[^\W_]+", plain(text)):
        if is_korean(word):
            stem = _PARTICLE.sub("", word)
            found += [stem, word[:2]] if stem != word[:2] else [stem]
        else:
            found.append(word)
    return [term for term in found if not _COMMON.fullmatch(term)]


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
    """Ranked by BM25, in SQLite's full-text index."""

    def __init__(self, documents: Iterable[str] = ()) -> None:
        self._lock = threading.Lock()
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        self._index.execute(
            "CREATE VIRTUAL TABLE lore USING fts5(terms, passage UNINDEXED, tokenize=porter)"
        )
        passages = dict.fromkeys(each for text in documents for each in passages_of(text))
        rows = ((" ".join(terms(each)), each) for each in passages)
        self._index.executemany("INSERT INTO lore VALUES (?, ?)", rows)

    def about(self, line: str, most: int) -> list[str]:
        query = " OR ".join(f'"{term}"' for term in list(dict.fromkeys(terms(line)))[:50])
        if not query:
            return []
        with self._lock:
            sql = "SELECT passage FROM lore WHERE lore MATCH ? ORDER BY rank LIMIT ?"
            return [passage for (passage,) in self._index.execute(sql, (query, most))]


def called_up(book: Sequence[BookEntry], recent: str) -> list[str]:
    """The entries of a character's own book whose keys were just said."""

    def said(keys: Sequence[str], case_sensitive: bool) -> bool:
        keys = [unicodedata.normalize("NFC", key) for key in keys]
        flags = 0 if case_sensitive else re.IGNORECASE
        return any(
            re.search(rf"(?<!\w){re.escape(key)}(?:e?s)?(?![a-z])", recent, flags) for key in keys
        )

    return [
        entry.content
        for entry in book
        if not entry.constant
        and said(entry.keys, entry.case_sensitive)
        and (not entry.also_keys or said(entry.also_keys, entry.case_sensitive))
    ]
