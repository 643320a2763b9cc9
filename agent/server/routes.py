"""The routes. docs/server.md describes them."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import BaseModel, Field

from agent.core.outcome import Outcome, outcome_from
from agent.runs.cast import Cast
from agent.runs.jobs import GenerateJob, Job, NpcJob, RetryJob, SelectJob
from agent.runs.runner import Run
from agent.server.work import Work, Workers

MOST_BYTES = 1 << 20
MOST_BYTES_WITH_DATA = 16 << 20

_HTTP_STATUS = {
    "success": 200,
    "error": 500,
    "model_error": 502,
    "no_sandbox": 503,
    "budget_exceeded": 504,
}


class NpcAnswer(BaseModel):
    task: Literal["DIALOGUE", "ACTION"]
    content: str = Field(description="The reply, or the order in about two words.")
    action: str | None = Field(None, description="For ACTION. Null if nothing is to be done.")
    target: str | None = None
    reply: str | None = Field(None, description="What to say when the action is null.")


def answer(status: str, body: dict[str, Any]) -> Response:
    """Only an accepted result gets 200."""
    return Response(_json(body), _HTTP_STATUS.get(status, 422), media_type="application/json")


def _json(body: dict[str, Any]) -> bytes:
    # Bytes that were not UTF-8 become JSON escapes, and all other text stays readable.
    return json.dumps(body, ensure_ascii=False).encode("utf-8", "backslashreplace")


def _npc_body(outcome: Outcome) -> dict[str, Any]:
    failure = {"status": outcome.status, "error": outcome.error}
    return outcome.details if outcome.status == "success" else failure


def build_routes(cast: Cast, workers: Workers) -> APIRouter:
    routes = APIRouter(prefix="/api/v1")

    async def outcome_of(request: Request, job: Job, work: Callable[[Run], Outcome]) -> Outcome:
        started = workers.start(job, work)
        leaving = asyncio.create_task(_cancel_when_gone(request, started))
        try:
            return outcome_from([each async for each in started.events()][-1])
        finally:
            leaving.cancel()
            started.cancel()

    async def run_job(request: Request, job: GenerateJob | RetryJob | SelectJob) -> Response:
        outcome = await outcome_of(request, job, job.run)
        return answer(outcome.status, outcome.to_dict())

    @routes.post("/llmrequest", response_model=NpcAnswer)
    async def talk(job: NpcJob, request: Request) -> Response:
        """One turn with a character."""
        outcome = await outcome_of(request, job, partial(cast.turn, job))
        return answer(outcome.status, _npc_body(outcome))

    @routes.post("/llmrequest/stream", responses={200: {"content": {"text/event-stream": {}}}})
    async def talk_in_a_stream(job: NpcJob) -> Response:
        """The same, as server-sent events: `token`, `retract`, and last `final` or `error`."""
        cast.character(job.character)
        return _Stream(workers.start(job, partial(cast.turn, job, streams=True)))

    @routes.delete("/sessions/{session:path}")
    def erase_session(session: str, character: str | None = None) -> dict[str, int]:
        """Erases what one character, or every character, remembers of a session."""
        return {"erased": cast.erase(session, character)}

    @routes.post("/generate")
    async def generate(job: GenerateJob, request: Request) -> Response:
        """Writes a Python script, and runs it in the sandbox before accepting it."""
        return await run_job(request, job)

    @routes.post("/retry", max_body_size=MOST_BYTES_WITH_DATA)
    async def retry(job: RetryJob, request: Request) -> Response:
        """Executes, verifies and corrects."""
        return await run_job(request, job)

    @routes.post("/select", max_body_size=MOST_BYTES_WITH_DATA)
    async def select(job: SelectJob, request: Request) -> Response:
        """Finds a CSS selector from example texts."""
        return await run_job(request, job)

    return routes


async def _cancel_when_gone(request: Request, work: Work) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    work.cancel()


class _Stream(EventSourceResponse):
    def __init__(self, work: Work) -> None:
        super().__init__(self._lines(), headers={"Cache-Control": "no-cache"})
        self._work = work

    async def __call__(self, *connection: Any) -> None:
        try:
            await super().__call__(*connection)
        finally:
            self._work.cancel()

    async def _lines(self) -> AsyncIterator[bytes]:
        async for happened in self._work.events():
            name, body = happened["type"], {"text": happened.get("text", "")}
            if name == "final":
                body = _npc_body(outcome_from(happened))
                name = "final" if happened["status"] == "success" else "error"
            yield format_sse_event(event=name, data_str=_json(body).decode())
