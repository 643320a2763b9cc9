"""classify_task, then generate_dialogue or generate_action, and last hear_intents."""

import re
from typing import Any, Literal

from agent.core.errors import UnreadableReplyError
from agent.core.events import event, warning
from agent.core.settings import DEFAULT_ATTEMPTS
from agent.core.structured_output import Form, ask_form
from agent.machines.npc.dialogue.intents import intents_in
from agent.machines.npc.dialogue.reply import emotion_of, propose
from agent.machines.npc.language.text import Language, as_speech, language_of
from agent.machines.npc.memory.recall import lore_for, memories_for
from agent.machines.npc.orders.answering import answer_to, as_dicts
from agent.machines.npc.orders.exact import answer_in, offer_in, read_exactly
from agent.machines.npc.orders.guessing import guess
from agent.machines.npc.orders.mentions import mentioned
from agent.machines.npc.orders.parameters import with_the_answer
from agent.machines.npc.orders.references import things_meant
from agent.machines.npc.orders.restating import Reading, read
from agent.machines.npc.orders.world import Order
from agent.machines.npc.routing.classifier import SURE, order_probability
from agent.machines.npc.routing.features import is_a_query
from agent.machines.npc.state import NpcContext, NpcInput, NpcState, Task, Turn
from agent.machines.npc.truth.topics import Topics
from agent.machines.npc.will.deciding import decide

_MAY_BE_AN_ORDER = 0.1  # the router's probability from which the model has a look


class Routing(Form):
    task: Literal["DIALOGUE", "ACTION"]


def classify_task(state: NpcState, context: NpcContext) -> dict[str, Any]:
    task, is_in_doubt = _task_of(state, context)
    is_a_guess = task == "DIALOGUE" and not is_in_doubt and _may_hide_an_order(state, context)
    is_in_doubt |= is_a_guess
    if task != "EVENT":
        node = "generate_action" if task == "ACTION" or is_in_doubt else "generate_dialogue"
        context.emit(event("transition", source="classify_task", event=task, state=node, attempt=0))
    start: dict[str, Any] = {
        "task": task,
        "is_in_doubt": is_in_doubt,
        "is_a_guess": is_a_guess,
        "is_plain": False,
        "attempts": 0,
        "status": "pending",
        **{key: [] for key in ("actions", "pending", "later", "unfinished", "lore")},
        **dict.fromkeys(("result", "action", "target", "reply", "emotion", "error")),
        **dict.fromkeys(("refused", "missing", "intents")),
    }
    return start | ({"status": "success", "attempts": 1, "result": ""} if task == "EVENT" else {})


def _task_of(state: NpcState, context: NpcContext) -> tuple[Task, bool]:
    """And whether the model is to have a look at what was taken for talk."""
    if not state["text"]:
        return "DIALOGUE" if state.get("remark") else "EVENT", False
    line = _line(state, context)
    if _answers_an_offer(state, context) or _finished(state, context):
        return "ACTION", False
    probability = order_probability(line, context.vocabulary)
    is_sure = max(probability, 1 - probability) >= SURE
    if context.options.router == "llm" or (not is_sure and context.strategy.routes_when_unsure):
        try:
            return ask_form(context, Routing, "npc/classify_task", {"text": line}).task, False
        except UnreadableReplyError as error:
            context.emit(warning(f"taken as talk, since {error}"))
            return "DIALOGUE", False  # talk does no harm
    # The router has seen few lines with amounts, and no shop.
    exact, trades = read_exactly(line, context.vocabulary), context.vocabulary.trades
    if probability > 0.5 or (
        exact and all(o.parameters or o.action in trades for o in exact.orders)
    ):
        return "ACTION", False
    may_be_an_order = probability >= _MAY_BE_AN_ORDER and bool(context.world.actions)
    was_asked = _waiting(state, "pending") or _waiting(state, "unfinished")
    wares = context.vocabulary.wares
    may_be_a_purchase = (
        wares and not is_a_query(line) and wares & mentioned(line, context.vocabulary)
    )
    return "DIALOGUE", may_be_an_order or bool(was_asked or may_be_a_purchase)


def _may_hide_an_order(state: NpcState, context: NpcContext) -> bool:
    """The router misses some, such as "draw me a bath". A guess is quicker than a restatement."""
    line, history = _line(state, context), _exchanges(state)
    is_worth_a_look = things_meant(line, history, context.vocabulary) and not is_a_query(line)
    return bool(is_worth_a_look and guess(line, history, context))


def _line(state: NpcState, context: NpcContext) -> str:
    """Without the character's name, by which it may begin or end."""
    names = "|".join(map(re.escape, context.character.names))
    called = rf"^\s*(?:hey |ok )?(?:{names})[아야]?\b[,!]?|, (?:{names})[아야]?(?=\W*$)"
    line = as_speech(state["text"])
    bare = re.sub(called, "", line, flags=re.IGNORECASE).strip()
    return bare if re.search(r"\w", bare) else line


def _exchanges(state: NpcInput) -> list[Turn]:
    """An event that got no remark does not come between a question and its answer."""
    return [turn for turn in state.get("history", []) if turn["task"] != "EVENT"]


def _waiting(state: NpcState, key: Literal["pending", "unfinished"]) -> list[Order]:
    return [Order(**each) for turn in _exchanges(state)[-1:] for each in turn.get(key, [])]


