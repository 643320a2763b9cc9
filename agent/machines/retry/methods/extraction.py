"""Asks the model for JSON that fits a schema, and checks it against the document."""

import json
from functools import cached_property, partial
from typing import Any

from agent.checks.grounding import Grounded
from agent.checks.placing import Leaf
from agent.checks.schema import name_of
from agent.core.checks import Check, run_checks
from agent.core.errors import UsageError
from agent.core.text import readable_json
from agent.machines.retry.documents.asking import Asker
from agent.machines.retry.documents.doubts import Doubts
from agent.machines.retry.documents.parts import CutOffError, read_in_parts
from agent.machines.retry.documents.schemas import without_absent_fields
from agent.machines.retry.methods.method import Finding, Method
from agent.machines.retry.state import Answer
from agent.machines.retry.unreliable import ToolError

_AROUND_A_VALUE = 80  # characters of a long line that a span quotes, on each side


class ByExtraction(Method):
    @cached_property
    def _asker(self) -> Asker:
        assert self.context.schema
        return Asker(self.task, self.attempt, self.context.schema, self.context)

    def solve(self) -> list[Answer]:
        ask, grounding = partial(self._asker.ask, error=self.state["error"]), self.context.grounding
        try:
            value = read_in_parts(ask, grounding, self.context.emit) if grounding else ask(None)
        except CutOffError as error:
            raise ToolError(str(error)) from None
        fits = self._asker.fits
        text = readable_json(without_absent_fields(fits, [fits.schema], value))
        return [Answer(text=text, program=None)]

    def verify(self) -> Finding:
        [answer], context = self.state["answers"], self.context
        checks: list[Check] = [each for each in (context.schema, context.grounding) if each]
        if faults := run_checks(checks, answer["text"], context.runs).faults:
            return Finding(answer, error=faults[0])
        if context.grounding:
            _refuse_ambiguity(context.grounding, answer["text"])
            try:
                doubts = Doubts(self._asker, context.grounding, answer["text"])
                if doubt := doubts.first(reads_twice=context.model.profile.is_small):
                    return Finding(answer, error=doubt.text, is_hopeless=doubt.is_final)
            except (ToolError, CutOffError) as error:
                return Finding(answer, error=f"when asked again, {error}")
        return super().verify()

    def without_checks(self, answers: list[Answer]) -> Finding:
        # With only nulls and choices, nothing was looked for, so nothing is shown.
        if self.context.grounding and self.context.grounding.leaves_of(answers[0]["text"]):
            return Finding(answers[0], "grounded")
        return super().without_checks(answers)

    def shown_data(self) -> str | None:
        return self.context.data  # a document is judged whole

    def details(self, answer: Answer) -> dict[str, Any]:
        text, grounding = answer["text"], self.context.grounding
        spans = [_span(each, grounding) for each in grounding.leaves_of(text)] if grounding else []
        return {"data": json.loads(text), "spans": spans}


def _refuse_ambiguity(grounding: Grounded, answer: str) -> None:
    for leaf in grounding.leaves_of(answer):
        if leaf.place and leaf.place.is_ambiguous:
            text = grounding.values.text[leaf.place.start : leaf.place.end]
            raise UsageError(
                f"{name_of(leaf.path)}: {text} can be read in two ways; "
                "add --locale en_US, de_DE or the like"
            )


def _span(leaf: Leaf, grounding: Grounded) -> dict[str, Any]:
    assert leaf.place
    (start, end, _), values = leaf.place, grounding.values
    first, last = values.line(values.line_at(start)), values.line(values.line_at(end - 1))
    quote = values.text[
        max(first.start, start - _AROUND_A_VALUE) : min(last.end, end + _AROUND_A_VALUE)
    ]
    return {
        "path": [*leaf.path],
        "start": start,
        "end": end,
        "text": values.text[start:end],
        "page": grounding.document.page_at(start),
        "line": values.line_at(start),
        "quote": " ".join(quote.split()),
    }
