"""What the history leaves out of a run on the user's data: its secrets, and in the end all."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from agent.core.events import Event
from agent.core.machine import RunSpec
from agent.core.masks import Masks

_QUOTED = re.compile(r"""(?<!\w)('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")""")
_QUOTING_DETAILS = ("faults", "disputes", "differences")


def without_secrets(spec: RunSpec, masks: Masks) -> RunSpec:
    """Its state holds them, so such a run goes on from its replies alone, which are masked."""
    kept = request_without_data(spec)
    request = masks.hidden(kept) | {"has_secrets": True}
    # Without checkpoints, nothing would tell whether a command has run.
    if spec.side_effects or masks.hidden(kept) != kept:
        request["lacks_input"] = True
    keeps: Any = "nothing" if spec.keeps == "nothing" or "lacks_input" in request else "replies"
    return replace(spec, title=masks.hidden(spec.title), request=request, keeps=keeps)


def request_without_data(spec: RunSpec) -> dict[str, Any]:
    dropped = dict.fromkeys(name for name in spec.bulk if spec.request.get(name))
    return spec.request | dropped | ({"lacks_input": True} if dropped else {})


def outcome_without_data(outcome: dict[str, Any]) -> dict[str, Any]:
    """An accepted result stays, whatever it holds."""
    error = outcome["error"] and _QUOTED.sub("'…'", outcome["error"])
    kept = {key: value for key, value in outcome.items() if key not in _QUOTING_DETAILS}
    if spans := kept.get("spans"):  # a value's line holds more than the result does
        kept["spans"] = [each | {"quote": None} for each in spans]
    return kept | {"error": error, "candidate": None}


def events_without_data(events: Iterable[Event]) -> Iterator[Event]:
    """Any text may quote a row, so only the course of the run stays."""
    for happened in events:
        if happened["type"] in ("model", "transition"):
            yield happened
        elif happened["type"] == "attempt_failed":
            yield happened | {"error": "not kept, since it may quote your data", "result": None}