def _answers_an_offer(state: NpcState, context: NpcContext) -> bool:
    answer = answer_in(_line(state, context))
    if _waiting(state, "pending"):
        return answer is not None
    if _waiting(state, "unfinished"):
        return answer == "no"
    # An offer in other words than the world's is left for the model to recognise.
    return answer == "yes" and any(
        turn["task"] == "DIALOGUE" and mentioned(turn["content"], context.vocabulary)
        for turn in _exchanges(state)[-1:]
    )


def _finished(state: NpcState, context: NpcContext) -> list[Order]:
    """The orders that waited for a number, if this line gives it."""
    orders, world = _waiting(state, "unfinished"), context.world
    at = next((at for at, each in enumerate(orders) if world.missing_from(each)), None)
    if at is None or not all(world.allows(each, unfinished=True) for each in orders):
        return []
    order = with_the_answer(orders[at], _line(state, context), context.vocabulary)
    return [*orders[:at], order, *orders[at + 1 :]] if order else []


def language_of_turn(state: NpcInput) -> Language:
    """A line with no letters, or an event, goes by the last line that has some."""
    language = language_of(state.get("event", ""))
    for turn in state.get("history", []):
        language = language_of(turn["text"], language)
    return language_of(state["text"], language)


def generate_dialogue(state: NpcState, context: NpcContext) -> dict[str, Any]:
    text, history, attempt = state["text"], state.get("history", []), state["attempts"] + 1
    subject, facts = text or state["event"], context.world.shown_facts
    if attempt == 1:
        before = "".join(turn["text"] for turn in _exchanges(state)[-1:])
        state = state | {
            "lore": lore_for(subject, history, context),
            "memories": memories_for(subject, history, context),
            "topics": Topics(facts, context.vocabulary).asked_about(subject, before),
        }
    turn = Turn(
        text=text,
        task="DIALOGUE",
        content="",
        reply=None,
        facts=facts,
        lore=state["lore"],
        topics=state["topics"],
        memories=state["memories"],
    )
    if "event" in state:
        turn["event"] = state["event"]
    language = language_of_turn(state)
    reply, fault = propose(context, language, [*history, turn], attempt, state["error"])
    update: dict[str, Any] = {key: state[key] for key in ("lore", "memories", "topics")}
    update |= {"attempts": attempt, "error": fault}
    if fault is None:
        return update | {
            "result": reply,
            "status": "success",
            "pending": as_dicts(_offered(reply, context)),
            "emotion": emotion_of(subject, reply, context),
        }
    context.emit(event("attempt_failed", attempt=attempt, error=fault, result=reply))
    is_last = attempt >= state.get("max_attempts", DEFAULT_ATTEMPTS)
    return update | {"candidate": reply, "status": "max_attempts" if is_last else "pending"}


def _offered(reply: str, context: NpcContext) -> list[Order]:
    """A game may carry out what is pending by itself, so that must have passed the rules."""
    orders = offer_in(reply, context.vocabulary)
    is_whole = all(map(context.world.allows, orders))
    return list(decide(orders, context.world, context.rules).now) if is_whole else []


def generate_action(state: NpcState, context: NpcContext) -> dict[str, Any]:
    line, language = _line(state, context), language_of_turn(state)
    reading = plain = _plain_reading(state, context)
    if reading is None:
        try:
            reading = read(line, _exchanges(state), language, state["is_in_doubt"], context)
        except UnreadableReplyError as error:
            context.emit(warning(f"no action was taken, since {error}"))
            reading = Reading("unclear")
    if state["is_a_guess"] and reading.verdict == "do":
        reading = reading._replace(verdict="ask")
    update: dict[str, Any] = {"is_plain": plain is not None}
    is_talk = reading.verdict == "talk"
    if not (plain or is_talk or reading.orders):
        # An insult or a password may sound like an order that fits no action.
        update = hear_intents(state, context)
        is_unread = reading.verdict in ("unknown", "unclear")
        is_talk = bool(update.get("intents")) or (state["is_in_doubt"] and is_unread)
    if is_talk:
        moved = {"source": "generate_action", "event": "DIALOGUE", "state": "generate_dialogue"}
        context.emit(event("transition", **moved, attempt=0))
        return update | {"task": "DIALOGUE"}
    update |= answer_to(reading, line, language, context)
    emotion = next(iter(context.world.emotions), None) if update["reply"] else None
    return update | {"task": "ACTION", "attempts": 1, "status": "success", "emotion": emotion}


def _plain_reading(state: NpcState, context: NpcContext) -> Reading | None:
    """One that needs no model."""
    line, world, pending = _line(state, context), context.world, _waiting(state, "pending")
    answer = answer_in(line)
    if answer == "no" and (asked := pending or _waiting(state, "unfinished")):
        return Reading("forbidden", asked)
    if answer and pending:
        # The game may have changed since the question.
        is_allowed = world.actions is None or all(map(world.allows, pending))
        return Reading("do" if is_allowed else "unknown", pending)
    if orders := _finished(state, context):
        return Reading("do" if len(orders) == 1 else "ask", orders)
    if not state["is_in_doubt"] and (exact := read_exactly(line, context.vocabulary)):
        return Reading("forbidden" if exact.is_forbidden else "do", exact.orders)
    return None


def hear_intents(state: NpcState, context: NpcContext) -> dict[str, Any]:
    if not context.world.intents or state["intents"] is not None:
        return {}
    line, may_ask = as_speech(state["text"]), bool(state["text"]) and not state["is_plain"]
    return {"intents": intents_in(line, _exchanges(state), may_ask, context)}
