"""classify_task, and then generate_dialogue or generate_action."""

import re
from typing import Any

from agent.core.errors import UnreadableReplyError
from agent.core.events import event, warning
from agent.core.settings import DEFAULT_ATTEMPTS
from agent.core.structured_output import Form, ask_form
from agent.machines.npc.dialogue.reply import emotion_of, propose
from agent.machines.npc.language.lexicon import lexicon
from agent.machines.npc.language.text import Language, language_of
from agent.machines.npc.memory.recall import lore_for, memories_for
from agent.machines.npc.orders import summary
from agent.machines.npc.orders.exact import answer_in, offer_in, read_exactly
from agent.machines.npc.orders.mentions import mentioned
from agent.machines.npc.orders.restating import Reading, read
from agent.machines.npc.orders.world import Order
from agent.machines.npc.routing.classifier import SURE, order_probability
from agent.machines.npc.state import NpcContext, NpcState, Task, Turn

_MAY_BE_AN_ORDER = 0.1  # the router's probability from which the model has a look


class Routing(Form):
    task: Task


def classify_task(state: NpcState, context: NpcContext) -> dict[str, Any]:
    probability = order_probability(_line(state, context), context.vocabulary)
    task: Task = "ACTION" if probability > 0.5 else "DIALOGUE"
    is_sure = max(probability, 1 - probability) >= SURE
    is_in_doubt = False
    if _answers_an_offer(state, context):
        task = "ACTION"
    elif context.options.router == "llm" or (not is_sure and context.strategy.routes_when_unsure):
        try:
            task = ask_form(context, Routing, "npc/classify_task", {"text": state["text"]}).task
        except UnreadableReplyError as error:
            task = "DIALOGUE"  # talk does no harm
            context.emit(warning(f"taken as talk, since {error}"))
    else:
        may_be_an_order = probability >= _MAY_BE_AN_ORDER and bool(context.world.actions)
        is_in_doubt = task == "DIALOGUE" and (may_be_an_order or bool(_pending(state)))
    node = "generate_action" if task == "ACTION" or is_in_doubt else "generate_dialogue"
    context.emit(event("transition", source="classify_task", event=task, state=node, attempt=0))
    return {
        "task": task,
        "is_in_doubt": is_in_doubt,
        "attempts": 0,
        "status": "pending",
        "actions": [],
        "pending": [],
        **dict.fromkeys(("result", "action", "target", "reply", "emotion", "error")),
    }


def _line(state: NpcState, context: NpcContext) -> str:
    """Without the character's name, by which it may begin or end."""
    names = "|".join(map(re.escape, context.character.names))
    called = rf"^\s*(?:hey |ok )?(?:{names})[아야]?\b[,!]?|, (?:{names})[아야]?(?=\W*$)"
    bare = re.sub(called, "", state["text"], flags=re.IGNORECASE).strip()
    return bare if re.search(r"\w", bare) else state["text"]


def _pending(state: NpcState) -> list[Order]:
    return [
        Order(**each) for turn in state.get("history", [])[-1:] for each in turn.get("pending", [])
    ]


def _answers_an_offer(state: NpcState, context: NpcContext) -> bool:
    answer = answer_in(_line(state, context))
    if _pending(state):
        return answer is not None
    # An offer in other words than the world's is left for the model to recognise.
    return answer == "yes" and any(
        turn["task"] == "DIALOGUE" and mentioned(turn["content"], context.vocabulary)
        for turn in state.get("history", [])[-1:]
    )


def _language(state: NpcState) -> Language:
    before = [turn["text"] for turn in state.get("history", [])[-1:]]
    return language_of(state["text"], language_of("".join(before)))


def generate_dialogue(state: NpcState, context: NpcContext) -> dict[str, Any]:
    text, history, attempt = state["text"], state.get("history", []), state["attempts"] + 1
    lore = state["lore"] if attempt > 1 else lore_for(text, history, context)
    memories = state["memories"] if attempt > 1 else memories_for(text, history, context)
    turn = Turn(
        text=text,
        task="DIALOGUE",
        content="",
        reply=None,
        facts=context.world.facts,
        lore=lore,
        memories=memories,
    )
    reply, fault = propose(context, _language(state), [*history, turn], attempt, state["error"])
    update = {"attempts": attempt, "lore": lore, "memories": memories, "error": fault}
    if fault is None:
        return update | {
            "result": reply,
            "status": "success",
            "pending": [each.to_dict() for each in offer_in(reply, context.vocabulary)],
            "emotion": emotion_of(text, reply, context),
        }
    context.emit(event("attempt_failed", attempt=attempt, error=fault, result=reply))
    is_last = attempt >= state.get("max_attempts", DEFAULT_ATTEMPTS)
    return update | {"candidate": reply, "status": "max_attempts" if is_last else "pending"}


def generate_action(state: NpcState, context: NpcContext) -> dict[str, Any]:
    line, language = _line(state, context), _language(state)
    verdict, orders, meaning = _reading(state, context)
    if verdict == "talk" or (state["is_in_doubt"] and verdict in ("unknown", "unclear")):
        moved = {"source": "generate_action", "event": "DIALOGUE", "state": "generate_dialogue"}
        context.emit(event("transition", **moved, attempt=0))
        return {"task": "DIALOGUE"}

    vocabulary, listed = context.vocabulary, [each.to_dict() for each in orders]
    content = summary.summary_of(orders, line, vocabulary, language)
    content = content or summary.gist_of(line, meaning, language)
    update: dict[str, Any] = {"task": "ACTION", "attempts": 1, "status": "success", "lore": []}
    if verdict == "do":
        first = {"action": orders[0].action, "target": orders[0].target}
        return update | first | {"result": content, "actions": listed}
    if verdict == "ask":
        update |= {"pending": listed}
        reply = summary.question_about(orders, line, vocabulary, language)
    else:
        reply = lexicon()["replies"][language][verdict]
    return update | {
        "result": summary.as_prohibition(content, language) if verdict == "forbidden" else content,
        "reply": reply,
        "emotion": next(iter(context.world.emotions), None),
    }


def _reading(state: NpcState, context: NpcContext) -> Reading:
    line, world = _line(state, context), context.world
    if (pending := _pending(state)) and (answer := answer_in(line)):
        if answer == "no":
            return Reading("forbidden", pending)
        # The game may have changed since the question.
        is_allowed = world.actions is None or all(map(world.allows, pending))
        return Reading("do" if is_allowed else "unknown", pending)
    if not state["is_in_doubt"] and (exact := read_exactly(line, context.vocabulary)):
        return Reading("forbidden" if exact.is_forbidden else "do", exact.orders)
    try:
        return read(line, state.get("history", []), _language(state), state["is_in_doubt"], context)
    except UnreadableReplyError as error:
        context.emit(warning(f"no action was taken, since {error}"))
        return Reading("unclear")
