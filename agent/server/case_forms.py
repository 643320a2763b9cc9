"""What is sent to a served workflow and what comes back, over HTTP and MCP alike."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from agent.machines.workflow.pausing import Pending
from agent.runtime.cases import ServedWorkflow

DataT = TypeVar("DataT")
LONGEST_WAIT = 600  # seconds
Status = Literal[
    "queued",
    "running",
    "waiting",
    "success",
    "failed",
    "max_attempts",
    "model_error",
    "budget_exceeded",
    "usage_error",
    "error",
    "interrupted",
]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewCase(Form):
    input: str = Field(description="The user's first message.")


class NewMessage(Form):
    id: str = Field(description="Your own, so that a repeated request is the same message.")
    text: str
    by: str = Field("the user", max_length=200)


class NewAnswer(Form):
    answer: Literal["approve", "deny", "happened", "not_happened"]
    by: str = Field(pattern=r"\S", max_length=200, description="The person who decided.")
    reason: str = ""
    result: str = Field("", description="For `happened`: the text that the call would return.")
    state: str | None = Field(None, description="For `happened`: the state that it leads to.")
    data: dict[str, Any] | None = Field(None, description="For `happened`: the fields it sets.")


class Sent(BaseModel):
    id: str
    text: str = Field(description="A message, a reply, or the reason for an answer.")
    by: str
    at: str


class Answered(Sent):
    function: str
    answer: Literal["approve", "deny", "say", "happened", "not_happened"]


class BriefCase(BaseModel, Generic[DataT]):
    id: str
    run_id: str = Field(description="For `agentsm runs show` and `agentsm resume`.")
    status: Status
    started: str
    state: str
    data: DataT | None = Field(description="Null until its first step begins.")
    pending: Pending | None = Field(description="What it waits for.")
    text: str | None = Field(description="Once it has ended, the last call's text.")
    error: str | None


class WholeCase(BriefCase[DataT], Generic[DataT]):
    messages: list[dict[str, Any]] = Field(description="The conversation, in OpenAI's format.")
    unread: list[Sent] = Field(description="Messages that the model has not got yet.")
    answers: list[Answered]
    late_answers: list[Answered] = Field(description="Those that came second, and did not count.")


class Page(BaseModel, Generic[DataT]):
    cases: list[BriefCase[DataT]]
    next: str | None = Field(description="Pass it as `after`. Null on the last page.")


def as_stored(model: type[BaseModel]) -> type:
    """For OpenAPI. A case has its data by the fields' names, and FastAPI would show aliases."""

    def described(*_: object) -> dict[str, Any]:
        from langchain_core.utils.json_schema import dereference_refs

        schema = dereference_refs(model.model_json_schema(by_alias=False))
        return {key: value for key, value in schema.items() if key != "$defs"}

    own = {"__get_pydantic_json_schema__": classmethod(described), "__module__": model.__module__}
    return type(model.__name__, (BaseModel,), own)


async def case_at_rest(
    served: ServedWorkflow,
    case_id: str,
    seconds: float,
    is_closing: Callable[[], bool] = lambda: False,
) -> dict[str, Any]:
    """Once it waits or has ended, or else after that time. It asks the store, since any process
    may have the case, and holds no thread between two looks."""
    until, pause = time.monotonic() + seconds, 0.02
    while time.monotonic() < until and await asyncio.to_thread(served.is_under_way, case_id):
        if is_closing():
            break
        await asyncio.sleep(min(pause := min(pause * 1.5, 0.5), until - time.monotonic()))
    return await asyncio.to_thread(served.read, case_id)
