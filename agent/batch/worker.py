"""A worker's side of the queue. It has its own model settings, and runs no command of a job's."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from procrastinate import App, JobContext, PsycopgConnector, RetryStrategy
from procrastinate.exceptions import ConnectorException

from agent.batch.lines import job_of
from agent.batch.queue import QUEUE, TASK, queue_failures
from agent.core.keys import without_keys
from agent.core.machine import Job
from agent.core.outcome import Outcome, failure_of
from agent.runtime.runner import Runner
from agent.store import get_store
from agent.store.record import Record
from agent.store.tables import StoredResult

MAX_TRIES = 20

NewRunner = Callable[[Job, Record], Runner]


def work(
    url: str,
    new_runner: NewRunner,
    jobs: int,
    stalled_after: float,
    on_done: Callable[[Outcome], None],
) -> None:
    """Until SIGINT or SIGTERM, after which it finishes the jobs that it has."""
    app = App(connector=PsycopgConnector(conninfo=url, min_size=1, max_size=3))

    # It raises only while the database is away, or a worker that seemed dead still has the run.
    @app.task(name=TASK, queue=QUEUE, pass_context=True, retry=RetryStrategy(wait=10))
    def perform(context: JobContext, run_id: str, line: str) -> None:
        record = Record(run_id)
        try:
            record.claim()
            if not _has_result(run_id):
                outcome = _outcome(record, line, context.job.attempts, new_runner)
                _store_result(run_id, outcome)
                on_done(outcome)
        finally:
            record.release()

    # Procrastinate leaves a dead worker's jobs as they are. This is its documented remedy.
    @app.periodic(cron=f"* * * * * */{max(1, min(30, int(stalled_after / 3)))}")
    @app.task(name="agentsm.retry_stalled", queue=QUEUE, priority=10)
    async def retry_stalled(timestamp: int) -> None:
        manager = app.job_manager
        for job in await manager.get_stalled_jobs(
            queue=QUEUE, seconds_since_heartbeat=stalled_after
        ):
            with suppress(ConnectorException):  # another worker was quicker
                await manager.retry_job(job)

    async def run() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(jobs + 2))
        async with app.open_async():
            await app.run_worker_async(
                queues=[QUEUE],
                concurrency=jobs,
                delete_jobs="always",
                fetch_job_polling_interval=1,
                update_heartbeat_interval=min(5, stalled_after / 4),
                stalled_worker_timeout=stalled_after,
            )

    with queue_failures():
        asyncio.run(run())


def _outcome(record: Record, line: str, tries: int, new_runner: NewRunner) -> Outcome:
    previous = record.previous
    # Its worker died just before storing the result. A run that kept no words has to be redone.
    if previous and previous.status != "running" and previous.request:
        return previous.outcome
    if tries >= MAX_TRIES:
        error = f"its worker was lost {tries} times; run the line without --queue to see why"
        return Outcome(status="error", error=error, run_id=record.run_id)
    try:
        # From the job alone, and never from the stored run, which could name a command.
        return new_runner(job_of(json.loads(line), "the job"), record).perform()
    except Exception as raised:
        return failure_of(raised)


def _has_result(run_id: str) -> bool:
    with get_store().transaction() as database:
        return bool(StoredResult.select().where(StoredResult.run == run_id).exists(database))


def _store_result(run_id: str, outcome: Outcome) -> None:
    told = json.dumps(without_keys(outcome.to_dict()))
    with get_store().transaction() as database:
        StoredResult.insert(run=run_id, outcome=told).on_conflict_ignore().execute(database)
