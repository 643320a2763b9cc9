"""Sums an order up in about two words, in the player's language."""

import re

from agent.machines.npc import korean
from agent.machines.npc.clauses import Clauses, without_negation
from agent.machines.npc.grounding import Order
from agent.machines.npc.language import Language, is_korean, words_of
from agent.machines.npc.phrases import phrases_of
from agent.machines.npc.vocabulary import Token, Vocabulary, is_direction, lexicon, vocabulary_of
from agent.machines.npc.world import World

_MOVE: dict[Language, str] = {"en": "move", "ko": "이동"}


def summary_of(order: Order, language: Language) -> str:
    if order.target is None:
        return order.action
    if language == "en":
        return f"{order.action} {order.target}"
    target = korean.towards(order.target) if order.action == _MOVE["ko"] else order.target
    return f"{target} {order.action}"


def in_words(order: Order, clauses: Clauses, vocabulary: Vocabulary, language: Language) -> Order:
    """A declared order, in words of the player's language."""
    target = order.target and words_of(order.target)
    if language == "en":
        return Order(words_of(order.action), "me" if target in lexicon()["speaker"] else target)
    tokens = [token for clause in clauses.asked for token in vocabulary.tokens(clause)]
    said = [token.noun for token in tokens if order.target in token.targets]
    nouns = [alias for alias, names in vocabulary.nouns.items() if order.target in names]
    verbs = [a for a, names in vocabulary.verbs.items() if order.action in names and is_korean(a)]
    common = [group for group in lexicon()["verbs"] if words_of(order.action) in group]
    verb = _in_korean(common[0] if common else verbs) or words_of(order.action)
    noun = None if target in lexicon()["speaker"] else _in_korean(said + nouns) or target
    return Order(korean.nominal(verb), noun)


def _in_korean(aliases: list[str]) -> str | None:
    return next(filter(is_korean, aliases), None)


def free_order(clauses: Clauses, language: Language) -> tuple[Order, bool]:
    """An order's verb and object as free text, and whether the verb is a known one."""
    texts = clauses.asked if is_asking(clauses) else list(map(without_negation, clauses.ruled_out))
    vocabulary = vocabulary_of(World())
    tokens = [list(vocabulary.tokens(text)) for text in texts]
    known = [
        _known(phrase.verb, phrase.objects, language)
        for each in tokens
        for phrase in phrases_of(each)
    ]
    if known:
        return next((each for each in known if each.target), known[0]), True
    last = next((each for each in tokens[::-1] if any(not t.is_filler for t in each)), [])
    words = [token.text for token in last if not token.is_filler]
    if len(words) == 1 and is_direction(_bare(words[0])):
        return Order(_MOVE[language], _bare(words[0])), True
    if not words:
        return Order(" ".join(" ".join(texts).split()[:2]) or "…", None), False
    if language == "ko":
        verb = re.sub(r"(?<=.)(?:줘|줄래|주세요|봐)요?$", "", words[-1])
        return Order(verb, _bare(words[-2]) if len(words) > 1 else None), False
    return Order(words[0], words[1] if len(words) > 1 else None), False


def is_asking(clauses: Clauses) -> bool:
    """False if the line only rules things out."""
    tokens = vocabulary_of(World()).tokens(" ".join(clauses.asked))
    return not clauses.ruled_out or any(not token.is_filler for token in tokens)


def as_prohibition(summary: str, language: Language) -> str:
    return f"{summary} 금지" if language == "ko" else f"don't {summary}"


def _known(verb: Token, objects: list[Token], language: Language) -> Order:
    words = [each.text for each in objects]
    if language == "en":
        action = _MOVE["en"] if verb.actions[0] == _MOVE["en"] else verb.verb
        return Order(action, " ".join(words[:2]) or None)
    group = next(group for group in lexicon()["verbs"] if group[0] == verb.actions[0])
    target = " ".join([*words[-2:-1], *map(_bare, words[-1:])])
    return Order(korean.nominal(_in_korean(group) or verb.verb), target or None)


def _bare(word: str) -> str:
    return re.sub(r"(?<=.)(?:으로|에게|한테|[을를은는에]|(?<![통미난화])로)요?$", "", word)
