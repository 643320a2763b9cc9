"""Finds a piece of text as whole words, whatever its case, line breaks and Unicode form."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Set

from agent.data.documents.values.places import Place

# Other scripts join their words, or add endings to them, so each of their letters stands alone.
_LETTER = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f\u1e00-\u1fff\ufb00-\ufb06"
_UNSEEN = "\u00ad\u200b-\u200f\u2060\ufeff"
# A line break in a quoted mail brings a >, and one in an address stands for a comma.
_TOKEN = re.compile(rf"[{_LETTER}][{_LETTER}{_UNSEEN}]*|\d+(?:\.\d+|,\d{{2,}})*|[^\s,>{_UNSEEN}]")
_ID = re.compile(r"[0-9A-Za-z]+(?:[-/_][0-9A-Za-z]+)*")
_DROP_UNSEEN = re.compile(f"[{_UNSEEN}]")


class Words:
    def __init__(self, text: str, edges: Set[int], tick: Callable[[], object]) -> None:
        """`edges` are where a value starts or ends inside a word, as the date in 03/04/25-SUN."""
        self._text, self._edges = text, edges
        self._tokens: list[str] = []
        self._spans: list[tuple[int, int]] = []
        self._index: dict[str, list[int]] = defaultdict(list)
        for found in _TOKEN.finditer(text):
            tick()
            self._index[token := _folded(found[0])].append(len(self._tokens))
            self._tokens.append(token)
            self._spans.append(found.span())

    def find(self, text: str) -> Iterator[Place]:
        if not (tokens := [_folded(each) for each in _TOKEN.findall(text)]):
            return
        rarest = min(range(len(tokens)), key=lambda n: len(self._index.get(tokens[n], ())))
        for at in self._index.get(tokens[rarest], ()):
            if at >= rarest and self._tokens[at - rarest : at - rarest + len(tokens)] == tokens:
                start, end = (
                    self._spans[at - rarest][0],
                    self._spans[at - rarest + len(tokens) - 1][1],
                )
                if not (self._cuts_an_id(start) or self._cuts_an_id(end)):
                    yield Place(start, end)

    def _cuts_an_id(self, at: int) -> bool:
        if at in self._edges or re.match(r"\d+\.\d", self._text[at : at + 20]):  # v1.2 or RM9.50
            return False
        return any(
            each.start() < at < each.end() and re.search(r"\d", each[0])
            for each in _ID.finditer(self._text, max(0, at - 40), at + 40)
        )


def _folded(token: str) -> str:
    if token.isascii():
        return token.lower()
    return unicodedata.normalize("NFKC", _DROP_UNSEEN.sub("", token)).casefold()
