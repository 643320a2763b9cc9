"""A refund desk. A refund needs an order that qualifies, and over $25 also a person's approval.

agentsm run examples/refund_desk.py "My kettle arrived broken. The order number is 1042."
agentsm serve --workflow examples/refund_desk.py    # and then refund_client.py

An order is refunded once, however many cases name it. Payments are lines in refunds.log, in the
current folder.
"""

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from agent import WorkflowAgentBuilder, ask_user, needs_approval, once

DAYS_TO_RETURN = 30
APPROVAL_ABOVE = 25


class Order(NamedTuple):
    item: str
    price: int
    days_old: int


class Shop:
    """In place of your database."""

    def __init__(self, orders: dict[int, Order]) -> None:
        self._orders = orders

    def find(self, number: int | None) -> Order | None:
        return None if number is None else self._orders.get(number)


class Bank:
    """In place of a payment service. A real one ignores a second request with the same key."""

    def __init__(self, log: Path) -> None:
        self._log = log

    def pay(self, order_number: int | None, dollars: int, key: str) -> None:
        with self._log.open("a") as log:
            log.write(f"{order_number} {dollars} {key}\n")


class Case(BaseModel):
    order_number: int | None = None
    item: str = ""
    price: int = 0


def look_up(order_number: int | None, case: Case, shop: Shop) -> str | tuple[str, str]:
    """Find the customer's order.

    Parameters
    ----------
    order_number : int or None
        The number that the customer gave, or null if they gave none.
    """
    if (order := shop.find(order_number)) is None:
        return ask_user("I can't find that order. What is its number?")
    case.order_number, case.item, case.price = order_number, order.item, order.price
    found = f"The {order.item} was bought {order.days_old} days ago."
    if order.days_old > DAYS_TO_RETURN:
        return f"{found} That is too late for a refund.", "NOT_REFUNDABLE"
    return f"{found} It can be refunded.", "REFUNDABLE"


@needs_approval(when=lambda case: case.price > APPROVAL_ABOVE)
@once(key=lambda case: case.order_number)
def refund(case: Case, bank: Bank, idempotency_key: str) -> tuple[str, str]:
    """Pay the customer back."""
    bank.pay(case.order_number, case.price, idempotency_key)
    return f"Refunded ${case.price} for the {case.item}.", "REFUNDED"


def decline(reason: str) -> tuple[str, str]:
    """Tell the customer that there is no refund.

    Parameters
    ----------
    reason : str
        One polite sentence.
    """
    return reason, "DECLINED"


builder = (
    WorkflowAgentBuilder()
    .with_data(Case)
    .add_system_message("You work at a refund desk. Refund an order if it can be refunded.")
    .add_state_and_transitions("INIT", {look_up})
    .add_state_and_transitions("REFUNDABLE", {refund, decline})
    .add_state_and_transitions("NOT_REFUNDABLE", {decline})
    .add_end_state("REFUNDED")
    .add_end_state("DECLINED", success=False)
)
orders = {1042: Order("kettle", 39, 6), 1051: Order("mug", 8, 2), 1077: Order("bicycle", 480, 212)}
desk = builder.build(dependencies=[Shop(orders), Bank(Path("refunds.log"))])
