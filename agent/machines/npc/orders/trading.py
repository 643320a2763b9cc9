"""In a shop, a customer's wish is an order, and "buy" from a customer means that it sells."""

import re

from agent.machines.npc.language.numbers import numbers_in
from agent.machines.npc.orders.mentions import mentioned, other_words
from agent.machines.npc.orders.vocabulary import Vocabulary
from agent.machines.npc.orders.world import names_in

_WISH = r"(?:(?:i will|i'?ll|i want to|i(?: would|'?d) like to|(?:can|could|may) i|let me) )?"
_OF_THE_SPEAKER = re.compile(r"(?:i|ill|id|(?:can|could|may) i|let me)\b", re.I)
_GETS = re.compile(
    rf"{_WISH}(?:buy|purchase|take|get|have|give me)\b|i(?: want| need|(?: would|'?d) like)\b", re.I
)
_OFFERS = re.compile(rf"{_WISH}sell(?: you)?\b(?! (?:me|us)\b)", re.I)
_OWN = re.compile(r"\b(?:my|our|(?:from|off) (?:me|us))\b", re.I)


def for_the_shop(command: str, vocabulary: Vocabulary) -> str:
    """The command from the shop's side, where its goods are traded only one way."""
    if not vocabulary.trades:
        return command
    named, actions = mentioned(command, vocabulary) & vocabulary.wares, vocabulary.world.actions
    ways = {each for each in vocabulary.trades if named & {*names_in((actions or {})[each])}}
    if len(ways) != 1:
        return command
    is_sold = ways <= {*vocabulary.verbs["sell"]}
    found = (_GETS if is_sold else _OFFERS).match(command)
    if not found or (is_sold and _OWN.search(command)):
        return command
    return ("sell me" if is_sold else "buy") + command[found.end() :].removesuffix("?")


def as_an_order(line: str, vocabulary: Vocabulary) -> str:
    """Only for a wish in the first person: "Take a potion" may be a gift to the shopkeeper."""
    return for_the_shop(line, vocabulary) if _OF_THE_SPEAKER.match(line) else line


def is_brief(line: str, vocabulary: Vocabulary) -> bool:
    """Whether it has little but a wish, a number and the goods. More may be why it is no order."""
    return len([each for each in other_words(line, vocabulary) if not numbers_in(each)]) <= 2
