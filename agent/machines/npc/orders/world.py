"""What a game declares: the actions that it can carry out, and what is true now."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from agent.core.errors import UsageError

MAX_NAMES = 1000
_UNDECLARED = "{!r} has aliases, but is no action or target; declare it"

Name = Annotated[str, Field(max_length=200, pattern=r"\w")]
Parameter = (
    Annotated[list[Name], Field(min_length=1)] | Literal["integer", "number", "boolean", "string"]
)
# An action has a list of targets, or named parameters.
Signature = Annotated[
    Annotated[list[Name], Tag("targets")]
    | Annotated[dict[Name, Parameter], Field(min_length=1, max_length=8), Tag("parameters")],
    Discriminator(lambda given: "parameters" if isinstance(given, dict) else "targets"),
]


def names_in(signature: Signature) -> list[str]:
    lists = signature.values() if isinstance(signature, dict) else [signature]
    return [name for each in lists if isinstance(each, list) for name in each]


def _not_too_many(actions: dict[str, Signature]) -> dict[str, Signature]:
    if len({*actions, *(name for each in actions.values() for name in names_in(each))}) > MAX_NAMES:
        raise ValueError(f"keep to {MAX_NAMES:,} names of actions and targets")
    return actions


def _not_too_many_aliases(aliases: dict[str, list[str]]) -> dict[str, list[str]]:
    if sum(map(len, aliases.values())) > 5 * MAX_NAMES:
        raise ValueError(f"keep to {5 * MAX_NAMES:,} aliases")
    return aliases


def _as_text(value: Any) -> Any:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Actions = Annotated[dict[Name, Signature], AfterValidator(_not_too_many)]
Aliases = Annotated[
    dict[Name, Annotated[list[Name], BeforeValidator(_as_list)]],
    AfterValidator(_not_too_many_aliases),
]
Fact = Annotated[str, Field(max_length=1000), BeforeValidator(_as_text, json_schema_input_type=Any)]
Facts = Annotated[dict[Name, Fact], Field(max_length=100)]
Emotions = Annotated[list[Name], Field(max_length=30)]


class Order(BaseModel):
    """One thing to do. With parameters, `target` is the first of them that is a name."""

    action: str
    target: str | None = None
    count: int | None = None
    parameters: dict[str, str | int | float | bool] | None = None

    def to_dict(self) -> dict[str, Any]:
        return {"action": self.action, "target": self.target} | self.model_dump(exclude_none=True)


class Phrase(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: Name
    action: Name
    target: Name | None = None

    @property
    def order(self) -> Order:
        return Order(action=self.action, target=self.target)


class World(BaseModel):
    """With no `actions` at all, an order's action and target are free text."""

    model_config = ConfigDict(extra="forbid")

    actions: Actions | None = None
    facts: Facts = {}
    aliases: Aliases = {}
    examples: list[Phrase] = Field(default=[], max_length=MAX_NAMES)
    emotions: Emotions = []

    @model_validator(mode="after")
    def _names_only_what_it_declares(self) -> Self:
        if unknown := self.aliases.keys() - self.names:
            raise ValueError(_UNDECLARED.format(min(unknown)))
        for phrase in self.examples:
            if not self.allows(phrase.order):
                meant = f"{phrase.action!r} and {phrase.target!r}"
                raise ValueError(f"the example {phrase.text!r} has {meant}; declare that pair")
        return self

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(t for s in (self.actions or {}).values() for t in names_in(s)))

    @property
    def names(self) -> set[str]:
        return {*(self.actions or ()), *self.targets}

    def allows(self, order: Order) -> bool:
        if self.actions is None:
            return False
        signature, given = self.actions.get(order.action), order.parameters or {}
        if isinstance(signature, dict):
            return given.keys() == signature.keys() and all(
                given[name] in kind for name, kind in signature.items() if isinstance(kind, list)
            )
        return (
            signature is not None
            and not given
            and (order.target in signature if signature else order.target is None)
        )

    def for_turn(
        self,
        facts: Facts | None,
        actions: Actions | None,
        aliases: Aliases | None,
        emotions: Emotions | None,
    ) -> "World":
        """Keeps the aliases and examples that still apply. New aliases add to the world's."""
        given = {"facts": facts, "actions": actions, "emotions": emotions}
        world = self.model_copy(update={k: v for k, v in given.items() if v is not None})
        names, added = world.names, aliases or {}
        if unknown := added.keys() - names:
            raise UsageError(_UNDECLARED.format(min(unknown)))
        world.aliases = {
            name: [*self.aliases.get(name, ()), *added.get(name, ())]
            for name in self.aliases | added
            if name in names
        }
        world.examples = [each for each in self.examples if world.allows(each.order)]
        return world
