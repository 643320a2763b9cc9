"""The machine of the stored runs that wait for a person."""

from pathlib import Path

from pydantic import BaseModel

from agent import WorkflowAgentBuilder, needs_approval, once


class Case(BaseModel):
    price: int = 0


def look_up(case: Case):
    case.price = 39
    return "found", "FOUND"


@needs_approval
@once
def pay(case: Case):
    with Path("bank/paid").open("a") as log:
        print(case.price, file=log)
    return "paid", "DONE"


builder = WorkflowAgentBuilder().with_data(Case).add_state_and_transitions("INIT", {look_up})
builder.add_state_and_transitions("FOUND", {pay}).add_end_state("DONE")
