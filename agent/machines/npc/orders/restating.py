"""The slow path. The model restates a line in plain commands, and each is matched to the world.

It is not shown the world while it restates, since a small model would bend the line to fit.
"""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

from agent.core.protocols import Request
from agent.core.structured_output import Form, ask_weighed, before_the_request
from agent.core.text import one_line
from agent.machines.npc.language.text import Language, plain
from agent.machines.npc.orders import references
from agent.machines.npc.orders.exact import MAX_ORDERS, answer_in, read_exactly
from agent.machines.npc.orders.guessing import guess
from agent.machines.npc.orders.matching import Match, has_another_verb, match_command
from agent.machines.npc.orders.mentions import glossary, mentioned, other_words
from agent.machines.npc.orders.parameters import as_said
from agent.machines.npc.orders.trading import as_an_order, for_the_shop, is_brief
from agent.machines.npc.orders.vocabulary import Vocabulary
from agent.machines.npc.orders.world import Order
from agent.machines.npc.state import NpcContext, Turn

# Probabilities, set on benchmarks/data/npc-farm-lines.jsonl. Below them, the character asks first.
_SURE_OF_THE_KIND = 0.7
_SURE = 0.55  # that a command and an action are the same
_SURELY_NO_ORDER = 0.9  # up to this, a guess is offered all the same
_ABOUT_THE_SPEAKER = re.compile(r"(?:i|we|let me)\b", re.IGNORECASE)
# Signs of what a restatement tends to lose: a condition, or that the player will do it.
_EASILY_LOST = re.compile(
    r"\b(?:if(?! you)|when|whenever|unless|until|later|as soon as)\b"
    r"|\w(?<![주화정측표지라수장벽])면\b|나중에|이따"
)
_BY_THE_PLAYER = re.compile(r"\b(?:i'll|i will|myself|내가|제가)\b")

Verdict = Literal["do", "ask", "unknown", "forbidden", "deferred", "unclear", "talk"]
Kind = Literal["command", "prohibition", "later", "question", "statement"]
_VERDICTS: dict[Kind, Verdict] = {"prohibition": "forbidden", "later": "deferred"}


class Restatement(Form):
    meaning: str
    kind: Kind


class Reading(NamedTuple):
    verdict: Verdict
    orders: Sequence[Order] = ()
    meaning: str = ""


def read(
    line: str, history: Sequence[Turn], language: Language, is_in_doubt: bool, context: NpcContext
) -> Reading:
    vocabulary = context.vocabulary
    recent = references.turns_needed(line, history, vocabulary)
    if answer_in(line) and not any(turn["task"] == "DIALOGUE" for turn in recent):
        return Reading("talk")  # nothing was offered
    if not is_in_doubt and has_another_verb(line, vocabulary):
        restated, probability = Restatement(meaning=line, kind="command"), 1.0
    else:
        restated, probability = _restated(line, recent, context)
    meaning, kind = one_line(restated.meaning, 400), restated.kind
    wish = as_an_order(meaning, vocabulary)
    if kind == "statement" and wish != meaning and read_exactly(wish, vocabulary):
        kind, probability = "command", 0
    if kind == "command":
        meaning = "; ".join(for_the_shop(each.strip(), vocabulary) for each in meaning.split(";"))
    if not is_in_doubt and _is_mislabelled(restated, vocabulary):
        kind, probability = "command", 1

    def guessed(otherwise: Verdict) -> Reading:
        order = guess(line, history, context)
        return Reading("ask", [order], meaning) if order else Reading(otherwise, meaning=meaning)

    if kind != "command" or _ABOUT_THE_SPEAKER.match(meaning):
        verdict = _VERDICTS.get(kind, "talk")
        # Shown a turn, the model may have restated that one.
        is_open = kind != "prohibition" and (probability <= _SURELY_NO_ORDER or recent)
        return guessed(verdict) if is_open else Reading(verdict, meaning=meaning)

    commands = [each for part in meaning.split(";") if (each := part.strip())]
    if len(commands) > MAX_ORDERS:
        return Reading("unclear", meaning=meaning)
    things, found = references.last_named(history, vocabulary), {}
    for command in commands:
        matches = _matches(command, line, things, language, context)
        found[command] = [_with_numbers_as_said(each, line, vocabulary) for each in matches]
        things = references.things_in(command, vocabulary) or things
    if not any(match.order for matches in found.values() for match in matches):
        return guessed("unknown")
    matches = [
        match
        for command, some in found.items()
        for match in some
        # A part that fits no action may be no order at all, as "leave the rat" is.
        if match.order or len(some) > 1 or _restated(command, [], context)[0].kind == "command"
    ]
    orders = [order for order, _ in groupby(each.order for each in matches) if order]
    fresh = [
        each for each in orders if not references.may_be_copied(each, line, recent, vocabulary)
    ]
    is_trade = {each.action for each in orders} <= vocabulary.trades
    is_sure = (
        probability >= _SURE_OF_THE_KIND
        and all(each.order and each.probability >= _SURE for each in matches)
        and not _EASILY_LOST.search(plain(line))
        and (is_trade or not _BY_THE_PLAYER.search(plain(line)))
        and not (is_trade and is_in_doubt and not is_brief(line, vocabulary))
        and bool(fresh)
    )
    return Reading("do" if is_sure else "ask", fresh or orders, meaning)


