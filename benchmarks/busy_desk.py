"""The example's refund desk with a scripted clerk, many orders and a slow bank, to be served."""

import json
import re
import time
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from examples import refund_desk
from examples.refund_desk import Order

LEDGER = Path("ledger")


class Clerk(BaseChatModel):
    """It asks for the refund until a call is refused."""

    _llm_type = "scripted"

    def _generate(self, messages, *_, **__):
        said, last = "\n".join(each.content for each in messages[1:]), messages[-1].content
        number = re.search(r"Order (\d+)", said)
        call = {"name": "look_up", "arguments": {"order_number": number and int(number[1])}}
        if "The state is REFUNDABLE" in last and "Not run" not in said:
            call = {"name": "refund", "arguments": {}}
        elif "The state is INIT" not in last:
            call = {"name": "decline", "arguments": {"reason": "No."}}
        return ChatResult(generations=[ChatGeneration(message=AIMessage(json.dumps(call)))])


def order_of(number: int) -> Order:
    """A third need no approval, and a tenth are too old."""
    return Order("kettle", 8 if number % 3 == 0 else 39, 212 if number % 10 == 0 else 6)


class EveryOrder(refund_desk.Shop):
    def find(self, number):
        return None if number is None else order_of(number)


class SlowBank(refund_desk.Bank):
    """It ignores the idempotency key, so each call pays. A kill can fall on either side of that."""

    def pay(self, order_number, dollars, key):
        time.sleep(0.05)
        super().pay(order_number, dollars, repr(time.time()))
        time.sleep(0.05)


desk = refund_desk.builder.build(Clerk(), dependencies=[EveryOrder({}), SlowBank(LEDGER)])
