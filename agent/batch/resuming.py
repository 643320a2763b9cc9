"""Performs a line as a run that an earlier process may have begun."""

from collections.abc import Callable

from agent.core.machine import Job
from agent.core.outcome import UNFINISHED, Outcome
from agent.runtime.runner import Runner
from agent.store.record import Record

NewRunner = Callable[[Job, Record], Runner]


def go_on(job: Job, record: Record, new_runner: NewRunner) -> Outcome:
    """The request is the line's alone, and never the stored run's, which could name a command."""
    runner, previous = new_runner(job, record), record.previous
    # A run that kept no words has to be redone.
    if previous and previous.request:
        most, made = runner.settings.max or 0, previous.outcome.attempts
        has_more_attempts = previous.status == "max_attempts" and most > made
        if previous.status not in ("running", "usage_error", *UNFINISHED) and not has_more_attempts:
            return previous.real_outcome()
        job.request.max_attempts = most if most > made else None
    return runner.perform()
