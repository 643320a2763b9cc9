"""Asks the model for JSON that fits a schema, from the whole document."""

import json
from typing import Any

from agent.checks.schema import loads
from agent.checks.spellings import Document
from agent.core.checks import Check, run_checks
from agent.core.errors import TooLongError, UsageError
from agent.core.protocols import Request
from agent.core.replies import json_text
from agent.core.structured_output import before_the_request, closed_object
from agent.core.text import one_line, readable_json
from agent.machines.retry.documents.schemas import for_decoding, outline, without_absent_fields
from agent.machines.retry.methods.method import Finding, Method
from agent.machines.retry.state import Answer, RetryContext
from agent.machines.retry.unreliable import ToolError
from agent.machines.shared.sampling import CUT_OFF

_REPLY_TOKENS = 1200
_SMALLEST_PART = 200  # characters
_AROUND_A_CUT = 300  # characters on each side, which are read again in one piece


class ByExtraction(Method):
    def solve(self) -> list[Answer]:
        text = _extract(self.task, self.state["error"], self.attempt, self.context)
        return [Answer(text=text, program=None)]

    def verify(self) -> Finding:
        [answer], context = self.state["answers"], self.context
        checks: list[Check] = [each for each in (context.schema, context.grounding) if each]
        if faults := run_checks(checks, answer["text"], context.runs).faults:
            return Finding(answer, error=faults[0])
        return super().verify()

    def without_checks(self, answers: list[Answer]) -> Finding:
        # With only nulls and choices, nothing was looked for, so nothing is shown.
        if self.context.grounding and self.context.grounding.values(answers[0]["text"]):
            return Finding(answers[0], "grounded")
        return super().without_checks(answers)

    def shown_data(self) -> str | None:
        return self.context.data  # a document is judged whole

    def details(self, answer: Answer) -> dict[str, Any]:
        spans, grounding = [], self.context.grounding
        for path, _, found in grounding.values(answer["text"]) if grounding else ():
            assert grounding and found
            text = grounding.document.text[found.start : found.end]
            spans.append({"path": [*path], "start": found.start, "end": found.end, "text": text})
            if found.is_ambiguous:
                raise UsageError(
                    f"{text} can be read in two ways; add --locale en_US, de_DE or the like"
                )
        return {"data": json.loads(answer["text"]), "spans": spans}


def _extract(task: str, error: str | None, attempt: int, context: RetryContext) -> str:
    fits = context.schema
    assert fits
    schema = for_decoding(fits, [fits.schema])
    is_list, is_wrapped = schema.get("type") == "array", schema.get("type") != "object"
    if is_wrapped:  # OpenAI takes only an object at the top
        schema = closed_object({"answer": schema})

    def ask(document: str | None) -> Any:
        values = {"task": task, "document": document, "outline": outline(schema), "error": error}
        messages = context.prompts.render("retry/execute_task_json", **values)
        request = Request(
            messages,
            temperature=context.model.profile.temperature if attempt > 2 else 0.0,
            schema=schema,
            attempt=attempt,
            max_tokens=_REPLY_TOKENS,
            constant=before_the_request(messages),
        )
        parts = _halves(document) if is_list and document else None
        try:
            reply = context.model.complete(request)[0]
        except TooLongError as refusal:
            if not parts:
                size = f"the document has {len(document or ''):,} characters, and "
                fix = "" if is_list else ", or ask for a list, which is read in parts"
                raise TooLongError(f"{size}{refusal}{fix}") from None
        else:
            if not reply.truncated:
                return _value_of(reply.text, is_wrapped, is_list)
            if not parts:
                raise ToolError(CUT_OFF)
        before, after = map(ask, parts)
        if parts[0].endswith("\n\n") or len(document or "") < 4 * _AROUND_A_CUT:
            return [*before, *after]
        around = parts[0][-_AROUND_A_CUT:], parts[1][:_AROUND_A_CUT]
        return _joined(before, _across(ask("".join(around)), *around), after)

    return readable_json(without_absent_fields(fits, [fits.schema], ask(context.data)))


def _value_of(reply: str, is_wrapped: bool, is_list: bool) -> Any:
    try:
        value = loads(json_text(reply))
    except (ValueError, RecursionError):
        raise ToolError(f"the reply {one_line(reply, 80)!r} is not JSON") from None
    if is_wrapped and isinstance(value, dict) and len(value) == 1:  # a server may ignore a schema
        [value] = value.values()
    if is_list and not isinstance(value, list):
        raise ToolError(f"the reply {one_line(reply, 80)!r} holds no list")
    return value


def _values(item: Any) -> set[str | float]:
    if isinstance(item, dict | list):
        inner = item.values() if isinstance(item, dict) else item
        return {value for each in inner for value in _values(each)}
    return set() if item is None or isinstance(item, bool) else {item}


def _across(items: list[Any], before: str, after: str) -> list[Any]:
    """Those that neither side of a cut holds whole."""
    whole, *sides = map(Document, (before + after, before, after))
    stated = ([value for value in _values(item) if whole.find(value)] for item in items)
    return [
        item
        for item, values in zip(items, stated, strict=True)
        if not any(all(map(side.find, values)) for side in sides)
    ]


def _joined(before: list[Any], across: list[Any], after: list[Any]) -> list[Any]:
    """Each side may have given its half of an item."""

    def whole(items: list[Any]) -> list[Any]:
        return [each for each in items if not any(_values(each) <= _values(a) for a in across)]

    return [*before[:-1], *whole(before[-1:]), *across, *whole(after[:1]), *after[1:]]


def _halves(document: str) -> tuple[str, str] | None:
    """Cut between paragraphs if there are any near the middle, so that an item stays whole."""
    middle, reach = len(document) // 2, len(document) // 3
    for gap in ("\n\n", "\n", ". ", " ") if len(document) > _SMALLEST_PART else ():
        cuts = document.rfind(gap, middle - reach, middle), document.find(gap, middle, -reach // 2)
        if found := [cut + len(gap) for cut in cuts if cut > 0]:
            cut = min(found, key=lambda each: abs(each - middle))
            return document[:cut], document[cut:]
    return None
