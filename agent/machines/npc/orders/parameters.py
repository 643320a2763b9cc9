"""An action's parameters: read with no model where that is sure, and held to what was said."""

import re
from collections.abc import Sequence
from decimal import Decimal

from agent.machines.npc.language.lexicon import is_filler, is_speaker, listed
from agent.machines.npc.language.numbers import COUNTERS, numbers_in
from agent.machines.npc.language.text import plain, words_of
from agent.machines.npc.orders.mentions import mentioned
from agent.machines.npc.orders.vocabulary import Token, Vocabulary
from agent.machines.npc.orders.world import COUNT, Order

_LINKS = ("a", "an", "the", "some", "of", "my", "your", "me", "us")
_ONE = re.compile(r"\b(?:an?|another) (?!few|lot|little|bit)(?=((?:(?!of\b)[\w']+ ?){1,3}))")
_THE = re.compile(r"\b(?:the|this|that|your|my) (?=((?:(?!of\b)[\w']+ ?){1,3}))")


def read_parameters(action: str, tokens: Sequence[Token], vocabulary: Vocabulary) -> Order | None:
    """From the words beside the verb, if each of them fits just one. Its number may be missing."""
    world = vocabulary.world
    signature, numbers = (world.actions or {})[action], [*world.numbers_of(action)]
    assert isinstance(signature, dict)
    lists = {name: kind for name, kind in signature.items() if isinstance(kind, list)}
    if len(numbers) > 1 or len(lists) + len(numbers) < len(signature):
        return None
    given: dict[str, str | int | float | bool] = {}
    others: list[str] = []
    for token in tokens:
        fitting = [(n, t) for n, names in lists.items() for t in token.targets if t in names]
        if not fitting:
            others.append(token.text)
            continue
        name, value = fitting[0]
        is_receiver = name != next(iter(lists))
        allowed = ("", "을", "를", "만", "도", *(("에게", "한테") if is_receiver else ()))
        if len(fitting) > 1 or name in given or token.particle not in allowed:
            return None
        if is_receiver and others[-1:] == ["to"]:
            others.pop()
        elif is_receiver and others[-2:] == ["to", "the"]:
            del others[-2:]
        given[name] = value
    if given.keys() != lists.keys():
        return None
    rest, said = " ".join(others), " ".join(each.text for each in tokens)
    if numbers and (found := numbers_in(rest)):
        given[numbers[0]] = as_number(found[0].value)
        after = re.sub(rf"^ ?(?:{COUNTERS})?[만을를]?(?!\w)", " ", rest[found[0].end :])
        rest = rest[: found[0].start] + after
    if not all(word in _LINKS or words_of(word) in numbers for word in rest.split()):
        return None
    order = with_values(action, given, vocabulary)
    if numbers and numbers[0] not in given and _counts_one(order, said, _ONE, vocabulary):
        return with_values(action, given | {numbers[0]: 1}, vocabulary)
    return (
        None if _counts_one(order, said, _THE, vocabulary) and world.missing_from(order) else order
    )


def with_values(
    action: str, given: dict[str, str | int | float | bool], vocabulary: Vocabulary
) -> Order:
    """In the order that the world declares them."""
    signature = (vocabulary.world.actions or {})[action]
    assert isinstance(signature, dict)
    names = (str(given[name]) for name, kind in signature.items() if isinstance(kind, list))
    parameters = {name: given[name] for name in signature if name in given}
    return Order(action=action, target=next(names, None), parameters=parameters)


def as_number(value: Decimal) -> int | float:
    return int(value) if value == int(value) else float(value)


def as_said(order: Order, line: str, vocabulary: Vocabulary) -> tuple[Order, bool]:
    """With the player's own numbers in place of the model's, and whether they are sure.

    A model drops a minus sign, and turns "some" into 5. A number that nobody said is left out.
    """
    said = [as_number(each.value) for each in numbers_in(line)]
    if not (numbers := vocabulary.world.numbers_of(order.action)):
        wild = [each for each in said if isinstance(each, int) and COUNT.fault_in(each)]
        is_count = wild and len(said) == 1
        return order.model_copy(update={"count": wild[0]}) if is_count else order, True
    given, is_sure = dict(order.parameters or {}), True
    for name in numbers:
        value = given.pop(name, None)
        if same := [each for each in said if value in (each, -each)]:
            given[name] = value if value in same else same[0]
        elif len(numbers) > 1:
            continue
        elif value in (None, 1) and _counts_one(order, line, _ONE, vocabulary):
            given[name] = 1
        elif len(said) == 1:
            given[name], is_sure = said[0], False
        elif not said and _may_be_one(order, line, vocabulary):
            given[name], is_sure = 1, False
    return with_values(order.action, given, vocabulary), is_sure


def _counts_one(order: Order, line: str, article: re.Pattern[str], vocabulary: Vocabulary) -> bool:
    """As "a potion" does for an `amount`, and "a coin" for `coins`. "Pay a guard" does not."""
    name = words_of(next(iter(vocabulary.world.numbers_of(order.action)), ""))
    for found in article.finditer(plain(line)):
        singular = " ".join(word for word in found[1].split() if not re.search(r"[^s]s$", word))
        is_the_thing = name in listed("amount") and order.target in mentioned(singular, vocabulary)
        if is_the_thing or name.removesuffix("s") in singular.split():
            return True
    return False


def _may_be_one(order: Order, line: str, vocabulary: Vocabulary) -> bool:
    """As "the potion" and "a bowl of stew" may be, and "a bundle of arrows" is not."""
    plurals = " ".join(re.findall(r"\w+[^s\W]s\b", plain(line)))
    is_a_portion = _ONE.search(plain(line)) and order.target not in mentioned(plurals, vocabulary)
    name = words_of(next(iter(vocabulary.world.numbers_of(order.action))))
    return bool(is_a_portion and name in listed("amount")) or _counts_one(
        order, line, _THE, vocabulary
    )


def with_the_answer(order: Order, line: str, vocabulary: Vocabulary) -> Order | None:
    """For the line after "How many?", if it is a number and little else."""
    missing, found = vocabulary.world.missing_from(order), numbers_in(line)
    if len(found) != 1 or not missing:
        return None
    after = re.sub(rf"^ ?(?:{COUNTERS})?[만요]*(?!\w)", " ", line[found[0].end :])
    given = order.parameters or {}
    for token in vocabulary.tokens(plain(line[: found[0].start] + after)):
        is_its_own = order.action in token.actions or any(
            t in given.values() for t in token.targets
        )
        if not (
            is_its_own or is_filler(token.text) or is_speaker(token.text) or token.text == "of"
        ):
            return None
    return with_values(order.action, given | {missing[0]: as_number(found[0].value)}, vocabulary)
