"""Tells what kind of answer a request on data wants. Only a question can be a query."""

import re
from contextlib import suppress
from typing import Literal

from agent.core.context import Context
from agent.core.errors import UnreadableReplyError
from agent.core.structured_output import Form, ask_form

Kind = Literal["question", "summary", "program"]
_MAY_BE_NO_QUESTION = re.compile(
    r"(?i)summar|explain|describe|overview|about|why|json|markdown|html|xml|yaml|convert|write"
    r"|['\"`].*[:=(].*['\"`]|[^\x00-\x7f]"
)


class Route(Form):
    kind: Kind


def kind_of(request: str, context: Context) -> Kind:
    """A hosted model's call costs money, and its judge would catch the wrong kind of answer."""
    if context.takes_opening or _MAY_BE_NO_QUESTION.search(request):
        with suppress(UnreadableReplyError):
            return ask_form(context, Route, "queries/route", {"task": request}, cached=True).kind
    return "question"
