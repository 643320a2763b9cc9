"""The questions that a machine waits at, and which of them an answer is for."""

import getpass
import secrets
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from agent.core.errors import UsageError
from agent.core.keys import without_keys
from agent.core.text import one_line, readable_json
from agent.machines.workflow.options import Answer

Kind = Literal["approval", "repeat", "reply"]
Question = dict[str, Any]  # a Pending as it is stored: not masked, and with only its id's tail

_SETTLED = {"approve": "approved", "deny": "denied", "say": "answered"}


@dataclass(frozen=True)
class Pending:
    """`approval` and `repeat` wait for approve() or deny(), and `reply` for say()."""

    kind: Kind
    function: str
    arguments: dict[str, Any]
    text: str  # what to show the person
    id: str  # for the answer, so that it cannot settle another question


class UserTurn(str):
    __slots__ = ()


def ask_user(text: str) -> str:
    """Return it as a transition's text, and the machine waits for the user's reply."""
    return UserTurn(text)


def question(kind: Kind, function: str, arguments: dict[str, Any], text: str) -> Question:
    """The id is random, so that nobody can answer before the question is there."""
    tail = secrets.token_hex(3)
    return {"kind": kind, "function": function, "arguments": arguments, "text": text, "id": tail}


def about_call(function: str, arguments: dict[str, Any], reason: str | None = None) -> Question:
    """With a reason, it is a repeat."""
    shown = f"{function}({', '.join(f'{k}={readable_json(v)}' for k, v in arguments.items())})"
    if reason:
        return question("repeat", function, arguments, f"{reason}. Run {shown} again?")
    return question("approval", function, arguments, f"Approve {shown}?")


def settled(asked: Question, answer: Answer) -> dict[str, Any]:
    """An entry of the run's `answers`."""
    return {
        "id": asked.get("id"),
        "function": asked["function"],
        "answer": answer.kind,
        "text": answer.text,
        "by": answer.by or _this_user(),
        "at": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _this_user() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):  # a container's user may have no name
        return socket.gethostname()


def as_shown(state: Mapping[str, Any], run_id: str | None) -> dict[str, Any]:
    """The run's `pending` and `answers`, if it has any, as people and programs get them."""

    def with_id(each: Question) -> dict[str, Any]:
        # A question in an old checkpoint has no id, and goes by the run's.
        return each | {"id": ".".join(filter(None, (run_id, each.get("id"))))}

    shown: dict[str, Any] = {}
    if pending := state.get("pending"):
        shown["pending"] = with_id(pending)
        if pending["kind"] != "reply" and state.get("data") is not None:
            shown["pending"]["text"] = f"data: {readable_json(state['data'])}\n{pending['text']}"
    if answers := state.get("answers"):
        shown["answers"] = [*map(with_id, answers)]
    return dict(without_keys(shown))


def addressed(answer: Answer, shown: Mapping[str, Any]) -> Answer:
    """With the id of the question that waits. Raises unless it is an answer to just that one."""
    pending, answers = shown.get("pending"), shown.get("answers", [])
    first = answers[0] if answers else pending
    meant = answer.question or (first and first.get("id"))
    now = f"the run now waits at {pending['id']}" if pending else "the run waits for nobody"
    if earlier := next((each for each in answers if each["id"] == meant), None):
        words = f" ({one_line(earlier['text'])})" if earlier["text"] else ""
        raise UsageError(
            f"too late to {answer.kind}: question {meant}, about {earlier['function']}, was "
            f"{_SETTLED[earlier['answer']]} by {earlier['by']} at {earlier['at']}{words}; {now}"
        )
    if pending is None:
        raise UsageError(f"{now}, so there is nothing to {answer.kind}; drop the answer")
    if meant != pending["id"]:
        raise UsageError(f"no question has the id {one_line(str(meant), 120)}; {now}")
    if (pending["kind"] == "reply") != (answer.kind == "say"):
        way = "say" if pending["kind"] == "reply" else "approve or deny"
        raise UsageError(f"the run asks: {one_line(pending['text'])} Answer that with {way}")
    if answer.kind == "say" and not answer.text.strip():
        raise UsageError("the reply is empty; pass some text")
    return answer._replace(question=meant)