def _matches(
    command: str, line: str, things: set[str], language: Language, context: NpcContext
) -> list[Match]:
    """`things` are those that a pronoun may stand for."""
    vocabulary = context.vocabulary
    if filled := references.filled_in(command, things, vocabulary):
        matches = match_command(filled, line, language, context)
        if all(each.order for each in matches):
            return matches
    is_unnamed = not other_words(line, vocabulary) or references.has_a_pronoun(command, vocabulary)

    def settled(match: Match) -> Match:
        if not (is_unnamed and match.order) or match.order.target in mentioned(line, vocabulary):
            return match
        order = references.with_its_target(match.order, things, vocabulary)
        return Match(order, match.probability) if order else Match(match.order, 0)

    return [settled(each) for each in match_command(command, line, language, context)]


def _with_numbers_as_said(match: Match, line: str, vocabulary: Vocabulary) -> Match:
    if match.order is None:
        return match
    order, is_sure = as_said(match.order, line, vocabulary)
    return Match(order, match.probability if is_sure else 0)


def _is_mislabelled(restated: Restatement, vocabulary: Vocabulary) -> bool:
    """A request sounds like a question to the model, and an order to wait like one for later."""
    if not (exact := read_exactly(restated.meaning, vocabulary)):
        return False
    if restated.kind == "later":
        return all(each.action in vocabulary.verbs.get("wait", ()) for each in exact.orders)
    return restated.kind in ("question", "statement") and restated.meaning.endswith("?")


def _restated(line: str, recent: Sequence[Turn], context: NpcContext) -> tuple[Restatement, float]:
    earlier = " ".join(map(references.said_in, recent))
    hints = glossary(f"{line} {earlier}", context.vocabulary)
    values: dict[str, Any] = {"text": line, "turns": recent, "glossary": hints}
    values["is_shop"] = bool(context.vocabulary.trades)
    return ask_weighed(context, Restatement, "npc/restate", values)


def cache_prompts(context: NpcContext) -> None:
    """Has the embedded engine read the worked examples, so that the first order need not wait."""
    blank = {"text": "…", "turns": [], "glossary": {}, "command": "…", "options": [], "action": "…"}
    guess("…", [], context)
    for name in ("compare", "choose_action", "restate"):
        is_shop = bool(context.vocabulary.trades)
        messages = context.prompts.render(f"npc/{name}", is_shop=is_shop, **blank)
        context.model.complete(
            Request(messages, max_tokens=1, constant=before_the_request(messages))
        )
