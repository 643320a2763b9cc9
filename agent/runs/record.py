"""Writes one run into the store. If that fails, the run goes on, with one warning."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from agent.core.errors import StoreError, UsageError
from agent.core.events import Emit, Event, discard, event
from agent.core.keys import without_keys
from agent.core.outcome import Outcome, Usage, outcome_from
from agent.core.protocols import Reply
from agent.core.text import clip
from agent.runs.about import About
from agent.runs.store import the_store
from agent.runs.store.tables import StoredEvent, StoredReply, StoredRun

_NOT_KEPT = ("progress", "token", "retract", "usage", "final")
_KEPT_OF_DATA = 10_000  # characters, once a run is accepted


@dataclass(frozen=True)
class Earlier:
    """What an earlier process recorded of a run."""

    machine: str
    status: str
    request: dict[str, Any]
    settings: dict[str, Any]
    outcome: Outcome


def _json(value: object) -> str:
    return json.dumps(without_keys(value))


class Record:
    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.earlier: Earlier | None = None
        self.emit: Emit = discard
        self._about: About | None = None
        self._is_broken = self._is_locked = False
        self._events: list[Event] = []
        self._so_far = Outcome(status="running", run_id=run_id).to_dict()
        self._replies: dict[str, list[str]] = {}
        self._lock = threading.Lock()
        self._is_mine = StoredRun.id == run_id

    def claim(self) -> None:
        """Locks the run, and reads what is stored of it. Raises if it cannot."""
        store = the_store()
        if not store.try_lock(self.run_id):
            raise UsageError(f"run {self.run_id} is still running; wait for it, or stop it")
        self._is_locked = True
        replies = StoredReply.select().where(StoredReply.run == self.run_id)
        with store.transaction() as database:
            row = StoredRun.select().where(self._is_mine).first(database)
            for each in replies.order_by(StoredReply.id).execute(database):
                self._replies.setdefault(each.request, []).append(each.replies)
        if row:
            self._so_far = json.loads(row.outcome)
            stored = json.loads(row.request), json.loads(row.settings)
            self.earlier = Earlier(row.machine, row.status, *stored, outcome_from(self._so_far))

    def release(self) -> None:
        if self._is_locked:
            self._is_locked = False
            the_store().unlock(self.run_id)

    @property
    def is_open(self) -> bool:
        return self._about is not None and not self._is_broken

    @contextmanager
    def tolerated(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            was_broken, self._is_broken = self._is_broken, True
            if not was_broken:
                self.emit(event("warning", message=f"this run is not recorded: {error}"))

    def begin(self, about: About, settings: dict[str, Any]) -> None:
        self._about = about
        with self.tolerated():
            self._is_locked = self._is_locked or the_store().try_lock(self.run_id)
            query: Any = StoredRun.update(status="running").where(self._is_mine)
            if not self.earlier:
                query = StoredRun.insert(
                    id=self.run_id,
                    machine=about.machine,
                    started=time.time(),
                    status="running",
                    session=about.session,
                    character=about.character,
                    title=json.dumps(clip(without_keys(about.title), 1000)),
                    settings=_json(settings),
                    outcome=_json(self._so_far),
                    request=_json(about.request),
                )
            with the_store().transaction() as database:
                query.execute(database)

    def note(self, happened: Event) -> None:
        if happened["type"] == "model" and happened["role"] == "model":
            self._so_far["model"] = happened["model"]
        if happened["type"] == "usage":
            spent = Usage(**{name: happened[name] for name in asdict(Usage())})
            self._so_far["usage"] = asdict(self.with_earlier(spent))
        if happened["type"] not in _NOT_KEPT and self._about and self._about.keeps_words:
            self._events.append(happened)

    def with_earlier(self, usage: Usage) -> Usage:
        return usage + self.earlier.outcome.usage if self.earlier else usage

    def save_progress(self, attempts: int, max_attempts: int) -> None:
        self._so_far |= {"attempts": attempts, "max_attempts": max_attempts}
        if self._about and self._about.keeps != "nothing":
            self._save(outcome=_json(self._so_far))

    def finish(self, outcome: Outcome) -> None:
        assert self._about
        if self.earlier and outcome.status == UsageError.status:
            self._save(status=self.earlier.status)  # a refused resume changes nothing
            return
        told = outcome.to_dict()
        if not self._about.keeps_words:
            told |= dict.fromkeys({"result", "candidate", *outcome.details} - {"task"})
        changes = {"status": outcome.status, "outcome": _json(told)}
        if outcome.status == "success":
            request = without_keys(self._about.request)
            bulk = {name: clip(request[name], _KEPT_OF_DATA) for name in self._about.bulk}
            changes["request"] = json.dumps(request | bulk)
        self._save(**changes)
        if outcome.status == "success" and self._about.keeps != "nothing":
            self.forget_replies()
        if outcome.status == "success" and self._about.keeps == "checkpoints" and self.is_open:
            with self.tolerated(), the_store().checkpoints() as saver:
                saver.delete_thread(self.run_id)

    def _save(self, **changes: str) -> None:
        events, self._events = self._events, []
        if not self.is_open:
            return
        with self.tolerated(), the_store().transaction() as database:
            # Its session may have been erased meanwhile.
            if StoredRun.update(**changes).where(self._is_mine).execute(database) and events:
                rows = [{"run": self.run_id, "event": _json(each)} for each in events]
                StoredEvent.insert_many(rows).execute(database)

    def recall(self, request: str) -> list[Reply] | None:
        with self._lock:
            stored = self._replies.get(request)
            return [Reply(**each) for each in json.loads(stored.pop(0))] if stored else None

    def remember(self, request: str, replies: list[Reply]) -> None:
        if self.is_open and self._about and self._about.keeps != "nothing":
            row = {
                "run": self.run_id,
                "request": request,
                "replies": _json([*map(asdict, replies)]),
            }
            with self.tolerated(), the_store().transaction() as database:
                StoredReply.insert(row).execute(database)

    def forget_replies(self) -> None:
        if self.is_open:
            with self.tolerated(), the_store().transaction() as database:
                StoredReply.delete().where(StoredReply.run == self.run_id).execute(database)
