"""What a game declares: the actions that it can carry out, and what is true now."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    FiniteFloat,
    PrivateAttr,
    Tag,
    model_validator,
)

from agent.core.errors import UsageError
from agent.machines.npc.will.conditions import Condition, as_text, names_read, number_of
from agent.machines.npc.will.rules import Name, Names, Rule, Secret

MAX_NAMES = 1000
MAX_COUNT = 10_000
TYPES = {"integer": int, "number": float, "boolean": bool, "string": str}
_UNDECLARED = "{!r} has aliases, but is no action or target; declare it"


class Bounds(BaseModel):
    """A number that an action takes. With no `min`, it is above zero."""

    model_config = ConfigDict(extra="forbid")

    type: Literal["integer", "number"] = "integer"
    min: int | FiniteFloat | None = None
    max: int | FiniteFloat = MAX_COUNT

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.max <= 0 if self.min is None else self.max < self.min:
            raise ValueError(f"no number is within it, as its max is {self.max}; set min and max")
        return self

    @property
    def least(self) -> float:
        return min(1, self.max) if self.min is None else self.min

    def fault_in(self, value: float) -> Literal["too_few", "too_many"] | None:
        if value <= 0 if self.min is None else value < self.min:
            return "too_few"
        return None if value <= self.max else "too_many"


COUNT = Bounds()
Parameter = Annotated[
    Annotated[list[Name], Field(min_length=1), Tag("names")]
    | Annotated[Bounds, Tag("bounds")]
    | Annotated[Literal["integer", "number", "boolean", "string"], Tag("type")],
    Discriminator(
        lambda given: {list: "names", dict: "bounds", Bounds: "bounds"}.get(type(given), "type")
    ),
]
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


def _check_declared(name: str, declared: Iterable[str], kind: str) -> None:
    if name not in (names := list(declared)):
        near = "".join(f", or write {each!r}" for each in get_close_matches(name, names, 1))
        raise ValueError(f"the {kind} {name!r} is not in the world; declare it there{near}")


Actions = Annotated[dict[Name, Signature], AfterValidator(_not_too_many)]
Aliases = Annotated[
    dict[Name, Names],
    AfterValidator(_not_too_many_aliases),
]
Fact = Annotated[str, Field(max_length=1000), BeforeValidator(as_text, json_schema_input_type=Any)]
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


class Intent(BaseModel):
    """What a game listens for. Code finds its `phrases`, and the model what it `means`."""

    model_config = ConfigDict(extra="forbid")

    means: Name | None = None
    phrases: Names = []
    when: Condition | None = None

    @model_validator(mode="before")
    @classmethod
    def _text_is_its_meaning(cls, given: Any) -> Any:
        return {"means": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _can_be_heard(self) -> Self:
        if not (self.means or self.phrases):
            raise ValueError("say what it `means`, or give its `phrases`")
        return self


class World(BaseModel):
    """With no `actions` at all, an order's action and target are free text."""

    model_config = ConfigDict(extra="forbid")

    actions: Actions | None = None
    facts: Facts = {}
    aliases: Aliases = {}
    examples: list[Phrase] = Field(default=[], max_length=MAX_NAMES)
    emotions: Emotions = []
    hidden: list[Name] = []  # facts that conditions read, and that no prompt shows
    rules: list[Rule] = Field(default=[], max_length=MAX_NAMES)
    secrets: list[Secret] = Field(default=[], max_length=100)
    intents: dict[Name, Intent] = Field(default={}, max_length=30)

    _left_out: set[str] = PrivateAttr(default_factory=set)

    @model_validator(mode="after")
    def _names_only_what_it_declares(self) -> Self:
        if unknown := self.aliases.keys() - self.names:
            raise ValueError(_UNDECLARED.format(min(unknown)))
        for phrase in self.examples:
            if not self.allows(phrase.order):
                meant = f"{phrase.action!r} and {phrase.target!r}"
                raise ValueError(f"the example {phrase.text!r} has {meant}; declare that pair")
        for name in self.hidden:
            _check_declared(name, self.facts, "hidden fact")
        self.check(self.rules, self.conditions)
        return self

    def check(self, rules: Iterable[Rule], conditions: Iterable[Condition | None]) -> None:
        """Raises ValueError for a name that is not declared, as a rule with one would not hold."""
        for condition in conditions:
            self._check_condition(condition, {})
        for rule in rules:
            for action in rule.action:
                _check_declared(action, self.actions or {}, "action")
                signature = (self.actions or {})[action]
                own = dict.fromkeys(signature if isinstance(signature, dict) else (), "")
                own |= dict.fromkeys([*self.numbers_of(action), "count"], "1")
                self._check_condition(rule.requires, own)
                self._check_condition(rule.when, own)
            targets = [t for each in rule.action for t in names_in((self.actions or {})[each])]
            for target in rule.target:
                _check_declared(target, targets, "target")

    def _check_condition(self, condition: Condition | None, own: Mapping[str, str]) -> None:
        known = {**self.facts, **own}
        for name, is_number in names_read(condition):
            _check_declared(name, known, "fact")
            if name in own and name in self.facts:
                raise ValueError(f"{name!r} is both a fact and part of an order; rename the fact")
            if is_number and number_of(known[name]) is None:
                raise ValueError(f"{name!r} is compared as a number, but holds none; give it one")

    @property
    def conditions(self) -> list[Condition | None]:
        """Those of its secrets and intents."""
        return [each.when for each in self.secrets] + [each.when for each in self.intents.values()]

    @property
    def left_out(self) -> set[str]:
        """The declared facts that this turn's lack."""
        return self._left_out

    @property
    def shown_facts(self) -> dict[str, str]:
        return {name: value for name, value in self.facts.items() if name not in self.hidden}

    def numbers_of(self, action: str) -> dict[str, Bounds]:
        """Its parameters that are numbers."""
        signature = (self.actions or {}).get(action)
        return {
            name: kind if isinstance(kind, Bounds) else Bounds.model_validate({"type": kind})
            for name, kind in (signature.items() if isinstance(signature, dict) else ())
            if isinstance(kind, Bounds) or kind in ("integer", "number")
        }

    def missing_from(self, order: Order) -> list[str]:
        """The numbers that the player has yet to give."""
        return [n for n in self.numbers_of(order.action) if n not in (order.parameters or {})]

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(t for s in (self.actions or {}).values() for t in names_in(s)))

    @property
    def names(self) -> set[str]:
        return {*(self.actions or ()), *self.targets}

    def allows(self, order: Order, *, unfinished: bool = False) -> bool:
        """Whether it is declared. If it is `unfinished`, numbers may be missing."""
        if self.actions is None:
            return False
        signature, given = self.actions.get(order.action), order.parameters or {}
        if isinstance(signature, dict):
            numbers = self.numbers_of(order.action)
            given = {**dict.fromkeys(numbers if unfinished else (), 1), **given}
            return (
                given.keys() == signature.keys()
                and all(given[n] in kind for n, kind in signature.items() if isinstance(kind, list))
                and all(type(given[n]) in (int, TYPES[each.type]) for n, each in numbers.items())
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
        world._left_out = self.facts.keys() - world.facts.keys()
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
