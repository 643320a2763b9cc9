"""Answers to a recorded run that another process may have at this moment."""

import time

from agent.core.errors import BusyError
from agent.machines.workflow.answering import refuse_if_late
from agent.machines.workflow.options import Answer
from agent.store.inbox import StoredInbox
from agent.store.masking import shown
from agent.store.record import Record

_PATIENCE_SECONDS = 10


def claim(record: Record, answer: Answer | None) -> None:
    """Locks the run. Of two people who answer at once, the second is told who was first."""
    until = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return record.claim()
        except BusyError:
            if answer is None or time.monotonic() > until:
                raise
        record.read()
        if previous := record.previous:
            refuse_if_late(answer, shown(previous.outcome.details), StoredInbox(record.run_id))
        time.sleep(0.1)
