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
from agent.machines.npc.memory.saves import MAX_BYTES, Save
from agent.machines.npc.orders.world import Order
from agent.machines.registry import load_machine
from agent.runtime.saves import fetch_save, put_back
from agent.server.pool import BackgroundRun, RunPool
from agent.server.routes import respond
from agent.store.memory import StoredMemory


class Pending(Order):
    actions: list[Order]


class Refused(Order):
    reason: str = Field(description="A rule's, or too_few or too_many.")


class Missing(Order):
    parameter: str


class NpcResponse(BaseModel):
    task: Literal["DIALOGUE", "ACTION", "EVENT"]
    content: str = Field(description="The reply, or the order in about two words.")
    action: str | None = Field(None, description="For ACTION. Null if nothing is to be done.")
    target: str | None = None
    reply: str | None = Field(None, description="What to say, if an order is not done.")
    actions: list[Order] | None = Field(None, description="All that is to be done, in order.")
    pending: Pending | None = Field(None, description="What a yes would carry out.")
    later: list[Order] | None = Field(None, description="What a yes would put to the rules.")
    refused: Refused | None = Field(None, description="The order that a rule or a bound stopped.")
    missing: Missing | None = Field(None, description="The order that waits for a number.")
    intents: list[str] | None = Field(None, description="Those of the world's that were heard.")
    emotion: str | None = None


class NoQuery(BaseModel):
    """A save is of a whole session, so `?character=` must not seem to narrow it."""

    model_config = ConfigDict(extra="forbid")


class Whose(BaseModel):
    """A mistyped or empty parameter must not mean every character."""

    model_config = ConfigDict(extra="forbid")
    character: str | None = Field(None, min_length=1)


def _body(outcome: Outcome) -> dict[str, Any]:
    if outcome.status == "success":
        return outcome.details
    kept = {key: value for key, value in outcome.details.items() if key in ("fallback", "intents")}
    return {"status": outcome.status, "error": outcome.error, **kept}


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

    @routes.get("/sessions/{session:path}", response_model=Save)
    def save_session(session: str, _: Annotated[NoQuery, Query()]) -> Response:
        """What every character remembers of a session, to keep with a saved game."""
        return respond("success", fetch_save(session))

    @routes.put("/sessions/{session:path}", max_body_size=MAX_BYTES)
    def load_session(session: str, body: Save, _: Annotated[NoQuery, Query()]) -> dict[str, int]:
        """Replaces the session with a save, so that all that came after it is forgotten."""
        return {"turns": put_back(session, body, "the save")}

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
