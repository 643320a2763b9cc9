"""The machine of the stored `agentsm run`."""

from pathlib import Path

from agent import WorkflowAgentBuilder


def pay():
    Path("paid").touch()
    return "paid", "PAID"


def finish():
    return "done", "DONE"


builder = WorkflowAgentBuilder().add_state_and_transitions("INIT", {pay})
builder.add_state_and_transitions("PAID", {finish}).add_end_state("DONE")
