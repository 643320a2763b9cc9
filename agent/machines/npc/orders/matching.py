"""Finds which of the world's actions a plain command is, if any."""

import re
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from pydantic import Field, create_model

from agent.core.structured_output import Form, ask_form, ask_weighed
from agent.core.text import one_line
from agent.machines.npc.language.lexicon import is_speaker
from agent.machines.npc.language.text import Language, is_korean, plain, words_of
from agent.machines.npc.orders.exact import MAX_ORDERS, count_in, read_exactly
from agent.machines.npc.orders.mentions import mentioned
from agent.machines.npc.orders.parameters import with_values
from agent.machines.npc.orders.vocabulary import Vocabulary, vocabulary_of
from agent.machines.npc.orders.world import TYPES, Bounds, Order, Parameter, World, names_in
from agent.machines.npc.state import NpcContext

# Probabilities, set on benchmarks/data/npc-farm-lines.jsonl.
_CERTAIN = 0.995  # a choice that stands, unless the comparison all but rules it out
_WORTH_ASKING = 0.05
_MAX_CANDIDATES = 40


class SameOrDifferent(Form):
    answer: Literal["same", "different"]


class FreeOrder(Form):
    action: str | None
    target: str | None


class Match(NamedTuple):
    order: Order | None
    probability: float = 1.0


def match_command(command: str, line: str, language: Language, context: NpcContext) -> list[Match]:
    vocabulary, is_free = context.vocabulary, context.world.actions is None
    exact = None if is_free and language != "en" else read_exactly(command, vocabulary)
    if exact:
        return [Match(None if exact.is_forbidden else each) for each in exact.orders]
    if is_free:
        return [Match(_free_order(command, line, context))]
    parts = re.split(r",? (?:and then|and|then) ", command)
    if 1 < len(parts) <= MAX_ORDERS and all(_starts_with_a_verb(p, vocabulary) for p in parts):
        return [each for part in parts for each in match_command(part, line, language, context)]
    return [_choose(command, line, context)]


def _starts_with_a_verb(command: str, vocabulary: Vocabulary) -> bool:
    return any(token.actions for token in list(vocabulary.tokens(command.casefold()))[:1])


def _choose(command: str, line: str, context: NpcContext) -> Match:
    """The model picks among a few of the world's actions, or none."""
    vocabulary = context.vocabulary
    candidates = _candidates(command, line, vocabulary)
    if not candidates:
        return Match(None)
    options: Any = Literal[(*candidates, "none")]
    form = create_model("Choice", __base__=Form, action=(options, ...))
    values: dict[str, Any] = {"command": command, "options": [*candidates, "none"]}
    answer: Any
    answer, probability = ask_weighed(context, form, "npc/choose_action", values)
    if (order := candidates.get(answer.action)) is None:
        return Match(None)
    signature = (context.world.actions or {})[order.action]
    if isinstance(signature, dict):
        filled = _with_parameters(order.action, signature, command, line, context)
        return Match(filled.order, probability * filled.probability)
    # The model picks a near miss too readily, but sees the difference when shown just the two.
    values = {"command": command, "action": answer.action}
    compared, chance = ask_weighed(context, SameOrDifferent, "npc/compare", values)
    same = chance if compared.answer == "same" else 1 - chance
    if same >= _WORTH_ASKING and probability >= _CERTAIN:
        same = probability
    elif has_another_verb(command, vocabulary):
        same = min(same, _WORTH_ASKING)
    counted = order.model_copy(update={"count": count_in(command)})
    return Match(counted if same >= _WORTH_ASKING else None, same)


def _candidates(command: str, line: str, vocabulary: Vocabulary) -> dict[str, Order]:
    """What can be done with the things that are named. If none is, all that can be done."""
    in_command = mentioned(command, vocabulary)
    named = in_command or mentioned(line, vocabulary)
    verbs = {name for token in vocabulary.tokens(command.casefold()) for name in token.actions}
    names_a_thing = not all(map(is_speaker, in_command))
    found: dict[str, Order] = {}
    for action, signature in (vocabulary.world.actions or {}).items():
        names = names_in(signature)
        if isinstance(signature, dict):
            if not (named and names) or named & {*names} or (action in verbs and not names_a_thing):
                label = f"{words_of(action)} {' '.join(f'<{words_of(p)}>' for p in signature)}"
                found[label] = Order(action=action)
            continue
        targets: list[str | None] = [*names] or [None]
        for target in targets:
            is_open = not named and (action in verbs or not verbs)
            # An action with no target cannot account for a thing that the command names.
            if (target in named or is_open) if target else not names_a_thing:
                label = label_of(action, target)
                found[label if label != "none" else f"{label}()"] = Order(
                    action=action, target=target
                )
    nearest = sorted(found, key=lambda label: -SequenceMatcher(None, label, command).ratio())
    return {label: found[label] for label in nearest[:_MAX_CANDIDATES]}


def label_of(action: str, target: str | None) -> str:
    """As a model is shown it among its choices."""
    return " ".join(map(words_of, filter(None, (action, target))))


def _with_parameters(
    action: str, signature: dict[str, Parameter], command: str, line: str, context: NpcContext
) -> Match:
    kinds = {n: kind.type if isinstance(kind, Bounds) else kind for n, kind in signature.items()}
    fields: dict[str, Any] = {}
    for number, (name, kind) in enumerate(kinds.items()):
        allowed: Any = Literal[(*kind, None)] if isinstance(kind, list) else TYPES[kind] | None
        fields[f"field_{number}"] = allowed, Field(alias=name)
    form = create_model("Parameters", __base__=Form, **fields)
    values = {"text": line, "command": command, "action": action, "signature": kinds}
    filled = ask_form(context, form, "npc/fill_parameters", values, cached=True)
    given, numbers = (
        filled.model_dump(by_alias=True, exclude_none=True),
        context.world.numbers_of(action),
    )
    if kinds.keys() - given.keys() - numbers.keys():
        return Match(None)
    order = with_values(action, given, context.vocabulary)
    # A schema forces some value, so one that the player did not say is only a guess.
    said = f"{command} {line}"
    names = {given[name] for name, kind in kinds.items() if isinstance(kind, list)}
    is_said = names <= mentioned(said, context.vocabulary) and all(
        plain(given[name]) in plain(said) for name, kind in kinds.items() if kind == "string"
    )
    count = None if numbers else count_in(command)
    return Match(order.model_copy(update={"count": count}), float(is_said))


def _free_order(command: str, line: str, context: NpcContext) -> Order | None:
    answer = ask_form(context, FreeOrder, "npc/generate_action", {"text": line, "command": command})
    if not (action := one_line(answer.action or "", 60)):
        return None
    target = one_line(answer.target or "", 60) or None
    return Order(action=action, target=target, count=count_in(command))


def has_another_verb(command: str, vocabulary: Vocabulary) -> bool:
    """As in "lock the door": just a common verb and one of the world's things, but no action."""
    exact = None if is_korean(command) else read_exactly(command, vocabulary_of(World()))
    return bool(
        exact
        and not exact.is_forbidden
        and len(exact.orders) == 1
        and exact.orders[0].target in vocabulary.nouns
    )
