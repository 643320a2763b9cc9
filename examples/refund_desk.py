"""A refund desk. A refund needs an order that qualifies, and over $25 also a person's approval.

agentsm run examples/refund_desk.py "My kettle arrived broken. The order number is 1042."

Payments are lines in refunds.log, in the current folder.
"""

from pathlib import Path

from pydantic import BaseModel

from agent import WorkflowAgentBuilder, ask_user, needs_approval, once

DAYS_TO_RETURN = 30
APPROVAL_ABOVE = 25
ORDERS = {
    1042: {"item": "kettle", "price": 39, "days_old": 6},
    1051: {"item": "mug", "price": 8, "days_old": 2},
    1077: {"item": "bicycle", "price": 480, "days_old": 212},
}


class Case(BaseModel):
    order_number: int | None = None
    item: str = ""
    price: int = 0


def look_up(order_number: int | None, case: Case):
    """Find the customer's order.

    Parameters
    ----------
    order_number : int or None
        The number that the customer gave, or null if they gave none.
    """
    if order_number not in ORDERS:
        return ask_user("I can't find that order. What is its number?")
    order = ORDERS[order_number]
    case.order_number, case.item, case.price = order_number, order["item"], order["price"]
    found = f"The {case.item} was bought {order['days_old']} days ago."
    if order["days_old"] > DAYS_TO_RETURN:
        return f"{found} That is too late for a refund.", "NOT_REFUNDABLE"
    return f"{found} It can be refunded.", "REFUNDABLE"


@needs_approval(when=lambda case: case.price > APPROVAL_ABOVE)
@once
def refund(case: Case, idempotency_key: str):
    """Pay the customer back."""
    pay(case.order_number, case.price, idempotency_key)
    return f"Refunded ${case.price} for the {case.item}.", "REFUNDED"


def pay(order_number, dollars, key):
    """A real payment service takes the key, and ignores a second request that has it."""
    with Path("refunds.log").open("a") as log:
        print(order_number, dollars, key, file=log)


def decline(reason: str):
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
