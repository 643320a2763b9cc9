"""The questions that a machine waits at."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from agent.core.keys import without_keys
from agent.core.text import readable_json
from agent.machines.workflow.repeating import OnceCall, once_call

Kind = Literal["approval", "repeat", "reply"]
Question = dict[str, Any]  # a Pending as it is stored: not masked, and with only its id's tail


@dataclass(frozen=True)
class Pending:
    """`approval` and `repeat` wait for approve() or deny(), and `reply` for say()."""

    kind: Literal["approval", "repeat", "reply"]
    function: str
    arguments: dict[str, Any]
    text: str  # what to show the person
    id: str  # for the answer, so that it cannot settle another question
    asked_at: str | None = None  # in ISO 8601
    # Only if the call has been started and may have taken effect: the states that its code names.
    next_states: list[str] = field(default_factory=list)


class UserTurn(str):
    __slots__ = ()


def ask_user(text: str) -> str:
    """Return it as a transition's text, and the machine waits for the user's reply."""
    return UserTurn(text)


def question(kind: Kind, function: str, arguments: dict[str, Any], text: str) -> Question:
    """The id is random, so that nobody can answer before the question is there."""
    about = {"kind": kind, "function": function, "arguments": arguments, "text": text}
    return about | {"id": secrets.token_hex(3), "asked_at": now()}


def about_call(function: str, arguments: dict[str, Any], reason: str | None = None) -> Question:
    """With a reason, it is a repeat."""
    shown = f"{function}({', '.join(f'{k}={readable_json(v)}' for k, v in arguments.items())})"
    if reason:
        return question("repeat", function, arguments, f"{reason}. Run {shown} again?")
    return question("approval", function, arguments, f"Approve {shown}?")


def call_of(asked: Question) -> OnceCall:
    """The @once call that a repeat is about."""
    call: OnceCall = asked.get("call") or once_call(asked["function"], asked["arguments"])
    return call


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def as_shown(state: Mapping[str, Any], run_id: str | None) -> dict[str, Any]:
    """The run's `pending` and `answers`, if it has any, as people and programs get them."""

    def with_id(each: Question) -> dict[str, Any]:
        # A question in an old checkpoint has no id, and goes by the run's.
        return each | {"id": ".".join(filter(None, (run_id, each.get("id"))))}

    shown: dict[str, Any] = {}
    if pending := state.get("pending"):
        shown["pending"] = with_id({k: v for k, v in pending.items() if k != "call"})
        if pending["kind"] != "reply" and state.get("data") is not None:
            shown["pending"]["text"] = f"data: {readable_json(state['data'])}\n{pending['text']}"
    if answers := state.get("answers"):
        shown["answers"] = [*map(with_id, answers)]
    return shown and dict(without_keys(shown))
