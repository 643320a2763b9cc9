"""A batch's side of the Procrastinate queue: it enqueues lines, and collects their results."""

import json
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import peewee

from agent.batch.lines import Line
from agent.batch.ordering import Deliver, Result
from agent.core.errors import StoreError, UsageError
from agent.core.outcome import failure_of
from agent.core.text import sha256_of
from agent.store import URL_VARIABLE, database_url, get_store
from agent.store.masking import LostKeyError, shown, unmasked
from agent.store.tables import StoredResult

if TYPE_CHECKING:
    from procrastinate import App

QUEUE, TASK = "agentsm", "agentsm.job"
_POLL_SECONDS = 0.2


def queue_url() -> str:
    """Also sets the database up, if it is new."""
    if not database_url():
        raise UsageError(f"the queue is in PostgreSQL; set {URL_VARIABLE}=postgresql://…")
    with get_store().transaction():
        pass
    # Its log lines hold each job's whole input.
    logging.getLogger("procrastinate").addHandler(logging.NullHandler())
    return database_url()


@contextmanager
def queue_failures() -> Iterator[None]:
    from procrastinate.exceptions import ConnectorException

    try:
        yield
    except ConnectorException as error:
        raise StoreError(
            f"lost the queue at {URL_VARIABLE}; check the server, and run again"
        ) from error


class Queue:
    def __init__(self, app: "App", batch_id: str, warn: Callable[[str], None]) -> None:
        self._app, self._batch_id, self._warn = app, batch_id, warn
        self._waiting: dict[str, Deliver] = {}
        self._is_closed = threading.Event()
        self._collector = threading.Thread(target=self._collect, daemon=True)
        self._collector.start()
        self.run_ids: list[str] = []

    def submit(self, line: Line, deliver: Deliver, earlier: Result | None) -> None:
        """After a restart a line may be queued twice. The second job finds the first's result."""
        if earlier:  # workers run no commands, so all its checks are in the line
            deliver(earlier)
            return
        run_id = sha256_of(f"{self._batch_id} {line.key}")[:16]
        self._waiting[run_id] = deliver
        self.run_ids.append(run_id)
        # Jobs with one lock run one at a time, in order.
        lock = f"agentsm {json.dumps(line.session)}" if line.session else None
        deferrer = self._app.configure_task(TASK, queue=QUEUE, lock=lock)
        with queue_failures():
            deferrer.defer(run_id=run_id, line=json.dumps(line.fields))

    def close(self) -> None:
        self._is_closed.set()
        self._collector.join()

    def drop_results(self) -> None:
        """Once the batch's output holds them all."""
        with get_store().transaction() as database:
            for ids in peewee.chunked(self.run_ids, 1000):
                StoredResult.delete().where(StoredResult.run.in_(ids)).execute(database)

    def _collect(self) -> None:
        while not self._is_closed.wait(_POLL_SECONDS):
            query = StoredResult.select().where(StoredResult.run.in_(list(self._waiting)))
            try:
                with get_store().transaction() as database:
                    rows: list[Any] = list(query.execute(database))
            except StoreError as error:
                self._warn(f"still waiting: {error}")
                continue
            for row in rows:
                self._waiting.pop(row.run)(_result_of(json.loads(row.outcome)))


def _result_of(stored: Result) -> Result:
    """An accepted result is delivered whole, or not as accepted."""
    try:
        result: Result = (unmasked if stored["status"] == "success" else shown)(stored)
    except LostKeyError as error:
        return failure_of(error).to_dict() | {"run_id": stored["run_id"]}
    return result


@contextmanager
def open_queue(batch_id: str, warn: Callable[[str], None]) -> Iterator[Queue]:
    url = queue_url()

    from procrastinate import App, SyncPsycopgConnector

    with App(connector=SyncPsycopgConnector(conninfo=url, min_size=1, max_size=1)).open() as app:
        queue = Queue(app, batch_id, warn)
        try:
            yield queue
        finally:
            queue.close()
