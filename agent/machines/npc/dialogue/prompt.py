"""Lays a conversation out so that each prompt only adds to the last, which is cached."""

from collections.abc import Iterator, Sequence

from agent.core.protocols import Message
from agent.machines.npc.language.text import Language, as_speech
from agent.machines.npc.state import NpcContext, Turn


def dialogue_prompt(
    context: NpcContext,
    language: Language,
    turns: Sequence[Turn],
    objection: str | None = None,
    corrects: bool = False,
) -> list[Message]:
    """The last turn is the one to answer. A fact or a passage is given once, until it changes.

    A fact that a line is about is given again before it, and with `corrects` after it too.
    """
    character = context.character
    voice = character.voice(language)

    def filled(text: str) -> str:
        return character.filled(text, language)

    events = {turn["event"] for turn in context.older_turns if "event" in turn}
    shown_facts: dict[str, str] = {}
    shown = set(context.withheld)
    notes: list[tuple[str, str]] = []  # what happened since the last exchange
    exchanges = []
    for turn in turns:
        notes += _notes_on(turn)
        if turn["task"] != "DIALOGUE":
            continue
        facts = {k: v for k, v in turn["facts"].items() if k not in context.world.hidden}
        topics = {name: facts[name] for name in turn.get("topics", ()) if name in facts}
        changed = {k: v for k, v in facts.items() if shown_facts.get(k) != v}
        memories = [each for each in turn.get("memories", []) if each not in shown]
        exchanges.append(
            {
                "facts": changed,
                "gone": [name for name in shown_facts if name not in facts],
                "lore": [filled(each) for each in turn["lore"] if each not in shown],
                "memories": [as_speech(each) for each in memories if each not in events],
                "notes": [*(("event", each) for each in memories if each in events), *notes],
                "topics": topics,
                "text": _quoted(turn["text"]),
                "reply": turn["content"],
            }
        )
        shown_facts, notes = facts, []
        shown |= {*turn["lore"], *memories}
    return context.prompts.render(
        f"npc/generate_dialogue.{language}",
        name=voice.name,
        persona=persona_of(context, language),
        examples=[tuple(map(filled, each)) for each in voice.examples],
        exchanges=exchanges,
        reminder=filled(voice.reminder),
        objection=objection,
        corrects=corrects,
    )


def _notes_on(turn: Turn) -> Iterator[tuple[str, str]]:
    if "event" in turn:
        yield "event", turn["event"]
    if turn["task"] != "ACTION":
        return
    summary = as_speech(turn["content"])  # a free target or a parameter is the player's text
    if "reason" in turn:
        yield "refused", f"{summary} ({turn['reason']})"
    else:
        yield "done" if turn["reply"] is None or "done" in turn else "not_done", summary


def _quoted(line: str) -> str:
    """A line that looks like one of our notes is marked as speech."""
    speech = as_speech(line)
    return speech if speech == " ".join(line.split()) else f'"{speech}"'


def persona_of(context: NpcContext, language: Language) -> str:
    character = context.character
    always = [entry.content for entry in character.book if entry.is_always_shown]
    return character.filled("\n".join([character.voice(language).persona, *always]), language)
