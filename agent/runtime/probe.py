"""Tries a model with a few tiny requests, and says what it supports."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace

from agent.core.events import Emit
from agent.core.protocols import Message, Reply, Request
from agent.core.replies import json_text, without_thinking
from agent.core.settings import Settings
from agent.core.structured_output import closed_object
from agent.runtime.runner import Runner

_COUNT: list[Message] = [("system", "Answer briefly."), ("user", "Count from 1 to 9.")]
# The prompt does not ask for it, so only a server that holds the model to the schema gives it.
_SCHEMA = closed_object({"probe": {"type": "string", "enum": ["kept"]}})


def probe(settings: Settings, emit: Emit) -> Iterator[tuple[str, str]]:
    """Raises if the model cannot be used at all."""
    run = Runner(replace(settings, seed=1, max_tokens=20_000), emit=emit)
    model, plain = run.model, Request(_COUNT, max_tokens=40)
    model.ensure_ready()
    began = time.monotonic()
    first = model.complete(plain)[0]
    if without_thinking(first.text):
        yield "replies", f"yes, in {time.monotonic() - began:.1f} s"
    else:
        yield "replies", "no text came; it may have spent its tokens on thinking"
    yield "usage", _yes_or_no(run.budget.usage.total_tokens > 0, "--max-tokens cannot count")
    yield "system", _yes_or_no("system" not in model.refused, "instructions go into the first turn")
    yield "cap", _yes_or_no("cap" not in model.refused, "--max-tokens is checked between requests")

    is_held = _is_kept(model.complete(replace(plain, schema=_SCHEMA))[0])
    yield "schema", _yes_or_no(is_held, "JSON is only asked for, and then checked")

    # Hot, so that two replies are the same only by their seed.
    words = Request([("user", "Write five random words.")], temperature=1.0, max_tokens=16)
    is_same = len({model.complete(words)[0].text for _ in range(2)}) == 1
    yield (
        "seed",
        _yes_or_no(is_same and "seed" not in model.refused, "--seed does not repeat a run"),
    )

    pieces: set[str] = set()

    def watch(text: str) -> bool:
        pieces.add(text)
        return False

    model.complete(replace(plain, watch=watch))
    yield "streams", _yes_or_no(len(pieces - {""}) > 1, "a character's reply comes all at once")


def _is_kept(reply: Reply) -> bool:
    try:
        return bool(json.loads(json_text(reply.text)) == {"probe": "kept"})
    except ValueError:
        return False


def _yes_or_no(is_so: bool, consequence: str) -> str:
    return "yes" if is_so else f"no; {consequence}"
