"""The npc machine's state, and its context."""

from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypedDict

from agent.core.context import Context
from agent.machines.npc.character import Character
from agent.machines.npc.lore import Lore
from agent.machines.npc.world import World

Task = Literal["DIALOGUE", "ACTION"]
RouterName = Literal["classifier", "llm"]


class Turn(TypedDict):
    """One exchange, with what the character was told for it."""

    text: str
    task: Task
    content: str
    reply: str | None  # to an order that is not carried out
    facts: dict[str, str]
    lore: list[str]


class NpcInput(TypedDict):
    text: str
    history: NotRequired[list[Turn]]
    max_attempts: NotRequired[int]


class NpcOutput(TypedDict):
    task: Task
    result: str | None
    action: str | None
    target: str | None
    reply: str | None
    status: Literal["pending", "success", "max_attempts"]
    error: str | None


class NpcState(NpcInput, NpcOutput):
    attempts: int
    lore: list[str]
    candidate: str | None


@dataclass(frozen=True, kw_only=True)
class NpcContext(Context):
    character: Character
    world: World = field(default_factory=World)
    lore: Lore | None = None
    router: RouterName = "classifier"
    streams: bool = False  # whether somebody reads the tokens as they come
