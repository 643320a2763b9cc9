"""Whether a @once call repeats an earlier one, and which idempotency key it gets."""

import hashlib
import json
import uuid
from typing import Any, NotRequired, TypedDict


class OnceCall(TypedDict):
    """One start of a @once function. Its place in the run's list is its number in the store."""

    function: str
    arguments: str  # a digest
    error: str | None  # None: it returned
    data: NotRequired[str]  # a digest


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def once_call(function: str, arguments: dict[str, Any]) -> OnceCall:
    return OnceCall(function=function, arguments=digest(arguments), error=None)


def why_not_again(call: OnceCall, earlier: list[OnceCall], pruned: int) -> str | None:
    own = [each for each in earlier if each["function"] == call["function"]]
    # The last one, whatever its arguments: a model could get round the check by rewording one.
    for each in own[-1:] + _same(call, own)[-1:]:
        if each["error"]:
            return f"{call['function']} {each['error']}, so it may have taken effect"
    if _same(call, own):
        return "this very call has run already"
    return "a run with this id was pruned, and may have made this call" if pruned else None


def idempotency_key(run: str, call: OnceCall, earlier: list[OnceCall], takes_data: bool) -> str:
    """A failed call keeps its key while its arguments and data stay. Any other gets a new one."""
    same = _same(call, earlier)
    returned = [place for place, each in enumerate(same, 1) if not each["error"]]
    failed = same[max(returned, default=0) :]
    name = [run, call["function"], call["arguments"], len(returned)]
    if takes_data and failed and failed[0].get("data") != call["data"]:
        name.append(call["data"])
    return str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(name)))


def _same(call: OnceCall, earlier: list[OnceCall]) -> list[OnceCall]:
    name = call["function"], call["arguments"]
    return [each for each in earlier if (each["function"], each["arguments"]) == name]
