"""The npc machine's state, and its context."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

from agent.core.context import Context
from agent.machines.npc.character.character import Character
from agent.machines.npc.memory.lore import Lore
from agent.machines.npc.orders.world import World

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
    memories: NotRequired[list[str]]
    pending: NotRequired[list[dict[str, Any]]]  # the orders that a "yes" would carry out
    vector: NotRequired[str]


class NpcInput(TypedDict):
    text: str
    history: NotRequired[list[Turn]]
    max_attempts: NotRequired[int]


class NpcOutput(TypedDict):
    task: Task
    result: str | None
    action: str | None
    target: str | None
    actions: list[dict[str, Any]]
    pending: list[dict[str, Any]]
    reply: str | None
    emotion: str | None
    status: Literal["pending", "success", "max_attempts"]
    error: str | None


class NpcState(NpcInput, NpcOutput):
    attempts: int
    is_in_doubt: bool  # the router took it for talk, but the model is to have a look
    lore: list[str]
    memories: list[str]
    candidate: str | None


@dataclass(frozen=True, kw_only=True)
class NpcContext(Context):
    character: Character
    world: World = field(default_factory=World)
    lore: Lore | None = None
    older_turns: Sequence[Turn] = ()  # of this conversation, before its `history`
    router: RouterName = "classifier"
    streams: bool = False  # whether somebody reads the tokens as they come
