"""What the router sees of a line. After a change here, run `make router`."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from agent.machines.npc.language.text import is_korean, plain
from agent.machines.npc.orders.verbs import first_verb
from agent.machines.npc.orders.vocabulary import Vocabulary, vocabulary_of
from agent.machines.npc.orders.world import World

_MAX_CHARACTERS = 300
_LEAD_IN = re.compile(r"^(?:(?:hey|ok|okay|yo|oh|now|just|please|pls|quick|so|and|then|lol) )+")

# Kinds of word, so that what is learnt of "lift the crate" holds for a verb that was never seen.
_KINDS = {
    "THE": r"an?|the|your|my|our|his|her|their|some|every|both|all|another|those|these|ur",
    "THAT": r"that|this|it",
    "THEM": r"me|him|them|us|em|yourself",
    "I": r"i|he|she|they|we|(?:i|we|they|he|she|it|that|there|you)'\w+|im|ive|its|thats|youre",
    "YOU": r"you|u",
    "IS": r"(?:is|are|was|were|has|had|does|did|ai)(?:n'?t)?|am|been|seems?|looks|feels|sounds",
    "CAN": r"can|could|will|would",
    "WH": r"(?:what|who|where|when|why|how|which|whose)(?:'?s)?"
    r"|뭐.*|무슨|무엇.*|뭘|누구.*|누가|어디.*|언제.*|왜|어떻게|어떤.*|어때.*|얼마.*|몇.*|어느",
    "TELL": r"tell|explain|describe|say|remind|list|recite|summari[sz]e"
    r"|(?:알려|말해|얘기|이야기|설명|가르쳐|대답|소개|말씀).*|궁금.*",
    "UP": r"up|down|off|out|away|back|over|here|there|around|forward|left|right",
    "TO": r"to|in|on|at|with|for|from|into|of|by|behind|under|through",
    "ED": r"\w{2,}[^e]ed",
    "ING": r"\w{2,}ing",
    "S": r"[a-z]{2,}[^su']s",
    "SUBJECT": r"\w+[이가은는]",
    "OBJECT": r"\w+[을를]",
    "TOWARDS": r"\w+로",
}
_KIND = re.compile("|".join(f"(?P<{kind}>{words})" for kind, words in _KINDS.items()))


def features(line: str, vocabulary: Vocabulary | None = None) -> set[str]:
    """English shows an order in its first words, and Korean in its last letters."""
    text = plain(line)[-_MAX_CHARACTERS:]
    words = _words(text)
    joined = f" {' '.join(words)} "
    found = {f"={joined}", *(f"w:{word}" for word in words)}
    found |= {f"w:{one} {other}" for one, other in pairwise(["^", *words, "$"])}
    sizes = (1, 2, 3) if is_korean(text) else (4,)
    found |= {joined[at : at + n] for n in sizes for at in range(len(joined) - n + 1)}
    clauses = [each for each in map(_words, re.split(r"[.,;!?]", text)) if each]
    found |= {*(_korean(words) if is_korean(text) else _english(clauses))}

    # A world's own verbs count as the common ones do.
    vocabularies = [vocabulary_of(World()), *([vocabulary] if vocabulary else [])]
    if any(_has_order_verb(clause, each) for clause in clauses for each in vocabularies):
        found |= {"verb:", f"verb:{is_korean(text)}"}
    if "?" in text[-3:]:
        found |= {"?", f"?{joined[-3:]}"}
    return found


def is_a_query(line: str) -> bool:
    """Whether it asks what, who or how, rather than for a yes or a deed."""
    return "WH" in map(_kind, _words(plain(line)))


def _words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text)


def _kind(word: str) -> str:
    found = _KIND.fullmatch(word)
    return str(found.lastgroup) if found else "X"


def _has_order_verb(clause: list[str], vocabulary: Vocabulary) -> bool:
    return first_verb(list(vocabulary.tokens(" ".join(clause)))) is not None


def _english(clauses: list[list[str]]) -> Iterator[str]:
    for number, clause in enumerate(clauses, 1):
        words = _LEAD_IN.sub("", " ".join(clause)).split()
        kinds = [*map(_kind, words), "$"]
        for size in (1, 2, 3):
            yield f"^{' '.join(words[:size])}"
            yield f"k^{' '.join(kinds[:size])}"
            if number == len(clauses):
                yield f"last^{' '.join(kinds[:size])}"
                yield f"last^{' '.join(words[:size])}"
        yield from (f"k:{kind}" for kind in kinds)
        yield from (f"k:{one} {other}" for one, other in pairwise(kinds))


def _korean(words: list[str]) -> Iterator[str]:
    # By letter, so that 밟았어 and 먹었어 share their past tense.
    letters = unicodedata.normalize("NFD", "".join(words))
    yield from (f"{letters[-size:]}$" for size in range(1, 12))
    yield from (f"e:{letters[-at - 3 : -at]}" for at in range(1, 8))
    yield from (f"f:{each}" for each in letters[-9:] if "\u11a8" <= each <= "\u11ff")
    kinds = [*map(_kind, words[:-1]), *(k for k in map(_kind, words[-1:]) if k in ("WH", "TELL"))]
    yield from (f"k:{kind}" for kind in kinds)
    yield from (f"k:{kind} {letters[-1:]}" for kind in kinds if kind != "X")
    yield f"k${''.join(kinds[-1:])}"
    if "TELL" in map(_kind, words[-4:]):
        yield "k$ tell"
