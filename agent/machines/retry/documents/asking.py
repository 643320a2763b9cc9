"""The questions that are put to the model about a document."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from agent.checks.grounding import is_a_date
from agent.checks.placing import Path
from agent.checks.schema import FitsSchema, Schema, loads, of_field
from agent.core.protocols import Request
from agent.core.replies import json_text
from agent.core.structured_output import before_the_request, closed_object
from agent.core.text import one_line
from agent.data.documents.values import Values
from agent.machines.retry.documents.parts import CutOffError
from agent.machines.retry.documents.printing import as_printed, without_shouting
from agent.machines.retry.documents.schemas import for_decoding, outline
from agent.machines.retry.state import RetryContext
from agent.machines.retry.unreliable import ToolError
from agent.machines.shared.sampling import CUT_OFF

_REPLY_TOKENS = 1200
_MOST_DATES = 100  # hosted models limit a schema's choices


@dataclass(frozen=True)
class Asker:
    task: str
    attempt: int
    fits: FitsSchema
    context: RetryContext

    @cached_property
    def _schema(self) -> Schema:
        schema = for_decoding(self.fits, [self.fits.schema])
        total = schema.get("properties", {}).get("total", {})
        if {"type": "number"} in total.get("anyOf", ()):  # a bill calls several amounts so
            total.setdefault("description", "after tax and rounding")
        return schema

    def has_field(self, path: Path) -> bool:
        """Whether it is a field of the schema that holds one value, and is in no list."""
        schema = self._schema_at(path)
        return bool(path and schema) and not (_option(schema, "properties") or self.has_list(path))

    def has_list(self, path: Path) -> bool:
        """Whether the schema has a list there, which is in no other."""
        return bool(_option(self._schema_at(path), "items"))

    def _schema_at(self, path: Path) -> Schema:
        schema = self._schema
        for step in path:
            schema = _option(schema, "properties").get(step, {})
        return schema

    def ask(
        self,
        document: str | None,
        fields: Sequence[Path] = (),
        schema: Schema | None = None,
        error: str | None = None,
        unlisted: dict[int, str] | None = None,
    ) -> Any:
        """For the user's schema, again for these `fields` of it, or for another `schema`.

        Raises TooLongError if the prompt or the reply does not fit.
        """
        schema = schema or (_only(self._schema, fields) if fields else self._schema)
        is_list, is_wrapped = schema.get("type") == "array", schema.get("type") != "object"
        is_small = self.context.model.profile.is_small
        shown = without_shouting(document) if document and is_small else document
        decoded = self._with_dates(schema, shown) if shown else schema
        if is_wrapped:  # OpenAI takes only an object at the top
            schema, decoded = (closed_object({"answer": each}) for each in (schema, decoded))
        values = {"task": self.task, "document": shown, "error": error, "unlisted": unlisted}
        # Readings from one prompt share their mistakes, so a second one has a prompt of its own.
        prompt = "retry/read_again" if fields else "retry/execute_task_json"
        messages = self.context.prompts.render(prompt, outline=outline(schema), **values)
        request = Request(
            messages,
            temperature=self.context.model.profile.temperature if self.attempt > 2 else 0.0,
            schema=decoded,
            attempt=self.attempt,
            max_tokens=_REPLY_TOKENS,
            constant=before_the_request(messages),
        )
        [reply] = self.context.model.complete(request)
        if reply.truncated:
            raise CutOffError(CUT_OFF)
        value = _value_of(reply.text, is_wrapped, is_list)
        if not (document and self.context.grounding):
            return value
        return as_printed(value, self.context.grounding, shown != document)

    def _with_dates(self, schema: Schema, document: str) -> Schema:
        """A text field for a date may take only the dates that code found, so no time comes too."""
        assert self.context.grounding
        whole = self.context.grounding.values

        @cache
        def choices() -> list[str]:
            values = whole if document == whole.text else Values(document, whole.locale)
            printed = (values.text[each.start : each.end] for each in values.dates)
            in_iso = (day.isoformat() for each in values.dates for day in each.readings)
            return [*dict.fromkeys([*(" ".join(each.split()) for each in printed), *in_iso])]

        def narrowed(part: Any, name: str, given: list[Any]) -> Any:
            """`given` are the user's schemas for this part."""
            own = [each for schema in given for each in self.fits.parts(schema)]
            if any("pattern" in each or each.get("format") == "date-time" for each in own):
                return part
            if part == {"type": "string"} and is_a_date((name,)):
                dates = choices()
                return part | {"enum": dates} if 0 < len(dates) <= _MOST_DATES else part
            if part.get("format") == "date" and self.attempt > 1:  # it may have misconverted one
                dates = [each for each in choices() if re.fullmatch(r"\d{4}-\d\d-\d\d", each)]
                return {"type": "string", "enum": dates} if 0 < len(dates) <= _MOST_DATES else part
            inner: Schema = {}
            if "anyOf" in part:
                inner["anyOf"] = [narrowed(each, name, given) for each in part["anyOf"]]
            if "items" in part:
                inner["items"] = narrowed(part["items"], name, [each.get("items") for each in own])
            if "properties" in part:
                inner["properties"] = {
                    key: narrowed(each, key, of_field(own, key))
                    for key, each in part["properties"].items()
                }
            return part | inner

        return dict(narrowed(schema, "", [self.fits.schema]))


def _option(schema: Schema, key: str) -> Any:
    return next((each[key] for each in schema.get("anyOf", [schema]) if key in each), {})


def _only(schema: Schema, fields: Sequence[Path]) -> Schema:
    if fields == [()]:
        return schema
    properties = _option(schema, "properties")
    names = dict.fromkeys(str(path[0]) for path in fields)
    return closed_object(
        {n: _only(properties[n], [path[1:] for path in fields if path[0] == n]) for n in names}
    )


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
