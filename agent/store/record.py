"""Writes one run into the store. If that fails, the run goes on, with one warning."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from agent.core.errors import BusyError, StoreError, UsageError
from agent.core.events import Emit, Event, discard, warning
from agent.core.keys import without_keys
from agent.core.machine import RunSpec
from agent.core.masks import Masks
from agent.core.outcome import Outcome, Usage, outcome_from
from agent.core.protocols import Reply
from agent.core.text import clip
from agent.store import get_store, texts
from agent.store.base import Statement, Store
from agent.store.forgetting import (
    events_without_data,
    outcome_without_data,
    request_without_data,
    without_secrets,
)
from agent.store.masking import LostKeyError, is_plain, masked, shown, unmasked
from agent.store.tables import StoredEvent, StoredReply, StoredRun

_NOT_KEPT = ("progress", "token", "retract", "usage", "final")
_FINISHED = ("success", "failed", "rejected", UsageError.status)
_JUST_BEGUN = Outcome(status="running").to_dict()
_COUNTS_SECONDS = 0.05
_COMMANDS = ("run", "check", "script_check")


@dataclass(frozen=True)
class PreviousRun:
    """What an earlier process recorded of a run. It is masked, until `restored`."""

    machine: str
    status: str
    request: dict[str, Any]
    settings: dict[str, Any]
    outcome: Outcome
    workflow: str | None = None  # if it is a served case

    def real_outcome(self) -> Outcome:
        """Only an accepted one is used again, and so needs its keys."""
        if self.status == "success" and self.request.get("lacks_result"):
            raise LostKeyError("its result held a secret, and so was not stored; start a new run")
        change = unmasked if self.status == "success" else shown
        return outcome_from(change(self.outcome.to_dict()))

    def restored(self) -> "PreviousRun":
        """To go on with."""
        request = {k: unmasked(v, is_command=k in _COMMANDS) for k, v in self.request.items()}
        settings = unmasked(self.settings)
        return replace(self, request=request, settings=settings, outcome=self.real_outcome())


def _json(value: object) -> str:
    return json.dumps(masked(value))


def new_row(run_id: str, machine: str, title: str, settings: dict[str, Any]) -> dict[str, Any]:
    """All but its request."""
    return {
        "id": run_id,
        "machine": machine,
        "started": time.time(),
        "status": "running",
        "title": json.dumps(clip(without_keys(title), 1000)),
        "settings": _json(settings),
        "outcome": _json(_JUST_BEGUN | {"run_id": run_id}),
    }


class Record:
    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.previous: PreviousRun | None = None
        self.emit: Emit = discard
        self.spec = RunSpec("")
        self.masks = Masks()
        self.is_open = self._is_locked = False
        self.has_moved = False  # whether this process has stored a checkpoint
        self.failure = ""  # why it is no longer open
        self._events: list[Event] = []
        self._so_far = _JUST_BEGUN | {"run_id": run_id}
        self._replies: dict[str, list[str]] = {}
        self._lock = threading.Lock()
        self._saved_at = 0.0
        self._hold: int | None = None  # the store's, when the run was last known to be ours
        self.before_finish: Callable[[], None] = lambda: None
        self.has_moved_elsewhere: Callable[[], bool] = lambda: False

    @cached_property
    def store(self) -> Store:
        return get_store()

    def claim(self) -> None:
        """Locks the run, and reads what is stored of it. Raises if it cannot."""
        if not self._try_lock():
            raise BusyError(f"run {self.run_id} is still running; wait for it, or stop it")
        self.read()
        query = "SELECT request, replies FROM agentsm_replies WHERE run = ? ORDER BY id"
        has_some = self.previous and not self.previous.request.get("is_stepped")
        for request, replies in self.store.sql(query, self.run_id) if has_some else ():
            self._replies.setdefault(request, []).append(replies)

    def _try_lock(self) -> bool:
        self._is_locked = self.store.try_lock(self.run_id)
        self._hold = self.store.hold_on(self.run_id) if self._is_locked else None
        return self._is_locked

    def read(self) -> None:
        """Sets `previous`, if the run is there. It needs no lock, and changes nothing."""
        columns = "machine, status, workflow, request, settings, outcome"
        rows = self.store.sql(f"SELECT {columns} FROM agentsm_runs WHERE id = ?", self.run_id)
        if not rows:
            return
        machine, status, workflow, *as_json = rows[0]
        request, settings, outcome = map(json.loads, as_json)
        if texts.has_some_apart(request):
            with self.store.transaction() as database:
                request = texts.put_back(database, request)
        self._so_far = shown(outcome)
        self.previous = PreviousRun(
            machine, status, request, settings, outcome_from(outcome), workflow
        )

    def release(self) -> None:
        if self._is_locked:
            self._is_locked = False
            self.store.unlock(self.run_id)

    def is_taken_over(self) -> bool:
        """A lock goes with its connection, and another process may then go on with the run."""
        if not self._is_locked:
            return False
        hold = self.store.hold_on(self.run_id)
        if hold is None or (hold != self._hold and self.has_moved_elsewhere()):
            return True
        self._hold = hold
        return False

    @property
    def keeps(self) -> str:
        return self.spec.keeps if self.is_open else "nothing"

    @contextmanager
    def tolerated(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            was_open, self.is_open = self.is_open, False
            if was_open:
                self.failure = str(error)
                self.emit(warning(f"this run is not recorded: {error}"))

    def write(self, work: Callable[[], object]) -> None:
        """Unless it has failed before, or would write over what another process has stored."""
        if self.is_open:
            with self.tolerated():
                if self.is_taken_over():
                    raise StoreError("the database was away, and another process has taken it over")
                work()

    def begin(self, machine: str, spec: RunSpec, settings: dict[str, Any]) -> None:
        is_checkpointed = self.previous and not self.previous.request.get("has_secrets")
        if self.masks and not is_checkpointed:
            spec = without_secrets(spec, self.masks)
        if spec.hashes:
            spec = replace(spec, request=spec.request | {"input_hashes": spec.hashes})
        self.spec, self.is_open, self._saved_at = spec, True, time.monotonic()
        with self.tolerated():
            if not self._is_locked:
                self._try_lock()
            if self.previous:
                self.store.sql(
                    "UPDATE agentsm_runs SET status = 'running' WHERE id = ?", self.run_id
                )
                return
            with self.store.transaction() as database:
                request = masked(spec.request)
                StoredRun.insert(
                    new_row(self.run_id, machine, spec.title, settings),
                    session=spec.session,
                    character=spec.character,
                    outcome=_json(self._so_far),
                    request=json.dumps(texts.put_apart(database, self.run_id, request, spec.bulk)),
                ).execute(database)

    def note(self, happened: Event) -> None:
        if happened["type"] == "model" and happened["role"] == "model":
            self._so_far["model"] = happened["model"]
        if happened["type"] == "usage":
            before = vars(self.previous.outcome.usage if self.previous else Usage())
            self._so_far["usage"] = {k: round(v + happened[k], 3) for k, v in before.items()}
        if happened["type"] not in _NOT_KEPT and self.spec.keeps_words:
            self._events.append(happened)

    def save_progress(self, attempts: int, max_attempts: int) -> None:
        self._so_far |= {"attempts": attempts, "max_attempts": max_attempts}
        if self.keeps == "nothing" or self.spec.is_stepped:  # a step is about to finish anyway
            return
        if self.spec.session or time.monotonic() - self._saved_at > _COUNTS_SECONDS:
            self._save(outcome=_json(self._so_far))
        elif self._events:  # the counts are not worth writing so soon again
            events, self._events = self._events, []
            self.write(lambda: self.store.all_or_none(*self._inserts(events)))

    def finish(self, outcome: Outcome) -> None:
        self.before_finish()
        was_waiting = self.previous and self.previous.status in ("waiting", "queued")
        was_answered = self.has_moved and was_waiting
        if self.previous and outcome.status == UsageError.status and not was_answered:
            self._save(status=self.previous.status)  # a refused resume changes nothing
            return
        fields = outcome.to_dict()
        if not self.spec.keeps_words:
            fields |= dict.fromkeys({"result", "candidate", *outcome.details} - {"task"})
        hidden, spec = self.masks.hidden(fields), self.spec
        forgets_data = bool(spec.hashes) and outcome.status in _FINISHED
        changes = {"status": outcome.status}
        changes["outcome"] = _json(outcome_without_data(hidden) if forgets_data else hidden)
        if is_over := forgets_data or outcome.status == "success":
            lacks = {"lacks_result": True} if hidden["result"] != fields["result"] else {}
            changes["request"] = _json(request_without_data(spec) | lacks)
        self._save(forgets_data, **changes)
        if is_over and self.keeps != "nothing":
            self.forget_replies()
        is_read_later = spec.is_stepped or (self.previous and self.previous.workflow)
        if is_over and self.keeps == "checkpoints" and not is_read_later:
            with self.tolerated(), self.store.checkpoints() as saver:
                saver.delete_thread(self.run_id)

    def _save(self, forgets_data: bool = False, **changes: str) -> None:
        events, self._events = self._events, []
        if not self.is_open:
            return
        columns = ", ".join(f"{name} = ?" for name in changes)
        update = f"UPDATE agentsm_runs SET {columns} WHERE id = ?", [*changes.values(), self.run_id]
        if (is_over := "request" in changes) or self.spec.session:
            self.write(lambda: self._save_and_forget(update, events, is_over, forgets_data))
        else:
            self.write(lambda: self.store.all_or_none(update, *self._inserts(events)))
        self._saved_at = time.monotonic()

    def _save_and_forget(
        self, update: Statement, events: list[Event], is_over: bool, forgets_data: bool
    ) -> None:
        with self.store.transaction() as database:
            if is_over:
                texts.release(database, [self.run_id])
            if forgets_data:
                of_this_run = StoredEvent.run == self.run_id
                stored = StoredEvent.select().where(of_this_run).order_by(StoredEvent.id)
                earlier = [json.loads(each.event) for each in stored.execute(database)]
                events = [*events_without_data([*earlier, *events])]
                StoredEvent.delete().where(of_this_run).execute(database)
            self.store.all_or_none(update)
            # Its session may have been erased meanwhile.
            is_there = "SELECT 1 FROM agentsm_runs WHERE id = ?"
            if not self.spec.session or self.store.sql(is_there, self.run_id):
                self.store.all_or_none(*self._inserts(events))

    def _inserts(self, events: list[Event]) -> Iterator[Statement]:
        events = events if is_plain(events) else without_keys(events)
        for some in (events[first : first + 400] for first in range(0, len(events), 400)):
            rows = ", ".join(["(?, ?)"] * len(some))
            values = [part for each in some for part in (self.run_id, json.dumps(each))]
            yield f"INSERT INTO agentsm_events (run, event) VALUES {rows}", values

    def recall(self, request: str) -> list[Reply] | None:
        with self._lock, suppress(LostKeyError):  # the model is then asked again
            if stored := self._replies.get(request):
                return [Reply(**each) for each in unmasked(json.loads(stored.pop(0)))]
        return None

    def remember(self, request: str, replies: list[Reply]) -> None:
        if self.keeps != "nothing" and not self.spec.checkpoints_suffice:
            row = {
                "run": self.run_id,
                "request": request,
                "replies": _json([*map(asdict, replies)]),
            }
            with self.tolerated(), self.store.transaction() as database:
                StoredReply.insert(row).execute(database)

    def forget_replies(self) -> None:
        if self.is_open:
            with self.tolerated(), self.store.transaction() as database:
                StoredReply.delete().where(StoredReply.run == self.run_id).execute(database)
