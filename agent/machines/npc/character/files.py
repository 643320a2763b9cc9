"""Reads characters: agentsm's own TOML, or a Character Card as JSON, PNG or CHARX."""

import base64
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from agent.core.errors import UsageError
from agent.core.validation import validated
from agent.data.files import as_text, files_in, read_bytes, read_stream
from agent.machines.npc.character.book import BookEntry, TavernOptions, split_decorators
from agent.machines.npc.character.character import Character, Voice
from agent.machines.npc.language.text import Language
from agent.machines.npc.will.conditions import Condition
from agent.machines.npc.will.rules import Line, Rule, Secret
from agent.machines.shared.documents import parse_json, parse_toml

SUFFIXES = (".toml", ".json", ".png", ".charx")
_MAX_EXAMPLES = 4

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class _Example(BaseModel):
    model_config = ConfigDict(extra="forbid")

    player: str
    reply: str


class _OwnVoice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: _Name | None = None
    persona: str
    greeting: str = ""
    examples: list[_Example] = []
    fallback: str = ""
    replies: dict[str, Line] = {}

    def voice(self, name: str) -> Voice:
        examples = tuple((each.player, each.reply) for each in self.examples)
        return Voice(
            self.name or name,
            self.persona.strip(),
            self.greeting,
            examples,
            fallback=self.fallback,
            replies=self.replies,
        )


class _OwnFormat(_OwnVoice):
    name: _Name
    en: _OwnVoice | None = None
    ko: _OwnVoice | None = None
    rules: tuple[Rule, ...] = ()
    secrets: tuple[Secret, ...] = ()


