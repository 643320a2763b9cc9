"""Who the character is, in each language that it was written in."""

import re
from dataclasses import dataclass, field

from agent.machines.npc.language import Language

_PLACEHOLDER = re.compile(r"\{\{(char|user)\}\}|<(bot|user)>", re.IGNORECASE)
_PLAYER: dict[Language, str] = {"en": "the traveller", "ko": "여행자"}


@dataclass(frozen=True)
class Voice:
    name: str
    persona: str
    greeting: str = ""
    examples: tuple[tuple[str, str], ...] = ()  # a player's line, and the reply
    reminder: str = ""  # goes after the conversation


@dataclass(frozen=True)
class BookEntry:
    content: str
    keys: tuple[str, ...] = ()
    also_keys: tuple[str, ...] = ()  # if there are any, one of these is needed too
    constant: bool = False
    case_sensitive: bool = False


@dataclass(frozen=True)
class Character:
    id: str  # what its memory is kept under
    main: Voice
    translations: dict[Language, Voice] = field(default_factory=dict)
    book: tuple[BookEntry, ...] = ()
    player: str | None = None

    def voice(self, language: Language) -> Voice:
        return self.translations.get(language, self.main)

    @property
    def names(self) -> list[str]:
        return [voice.name for voice in (self.main, *self.translations.values())]

    def filled(self, text: str, language: Language) -> str:
        def name(found: re.Match[str]) -> str:
            is_player = (found[1] or found[2]).lower() == "user"
            return (self.player or _PLAYER[language]) if is_player else self.voice(language).name

        return _PLACEHOLDER.sub(name, text)
