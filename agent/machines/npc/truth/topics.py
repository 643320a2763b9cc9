"""Which facts some words are about, by the words of each fact's name."""

import re
from collections.abc import Iterable
from functools import cache

from agent.machines.npc.language.lexicon import is_filler, lexicon
from agent.machines.npc.language.text import is_korean, plain, words_of
from agent.machines.npc.orders.mentions import named_in
from agent.machines.npc.orders.vocabulary import Vocabulary

_LINKS = ("of", "in", "per", "is", "has", "the", "a")


class Topics:
    """A fact's terms are things, such as "potion", and measures, such as "price"."""

    def __init__(self, facts: Iterable[str], vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._terms = {name: _terms_of_a_name(name) for name in facts}
        self._all = {term for terms in self._terms.values() for term in terms}

    def terms_in(self, text: str) -> set[str]:
        """Those that some fact has. The world's aliases count as their names."""
        text = plain(text)
        names = " ".join(map(words_of, named_in(text, self._vocabulary)))
        found = {_stem(word) for word in re.findall(r"[^\W\d_]+", f"{text} {names}")}
        found |= {term for term in self._all if is_korean(term) and term in text}
        found |= {measure for measure, words in _measures().items() if words.search(text)}
        return found & self._all

    def things_in(self, terms: set[str]) -> set[str]:
        """ "Gold" is no thing here, since prices are given in it."""
        return {t for t in terms if not any(t == m or w.search(t) for m, w in _measures().items())}

    def about(self, near: set[str], far: set[str], *, by_measure: bool = True) -> dict[str, int]:
        """How well each fact fits. If no thing is named, a measure alone may have to do."""
        things = self.things_in(near | far)
        named = [
            name
            for name, terms in self._terms.items()
            if terms & things
            or (terms and terms <= near and not self.things_in(terms))
            or (by_measure and not things and terms & near)
        ]
        terms = self._terms
        return {name: 2 * len(terms[name] & near) + len(terms[name] & far - near) for name in named}

    def asked_about(self, line: str, before: str) -> list[str]:
        """The few that fit best, with the line `before` to fill in what this one leaves out."""
        if not (terms := self.terms_in(line)):
            return []
        scores = self.about(terms, self.terms_in(before))
        best = [name for name, score in scores.items() if score == max(scores.values())]
        return best if len(best) <= 4 else []


def _terms_of_a_name(name: str) -> set[str]:
    words = re.findall(r"[^\W\d_]+", words_of(name))
    measures = lexicon()["measures"]
    return {
        next((m for m, given in measures.items() if word in given["names"].split()), _stem(word))
        for word in words
        if word not in _LINKS and not (is_filler(word) and len(words) > 1)
    }


def _stem(word: str) -> str:
    return re.sub(r"(?<=...)(?:ie?s?|y|(?<=[hosxz])es?|(?<!s)s)$", "", word)


@cache
def _measures() -> dict[str, re.Pattern[str]]:
    """Korean words take endings."""
    patterns = {}
    for measure, given in lexicon()["measures"].items():
        words = [*given["names"].split(), *map(str.strip, given["signs"].split(","))]
        spelt = (each if is_korean(each) else rf"\b{re.escape(each)}s?\b" for each in words)
        patterns[measure] = re.compile("|".join(spelt))
    return patterns
