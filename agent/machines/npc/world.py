"""What a game declares: the actions that it can carry out, and what is true now."""

import json
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

MAX_NAMES = 1000

Name = Annotated[str, Field(max_length=200, pattern=r"\w")]


def _not_too_many(actions: dict[str, list[str]]) -> dict[str, list[str]]:
    if len({*actions, *(name for targets in actions.values() for name in targets)}) > MAX_NAMES:
        raise ValueError(f"keep to {MAX_NAMES:,} names of actions and targets")
    return actions


Actions = Annotated[dict[Name, list[Name]], AfterValidator(_not_too_many)]


def _as_text(value: Any) -> Any:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Fact = Annotated[str, Field(max_length=1000), BeforeValidator(_as_text, json_schema_input_type=Any)]
Facts = Annotated[dict[Name, Fact], Field(max_length=100)]


class Phrase(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: Name
    action: Name
    target: Name | None = None


class World(BaseModel):
    """With no `actions` at all, an order's action and target are free text."""

    model_config = ConfigDict(extra="forbid")

    actions: Actions | None = None
    facts: Facts = {}
    aliases: dict[Name, Annotated[list[Name], BeforeValidator(_as_list)]] = {}
    examples: list[Phrase] = Field(default=[], max_length=MAX_NAMES)

    @model_validator(mode="after")
    def _names_only_what_it_declares(self) -> Self:
        names = {*(self.actions or ()), *self.targets}
        if sum(map(len, self.aliases.values())) > 5 * MAX_NAMES:
            raise ValueError(f"keep to {5 * MAX_NAMES:,} aliases")
        for name in self.aliases.keys() - names:
            raise ValueError(f"{name!r} has aliases, but is no action or target; declare it")
        for phrase in self.examples:
            if not self.allows(phrase.action, phrase.target):
                meant = f"{phrase.action!r} and {phrase.target!r}"
                raise ValueError(f"the example {phrase.text!r} has {meant}; declare that pair")
        return self

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(t for targets in (self.actions or {}).values() for t in targets))

    def allows(self, action: str, target: str | None) -> bool:
        targets = (self.actions or {}).get(action)
        return targets is not None and (target in targets if targets else target is None)

    def for_turn(self, facts: Facts | None, actions: Actions | None) -> "World":
        """Keeps the aliases and examples that still apply."""
        if actions is None:
            return self if facts is None else self.model_copy(update={"facts": facts})
        bare = World.model_construct(actions=actions)
        names = {*actions, *bare.targets}
        return World.model_construct(
            actions=actions,
            facts=self.facts if facts is None else facts,
            aliases={name: said for name, said in self.aliases.items() if name in names},
            examples=[each for each in self.examples if bare.allows(each.action, each.target)],
        )
