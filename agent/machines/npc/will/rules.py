"""The rules and secrets that a world or a character declares."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from agent.machines.npc.language.text import Language, language_of
from agent.machines.npc.will.conditions import Condition, as_list, holds

Name = Annotated[str, Field(max_length=200, pattern=r"\w")]
Names = Annotated[list[Name], BeforeValidator(as_list)]
Line = Annotated[str, Field(max_length=2000, pattern=r"\S")]


def _by_language(given: Any) -> Any:
    return {language_of(given): given} if isinstance(given, str) else given


class Rule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    action: Names = Field(min_length=1)
    target: Names = []  # none: any
    requires: Condition | None = None
    refuses: bool = False
    when: Condition | None = None  # none: the rule always applies
    reason: Name
    reply: Annotated[dict[Language, Line], BeforeValidator(_by_language)] = {}

    @model_validator(mode="after")
    def _requires_or_refuses(self) -> Self:
        if self.refuses == (self.requires is not None):
            raise ValueError("give it either `requires`, with a condition, or `refuses`, as true")
        return self

    def forbids(self, known: Mapping[str, str]) -> bool:
        """What is not known never lets an action through."""
        if self.when and holds(self.when, known) is False:
            return False
        return self.requires is None or not holds(self.requires, known)


class Secret(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: Line
    when: Condition | None = None
