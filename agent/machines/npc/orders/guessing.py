"""A second look at a line, with the world's actions in sight. What it finds is only offered.

Shown the actions, a small model sees through far more ways to put an order, but also takes talk
about them for one.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby

from agent.core.structured_output import ask_label
from agent.machines.npc.language.text import words_of
from agent.machines.npc.orders import references
from agent.machines.npc.orders.matching import label_of
from agent.machines.npc.orders.mentions import glossary, other_names
from agent.machines.npc.orders.parameters import as_said, with_values
from agent.machines.npc.orders.vocabulary import Vocabulary
from agent.machines.npc.orders.world import Order, names_in
from agent.machines.npc.state import NpcContext, Turn

_LIKELY = 0.8  # a probability, set on the inn, the post and the shop in benchmarks/data
_MOST_ORDERS = 150  # more would crowd a small context
_OTHERS = ("talk", "other")


def guess(line: str, history: Sequence[Turn], context: NpcContext) -> Order | None:
    vocabulary = context.vocabulary
    orders = _every_order(vocabulary) if context.strategy.guesses else {}
    if not 0 < len(orders) <= _MOST_ORDERS:
        return None
    named = references.things_meant(line, history, vocabulary)
    allowed = [label for label, order in orders.items() if order.target in named] or [*orders]
    before = [turn["text"] for turn in history[-1:] if not references.things_in(line, vocabulary)]
    said = " ".join([*before, line])
    hints = glossary(said, vocabulary) | other_names(said, vocabulary)
    # All are shown, since with only those that fit the line the model mostly answers "talk".
    values = {"tasks": _by_action(orders.values()), "before": before, "text": line}
    label, probability = ask_label(
        context, "npc/guess_order", values | {"glossary": hints}, [*allowed, *_OTHERS]
    )
    if label not in allowed or probability < _LIKELY:
        return None
    return as_said(orders[label], line, vocabulary)[0]


def _by_action(orders: Iterable[Order]) -> dict[str, list[str]]:
    return {
        words_of(action): [words_of(each.target) for each in some if each.target]
        for action, some in groupby(orders, lambda order: order.action)
    }


def _every_order(vocabulary: Vocabulary) -> dict[str, Order]:
    """By their labels, those that need no more than a target and numbers."""
    world, orders = vocabulary.world, list[Order]()
    for action, signature in (world.actions or {}).items():
        names = names_in(signature)
        if not isinstance(signature, dict):
            targets: list[str | None] = [*names] or [None]
            orders += [Order(action=action, target=target) for target in targets]
        elif len(others := [*signature.keys() - world.numbers_of(action).keys()]) == 1:
            orders += [with_values(action, {others[0]: name}, vocabulary) for name in names]
    labelled = {label_of(order.action, order.target): order for order in orders}
    return {label: order for label, order in labelled.items() if label not in _OTHERS}