class _CardPart(BaseModel):
    """Other keys, `creator_notes` among them, are never read."""

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, given: Any) -> Any:
        return (
            {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given
        )


class _OurEntry(_CardPart):
    model_config = ConfigDict(extra="forbid")

    when: Condition | None = None


class _EntryExtensions(TavernOptions, _CardPart):
    agentsm: _OurEntry = Field(default_factory=_OurEntry)


class _Entry(_CardPart):
    content: str = ""
    keys: list[str] = []
    secondary_keys: list[str] = []
    selective: bool = False
    enabled: bool = True
    constant: bool = False
    case_sensitive: bool = False
    use_regex: bool = False
    insertion_order: float = 0
    extensions: _EntryExtensions = Field(default_factory=_EntryExtensions)


class _Book(_CardPart):
    entries: list[_Entry] = []
    scan_depth: int | None = None
    recursive_scanning: bool = False


class _Ours(_CardPart):
    model_config = ConfigDict(extra="forbid")

    fallback: str = ""
    replies: dict[str, Line] = {}
    rules: tuple[Rule, ...] = ()
    secrets: tuple[Secret, ...] = ()


class _Extensions(_CardPart):
    agentsm: _Ours = Field(default_factory=_Ours)


class _Card(_CardPart):
    name: _Name
    nickname: str = ""
    extensions: _Extensions = Field(default_factory=_Extensions)
    description: str = ""
    personality: str = ""
    scenario: str = ""
    first_mes: str = ""
    mes_example: str = ""
    system_prompt: str = ""
    post_history_instructions: str = ""
    character_book: _Book = Field(default_factory=_Book)


def read_character(path: Path | None) -> Character:
    """With no path, the one that ships."""
    if path is None:
        shipped = (files(__package__) / "default.toml").read_text("utf-8")
        return _from_toml(shipped, "default", "the default character")
    suffix, data = path.suffix.lower(), read_bytes(path)
    if suffix not in SUFFIXES:
        raise UsageError(f"{path} is no character; use a .toml, .json, .png or .charx file")
    unpack = {".png": _card_in_png, ".charx": _card_in_zip}.get(suffix)
    text = as_text(unpack(data, path) if unpack else data, str(path))
    if suffix == ".toml":
        return _from_toml(text, path.stem, str(path))
    card = parse_json(text, str(path))
    fields = card.get("data", card) if isinstance(card, dict) else card
    return _from_card(validated(_Card, fields, str(path)), path.stem)


def read_characters(folder: Path) -> dict[str, Character]:
    """By file name, without its suffix."""
    paths: dict[str, Path] = {}
    for path in files_in(folder, SUFFIXES):
        if (other := paths.setdefault(path.stem, path)) != path:
            raise UsageError(f"{other} and {path} would have the same name; rename or move one")
    return {name: read_character(path) for name, path in paths.items()}


def _from_toml(text: str, stem: str, place: str) -> Character:
    own = validated(_OwnFormat, parse_toml(text, place), place)
    given: dict[Language, _OwnVoice | None] = {"en": own.en, "ko": own.ko}
    translations = {language: each.voice(own.name) for language, each in given.items() if each}
    voice = own.voice(own.name)
    return Character(f"{stem}/{own.name}", voice, translations, (), own.rules, own.secrets)


def _from_card(card: _Card, stem: str) -> Character:
    def own_part(instructions: str) -> str:
        """Ours are always there, so there is nothing for {{original}} to put back."""
        return instructions.replace("{{original}}", "").strip()

    ours = card.extensions.agentsm
    parts = (own_part(card.system_prompt), card.description, card.personality, card.scenario)
    voice = Voice(
        card.name,
        "\n".join(filter(None, map(str.strip, parts))),
        card.first_mes,
        tuple(_exchanges(card))[:_MAX_EXAMPLES],
        own_part(card.post_history_instructions),
        ours.fallback,
        card.nickname.strip(),
        ours.replies,
    )
    return Character(
        f"{stem}/{card.name}", voice, {}, tuple(_entries(card)), ours.rules, ours.secrets
    )


def _entries(card: _Card) -> Iterator[BookEntry]:
    book = card.character_book
    for entry in sorted(book.entries, key=lambda each: each.insertion_order):
        content, decorators = split_decorators(entry.content)
        given = entry.extensions
        if not (entry.enabled and content) or (given.triggers and "normal" not in given.triggers):
            continue
        # SillyTavern sets use_regex on every entry, and takes only a /key/ for a pattern.
        use_regex = entry.use_regex and given.logic is None
        scanned = (
            card.description * given.match_character_description,
            card.personality * given.match_character_personality,
            card.scenario * given.match_scenario,
        )
        yield BookEntry(
            content,
            _keys(entry.keys),
            _keys(entry.secondary_keys if entry.selective else []),
            # The spec has patterns overrule `constant`. Editors set use_regex on every entry.
            entry.constant and not (use_regex and _keys(entry.keys)),
            entry.case_sensitive if given.case_sensitive is None else given.case_sensitive,
            use_regex,
            book.scan_depth if given.scan_depth is None else given.scan_depth,
            (book.recursive_scanning or bool(given.delay_until_recursion))
            and not given.exclude_recursion,
            decorators,
            given,
            "\n".join(scanned).strip(),
            given.agentsm.when,
        )


def _keys(keys: list[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, keys)))


def _exchanges(card: _Card) -> Iterator[tuple[str, str]]:
    character = r"\{\{char\}\}|<bot>|<char>|" + re.escape(card.name)
    label = r"(?im)^\s*(?:(\{\{user\}\}|<user>|you)|" + character + "):"
    for conversation in re.split("(?i)<start>", card.mes_example):
        _, *parts = re.split(label, conversation)
        asked = None
        for is_player, text in zip(parts[::2], parts[1::2], strict=True):
            if asked and not is_player:
                yield asked, text.strip()
            asked = text.strip() if is_player else None


def _card_in_png(data: bytes, path: Path) -> bytes:
    from PIL import Image, PngImagePlugin

    try:
        with Image.open(io.BytesIO(data), formats=["PNG"]) as image:
            assert isinstance(image, PngImagePlugin.PngImageFile)
            return base64.b64decode(image.text.get("ccv3") or image.text["chara"])
    except KeyError:
        cause = "has no `ccv3` or `chara` text, which image editors and chat apps remove"
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        cause = "is damaged, or no PNG"
    raise UsageError(f"{path} {cause}; export the card again")


def _card_in_zip(data: bytes, path: Path) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open("card.json") as card:
            return read_stream(card, f"the card in {path}")
    except (KeyError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise UsageError(f"{path} holds no readable card.json; export the card again") from None
