"""The MCP tools of one served workflow. None of them can answer an approval."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcp import types
from pydantic import Field

from agent.core.validation import validated
from agent.runtime.cases import ServedWorkflow
from agent.server import case_forms
from agent.server.case_forms import case_at_rest

_WAITING = (
    " If `pending.kind` is `reply`, it needs a message from the user. Any other question is for a"
    " person, who answers it elsewhere."
)


class Read(case_forms.Form):
    case: str = Field(description="The case's id: up to 100 letters, digits, -, _ and @.")
    wait: float = Field(
        30,
        ge=0,
        le=case_forms.LONGEST_WAIT,
        description="Return once the case waits or has ended, or after so many seconds.",
    )


class Start(case_forms.NewCase, Read):
    pass


class Send(case_forms.NewMessage, Read):
    pass


@dataclass(frozen=True)
class CaseTool:
    served: ServedWorkflow
    verb: str
    form: type[Read]
    description: str
    act: Callable[[Any], object] | None = None

    @property
    def name(self) -> str:
        return f"{self.served.name}_{self.verb}"

    def described(self) -> types.Tool:
        return types.Tool(
            name=self.name,
            description=self.description + _WAITING,
            input_schema=self.form.model_json_schema(),
            annotations=types.ToolAnnotations(
                title=f"{self.served.name}: {self.verb}",
                read_only_hint=self.act is None,
                destructive_hint=self.act is not None,
                idempotent_hint=True,
                open_world_hint=self.act is not None,
            ),
        )

    async def call(self, arguments: dict[str, Any]) -> dict[str, Any]:
        asked = validated(self.form, arguments, "the arguments")
        if self.act:
            await asyncio.to_thread(self.act, asked)
        return await case_at_rest(self.served, asked.case, asked.wait)


def case_tools(served: ServedWorkflow) -> list[CaseTool]:
    def start(asked: Start) -> None:
        served.start(asked.case, asked.input)

    def send(asked: Send) -> None:
        served.send(asked.case, asked.id, asked.text, asked.by)

    of = f"a case of the workflow {served.name}"
    return [
        CaseTool(served, "start", Start, f"Starts {of}, under an id that you choose.", start),
        CaseTool(served, "read", Read, f"Gives the state, data and history of {of}."),
        CaseTool(served, "message", Send, f"Sends the user's message to {of}.", send),
    ]
