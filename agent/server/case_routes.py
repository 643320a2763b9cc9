"""The routes of one served workflow. docs/service.md describes them."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import Field

from agent.core.errors import AgentError, UsageError
from agent.core.text import readable_json
from agent.machines.workflow.options import Answer
from agent.runtime.cases import ServedWorkflow
from agent.server import case_forms
from agent.server.case_forms import NewAnswer, NewCase, NewMessage, case_at_rest
from agent.store.inbox import ENDED

_EVENTS = ("transition", "call", "note")
_POLL_SECONDS = 0.25
_QUIET_POLLS = 60  # then a comment is sent, or a proxy would close the stream

Wait = Annotated[
    float,
    Query(
        ge=0,
        le=case_forms.LONGEST_WAIT,
        description="Answer once the case waits or has ended, or after so many seconds.",
    ),
]


class Listing(case_forms.Form):
    """A mistyped parameter must not mean every case."""

    status: case_forms.Status | None = None
    limit: int = Field(50, ge=1, le=500)
    after: str | None = None


def case_routes(served: ServedWorkflow, is_closing: Callable[[], bool]) -> APIRouter:
    routes = APIRouter(prefix=f"/workflows/{served.name}", tags=[served.name])
    kind = served.workflow.gate.data_type
    data: Any = case_forms.as_stored(kind) if kind else type(None)
    whole: dict[str, Any] = {"response_model": case_forms.WholeCase[data]}

    async def respond(case_id: str, wait: float, code: int = 200) -> Response:
        return _json(await case_at_rest(served, case_id, wait, is_closing), code)

    @routes.put("/cases/{case_id}", status_code=201, **whole)
    async def start(case_id: str, body: NewCase, wait: Wait = 0) -> Response:
        """Starts a case under your own id. The same request again gets that case, with 200."""
        is_new = await asyncio.to_thread(served.start, case_id, body.input)
        return await respond(case_id, wait, 201 if is_new else 200)

    @routes.get("/cases/{case_id}", **whole)
    async def read(case_id: str, wait: Wait = 0) -> Response:
        """Its state, data and history, as they were last stored."""
        return await respond(case_id, wait)

    @routes.get("/cases", response_model=case_forms.Page[data])
    def list_cases(asked: Annotated[Listing, Query()]) -> Response:
        """The oldest first."""
        cases, following = served.page(asked.status, asked.after, asked.limit)
        return _json({"cases": cases, "next": following})

    @routes.post("/cases/{case_id}/messages", status_code=201, **whole)
    async def send(case_id: str, body: NewMessage, wait: Wait = 0) -> Response:
        """A message from the user. It answers a `reply` question, and never an approval."""
        is_new = await asyncio.to_thread(served.send, case_id, body.id, body.text, body.by)
        return await respond(case_id, wait, 201 if is_new else 200)

    @routes.post("/cases/{case_id}/resume", **whole)
    async def resume(case_id: str, wait: Wait = 0) -> Response:
        """Goes on with a case that an error has stopped."""
        await asyncio.to_thread(served.resume, case_id)
        return await respond(case_id, wait)

    # Guard lets only the approver's token through to this path.
    @routes.post("/questions/{question_id}", **whole)
    async def answer(question_id: str, body: NewAnswer, wait: Wait = 0) -> Response:
        """Needs AGENTSM_APPROVER_TOKEN. The first answer counts, and a later one gets 409."""
        if body.answer != "happened" and (body.result or body.state or body.data):
            raise UsageError("`result`, `state` and `data` go only with `happened`; drop them")
        made = body.result, body.state, body.data
        given = Answer(body.answer, body.reason, question_id, body.by, *made)
        return await respond(await asyncio.to_thread(served.answer, given), wait)

    @routes.get("/cases/{case_id}/events", responses={200: {"content": {"text/event-stream": {}}}})
    async def follow(
        case_id: str, last_event_id: Annotated[int, Header(ge=0, lt=2**63)] = 0
    ) -> Response:
        """Server-sent events from its start: `transition`, `call`, `note`, and `case` when it has
        changed. The stream ends with the case."""
        await asyncio.to_thread(served.brief, case_id)
        lines = _lines(served, case_id, last_event_id, is_closing)
        return EventSourceResponse(lines, headers={"Cache-Control": "no-cache"})

    return routes


async def _lines(
    served: ServedWorkflow, case_id: str, last: int, is_closing: Callable[[], bool]
) -> AsyncIterator[bytes]:
    told, quiet = None, 0
    while not is_closing():
        # The case first, so that the events which led to it are all there.
        try:
            case = await asyncio.to_thread(served.brief, case_id)
            events = await asyncio.to_thread(served.events_after, case_id, last)
        except AgentError:  # it was pruned, or the store is away; the next request is told which
            return
        for number, happened in events:
            last, kind = number, happened["type"]
            if kind in _EVENTS:
                yield format_sse_event(event=kind, data_str=readable_json(happened), id=str(last))
        if case != told:
            yield format_sse_event(event="case", data_str=readable_json(told := case))
        if case["status"] in ENDED:
            return
        if (quiet := quiet + 1) % _QUIET_POLLS == 0:
            yield format_sse_event(comment="waiting")
        await asyncio.sleep(_POLL_SECONDS)


def _json(body: dict[str, Any], code: int = 200) -> Response:
    return Response(readable_json(body), code, media_type="application/json")
