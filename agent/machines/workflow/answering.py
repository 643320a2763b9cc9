"""Which question an answer is for, and whether it counts. Every way of answering comes here."""

import getpass
import socket
from collections.abc import Callable, Mapping
from typing import Any

from agent.core.errors import ConflictError, NotFoundError, UsageError
from agent.core.inbox import Entry, Inbox
from agent.core.text import one_line
from agent.machines.workflow.options import Answer
from agent.machines.workflow.pausing import now

SETTLED = {
    "approve": "approved",
    "deny": "denied",
    "say": "answered",
    "happened": "marked as happened",
    "not_happened": "marked as not happened",
}


def settle(
    answer: Answer,
    shown: Mapping[str, Any],
    inbox: Inbox | None,
    check: Callable[[Entry], None] = lambda _: None,
    *,
    may_repeat: bool = False,
) -> Entry:
    """Stores the answer, or raises. `shown` has the run's `pending` and `answers`.

    The same answer by the same person is taken again while the run has not acted on it, and with
    `may_repeat` at any time.
    """
    pending, meant = shown.get("pending"), _meant(answer, shown)
    earlier = _taken(meant, shown) or (inbox and meant and inbox.answer_to(meant))
    if not earlier:
        _check_fits(answer, meant, pending)
        check(entry := _entry(answer, shown["pending"]))
        earlier = inbox.settle(entry) if inbox else entry
    is_acted_on = _taken(meant, shown) is not None
    if _is_repeat(answer, earlier) and (may_repeat or not is_acted_on):
        return earlier
    raise _too_late(answer, earlier, shown, inbox)


def refuse_if_late(answer: Answer, shown: Mapping[str, Any], inbox: Inbox) -> None:
    """For a run that cannot take an answer now."""
    meant = _meant(answer, shown)
    if earlier := _taken(meant, shown) or (meant and inbox.answer_to(meant)):
        raise _too_late(answer, earlier, shown, inbox)


def _meant(answer: Answer, shown: Mapping[str, Any]) -> str | None:
    first = next(iter(shown.get("answers", ())), None) or shown.get("pending") or {}
    return answer.question or first.get("id")


def _taken(question: str | None, shown: Mapping[str, Any]) -> Entry | None:
    return next((each for each in shown.get("answers", ()) if each["id"] == question), None)


def _check_fits(answer: Answer, meant: str | None, pending: Mapping[str, Any] | None) -> None:
    if pending is None:
        raise NotFoundError("the run waits for nobody, so there is nothing to answer")
    if meant != pending["id"]:
        unknown = one_line(str(meant), 120)
        raise NotFoundError(
            f"no question has the id {unknown}; the run now waits at {pending['id']}"
        )
    asked = one_line(pending["text"])
    if (pending["kind"] == "reply") != (answer.kind == "say"):
        way = "a reply" if pending["kind"] == "reply" else "approve or deny"
        raise UsageError(f"the run asks: {asked} Answer that with {way}")
    if answer.kind == "say" and not answer.text.strip():
        raise UsageError("the reply is empty; pass some text")
    states = pending.get("next_states")
    if answer.kind in ("happened", "not_happened") and not states:
        raise UsageError(f"this call has not been started ({asked}); approve or deny it")
    if answer.kind == "happened" and not answer.result.strip():
        raise UsageError("the result is empty; pass the text that the call would have returned")
    if answer.kind == "happened" and answer.state is None and len(states or ()) > 1:
        choices = " or ".join(states or ())
        raise UsageError(f"{pending['function']} may lead to {choices}; name the state")


def _entry(answer: Answer, pending: Mapping[str, Any]) -> Entry:
    entry = _who_and_why(answer, pending["id"], pending["function"])
    if answer.kind != "happened":
        return entry
    state = answer.state or pending["next_states"][0]
    return entry | {"result": answer.result, "state": state, "data": answer.data or {}}


def _who_and_why(answer: Answer, question: str, function: str) -> Entry:
    by = answer.by if answer.by and answer.by.strip() else _this_user()
    said = {"answer": answer.kind, "text": answer.text, "by": by, "at": now()}
    return {"id": question, "function": function} | said


def _is_repeat(answer: Answer, earlier: Entry) -> bool:
    mine = _who_and_why(answer, earlier["id"], earlier["function"]) | {"at": earlier["at"]}
    if answer.kind == "happened":
        state = answer.state or earlier.get("state")
        mine |= {"result": answer.result, "state": state, "data": answer.data or {}}
    return mine.items() <= earlier.items()


def _too_late(
    answer: Answer, earlier: Entry, shown: Mapping[str, Any], inbox: Inbox | None
) -> ConflictError:
    if inbox and not _is_repeat(answer, earlier):
        inbox.note_late(_who_and_why(answer, earlier["id"], earlier["function"]))
    waiting = shown.get("pending", {}).get("id", earlier["id"])
    words = f" ({one_line(earlier['text'])})" if earlier["text"] else ""
    return ConflictError(
        f"too late: question {earlier['id']}, about {earlier['function']}, was "
        f"{SETTLED[earlier['answer']]} by {earlier['by']} at {earlier['at']}{words}"
        + (f"; the run now waits at {waiting}" if waiting != earlier["id"] else "")
    )


def _this_user() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):  # a container's user may have no name
        return socket.gethostname()
