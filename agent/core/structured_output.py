"""Asks the model for something that code can read."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from agent.core.errors import UnreadableReplyError
from agent.core.protocols import Message, Model, Prompts, Reply, Request
from agent.core.replies import json_text, without_thinking
from agent.core.text import clip, one_line


class Asker(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def prompts(self) -> Prompts: ...


class Form(BaseModel):
    """The shape of a reply."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})


F = TypeVar("F", bound=Form)
T = TypeVar("T")


def closed_object(fields: dict[str, Any]) -> dict[str, Any]:
    """The schema of an object with all these fields, and no other."""
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


def before_the_request(messages: Sequence[Message]) -> int:
    """For a prompt whose instructions and worked examples all come before its last user turn."""
    return max((n for n, (role, _) in enumerate(messages) if role == "user"), default=0)


def alternatives(labels: Iterable[str]) -> str:
    """In GBNF, any one of them."""
    return " | ".join(json.dumps(each, ensure_ascii=False) for each in labels)


def ask_form(
    context: Asker,
    form: type[F],
    prompt: str,
    values: dict[str, Any],
    *,
    attempt: int = 0,
    temperature: float = 0.0,
    model: Model | None = None,
    cached: bool = False,
) -> F:
    """`cached` is for a prompt that holds nothing of the user's before its last user turn."""
    messages = context.prompts.render(prompt, **values)
    constant = before_the_request(messages) if cached else 0
    schema = form.model_json_schema()
    request = Request(messages, 1, temperature, schema, attempt, max_tokens=400, constant=constant)
    return ask_readable(context, request, partial(_read, form), model)[0]


def ask_weighed(
    context: Asker, form: type[F], prompt: str, values: dict[str, Any]
) -> tuple[F, float]:
    """The form, and the probability of its last field, a string. A hosted model's counts as 1.

    The prompt is cached, so it must hold nothing of the user's before its last user turn.
    """

    def read(reply: Reply) -> tuple[F, float] | None:
        if (filled := _read(form, reply)) is None:
            return None
        last = re.search(r'"((?:[^"\\]|\\.)*)"\s*\}\s*$', reply.text)
        start, end = last.span(1) if last else (0, 0)
        at, probability = 0, 1.0
        for piece, chance in reply.chances:
            if at < end and at + len(piece) > start:
                probability *= chance
            at += len(piece)
        return filled, probability

    messages, schema = context.prompts.render(prompt, **values), form.model_json_schema()
    request = Request(messages, schema=schema, constant=before_the_request(messages), weighs=True)
    return ask_readable(context, request, read)[0]


def ask_label(
    context: Asker, prompt: str, values: dict[str, Any], labels: Sequence[str]
) -> tuple[str, float]:
    """The reply in lower case, and its first token's probability. A hosted model's counts as 1.

    Only the embedded engine is held to the labels. The prompt is cached, as in `ask_weighed`.
    """
    messages = context.prompts.render(prompt, **values)
    grammar = f"root ::= {alternatives(labels)}"
    request = Request(messages, grammar=grammar, constant=before_the_request(messages), weighs=True)
    [reply] = context.model.complete(request)
    label = without_thinking(reply.text).strip(" .\"'`*\n").casefold()
    return label, reply.chances[0][1] if reply.chances else 1.0


def ask_readable(
    context: Asker,
    request: Request,
    read: Callable[[Reply], T | None],
    model: Model | None = None,
) -> list[T]:
    """What `read` makes of each whole reply. Asks once more if that is nothing at all."""
    for _ in range(2):
        replies = (model or context.model).complete(request)
        if readable := [value for each in replies if not each.truncated and (value := read(each))]:
            return readable
        answer = without_thinking(replies[0].text)
        reask = context.prompts.render("reask", reply=clip(answer, 300), schema=request.schema)
        request = replace(request, messages=[*request.messages, *reask])
    raise UnreadableReplyError(
        f"the model twice gave no readable JSON ({one_line(answer, 80)!r}); use another --model"
    )


def _read(form: type[F], reply: Reply) -> F | None:
    answer = json_text(reply.text)
    try:
        if word := re.fullmatch(r"\W*([A-Za-z]+)[.\"'*]*", answer):
            return form.model_validate({"verdict": word[1].lower()})
        return form.model_validate_json(answer)
    except ValidationError:
        return None
