"""Which of a world's names a text mentions, typos included. It only hints; it decides nothing."""

import unicodedata
from difflib import get_close_matches
from functools import lru_cache

from agent.machines.npc.language import korean
from agent.machines.npc.language.text import is_korean, plain, words_of
from agent.machines.npc.orders.vocabulary import Token, Vocabulary, vocabulary_of
from agent.machines.npc.orders.world import World

_NEAR = 0.75
_MAX_GUESSES = 12  # each compares a word with every alias


def mentioned(text: str, vocabulary: Vocabulary) -> set[str]:
    return {name for token in _tokens(text, vocabulary) for name in token.targets}


def named_in(text: str, vocabulary: Vocabulary) -> set[str]:
    """Actions too."""
    return {name for token in _tokens(text, vocabulary) for name in token.targets + token.actions}


def other_words(text: str, vocabulary: Vocabulary) -> list[str]:
    """Those that could be a thing under another name."""
    return [
        t.text for t in _tokens(text, vocabulary) if not (t.actions or t.targets or t.is_filler)
    ]


def has_a_verb(text: str, vocabulary: Vocabulary) -> bool:
    return any(each.actions for each in _with_common_verbs(text, vocabulary))


def glossary(text: str, vocabulary: Vocabulary) -> dict[str, str]:
    """The English for the words that a small model may not know."""
    found: dict[str, str] = {}
    for token in _with_common_verbs(text, vocabulary):
        names = token.actions or token.targets
        if names and not token.text.isascii() and not token.is_filler:
            found.setdefault(token.text, words_of(names[0]))
    return found


def other_names(text: str, vocabulary: Vocabulary) -> dict[str, str]:
    """The world's name for each thing that the text calls otherwise."""
    names = {
        token.text: words_of(token.targets[0])
        for token in _tokens(text, vocabulary)
        if token.targets and not token.is_filler
    }
    return {word: name for word, name in names.items() if name not in word}


def _with_common_verbs(text: str, vocabulary: Vocabulary) -> list[Token]:
    return [*_tokens(text, vocabulary), *vocabulary_of(World()).tokens(plain(text))]


def _tokens(text: str, vocabulary: Vocabulary) -> list[Token]:
    tokens, spellings = list(vocabulary.tokens(plain(text))), _spellings(vocabulary)
    common = {t.text for t in vocabulary_of(World()).tokens(plain(text)) if t.actions}
    unknown = [
        at
        for at, token in enumerate(tokens)
        if not (token.actions or token.targets or token.is_filler or token.text in common)
    ]
    for at in unknown[:_MAX_GUESSES]:
        word = tokens[at].text
        for near in get_close_matches(_sounds(word), spellings, 1, _NEAR):
            tokens[at] = Token(word, spellings[near].actions, spellings[near].targets)
    return tokens


@lru_cache(64)
def _spellings(vocabulary: Vocabulary) -> dict[str, Token]:
    found = {alias: Token(alias, targets=names) for alias, names in vocabulary.nouns.items()}
    for alias, names in vocabulary.verbs.items():
        forms = [alias]
        if is_korean(alias[-2:-1]) and alias.endswith("다"):
            spoken = korean.infinitive(alias[:-1])
            # Players also conjugate an irregular verb as a regular one.
            forms = [spoken, f"{spoken}줘", f"{alias[:-1]}어"]
        for form in forms:
            found.setdefault(form, Token(alias, actions=names))
    # One changed letter makes a short word another word.
    return {sounds: each for form, each in found.items() if len(sounds := _sounds(form)) > 3}


def _sounds(word: str) -> str:
    """Korean by its letters, so that a word spelt by ear (여러 for 열어) is the same."""
    letters = unicodedata.normalize("NFD", word.replace(" ", "")).replace("\u110b", "")
    return "".join(map(_as_initial, letters))


def _as_initial(letter: str) -> str:
    try:
        return unicodedata.lookup(unicodedata.name(letter).replace("JONGSEONG", "CHOSEONG"))
    except (KeyError, ValueError):
        return letter
