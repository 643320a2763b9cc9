"""Served runs: adding and finding them, and the list of those that are due to go on."""

import json
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from agent.core.events import Event
from agent.store import get_store
from agent.store.inbox import make_due
from agent.store.masking import masked, shown
from agent.store.tables import StoredRun


class Row(NamedTuple):
    run_id: str
    started: float
    status: str
    outcome: dict[str, Any]


class Due(NamedTuple):
    wakes: int
    tries: int


def add(row: dict[str, Any]) -> dict[str, Any] | None:
    """If a run has that id already, nothing is added, and its workflow and input are returned."""
    with get_store().transaction() as database:
        if not StoredRun.insert(row).on_conflict_ignore().as_rowcount().execute(database):
            earlier = StoredRun.select().where(StoredRun.id == row["id"]).get(database)
            return {"workflow": earlier.workflow, "input": json.loads(earlier.request).get("input")}
        make_due(database, row["id"], row["workflow"])
    get_store().flush()
    return None


def find(workflow: str, run_id: str) -> Row | None:
    query = "SELECT id, started, status, outcome FROM agentsm_runs WHERE id = ? AND workflow = ?"
    return next(map(_row, get_store().sql(query, run_id, workflow)), None)


def page(
    workflow: str, status: str | None, after: tuple[float, str] | None, most: int
) -> list[Row]:
    """The oldest first. An index has just this order, so a page costs the same in any store."""
    tests, values = ["workflow = ?"], list[object]([workflow])
    if status:
        tests, values = [*tests, "status = ?"], [*values, status]
    if after:
        tests, values = [*tests, "(started, id) > (?, ?)"], [*values, *after]
    query = f"SELECT id, started, status, outcome FROM agentsm_runs WHERE {' AND '.join(tests)}"
    return [*map(_row, get_store().sql(f"{query} ORDER BY started, id LIMIT ?", *values, most))]


def _row(columns: Sequence[Any]) -> Row:
    run_id, started, status, outcome = columns
    return Row(run_id, started, status, shown(json.loads(outcome)))


def events_after(run_id: str, last: int) -> list[tuple[int, Event]]:
    query = "SELECT id, event FROM agentsm_events WHERE run = ? AND id > ? ORDER BY id"
    return [(number, json.loads(text)) for number, text in get_store().sql(query, run_id, last)]


def wake(workflow: str, run_id: str) -> None:
    with get_store().transaction() as database:
        make_due(database, run_id, workflow)


def due_cases(workflows: Sequence[str], most: int) -> list[tuple[str, str]]:
    """The workflow and run of each, the longest due first. Some may be running."""
    marks = ", ".join("?" * len(workflows))
    query = f"SELECT workflow, run FROM agentsm_due WHERE workflow IN ({marks}) AND not_before <= ?"
    return get_store().sql(f"{query} ORDER BY since LIMIT ?", *workflows, time.time(), most)


def is_due(run_id: str) -> bool:
    query = "SELECT 1 FROM agentsm_due WHERE run = ? AND not_before <= ?"
    return bool(get_store().sql(query, run_id, time.time()))


def take(run_id: str) -> Due | None:
    """Under the run's lock. It stays due until `put_down`, so a kill loses nothing."""
    query = "UPDATE agentsm_due SET tries = tries + 1 WHERE run = ? AND not_before <= ?"
    with get_store().transaction():
        get_store().sql(query, run_id, time.time())
        query = "SELECT wakes, tries FROM agentsm_due WHERE run = ? AND not_before <= ?"
        return next((Due(*row) for row in get_store().sql(query, run_id, time.time())), None)


def put_down(run_id: str, taken: Due, again_in: float | None = None) -> None:
    """If something was sent to it since it was taken, it stays due at once."""
    is_same = "WHERE run = ? AND wakes = ?"
    if again_in is None:
        get_store().sql(f"DELETE FROM agentsm_due {is_same}", run_id, taken.wakes)
    else:
        query = f"UPDATE agentsm_due SET not_before = ? {is_same}"
        get_store().sql(query, time.time() + again_in, run_id, taken.wakes)


def set_status(run_id: str, status: str, error: str | None) -> None:
    """For an ending that the run itself could not record. Under its lock."""
    is_mine = StoredRun.id == run_id
    with get_store().transaction() as database:
        outcome = json.loads(StoredRun.select(StoredRun.outcome).where(is_mine).scalar(database))
        text = json.dumps(outcome | {"status": status, "error": masked(error)})
        StoredRun.update(status=status, outcome=text).where(is_mine).execute(database)
