"""What a turn gives the game for a line that was read as orders."""

from collections.abc import Sequence
from typing import Any

from agent.machines.npc.character.replies import fixed_reply
from agent.machines.npc.language.text import Language, words_of
from agent.machines.npc.orders import summary
from agent.machines.npc.orders.restating import Reading
from agent.machines.npc.orders.world import Order
from agent.machines.npc.state import NpcContext
from agent.machines.npc.will.deciding import Refusal, decide


def answer_to(
    reading: Reading, line: str, language: Language, context: NpcContext
) -> dict[str, Any]:
    verdict, orders, meaning = reading
    world, vocabulary = context.world, context.vocabulary

    def content(of: Sequence[Order]) -> str:
        return summary.summary_of(of, line, vocabulary, language)

    def question(about: Sequence[Order]) -> str:
        offer = summary.offer_of(about, line, vocabulary, language)
        return fixed_reply(context.character, "confirm", language, order=offer)

    if verdict not in ("do", "ask"):
        gist = content(orders) or summary.gist_of(line, meaning, language)
        return {
            "result": summary.as_prohibition(gist, language) if verdict == "forbidden" else gist,
            "reply": fixed_reply(context.character, verdict, language),
        }
    now, later, refusal = decide(orders, world, context.rules)
    if world.actions is not None and not all(world.allows(o, unfinished=True) for o in orders):
        return answer_to(Reading("unclear", orders), line, language, context)  # 2.5 arrows
    if refusal:
        reply = _refusing(refusal, line, language, context)
        return {"result": content([refusal.order]), "reply": reply, "refused": refusal.to_dict()}
    if unfinished := next(filter(world.missing_from, orders), None):
        name = world.missing_from(unfinished)[0]
        thing = summary.counted_by(unfinished, name, line, vocabulary, language)
        return {
            "result": content(orders),
            "reply": fixed_reply(context.character, "how_many", language, thing=thing),
            "missing": unfinished.to_dict() | {"parameter": name},
            "unfinished": as_dicts(orders),
        }
    if verdict == "ask":
        asked = {"pending": as_dicts(now), "later": as_dicts(later)}
        return asked | {"result": content(orders), "reply": question(orders)}
    return {
        "result": content(now),
        "action": now[0].action,
        "target": now[0].target,
        "actions": as_dicts(now),
        "later": as_dicts(later),
        "reply": question(later) if later else None,
    }


def as_dicts(orders: Sequence[Order]) -> list[dict[str, Any]]:
    return [each.to_dict() for each in orders]


def _refusing(refusal: Refusal, line: str, language: Language, context: NpcContext) -> str:
    """The character's line for that reason, then the rule's, then its usual one."""
    character, rule, bounds = context.character, refusal.rule, refusal.bounds
    values = {
        "order": summary.offer_of([refusal.order], line, context.vocabulary, language),
        "thing": words_of(refusal.order.target or ""),
    }
    if bounds:
        values |= {"min": f"{bounds.least:,}", "max": f"{bounds.max:,}"}
    if rule is None:
        return fixed_reply(character, refusal.reason, language, **values)
    usual = fixed_reply(character, "unwilling" if rule.refuses else "unable", language, **values)
    return fixed_reply(character, rule.reason, language, rule.reply.get(language, usual), **values)
