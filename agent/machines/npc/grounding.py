"""Reads an order as one of the world's actions and targets. When in doubt, it gives none."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agent.machines.npc.clauses import Clauses, clauses_of, without_negation
from agent.machines.npc.language import words_of
from agent.machines.npc.phrases import VerbPhrase, phrases_of
from agent.machines.npc.vocabulary import Token, Vocabulary, is_direction, lexicon


class Order(NamedTuple):
    action: str
    target: str | None


def ground(clauses: Clauses, vocabulary: Vocabulary) -> Order | None:
    """Of several orders in a line, the first. A bare "wait" gives way to one with a target."""
    for phrase in vocabulary.world.examples:
        if _gist(clauses_of(phrase.text)) == _gist(clauses):
            return Order(phrase.action, phrase.target)
    if clauses.is_conditional:
        return None
    orders = [*_orders(clauses.asked, vocabulary), *_direction(clauses.asked, vocabulary)]
    orders = [each for each in orders if not is_ruled_out(each, clauses, vocabulary)]
    return next((each for each in orders if each.target), orders[0] if orders else None)


def is_ruled_out(order: Order, clauses: Clauses, vocabulary: Vocabulary) -> bool:
    for clause in clauses.ruled_out:
        tokens = list(vocabulary.tokens(without_negation(clause)))
        actions = {name for token in tokens for name in token.actions}
        targets = {name for token in tokens for name in token.targets}
        has_other_words = any(not (t.actions or t.targets or t.is_filler) for t in tokens)
        same_action = order.action in actions or (not actions and not has_other_words)
        if same_action and (
            order.target in targets or (actions and not targets and not has_other_words)
        ):
            return True
    return False


def _gist(clauses: Clauses) -> tuple[list[str], list[str]]:
    words = " ".join(clauses.asked).split()
    content = [word for word in words if word not in ("please", "the", "a", "좀", "제발")]
    return content, clauses.ruled_out


def _orders(clauses: Sequence[str], vocabulary: Vocabulary) -> Iterator[Order]:
    earlier: list[Token] = []  # for "there's a wolf, attack it"
    for clause in clauses:
        tokens = list(vocabulary.tokens(clause))
        for phrase in phrases_of(tokens):
            before = earlier + tokens[: tokens.index(phrase.verb)]
            found = {o for a in phrase.verb.actions for o in _fits(a, phrase, before, vocabulary)}
            if len(found) == 1:
                yield found.pop()
        earlier += tokens


def _fits(
    action: str, phrase: VerbPhrase, before: list[Token], vocabulary: Vocabulary
) -> list[Order]:
    allowed = (vocabulary.world.actions or {})[action]
    objects = [each for each in phrase.objects if not each.is_filler]
    if not allowed:
        return [] if objects else [Order(action, None)]
    named = [target for each in phrase.objects for target in each.targets if target in allowed]
    if not named and objects:
        # "The red one" names red_tile, since it says nothing else.
        said = {each.text for each in objects}
        named = [target for target in allowed if said < set(words_of(target).split()[:-1]) | {""}]
    elif not named:
        mentioned = [each for each in before if each.targets and not each.is_filler]
        named = [target for each in mentioned for target in each.targets if target in allowed]
        if len(allowed) == 1 and all(
            t.is_filler or t.actions or _is_speaker(allowed[0]) for t in before
        ):
            named = allowed
    return [Order(action, target) for target in named]


def _is_speaker(target: str) -> bool:
    return words_of(target) in lexicon()["speaker"]


def _direction(clauses: Sequence[str], vocabulary: Vocabulary) -> set[Order]:
    """A direction with nothing else is an order to go there. "Right, bake a cake" is none."""
    named = [
        token
        for token in vocabulary.tokens(" ".join(clauses))
        if not token.is_filler or _points_somewhere(token)
    ]
    if not all(map(_points_somewhere, named)):
        return set()
    found = {
        Order(action, target)
        for token in named
        for action, allowed in (vocabulary.world.actions or {}).items()
        for target in token.targets
        if target in allowed
    }
    found = {each for each in found if each.action in vocabulary.verbs.get("go", ())} or found
    return found if len(found) == 1 else set()


def _points_somewhere(token: Token) -> bool:
    return any(is_direction(words_of(target)) for target in token.targets)
