"""A refund desk. Whatever the customer writes, `refund` runs only for an order that qualifies.

agentsm run examples/refund_desk.py "My kettle arrived broken. The order number is 1042."
"""

from agent import WorkflowAgentBuilder

DAYS_TO_RETURN = 30
ORDERS = {
    1042: {"item": "kettle", "price": 39, "days_old": 6},
    1077: {"item": "bicycle", "price": 480, "days_old": 212},
}
case = {}


def look_up(order_number: int):
    """Find the customer's order.

    Parameters
    ----------
    order_number : int
        The number that the customer gave.
    """
    if order_number not in ORDERS:
        return f"There is no order {order_number}.", "NOT_REFUNDABLE"
    case.update(ORDERS[order_number])
    found = f"The {case['item']} was bought {case['days_old']} days ago."
    if case["days_old"] > DAYS_TO_RETURN:
        return f"{found} That is too late for a refund.", "NOT_REFUNDABLE"
    return f"{found} It can be refunded.", "REFUNDABLE"


def refund():
    """Pay the customer back."""
    return f"Refunded ${case['price']} for the {case['item']}.", "REFUNDED"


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
    .add_state_and_transitions("INIT", {look_up})
    .add_state_and_transitions("REFUNDABLE", {refund})
    .add_state_and_transitions("NOT_REFUNDABLE", {look_up, decline})
    .add_end_state("REFUNDED")
    .add_end_state("DECLINED", success=False)
)
