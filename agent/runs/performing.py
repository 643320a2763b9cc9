"""Performs a job of any machine, for a batch or a worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from agent.core.errors import AgentError, unexpected
from agent.core.outcome import Outcome
from agent.runs.cast import Cast
from agent.runs.jobs import AnyJob, NpcJob, RetryJob
from agent.runs.runner import Run


@dataclass(frozen=True)
class Stage:
    """All that a job may not bring with it."""

    cast: Cast
    command: str | None = None
    checks: Sequence[str] = ()

    def perform(self, job: AnyJob, run: Run) -> Outcome:
        if isinstance(job, NpcJob):
            return self.cast.turn(job, run)
        if isinstance(job, RetryJob):
            return job.run(run, self.command, self.checks)
        return job.run(run)


def outcome_of(work: Callable[[], Outcome]) -> Outcome:
    """One job's fault ends only that job."""
    try:
        return work()
    except AgentError as error:
        return Outcome(status=error.status, error=str(error))
    except Exception as error:
        return Outcome(status="error", error=unexpected(error))
