"""Which of a line's orders the character carries out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from agent.machines.npc.orders.world import COUNT, Bounds, Order, World
from agent.machines.npc.will.conditions import as_text, names_read
from agent.machines.npc.will.rules import Rule


class Refusal(NamedTuple):
    order: Order
    reason: str
    rule: Rule | None = None
    bounds: Bounds | None = None  # those that a number was outside

    def to_dict(self) -> dict[str, Any]:
        return self.order.to_dict() | {"reason": self.reason}


class Decision(NamedTuple):
    now: Sequence[Order] = ()
    later: Sequence[Order] = ()  # they depend on facts that the orders before them may change
    refusal: Refusal | None = None


def decide(orders: Sequence[Order], world: World, rules: Sequence[Rule]) -> Decision:
    """One refusal stops the whole line, since its other orders may have depended on that one."""
    first_later = len(orders)
    for at, order in enumerate(orders):
        if refusal := next(_out_of_bounds(order, world), None):
            return Decision(refusal=refusal)
        own = _values_of(order, world)
        for rule in (each for each in rules if _is_about(each, order)):
            read = {name for c in (rule.requires, rule.when) for name, _ in names_read(c)}
            if at and read - own.keys():
                first_later = min(first_later, at)
            elif rule.forbids({**world.facts, **own}):
                return Decision(refusal=Refusal(order, rule.reason, rule))
    return Decision(orders[:first_later], orders[first_later:])


def _is_about(rule: Rule, order: Order) -> bool:
    named = [order.target, *(order.parameters or {}).values()]
    return order.action in rule.action and (not rule.target or any(t in named for t in rule.target))


def _values_of(order: Order, world: World) -> Mapping[str, str]:
    """A number that the player has yet to give counts as the least that it can be."""
    least = {name: bounds.least for name, bounds in world.numbers_of(order.action).items()}
    values = {"count": order.count or 1, **least, **(order.parameters or {})}
    return {name: as_text(value) for name, value in values.items()}


def _out_of_bounds(order: Order, world: World) -> Iterator[Refusal]:
    given = order.parameters or {}
    numbers = [(given.get(name), each) for name, each in world.numbers_of(order.action).items()]
    for value, bounds in [*numbers, (order.count, COUNT)]:
        if isinstance(value, int | float) and (fault := bounds.fault_in(value)):
            yield Refusal(order, fault, bounds=bounds)
