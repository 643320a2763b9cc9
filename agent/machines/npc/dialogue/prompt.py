"""Lays a conversation out so that each prompt only adds to the last, which is cached."""

from collections.abc import Sequence
from typing import Any

from agent.core.protocols import Message
from agent.machines.npc.language.text import Language
from agent.machines.npc.state import NpcContext, Turn


def dialogue_prompt(
    context: NpcContext, language: Language, turns: Sequence[Turn], objection: str | None = None
) -> list[Message]:
    """The last turn is the one to answer. A fact or a passage is given once, until it changes."""
    character = context.character
    voice = character.voice(language)

    def filled(text: str) -> str:
        return character.filled(text, language)

    shown_facts: dict[str, str] = {}
    shown: set[str] = set()
    orders: list[dict[str, Any]] = []
    exchanges = []
    for turn in turns:
        if turn["task"] == "ACTION":
            orders.append({"summary": turn["content"], "done": turn["reply"] is None})
            continue
        exchanges.append(
            {
                "facts": {k: v for k, v in turn["facts"].items() if shown_facts.get(k) != v},
                "gone": [name for name in shown_facts if name not in turn["facts"]],
                "lore": [filled(each) for each in turn["lore"] if each not in shown],
                "memories": [each for each in turn.get("memories", []) if each not in shown],
                "orders": orders,
                "text": turn["text"],
                "reply": turn["content"],
            }
        )
        shown_facts, orders = turn["facts"], []
        shown |= {*turn["lore"], *turn.get("memories", [])}
    return context.prompts.render(
        f"npc/generate_dialogue.{language}",
        name=voice.name,
        persona=persona_of(context, language),
        examples=[tuple(map(filled, each)) for each in voice.examples],
        exchanges=exchanges,
        reminder=filled(voice.reminder),
        objection=objection,
    )


def persona_of(context: NpcContext, language: Language) -> str:
    character = context.character
    always = [entry.content for entry in character.book if entry.is_always_shown]
    return character.filled("\n".join([character.voice(language).persona, *always]), language)
