"""A worker's side of the queue. It has its own model settings, and runs no command of a job's."""

import asyncio
import json
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
from procrastinate import App, JobContext, PsycopgConnector, RetryStrategy
from procrastinate.exceptions import ConnectorException

from agent.batch.lines import job_of
from agent.batch.queue import QUEUE, TASK
from agent.batch.resuming import NewRunner, go_on
from agent.core.errors import StoreError
from agent.core.outcome import Outcome, failure_of
from agent.store import get_store
from agent.store.masking import masked
from agent.store.record import Record
from agent.store.tables import StoredResult

MAX_TRIES = 20
_STOPPING = (signal.SIGINT, signal.SIGTERM)


def work(
    url: str,
    new_runner: NewRunner,
    jobs: int,
    stalled_after: float,
    on_done: Callable[[Outcome], None],
    warn: Callable[[str], None],
) -> None:
    """Until SIGINT or SIGTERM, after which it finishes the jobs that it has."""
    app = App(connector=PsycopgConnector(conninfo=url, min_size=1, max_size=3))
    connected_at, has_reconnected, is_stopping = 0.0, False, asyncio.Event()

    # It raises only while the database is away, or a worker that seemed dead still has the run.
    @app.task(name=TASK, queue=QUEUE, pass_context=True, retry=RetryStrategy(wait=10))
    def perform(context: JobContext, run_id: str, line: str) -> None:
        record = Record(run_id)
        try:
            record.claim()
            if not _has_result(run_id):
                outcome = _outcome(record, line, context.job.attempts, new_runner)
                while not _is_connected():  # or the job would be done again
                    time.sleep(1)
                _store_result(run_id, outcome)
                on_done(outcome)
        finally:
            record.release()

    # Procrastinate leaves a dead worker's jobs as they are. This is its documented remedy.
    @app.periodic(cron=f"* * * * * */{max(1, min(30, int(stalled_after / 3)))}")
    @app.task(name="agentsm.retry_stalled", queue=QUEUE, priority=10)
    async def retry_stalled(timestamp: int) -> None:
        # After an outage, live workers need a moment to take their locks again.
        if has_reconnected and time.monotonic() - connected_at < stalled_after:
            return
        manager = app.job_manager
        for job in await manager.get_stalled_jobs(
            queue=QUEUE, seconds_since_heartbeat=stalled_after
        ):
            run_id = str(job.task_kwargs.get("run_id"))
            # A worker that is paused, or finishing up, sends no heartbeat but holds its lock.
            if not await asyncio.to_thread(get_store().is_running, run_id):
                with suppress(ConnectorException):  # another worker was quicker
                    await manager.retry_job(job)

    async def work_while_connected() -> None:
        async with app.open_async():
            await app.run_worker_async(
                queues=[QUEUE],
                concurrency=jobs,
                delete_jobs="always",
                fetch_job_polling_interval=1,
                update_heartbeat_interval=min(5, stalled_after / 4),
                stalled_worker_timeout=stalled_after,
                install_signal_handlers=False,
            )

    async def keep_working() -> None:
        """Procrastinate stops when the database goes, by raising or by just returning."""
        nonlocal connected_at, has_reconnected
        while True:
            with suppress(ConnectorException, psycopg.Error):
                await work_while_connected()
            if is_stopping.is_set():
                return
            warn("lost the queue; connecting again")
            while not await asyncio.to_thread(_is_connected):
                await asyncio.sleep(1)
            connected_at, has_reconnected = time.monotonic(), True

    async def keep_locks() -> None:
        while True:
            await asyncio.sleep(min(5, stalled_after / 4))
            await asyncio.to_thread(_is_connected)

    async def run() -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(jobs + 4))
        working, keeping = asyncio.create_task(keep_working()), asyncio.create_task(keep_locks())

        def stop() -> None:
            is_stopping.set()
            working.cancel()
            for each in _STOPPING:  # a second one ends it at once
                loop.remove_signal_handler(each)
                signal.signal(each, signal.SIG_DFL)

        for each in _STOPPING:
            loop.add_signal_handler(each, stop)
        with suppress(asyncio.CancelledError):
            await working
        keeping.cancel()

    asyncio.run(run())


def _is_connected() -> bool:
    """Using the store connects it again, and takes this process's locks again."""
    with suppress(StoreError), get_store().transaction():
        return True
    return False


def _outcome(record: Record, line: str, tries: int, new_runner: NewRunner) -> Outcome:
    if tries >= MAX_TRIES and not (record.previous and record.previous.status == "success"):
        error = f"its worker was lost {tries} times; run the line without --queue to see why"
        return Outcome(status="error", error=error, run_id=record.run_id)
    try:
        return go_on(job_of(json.loads(line), "the job"), record, new_runner)
    except Exception as raised:
        return failure_of(raised)


def _has_result(run_id: str) -> bool:
    with get_store().transaction() as database:
        return bool(StoredResult.select().where(StoredResult.run == run_id).exists(database))


def _store_result(run_id: str, outcome: Outcome) -> None:
    text = json.dumps(masked(outcome.to_dict()))
    with get_store().transaction() as database:
        StoredResult.insert(run=run_id, outcome=text).on_conflict_ignore().execute(database)
