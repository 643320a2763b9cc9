"""Asks the model for something that code can read."""

import re
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from agent.core.errors import ModelError
from agent.core.protocols import Model, Request
from agent.core.text import clip, one_line
from agent.graphs.context import Context
from agent.graphs.replies import without_thinking


class Form(BaseModel):
    """The shape of a reply."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})


class UnreadableReplyError(ModelError):
    """The model ignored the schema twice."""


F = TypeVar("F", bound=Form)


def ask_form(
    context: Context,
    form: type[F],
    prompt: str,
    values: dict[str, Any],
    *,
    attempt: int = 0,
    temperature: float = 0.0,
    model: Model | None = None,
) -> F:
    """Asks once more if the reply is unreadable."""
    messages = context.prompts.render(prompt, **values)
    schema = form.model_json_schema()
    for _ in range(2):
        request = Request(messages, 1, temperature, schema, attempt, max_tokens=400)
        reply = (model or context.model).complete(request)[0]
        answer = without_thinking(reply.text)
        if not reply.truncated and (filled := _read(form, answer)):
            return filled
        reask = context.prompts.render("reask", reply=clip(answer, 300), schema=schema)
        messages = [*messages, *reask]
    raise UnreadableReplyError(
        f"the model twice gave no readable JSON ({one_line(answer, 80)!r}); use another --model"
    )


def _read(form: type[F], answer: str) -> F | None:
    fenced = re.fullmatch(r"```(?:json)?\s*(.*?)\s*```", answer, re.DOTALL)
    try:
        if word := re.fullmatch(r"\W*([A-Za-z]+)[.\"'*]*", answer):
            return form.model_validate({"verdict": word[1].lower()})
        return form.model_validate_json(fenced[1] if fenced else answer)
    except ValidationError:
        return None


class Verdict(Form):
    verdict: Literal["success", "failed"]
    reason: str = ""


def objection(context: Context, prompt: str, values: dict[str, Any]) -> str | None:
    """Why the model rejects what it is shown, or None if it plainly approves."""
    try:
        answer = ask_form(context, Verdict, prompt, values, model=context.judge_model)
    except UnreadableReplyError:
        return "the judge's verdict was unreadable"
    if answer.verdict == "success":
        return None
    return f"the judge rejected it: {one_line(answer.reason) or 'no reason given'}"
