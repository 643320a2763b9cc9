"""The npc machine's state, its context, and what it does for a small or a strong model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NotRequired, TypedDict

from agent.core.context import Context
from agent.machines.npc.character.character import Character
from agent.machines.npc.memory.lore import Lore
from agent.machines.npc.options import NpcOptions
from agent.machines.npc.orders.vocabulary import Vocabulary, vocabulary_of
from agent.machines.npc.orders.world import World

Task = Literal["DIALOGUE", "ACTION"]


class Turn(TypedDict):
    """One exchange, with the facts, lore and memories that its prompt had."""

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
class Strategy:
    turns: int  # the most turns of a conversation that a prompt holds
    passages: int  # of lore, for each turn
    routes_when_unsure: bool  # whether the model sorts a line that the classifier is unsure of
    first_temperature: float | None  # of a reply's first attempt. None: the profile's
    shows_fault: bool  # whether the next attempt is told why a reply was refused


SMALL = Strategy(
    turns=16, passages=1, routes_when_unsure=False, first_temperature=0.3, shows_fault=False
)
STRONG = Strategy(
    turns=60, passages=3, routes_when_unsure=True, first_temperature=None, shows_fault=True
)


@dataclass(frozen=True, kw_only=True)
class NpcContext(Context):
    character: Character
    world: World = field(default_factory=World)
    lore: Lore | None = None
    older_turns: Sequence[Turn] = ()  # of this conversation, before its `history`
    options: NpcOptions = field(default_factory=NpcOptions)

    @cached_property
    def strategy(self) -> Strategy:
        return SMALL if self.model.profile.is_small else STRONG

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return vocabulary_of(self.world)
