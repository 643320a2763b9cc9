"""A second look at a line, with the world's actions in sight. What it finds is only offered.

Shown the actions, a small model sees through far more ways to put an order, but also takes talk
about them for one.
"""

from collections.abc import Sequence

from agent.core.structured_output import ask_label
from agent.machines.npc.language.text import words_of
from agent.machines.npc.orders import references
from agent.machines.npc.orders.mentions import glossary, other_names
from agent.machines.npc.orders.parameters import as_said, with_values
from agent.machines.npc.orders.vocabulary import Vocabulary
from agent.machines.npc.orders.world import Order, names_in
from agent.machines.npc.state import NpcContext, Turn

_LIKELY = 0.8  # a probability, set on the inn, the post and the shop in benchmarks/data
_MOST_ORDERS = 40
_OTHERS = ("talk", "other")


def guess(line: str, history: Sequence[Turn], context: NpcContext) -> Order | None:
    vocabulary = context.vocabulary
    if not context.strategy.guesses:
        return None
    every, named = _every_order(vocabulary), references.things_in(line, vocabulary)
    before = [turn["text"] for turn in ([] if named else history[-1:])]
    orders = {label: order for label, order in every.items() if order.target in named or not named}
    if not 0 < len(orders) <= _MOST_ORDERS:
        return None
    said = " ".join([*before, line])
    hints = glossary(said, vocabulary) | other_names(said, vocabulary)
    values = {"tasks": [*orders], "before": before, "text": line, "glossary": hints}
    label, probability = ask_label(context, "npc/guess_order", values, [*orders, *_OTHERS])
    if label not in orders or probability < _LIKELY:
        return None
    return as_said(orders[label], line, vocabulary)[0]


def _every_order(vocabulary: Vocabulary) -> dict[str, Order]:
    """By their labels, those that need no more than a target and numbers."""
    world, orders = vocabulary.world, list[Order]()
    for action, signature in (world.actions or {}).items():
        names = names_in(signature)
        if not isinstance(signature, dict):
            orders += [Order(action=action, target=name) for name in names] or [
                Order(action=action)
            ]
        elif len(others := [*signature.keys() - world.numbers_of(action).keys()]) == 1:
            orders += [with_values(action, {others[0]: name}, vocabulary) for name in names]
    labelled = {" ".join(map(words_of, filter(None, (o.action, o.target)))): o for o in orders}
    return {label: order for label, order in labelled.items() if label not in _OTHERS}
