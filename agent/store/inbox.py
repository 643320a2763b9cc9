"""A run's answers and messages. The table's key decides which answer to a question counts."""

import json
import time

import peewee

from agent.core.inbox import Entry
from agent.store import get_store
from agent.store.masking import masked, shown, unmasked
from agent.store.tables import StoredDue, StoredEntry, StoredRun

ENDED = ("success", "failed", "max_attempts")  # the statuses of a workflow that is over


class StoredInbox:
    def __init__(self, run_id: str, workflow: str | None = None) -> None:
        self._run_id, self._workflow = run_id, workflow
        self.is_a_case = workflow is not None

    def answer_to(self, question: str) -> Entry | None:
        return next(iter(self._read("answer", question)), None)

    def settle(self, answer: Entry) -> Entry:
        return self._add("answer", answer)

    def note_late(self, answer: Entry) -> None:
        row = {"run": self._run_id, "kind": "late", "entry": json.dumps(masked(answer))}
        with get_store().transaction() as database:
            StoredEntry.insert(row).execute(database)

    def messages(self) -> list[Entry]:
        return self._read("message")

    def send(self, message: Entry) -> Entry:
        """This message, or the earlier one that has its id."""
        return self._add("message", message)

    def _read(self, kind: str, name: str | None = None) -> list[Entry]:
        query = "SELECT entry FROM agentsm_inbox WHERE run = ? AND kind = ?"
        if name is None:
            rows = get_store().sql(f"{query} ORDER BY id", self._run_id, kind)
        else:
            rows = get_store().sql(f"{query} AND name = ?", self._run_id, kind, name)
        return [unmasked(json.loads(entry)) for (entry,) in rows]

    def _add(self, kind: str, entry: Entry) -> Entry:
        is_mine = StoredRun.id == self._run_id
        row = {"run": self._run_id, "kind": kind, "name": entry["id"]}
        insert = StoredEntry.insert(row | {"entry": json.dumps(masked(entry))}).on_conflict_ignore()
        with get_store().transaction() as database:
            # Locks the run's row, so that its entries are numbered in the order of their commits.
            StoredRun.update(started=StoredRun.started).where(is_mine).execute(database)
            if not insert.as_rowcount().execute(database):
                return self._read(kind, entry["id"])[0]
            run = (
                StoredRun.select(StoredRun.status, StoredRun.outcome).where(is_mine).first(database)
            )
            if run and (kind == "answer" or not _waits_for_approval(run)):
                make_due(database, self._run_id, self._workflow)
        get_store().flush()
        return entry


def _waits_for_approval(run: StoredRun) -> bool:
    """A message is then kept until the person has answered."""
    return run.status == "waiting" and json.loads(run.outcome)["pending"]["kind"] != "reply"


def make_due(database: peewee.Database, run_id: str, workflow: str | None) -> None:
    """The run has something to go on with. If it is a case, any server or worker may take it."""
    is_at_rest = StoredRun.status.not_in(["running", *ENDED])
    StoredRun.update(status="queued").where((StoredRun.id == run_id) & is_at_rest).execute(database)
    if workflow is not None:
        again = {StoredDue.wakes: StoredDue.wakes + 1, StoredDue.not_before: 0, StoredDue.tries: 0}
        insert = StoredDue.insert(run=run_id, workflow=workflow, since=time.time())
        insert.on_conflict(conflict_target=[StoredDue.run], update=again).execute(database)


def entries_of(run_id: str) -> list[tuple[str, Entry]]:
    """To show, each with its kind: `answer`, `late` or `message`."""
    rows = get_store().sql(
        "SELECT kind, entry FROM agentsm_inbox WHERE run = ? ORDER BY id", run_id
    )
    return [(kind, shown(json.loads(entry))) for kind, entry in rows]


def trail(taken: list[Entry], entries: list[tuple[str, Entry]]) -> dict[str, list[Entry]]:
    """`taken` are the answers that the run has acted on. Those of format 2 are only there."""
    ids = {each["id"] for each in taken}
    newer = [each for kind, each in entries if kind == "answer" and each["id"] not in ids]
    return {
        "answers": [*taken, *newer],
        "late_answers": [each for kind, each in entries if kind == "late"],
    }
