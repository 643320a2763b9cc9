"""Reads and prunes the recorded runs."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import peewee

from agent.core.errors import NotFoundError, UsageError
from agent.core.text import one_line
from agent.store import get_store, texts
from agent.store.inbox import ENDED, entries_of, trail
from agent.store.masking import shown
from agent.store.tables import (
    StoredDue,
    StoredEntry,
    StoredEvent,
    StoredReply,
    StoredResult,
    StoredRun,
)

_BRIEF = [getattr(StoredRun, n) for n in ("id", "machine", "started", "status", "title", "outcome")]


def recent_runs(most: int | None, statuses: Sequence[str] = ()) -> list[dict[str, Any]]:
    """The newest first."""
    query = StoredRun.select(*_BRIEF).order_by(StoredRun.started.desc()).limit(most)
    if statuses:
        query = query.where(StoredRun.status.in_([*statuses, "running"]))
    with get_store().transaction() as database:
        rows = list(query.execute(database))
    runs = map(_brief, rows)
    return [run for run in runs if not statuses or run["status"] in statuses]


def waiting_runs(most: int | None) -> list[dict[str, Any]]:
    """The oldest first. An index has just this order, so a page costs the same in any store."""
    query = StoredRun.select(*_BRIEF, StoredRun.workflow).where(StoredRun.status == "waiting")
    with get_store().transaction() as database:
        rows = list(query.order_by(StoredRun.started, StoredRun.id).limit(most).execute(database))
    runs = [_brief(row) | {"workflow": row.workflow} for row in rows]
    for run in runs:  # an earlier release's question may lack these
        run["pending"] = {"id": run["run_id"], "asked_at": run["started"]} | run["pending"]
    return runs


def full_id(start: str | None) -> str:
    """A question's id, or any start of a run's that tells it from the others. None: the newest."""
    query = StoredRun.select(StoredRun.id).order_by(StoredRun.started.desc()).limit(2)
    with get_store().transaction() as database:
        if start and StoredRun.select().where(StoredRun.id == start).exists(database):
            return start
        ids = [
            row.id for row in query.where(StoredRun.id.startswith(start or "")).execute(database)
        ]
    if start and len(ids) > 1:
        raise UsageError(f"several runs' ids start with {start!r}; give more of it")
    if not ids and (question := re.fullmatch(r"(.+)\.[0-9a-f]{6}", start or "")):
        return full_id(question[1])
    if not ids:
        cause = f"no run has the id {one_line(start, 40)!r}" if start else "no run is recorded"
        raise NotFoundError(f"{cause}; see `agentsm runs list`")
    return str(ids[0])


def whole_run(run_id: str) -> dict[str, Any]:
    events = StoredEvent.select().where(StoredEvent.run == run_id).order_by(StoredEvent.id)
    with get_store().transaction() as database:
        row = StoredRun.select().where(StoredRun.id == run_id).get(database)
        happened = [json.loads(each.event) for each in events.execute(database)]
        request = texts.put_back(database, json.loads(row.request))
    stored: dict[str, Any] = shown({"request": request, "settings": json.loads(row.settings)})
    run = _brief(row) | stored | {"events": happened}
    answers = trail(run.get("answers", []), entries_of(run_id))
    return run | {name: each for name, each in answers.items() if each}


def _brief(row: StoredRun) -> dict[str, Any]:
    status = row.status
    if status == "running" and not get_store().is_running(row.id):
        status = "interrupted"  # its process is gone
    started = datetime.fromtimestamp(row.started, UTC).isoformat(timespec="seconds")
    about = {"machine": row.machine, "started": started, "input": json.loads(row.title)}
    outcome: dict[str, Any] = shown(json.loads(row.outcome))
    return outcome | about | {"run_id": row.id, "status": status}


def prune(before: float, keep: int = 0) -> int:
    """Deletes the runs from before a time, but for the newest few and any still under way."""
    store = get_store()
    newest_first = StoredRun.select(*_BRIEF[:4]).order_by(StoredRun.started.desc())
    with store.transaction() as database:
        old = [row for row in newest_first.offset(keep).execute(database) if row.started < before]
    count = 0
    for rows in peewee.chunked(old, 100):
        ids = [row.id for row in rows if store.try_lock(row.id)]
        try:
            # Read again under the lock, since a run may have come to a question meanwhile.
            is_done = StoredRun.id.in_(ids) & StoredRun.status.not_in(["waiting", "queued"])
            is_due = StoredRun.id.in_(StoredDue.select(StoredDue.run))
            is_done &= StoredRun.status.in_(ENDED) | ~is_due
            with store.transaction() as database:
                done = list(newest_first.where(is_done).execute(database))
            for row in done:
                if row.status != "success" or row.machine == "run":
                    with store.checkpoints() as saver:
                        saver.delete_thread(row.id)
            with store.transaction() as database:
                count += delete_runs(database, [row.id for row in done])
        finally:
            for run_id in ids:
                store.unlock(run_id)
    store.wipe_deleted()
    return count


def delete_runs(database: peewee.Database, ids: Any) -> int:
    """`ids` is a list or a query. Their @once calls and keys stay, so that none is repeated."""
    texts.release(database, ids)
    for table in (StoredEvent, StoredReply, StoredResult, StoredEntry, StoredDue):
        table.delete().where(table.run.in_(ids)).execute(database)
    return int(StoredRun.delete().where(StoredRun.id.in_(ids)).execute(database))
