"""A recorded run as text, for `agentsm runs show`."""

import difflib
import textwrap
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from agent.core.events import Event
from agent.core.text import clip, one_line


def report_of(run: dict[str, Any]) -> Iterator[str]:
    usage, hashes = run["usage"], [*run["request"].get("input_hashes", {}).items()]
    facts = {
        "run": f"{run['run_id']} ({run['machine']})",
        "started": f"{datetime.fromisoformat(run['started']).astimezone():%Y-%m-%d %H:%M:%S}",
        "input": one_line(run["input"], 1000),
        "data": ", ".join(f"{name} (SHA-256 {digest[:12]})" for name, digest in hashes[:10]),
        "status": run["status"],
        "evidence": run["evidence"],
        "error": run["error"],
        "model": run["model"],
        "attempts": run["max_attempts"] and f"{run['attempts']} of {run['max_attempts']}",
        "plan": ", ".join(f"{n:,} {action}" for action, n in run.get("totals", {}).items() if n),
        "cost": f"{usage['total_tokens']:,} tokens, {usage['seconds']:.1f} s",
    }
    yield from (f"{name:<10}{value}" for name, value in facts.items() if value)
    yield ""
    last: tuple[int, str] | None = None
    for happened in run["events"]:
        if happened["type"] == "attempt_failed":
            attempt = happened["attempt"], happened["result"] or ""
            yield f"attempt {attempt[0]} failed: {happened['error']}"
            yield from _change(last, attempt)
            last = attempt if attempt[1] else last
        else:
            yield from _lines_of(happened)
    if run["result"] is not None:
        if last:
            yield f"attempt {run['attempts']} passed"
            yield from _change(last, (run["attempts"], run["result"]))
        yield from ("", "result:", _indented(run["result"]))
    if trail := [*_trail(run)]:
        yield from ("", *trail)


def _trail(run: dict[str, Any]) -> Iterator[str]:
    """Who answered each question, when and why."""
    for each in run.get("answers", ()):
        yield f"question {each['id']}, about {each['function']}: {_said(each)}"
        if "result" in each:
            yield f"  it led to {each['state']}: {one_line(each['result'])}"
        for late in run.get("late_answers", ()):
            if late["id"] == each["id"]:
                yield f"  too late: {_said(late)}"
    if run["status"] == "waiting":
        yield f"question {run['pending'].get('id', run['run_id'])}: waiting"


def _said(answer: dict[str, Any]) -> str:
    why = f" ({one_line(answer['text'], 1000)})" if answer["text"] else ""
    return f"{answer['answer']}, by {one_line(answer['by'])} at {answer['at']}{why}"


def _lines_of(happened: Event) -> Iterator[str]:
    match happened["type"]:
        case "transition" if happened["source"]:
            yield f"{happened['source']} --{happened['event'] or ''}--> {happened['state']}"
        case "call":
            yield f"  {one_line(happened['arguments'])} → {one_line(happened['text'])}"
        case "candidate":
            yield f"  another candidate: {happened['error']}"
        case "note" | "warning":
            yield happened["message"]


def _change(before: tuple[int, str] | None, after: tuple[int, str]) -> Iterator[str]:
    if not after[1]:
        return
    if before is None:
        yield _indented(after[1])
        return
    old, new = (clip(text, 100_000).splitlines() for _, text in (before, after))
    diff = difflib.unified_diff(
        old, new, f"attempt {before[0]}", f"attempt {after[0]}", lineterm=""
    )
    yield _indented("\n".join(diff) or f"(the same as attempt {before[0]})")


def _indented(text: str) -> str:
    return textwrap.indent(clip(text.rstrip("\n"), 20_000), "    ", lambda _: True)
