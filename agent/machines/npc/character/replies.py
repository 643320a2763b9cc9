"""The lines that a character says with no model: its own, or else those that ship."""

import re
from collections.abc import Collection

from agent.machines.npc.character.character import Character
from agent.machines.npc.language.lexicon import lexicon
from agent.machines.npc.language.text import Language, language_of

_PLACE = re.compile(r"\{\{(order|thing|min|max)\}\}", re.IGNORECASE)


def fixed_reply(
    character: Character, name: str, language: Language, otherwise: str = "", **values: str
) -> str:
    """A line of the character's in another language is passed over."""

    def value(found: re.Match[str]) -> str:
        text = values.get(found[1].lower(), "")
        return text if found.start() else text[:1].upper() + text[1:]

    own = character.voice(language).replies.get(name, "")
    is_usable = own and language_of(re.sub(r"\{\{.*?\}\}", "", own), language) == language
    line = own if is_usable else otherwise or lexicon()["replies"][language][name]
    return _PLACE.sub(value, character.filled(line, language))


def check_replies(character: Character, reasons: Collection[str]) -> None:
    known = [name for name in lexicon()["replies"]["en"] if name != "fallback"]
    for voice in (character.main, *character.translations.values()):
        if unknown := voice.replies.keys() - {*known, *reasons}:
            fix = f"use a rule's reason, or {', '.join(known)}"
            raise ValueError(f"the reply {min(unknown)!r} is unknown; {fix}")
