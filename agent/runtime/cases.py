"""A served workflow and its cases. A case is a run of `agentsm run`, under the caller's own id.

Nothing here runs a step: it stores what was asked, and case_worker.py goes on from there.
"""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from agent.core.errors import ConflictError, NotFoundError, UsageError
from agent.core.inbox import Entry
from agent.core.local_options import LocalOptions
from agent.core.outcome import Outcome
from agent.core.settings import Settings
from agent.core.text import one_line
from agent.machines.registry import load_machine
from agent.machines.workflow import answering, pausing
from agent.machines.workflow.gate import FIRST_STATE
from agent.machines.workflow.loading import load_workflow, split_reference
from agent.machines.workflow.machine import check_unused
from agent.machines.workflow.options import Answer, WorkflowOptions
from agent.runtime.settings import load_settings, settings_to_store
from agent.store import cases
from agent.store.checkpoints import last_state
from agent.store.inbox import ENDED, StoredInbox, entries_of, trail
from agent.store.masking import masked
from agent.store.record import new_row

# No dot, or a case could take the id of another's question, and with it the approval.
CASE_ID = r"[A-Za-z0-9][A-Za-z0-9_@-]{0,99}"
UNDER_WAY = ("queued", "running")
_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"

Case = dict[str, Any]


class ServedWorkflow:
    def __init__(self, name: str, reference: str, given: Settings, local: LocalOptions) -> None:
        loaded = load_workflow(local.having(WorkflowOptions, file=reference))
        check_unused(loaded, reference)
        file, variable = split_reference(reference)
        whole = ":".join(filter(None, [str(Path(file).absolute()), variable]))
        # Cases run side by side, so none may redirect the process's stdout.
        plain = replace(local, around_user_code=LocalOptions().around_user_code)
        self.local = plain.having(WorkflowOptions, file=whole, served=loaded)
        defaults = load_machine("run").defaults(given, self.local)
        self.settings = load_settings(replace(given.over(defaults), log=True))
        self.name, self.workflow = name, loaded
        self.on_due: Callable[[], None] = lambda: None  # spares this process's worker a poll
        self._place = {"file": whole, "folder": str(Path.cwd())}

    def start(self, case_id: str, text: str) -> bool:
        """False if that case is there already."""
        if not re.fullmatch(CASE_ID, case_id):
            raise UsageError("a case's id is up to 100 letters, digits, -, _ and @; choose another")
        if not text.strip():
            raise UsageError("the input is empty; pass some text")
        run_id, request = self._run_id(case_id), masked({"input": text} | self._place)
        row = new_row(run_id, "run", text, settings_to_store(self.settings))
        steps = self.workflow.progress["max_attempts"]
        outcome = Outcome(status="queued", run_id=run_id, max_attempts=steps).to_dict()
        row |= {"status": "queued", "workflow": self.name, "outcome": json.dumps(outcome)}
        earlier = cases.add(row | {"request": json.dumps(request)})
        if earlier and earlier != {"workflow": self.name, "input": request["input"]}:
            raise ConflictError(f"case {case_id} was started with another input; choose a new id")
        self.on_due()
        return earlier is None

    def read(self, case_id: str) -> Case:
        """As it was last stored. It takes no lock."""
        row = self._row(case_id)
        state, entries = last_state(row.run_id), entries_of(row.run_id)
        case = self._brief(row, state)
        sent = [each for kind, each in entries if kind == "message"]
        history = {
            "messages": state.get("messages", []),
            "unread": sent[state.get("messages_read", 0) :],
        }
        answers = trail(row.outcome.get("answers", []), entries)
        if case["pending"] and case["pending"]["id"] in {each["id"] for each in answers["answers"]}:
            case["pending"] = None
        return case | history | answers

    def brief(self, case_id: str) -> Case:
        return self._brief(self._row(case_id))

    def page(
        self, status: str | None, after: str | None, most: int
    ) -> tuple[list[Case], str | None]:
        """And what to pass as `after` for the next page, if there is one."""
        rows = cases.page(self.name, status, self._place_of(after) if after else None, most + 1)
        briefs = [*map(self._brief, rows[:most])]
        has_more = len(rows) > most
        return briefs, f"{rows[most - 1].started!r}_{briefs[-1]['id']}" if has_more else None

    def is_under_way(self, case_id: str) -> bool:
        row = self._row(case_id)
        return row.status in UNDER_WAY or cases.is_due(row.run_id)

    def events_after(self, case_id: str, last: int) -> list[tuple[int, dict[str, Any]]]:
        return cases.events_after(self._run_id(case_id), last)

    def send(self, case_id: str, message_id: str, text: str, by: str) -> bool:
        """False if that message is there already."""
        row = self._row(case_id)
        if not text.strip():
            raise UsageError("the message is empty; pass some text")
        if not re.fullmatch(r"[!-~]{1,200}", message_id):
            raise UsageError("a message's id is up to 200 ASCII characters, with no space")
        inbox = StoredInbox(row.run_id, self.name)
        if row.status in ENDED and message_id not in {each["id"] for each in inbox.messages()}:
            raise ConflictError(f"case {case_id} has ended; start a new one")
        message = {"id": message_id, "text": text, "by": by, "at": pausing.now()}
        if (stored := inbox.send(message))["text"] != text:
            raise ConflictError(f"message {message_id} was sent with another text; choose a new id")
        self.on_due()
        return stored is message

    def answer(self, answer: Answer) -> str:
        """Returns the id of the question's case. The same answer may be given twice."""
        parts = re.fullmatch(rf"{self.name}:({CASE_ID})\.[0-9a-f]+", str(answer.question))
        if not (parts and (row := cases.find(self.name, self._run_id(parts[1])))):
            raise NotFoundError(f"no question has the id {one_line(str(answer.question), 160)!r}")

        def check(entry: Entry) -> None:
            if entry["answer"] == "happened":
                self.workflow.gate.as_if_called(entry, row.outcome.get("data"))

        inbox = StoredInbox(row.run_id, self.name)
        answering.settle(answer, row.outcome, inbox, check, may_repeat=True)
        self.on_due()
        return parts[1]

    def resume(self, case_id: str) -> None:
        row = self._row(case_id)
        if row.status in ENDED:
            raise ConflictError(f"case {case_id} has ended; start a new one")
        if row.status != "waiting":
            cases.wake(self.name, row.run_id)
            self.on_due()

    def _run_id(self, case_id: str) -> str:
        return f"{self.name}:{case_id}"

    def _row(self, case_id: str) -> cases.Row:
        if re.fullmatch(CASE_ID, case_id) and (row := cases.find(self.name, self._run_id(case_id))):
            return row
        raise NotFoundError(f"{self.name} has no case {one_line(case_id, 100)!r}")

    def _place_of(self, after: str) -> tuple[float, str]:
        started, _, case_id = after.partition("_")
        with suppress(ValueError):
            if re.fullmatch(CASE_ID, case_id):
                return float(started), self._run_id(case_id)
        raise UsageError("`after` is no place in the list; pass the `next` of a page")

    def _brief(self, row: cases.Row, state: dict[str, Any] | None = None) -> Case:
        outcome = now = row.outcome
        if row.status not in ("waiting", *ENDED):  # its row is written when it comes to rest
            now = last_state(row.run_id) if state is None else state
        is_ended = row.status in ENDED
        return {
            "id": row.run_id.partition(":")[2],
            "run_id": row.run_id,
            "status": row.status,
            "started": datetime.fromtimestamp(row.started, UTC).isoformat(timespec="seconds"),
            "state": now.get("state", FIRST_STATE),
            "data": now.get("data"),
            "pending": outcome.get("pending") if row.status == "waiting" else None,
            "text": (outcome["result"] or outcome["candidate"]) if is_ended else None,
            "error": None if row.status in ("waiting", *UNDER_WAY) else outcome["error"],
        }


def served_workflows(
    references: Iterable[str], given: Settings, local: LocalOptions
) -> list[ServedWorkflow]:
    """Each is `[NAME=]FILE[:VARIABLE]`. With no name, it has the file's."""
    served: dict[str, ServedWorkflow] = {}
    for each in references:
        if given.log is False:
            raise UsageError("cases must be recorded; drop --no-log, or --workflow")
        name, _, reference = each.partition("=")
        if not reference or Path(split_reference(each)[0]).is_file():
            name, reference = Path(split_reference(each)[0]).stem, each
        if name in served:
            raise UsageError(f"two workflows are called {name}; name one, as in NAME={reference}")
        if not re.fullmatch(_NAME, name):
            raise UsageError(
                f"a workflow's name is up to 40 letters, digits, - and _, and {name!r} is not; "
                f"give it one, as in desk={reference}"
            )
        served[name] = ServedWorkflow(name, reference, given, local)
    if served:
        cases.due_cases([*served], 1)  # so that a store that cannot be used is reported now
    return [*served.values()]
