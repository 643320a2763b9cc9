"""The routes that a game calls: a character's bare reply, as a stream too, and its memory."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import BaseModel, ConfigDict, Field

from agent.core.machine import Job
from agent.core.outcome import Outcome, outcome_from
from agent.core.text import readable_json
from agent.machines.npc.character.service import NpcService
from agent.machines.npc.machine import NpcRequest
from agent.machines.npc.orders.world import Order
from agent.machines.registry import load_machine
from agent.server.pool import BackgroundRun, RunPool
from agent.server.routes import respond
from agent.store.memory import StoredMemory


class Pending(Order):
    actions: list[Order]


class NpcResponse(BaseModel):
    task: Literal["DIALOGUE", "ACTION"]
    content: str = Field(description="The reply, or the order in about two words.")
    action: str | None = Field(None, description="For ACTION. Null if nothing is to be done.")
    target: str | None = None
    reply: str | None = Field(None, description="What to say when the action is null.")
    actions: list[Order] | None = Field(None, description="All that is to be done, in order.")
    pending: Pending | None = Field(None, description="What a yes would carry out.")
    emotion: str | None = None


class Whose(BaseModel):
    """A mistyped or empty parameter must not mean every character."""

    model_config = ConfigDict(extra="forbid")
    character: str | None = Field(None, min_length=1)


def _body(outcome: Outcome) -> dict[str, Any]:
    if outcome.status == "success":
        return outcome.details
    fallback = {key: value for key, value in outcome.details.items() if key == "fallback"}
    return {"status": outcome.status, "error": outcome.error, **fallback}


def add_game_routes(routes: APIRouter, pool: RunPool, service: NpcService) -> None:
    npc = load_machine("npc")

    @routes.post("/llmrequest", response_model=NpcResponse)
    async def talk(body: NpcRequest, connection: Request) -> Response:
        """One turn with a character."""
        outcome, _ = await pool.outcome_of(Job(npc, body), connection)
        return respond(outcome.status, _body(outcome))

    @routes.post("/llmrequest/stream", responses={200: {"content": {"text/event-stream": {}}}})
    async def talk_in_a_stream(body: NpcRequest) -> Response:
        """The same, as server-sent events: `token`, `retract`, and last `final` or `error`."""
        service.character(body.character)
        return _Stream(pool.start(Job(npc, body), streams=True))

    @routes.delete("/sessions/{session:path}")
    def erase_session(session: str, whose: Annotated[Whose, Query()]) -> dict[str, int]:
        """Erases what one character, or every character, remembers of a session."""
        character = whose.character and service.character(whose.character).id
        return {"erased": StoredMemory(session, character).erase()}


class _Stream(EventSourceResponse):
    def __init__(self, run: BackgroundRun) -> None:
        super().__init__(self._lines(), headers={"Cache-Control": "no-cache"})
        self._run = run

    async def __call__(self, *connection: Any) -> None:
        try:
            await super().__call__(*connection)
        finally:
            self._run.cancel()

    async def _lines(self) -> AsyncIterator[bytes]:
        async for happened in self._run.events():
            name, body = happened["type"], {"text": happened.get("text", "")}
            if name == "final":
                body = _body(outcome_from(happened))
                name = "final" if happened["status"] == "success" else "error"
            elif name not in ("token", "retract"):
                continue
            yield format_sse_event(event=name, data_str=readable_json(body))
