"""Samples Python candidates, and finds the faults that show without running them."""

from collections.abc import Callable
from typing import Any, NotRequired, TypedDict

from agent.core.context import Context
from agent.core.protocols import Reply, Request, SandboxResources
from agent.core.replies import extract_code
from agent.core.source import missing_modules, parse, syntax_fault
from agent.core.structured_output import before_the_request
from agent.machines.shared.autofix import Fixes, autofix

CUT_OFF = "the reply was cut off before its end"
NOT_INSTALLED = "is not in the standard library"


class Candidate(TypedDict):
    """A script that a model proposed."""

    source: str
    fault: NotRequired[str | None]  # one that shows without running it
    mended: NotRequired[list[str]]  # what code changed in the reply
    query: NotRequired[str]  # all that the model wrote of it, if it is a script around a query


def sample_candidates(
    context: Context,
    prompt: str,
    values: dict[str, Any],
    *,
    batch: int,
    max_tokens: int,
    enough: Callable[[list[Candidate]], bool],
    runnable: bool = True,
    fixes: Fixes | None = None,
) -> list[Candidate]:
    """`batch` counts a run's requests from 1. It varies the seed, and may vary the prompt."""

    def read(replies: list[Reply]) -> list[Candidate]:
        return [_candidate(reply, runnable, context.resources, fixes) for reply in replies]

    messages = context.prompts.render(prompt, **values, batch=batch)
    request = Request(
        messages,
        samples=context.samples,
        temperature=context.model.profile.temperature,
        attempt=batch,
        max_tokens=max_tokens,
        stop="\n```",
        constant=before_the_request(messages),
    )
    return read(context.model.complete(request, lambda replies: enough(read(replies))))


def _candidate(
    reply: Reply, runnable: bool, resources: SandboxResources, fixes: Fixes | None
) -> Candidate:
    if reply.truncated:
        return Candidate(source="", fault=CUT_OFF)
    source = extract_code(reply.text)
    if source is None:
        return Candidate(source="", fault="the reply held no Python code")
    try:
        source, mended = autofix(source, runnable=runnable, more=fixes)
    except SyntaxError:
        return Candidate(source=source, fault=syntax_fault(source) or "it is not valid Python")
    if fault := syntax_fault(source):
        return Candidate(source=source, fault=fault)
    if missing := missing_modules(parse(source), resources.modules):
        return Candidate(source=source, fault=f"{missing[0].partition('.')[0]} {NOT_INSTALLED}")
    return Candidate(source=source, mended=mended)
