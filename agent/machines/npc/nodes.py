"""classify_task, and then generate_dialogue or generate_action."""

import re
from typing import Any, Literal

from pydantic import create_model

from agent.core.errors import UnreadableReplyError
from agent.core.events import event, warning
from agent.core.settings import DEFAULT_ATTEMPTS
from agent.core.structured_output import Form, ask_form
from agent.core.text import one_line
from agent.machines.npc import summary
from agent.machines.npc.clauses import Clauses, clauses_of
from agent.machines.npc.dialogue import propose
from agent.machines.npc.grounding import Order, ground, is_ruled_out
from agent.machines.npc.language import Language, language_of
from agent.machines.npc.prompting import lore_for
from agent.machines.npc.router import SURE, order_probability
from agent.machines.npc.state import NpcContext, NpcState, Task, Turn
from agent.machines.npc.vocabulary import lexicon, vocabulary_of


class Routing(Form):
    task: Task


class FreeOrder(Form):
    action: str | None
    target: str | None


def classify_task(state: NpcState, context: NpcContext) -> dict[str, Any]:
    text = _without_name(state["text"], context)
    probability = order_probability(text, vocabulary_of(context.world))
    task: Task = "ACTION" if probability > 0.5 else "DIALOGUE"
    is_sure = max(probability, 1 - probability) >= SURE
    if context.router == "llm" or (not is_sure and context.model.profile.trusts_opinion):
        try:
            task = ask_form(context, Routing, "npc/classify_task", {"text": state["text"]}).task
        except UnreadableReplyError as error:
            task = "DIALOGUE"  # talk does no harm
            context.emit(warning(f"taken as talk, since {error}"))
    node = "generate_action" if task == "ACTION" else "generate_dialogue"
    context.emit(event("transition", source="classify_task", event=task, state=node, attempt=0))
    return {
        "task": task,
        "attempts": 0,
        "status": "pending",
        **dict.fromkeys(("result", "action", "target", "reply", "error")),
    }


def _without_name(text: str, context: NpcContext) -> str:
    names = "|".join(map(re.escape, context.character.names))
    bare = re.sub(rf"^\s*(?:hey |ok )?(?:{names})[아야]?\b[,!]?", "", text, flags=re.IGNORECASE)
    return bare if re.search(r"\w", bare) else text


def _language(state: NpcState) -> Language:
    before = [turn["text"] for turn in state.get("history", [])[-1:]]
    return language_of(state["text"], language_of("".join(before)))


def generate_dialogue(state: NpcState, context: NpcContext) -> dict[str, Any]:
    text, history, attempt = state["text"], state.get("history", []), state["attempts"] + 1
    lore = lore_for(text, history, context)
    facts = context.world.facts
    turn = Turn(text=text, task="DIALOGUE", content="", reply=None, facts=facts, lore=lore)
    reply, fault = propose(context, _language(state), [*history, turn], attempt, state["error"])
    update = {"attempts": attempt, "lore": lore, "error": fault}
    if fault is None:
        return update | {"result": reply, "status": "success"}
    context.emit(event("attempt_failed", attempt=attempt, error=fault, result=reply))
    is_last = attempt >= state.get("max_attempts", DEFAULT_ATTEMPTS)
    return update | {"candidate": reply, "status": "max_attempts" if is_last else "pending"}


def generate_action(state: NpcState, context: NpcContext) -> dict[str, Any]:
    language, vocabulary = _language(state), vocabulary_of(context.world)
    clauses = clauses_of(_without_name(state["text"], context))
    free, is_known = summary.free_order(clauses, language)
    is_asking = summary.is_asking(clauses)
    is_due = is_asking and not clauses.is_conditional
    may_ask = is_due and context.model.profile.trusts_opinion

    if context.world.actions is None:
        order = free if is_due else None
        if may_ask and not is_known:
            order = _ask_free(state["text"], context)
        words = order or free
    else:
        order = ground(clauses, vocabulary)
        if order is None and may_ask:
            order = _ask_declared(state["text"], clauses, context)
        words = summary.in_words(order, clauses, vocabulary, language) if order else free

    content = summary.summary_of(words, language)
    update = {"attempts": 1, "status": "success", "lore": [], "result": content}
    if order:
        return update | {"action": order.action, "target": order.target}
    if not is_asking:
        update["result"] = summary.as_prohibition(content, language)
    reason = "unknown" if is_due else "deferred" if is_asking else "forbidden"
    return update | {"reply": lexicon()["replies"][language][reason]}


def _ask_free(text: str, context: NpcContext) -> Order | None:
    answer = _ask(context, FreeOrder, text)
    if not answer or not (answer.action or "").strip():
        return None
    return Order(one_line(answer.action, 60), one_line(answer.target or "", 60) or None)


def _ask_declared(text: str, clauses: Clauses, context: NpcContext) -> Order | None:
    world = context.world
    if not world.actions:
        return None
    actions: Any = Literal[(*world.actions, None)]
    targets: Any = Literal[(*world.targets, None)]
    form = create_model("Order", __base__=Form, action=(actions, ...), target=(targets, ...))
    answer = _ask(context, form, text)
    if not answer or not world.allows(answer.action, answer.target):
        return None
    order = Order(answer.action, answer.target)
    return None if is_ruled_out(order, clauses, vocabulary_of(world)) else order


def _ask(context: NpcContext, form: type[Form], text: str) -> Any:
    values = {"text": text, "actions": context.world.actions, "aliases": context.world.aliases}
    try:
        return ask_form(context, form, "npc/generate_action", values)
    except UnreadableReplyError as error:
        context.emit(warning(f"no action was taken, since {error}"))
        return None
