"""Who the character is, in each language that it was written in."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from agent.machines.npc.character import macros
from agent.machines.npc.character.book import BookEntry
from agent.machines.npc.language.text import Language
from agent.machines.npc.will.conditions import Condition
from agent.machines.npc.will.rules import Rule, Secret

_PLAYER: dict[Language, str] = {"en": "the traveller", "ko": "여행자"}


@dataclass(frozen=True)
class Voice:
    name: str
    persona: str
    greeting: str = ""
    examples: tuple[tuple[str, str], ...] = ()  # a player's line, and the reply
    reminder: str = ""  # goes after the conversation
    fallback: str = ""  # for a turn that fails
    nickname: str = ""
    replies: Mapping[str, str] = field(default_factory=dict)  # by their name, or a rule's reason


@dataclass(frozen=True)
class Character:
    id: str  # what its memory is kept under
    main: Voice
    translations: dict[Language, Voice] = field(default_factory=dict)
    book: tuple[BookEntry, ...] = ()
    rules: tuple[Rule, ...] = ()
    secrets: tuple[Secret, ...] = ()
    player: str | None = None

    def voice(self, language: Language) -> Voice:
        return self.translations.get(language, self.main)

    @property
    def names(self) -> list[str]:
        voices = (self.main, *self.translations.values())
        return [name for voice in voices for name in (voice.name, voice.nickname) if name]

    @property
    def conditions(self) -> list[Condition | None]:
        """Those of its secrets and its book."""
        return [each.when for each in self.secrets] + [each.when for each in self.book]

    def player_in(self, language: Language) -> str:
        return self.player or _PLAYER[language]

    def filled(self, text: str, language: Language) -> str:
        voice = self.voice(language)
        return macros.filled(text, voice.nickname or voice.name, self.player_in(language))
