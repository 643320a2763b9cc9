"""The npc machine's state, its context, and what it does for a small or a strong model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NotRequired, TypedDict

from agent.core.context import Context
from agent.machines.npc.character.book import BookEntry
from agent.machines.npc.character.character import Character
from agent.machines.npc.memory.lore import Lore
from agent.machines.npc.options import NpcOptions
from agent.machines.npc.orders.vocabulary import Vocabulary, vocabulary_of
from agent.machines.npc.orders.world import World
from agent.machines.npc.will.conditions import Condition, holds
from agent.machines.npc.will.rules import Rule

Task = Literal["DIALOGUE", "ACTION", "EVENT"]


class Turn(TypedDict):
    """One exchange, with the facts, lore and memories that its prompt had."""

    text: str  # empty if there was only an event
    task: Task
    content: str
    reply: str | None  # to an order that is not carried out
    facts: dict[str, str]
    lore: list[str]
    event: NotRequired[str]  # it came before the text
    topics: NotRequired[list[str]]  # the facts that the text is about
    memories: NotRequired[list[str]]
    done: NotRequired[str]  # the part of the orders that was carried out, beside a reply
    reason: NotRequired[str]  # of a refusal
    pending: NotRequired[list[dict[str, Any]]]  # the orders that a "yes" would carry out
    unfinished: NotRequired[list[dict[str, Any]]]  # orders that wait for a number
    vector: NotRequired[str]


class NpcInput(TypedDict):
    text: str
    event: NotRequired[str]
    remark: NotRequired[bool]
    history: NotRequired[list[Turn]]
    max_attempts: NotRequired[int]


class NpcOutput(TypedDict):
    task: Task
    result: str | None
    action: str | None
    target: str | None
    actions: list[dict[str, Any]]
    pending: list[dict[str, Any]]
    later: list[dict[str, Any]]
    refused: dict[str, Any] | None
    missing: dict[str, Any] | None
    intents: list[str] | None  # None: not listened for yet
    reply: str | None
    emotion: str | None
    status: Literal["pending", "success", "max_attempts"]
    error: str | None


class NpcState(NpcInput, NpcOutput):
    attempts: int
    is_in_doubt: bool  # the router took it for talk, but the model is to have a look
    is_a_guess: bool  # only a guess speaks for that, so no order is done unasked
    is_plain: bool  # an order that needed no model, so none is asked for its intents
    unfinished: list[dict[str, Any]]
    lore: list[str]
    topics: list[str]
    memories: list[str]
    candidate: str | None


@dataclass(frozen=True, kw_only=True)
class Strategy:
    turns: int  # the most turns of a conversation that a prompt holds
    passages: int  # of lore, for each turn
    routes_when_unsure: bool  # whether the model sorts a line that the classifier is unsure of
    guesses: bool  # whether a line that gave no order gets a second look, with the actions in sight
    first_temperature: float | None  # of a reply's first attempt. None: the profile's
    shows_fault: bool  # whether the next attempt is told why a reply was refused


SMALL = Strategy(
    turns=16,
    passages=1,
    routes_when_unsure=False,
    guesses=True,
    first_temperature=0.3,
    shows_fault=False,
)
STRONG = Strategy(
    turns=60,
    passages=3,
    routes_when_unsure=True,
    guesses=False,
    first_temperature=None,
    shows_fault=True,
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

    @property
    def rules(self) -> list[Rule]:
        return [*self.character.rules, *self.world.rules]

    @cached_property
    def secrets(self) -> list[str]:
        """Those whose condition holds."""
        every = (*self.world.secrets, *self.character.secrets)
        return [each.text for each in every if self.holds(each.when)]

    @cached_property
    def book(self) -> list[BookEntry]:
        return [each for each in self.character.book if self.holds(each.when)]

    @cached_property
    def withheld(self) -> set[str]:
        """What no prompt may have now, though an earlier turn's had it."""
        texts = {each.text for each in (*self.world.secrets, *self.character.secrets)}
        texts |= {each.content for each in self.character.book}
        return texts - {*self.secrets, *(each.content for each in self.book)}

    def holds(self, condition: Condition | None) -> bool:
        return condition is None or bool(holds(condition, self.world.facts))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return vocabulary_of(self.world)
