"""What a machine waits for a person about, and the decision of whether a call must wait."""

import hashlib
import json
import uuid
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypedDict

from agent.core.errors import UsageError
from agent.core.keys import without_keys
from agent.core.local_options import Answer
from agent.core.text import one_line, readable_json


@dataclass(frozen=True)
class Pending:
    """`approval` and `repeat` wait for approve() or deny(), and `reply` for say()."""

    kind: Literal["approval", "repeat", "reply"]
    function: str
    arguments: dict[str, Any]
    text: str  # what to show the person

    def to_dict(self) -> dict[str, Any]:
        told: dict[str, Any] = without_keys(asdict(self))
        return told


class OnceCall(TypedDict):
    """One start of a @once function. Its place in the run's list is its number in the store."""

    function: str
    arguments: str  # a digest
    error: str | None  # None: it returned


class UserTurn(str):
    __slots__ = ()


def ask_user(text: str) -> str:
    """Return it as a transition's text, and the machine waits for the user's reply."""
    return UserTurn(text)


def check_answer(answer: Answer, pending: dict[str, Any] | None) -> None:
    if pending is None:
        raise UsageError(
            f"the run waits for nobody, so there is nothing to {answer.kind}; go on with it"
        )
    if (pending["kind"] == "reply") != (answer.kind == "say"):
        way = "say" if pending["kind"] == "reply" else "approve or deny"
        raise UsageError(f"the run asks: {one_line(pending['text'])} Answer that with {way}")
    if answer.kind == "say" and not answer.text.strip():
        raise UsageError("the reply is empty; pass some text")


def once_call(function: str, arguments: dict[str, Any], error: str | None = None) -> OnceCall:
    digest = hashlib.sha256(json.dumps(without_keys(arguments), sort_keys=True).encode())
    return OnceCall(function=function, arguments=digest.hexdigest()[:32], error=error)


def idempotency_key(run_id: str, call: OnceCall, earlier: list[OnceCall]) -> str:
    """A repeat after a failure gets the same key, and one after a success a new one."""
    name = [run_id, call["function"], call["arguments"], earlier.count(call)]
    return str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(name)))


def why_not_again(call: OnceCall, earlier: list[OnceCall]) -> str | None:
    own = [each for each in earlier if each["function"] == call["function"]]
    # Whatever its arguments are now: a model could get round the check by rewording one.
    if own and own[-1]["error"]:
        return f"{call['function']} {own[-1]['error']}, so it may have taken effect"
    return "this very call has run already" if call in own else None


def about_call(function: str, arguments: dict[str, Any], reason: str | None = None) -> Pending:
    """With a reason, it is a repeat."""
    shown = f"{function}({', '.join(f'{k}={readable_json(v)}' for k, v in arguments.items())})"
    if reason:
        return Pending("repeat", function, arguments, f"{reason}. Run {shown} again?")
    return Pending("approval", function, arguments, f"Approve {shown}?")
