"""Whether a @once call repeats an earlier one, and which idempotency key it gets."""

import hashlib
import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from itertools import takewhile
from typing import Any, NotRequired, TypedDict

from pydantic import TypeAdapter

TAKEN = "Not run: this was done or begun earlier, and is never done twice. Do something else."
_ANY: TypeAdapter[Any] = TypeAdapter(Any)


class OnceCall(TypedDict):
    """One start of a @once function. Its place in the run's list is its number in the store."""

    function: str
    arguments: str  # a digest
    error: str | None  # None: it returned
    data: NotRequired[str]  # a digest
    key: NotRequired[str]  # a digest of the function's name and what its `key` gave
    never_made: NotRequired[bool]  # a person has checked that it had no effect


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def one_spelling(key: object) -> object:
    """As JSON, with numbers as text, so that 1042, 1042.0 and "1042" are one order."""
    plain = _ANY.dump_python(key)
    if isinstance(plain, Enum):
        return one_spelling(plain.value)
    if isinstance(plain, dict):
        return {str(one_spelling(name)): one_spelling(part) for name, part in plain.items()}
    if isinstance(plain, set | frozenset):
        return sorted(map(one_spelling, plain), key=json.dumps)
    if isinstance(plain, list | tuple):
        return [*map(one_spelling, plain)]
    if isinstance(plain, int | float | Decimal) and not isinstance(plain, bool):
        text = f"{Decimal(str(plain)):f}"
        return text.rstrip("0").removesuffix(".") if "." in text else text
    if isinstance(plain, datetime) and plain.tzinfo:
        plain = plain.astimezone(UTC)
    return _ANY.dump_python(plain, mode="json")


def once_call(function: str, arguments: dict[str, Any]) -> OnceCall:
    return OnceCall(function=function, arguments=digest(arguments), error=None)


def why_not_again(call: OnceCall, earlier: list[OnceCall], pruned: int) -> str | None:
    own = [e for e in earlier if e["function"] == call["function"] and not e.get("never_made")]
    # The last one, whatever its arguments: a model could get round the check by rewording one.
    for each in own[-1:] + _same(call, own)[-1:]:
        if each["error"]:
            return f"{call['function']} {each['error']}, so it may have taken effect"
    if _same(call, own):
        return "this very call has run already"
    return "a run with this id was pruned, and may have made this call" if pruned else None


def has_returned(key: str, earlier: list[OnceCall]) -> bool:
    return any(each.get("key") == key and not each["error"] for each in earlier)


def in_doubt(call: OnceCall, earlier: list[OnceCall]) -> list[OnceCall]:
    """The latest starts of this call, if nobody knows whether they took effect."""
    same = reversed(_same(call, earlier))
    return list(takewhile(lambda each: each["error"] and not each.get("never_made"), same))


def as_returned(call: OnceCall, earlier: list[OnceCall]) -> list[OnceCall]:
    last = in_doubt(call, earlier)[:1]
    return [each | {"error": None} if _is_in(each, last) else each for each in earlier]


def as_never_made(call: OnceCall, earlier: list[OnceCall]) -> list[OnceCall]:
    doubted = in_doubt(call, earlier)
    return [each | {"never_made": True} if _is_in(each, doubted) else each for each in earlier]


def _is_in(call: OnceCall, calls: list[OnceCall]) -> bool:
    return any(call is each for each in calls)


def idempotency_key(run: str, call: OnceCall, earlier: list[OnceCall], takes_data: bool) -> str:
    """A failed call keeps its key while its arguments and data stay. Any other gets a new one."""
    if "key" in call:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, call["key"]))
    same = _same(call, earlier)
    returned = [place for place, each in enumerate(same, 1) if not each["error"]]
    failed = same[max(returned, default=0) :]
    name = [run, call["function"], call["arguments"], len(returned)]
    if takes_data and failed and failed[0].get("data") != call["data"]:
        name.append(call["data"])
    return str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(name)))


def _same(call: OnceCall, earlier: list[OnceCall]) -> list[OnceCall]:
    """Calls with a key are the same by that alone."""

    def is_same(other: OnceCall) -> bool:
        if "key" in call and "key" in other:
            return call["key"] == other["key"]
        return (call["function"], call["arguments"]) == (other["function"], other["arguments"])

    return [*filter(is_same, earlier)]
