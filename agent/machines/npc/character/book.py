"""A character card's own book of lore: its entries' options, and which entries apply."""

import random
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import regex
from pydantic import BaseModel, Field, FiniteFloat

from agent.machines.npc.will.conditions import Condition

_SCAN_DEPTH = 3  # this line, and the exchange before it
_REGEX_SECONDS = 0.05
_NUMBERS = ("activate_only_after", "activate_only_every", "scan_depth", "is_greeting")
_KNOWN = (
    *_NUMBERS,
    "keep_activate_after_match",
    "dont_activate_after_match",
    "additional_keys",
    "exclude_keys",
    "activate",
    "dont_activate",
)
# Words of these scripts have no spaces between them, or take endings without one.
_JOINED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\w--[{_JOINED}]]"


class TavernOptions(BaseModel):
    """What SillyTavern writes in an entry's `extensions` about when it applies."""

    logic: int | None = Field(default=None, alias="selectiveLogic", ge=0, le=3)
    probability: FiniteFloat = 100
    uses_probability: bool = Field(default=True, alias="useProbability")
    scan_depth: int | None = None
    case_sensitive: bool | None = None
    match_whole_words: bool = True
    sticky: int = 0  # messages, as the next two are
    cooldown: int = 0
    delay: int = 0
    group: str = ""
    group_override: bool = False
    group_weight: FiniteFloat = 100
    use_group_scoring: bool = False
    exclude_recursion: bool = False
    prevent_recursion: bool = False
    delay_until_recursion: int = 0
    match_character_description: bool = False
    match_character_personality: bool = False
    match_scenario: bool = False
    triggers: list[str] = []

    @property
    def chance(self) -> float:
        return self.probability / 100 if self.uses_probability else 1

    @property
    def groups(self) -> set[str]:
        return {name for each in self.group.split(",") if (name := each.strip())}


@dataclass(frozen=True)
class BookEntry:
    content: str
    keys: tuple[str, ...] = ()
    also_keys: tuple[str, ...] = ()  # by default, one of these is needed too
    constant: bool = False
    case_sensitive: bool = False
    use_regex: bool = False
    scan_depth: int | None = None
    is_recursive: bool = False  # whether another entry's content can call it up
    decorators: Mapping[str, str] = field(default_factory=dict)
    options: TavernOptions = field(default_factory=TavernOptions)
    scanned: str = ""  # parts of the card in which its keys are looked for too
    when: Condition | None = None

    @property
    def is_always_shown(self) -> bool:
        given = self.options
        may_wait = given.cooldown or given.delay or given.delay_until_recursion or given.groups
        return self.constant and not (self.decorators or self.when or may_wait or given.chance < 1)


def split_decorators(content: str) -> tuple[str, dict[str, str]]:
    """The content without its `@@` lines, and those of them that are known here."""
    decorators: dict[str, str] = {}
    kept, is_settled = [], False
    for line in content.splitlines():
        if not (found := re.fullmatch(r"\s*@@(@?)(\w+)(.*)", line)):
            kept.append(line)
            continue
        is_fallback, name, value = found[1], found[2], found[3].strip()
        if not (is_fallback and is_settled):
            is_number = re.fullmatch(r"[0-9]{1,9}", value)
            if is_settled := name in _KNOWN and (name not in _NUMBERS or bool(is_number)):
                decorators.setdefault(name, value)
    return "\n".join(kept).strip(), decorators


def entries_for(
    book: Sequence[BookEntry], messages: Sequence[str], shown: Sequence[Sequence[str]]
) -> list[str]:
    """`messages` end in the player's line, whose entries come first. `shown` has turns' lore."""
    timed = [(each, _timing(each, shown)) for each in book if not each.is_always_shown]
    sticking = [each for each, timing in timed if timing == "sticky"]
    entries = [
        each
        for each, timing in timed
        if timing == "free"
        and len(messages) >= each.options.delay
        and _dice(each.content, messages).random() < each.options.chance
    ]
    found = [
        each
        for each in entries
        if not each.options.delay_until_recursion and _applies(each, messages, shown)
    ]
    found.sort(key=lambda each: not _has(each, each.keys, messages[-1]))
    found = _one_of_each_group(found, sticking, book, messages) + sticking
    for entry in found:  # this also visits the entries that it adds
        called = [
            each
            for each in entries
            if each.is_recursive
            and not entry.options.prevent_recursion
            and each not in found
            and _applies(each, messages, shown, entry.content)
        ]
        found += _one_of_each_group(called, found, book, messages)
    return [each.content for each in found]


def _dice(name: str, messages: Sequence[str]) -> random.Random:
    """The same after a save is loaded."""
    return random.Random(ascii((name, len(messages), messages[-1])))


def _timing(
    entry: BookEntry, shown: Sequence[Sequence[str]]
) -> Literal["free", "sticky", "cooldown"]:
    """A turn is two messages. Being named again does not make an entry stick for longer."""
    sticky, lasting = entry.options.sticky, entry.options.sticky + entry.options.cooldown
    began = None
    for turn, lore in enumerate(shown if lasting else ()):
        if entry.content in lore and (began is None or 2 * (turn - began) > lasting):
            began = turn
    if began is None or (age := 2 * (len(shown) - began)) > lasting:
        return "free"
    return "sticky" if age <= sticky else "cooldown"


def _one_of_each_group(
    found: list[BookEntry],
    chosen: Sequence[BookEntry],
    book: Sequence[BookEntry],
    messages: Sequence[str],
) -> list[BookEntry]:
    def score(entry: BookEntry) -> int:
        text = _scanned(entry, messages)
        return sum(_has(entry, [key], text) for key in (*entry.keys, *entry.also_keys))

    found = [e for e in found if not any(e.options.groups & c.options.groups for c in chosen)]
    for group in sorted({name for each in found for name in each.options.groups}):
        if not (rivals := [each for each in found if group in each.options.groups]):
            continue
        best = max(map(score, rivals))
        left = [e for e in rivals if not e.options.use_group_scoring or score(e) == best]
        if preferred := [each for each in left if each.options.group_override]:
            winner = max(preferred, key=book.index)
        else:
            weights = [min(max(each.options.group_weight, 1e-9), 1e9) for each in left]
            winner = _dice(group, messages).choices(left, weights)[0]
        found = [each for each in found if each is winner or each not in rivals]
    return found


def _scanned(entry: BookEntry, messages: Sequence[str]) -> str:
    usual = _SCAN_DEPTH if entry.scan_depth is None else entry.scan_depth
    depth = int(entry.decorators.get("scan_depth", usual))
    return "\n".join([*messages[max(0, len(messages) - depth) :], entry.scanned])


def _applies(
    entry: BookEntry, messages: Sequence[str], shown: Sequence[Sequence[str]], more: str = ""
) -> bool:
    given = entry.decorators
    was_shown = bool(given) and any(entry.content in lore for lore in shown)
    if "activate" in given or ("keep_activate_after_match" in given and was_shown):
        return True
    replies = len(messages) // 2
    if (
        "dont_activate" in given
        or ("dont_activate_after_match" in given and was_shown)
        or replies < int(given.get("activate_only_after", 0))
        or replies % (int(given.get("activate_only_every", 1)) or 1)
        or int(given.get("is_greeting", 0))  # only the first greeting is ever used
    ):
        return False
    text = f"{_scanned(entry, messages)}\n{more}"
    additional, excluded = (
        [key.strip() for key in given.get(name, "").split(",") if key.strip()]
        for name in ("additional_keys", "exclude_keys")
    )
    if entry.use_regex:
        return entry.constant or _has(entry, [*entry.keys, *additional], text)
    return (
        (entry.constant or (_has(entry, entry.keys, text) and _second_keys_agree(entry, text)))
        and (not additional or _has(entry, additional, text))
        and not _has(entry, excluded, text)
    )


def _second_keys_agree(entry: BookEntry, text: str) -> bool:
    found = [_has(entry, [key], text) for key in entry.also_keys]
    by_logic = (any(found), not all(found), not any(found), all(found))
    return not found or by_logic[entry.options.logic or 0]


def _has(entry: BookEntry, keys: Sequence[str], text: str) -> bool:
    text = unicodedata.normalize("NFC", text)
    for key in keys:
        pattern, flags = _pattern(unicodedata.normalize("NFC", key), entry)
        try:
            if regex.search(pattern, text, flags, timeout=_REGEX_SECONDS):
                return True
        except (regex.error, TimeoutError):  # by the spec, a bad pattern matches nothing
            continue
    return False


def _pattern(key: str, entry: BookEntry) -> tuple[str, int]:
    flags = 0 if entry.case_sensitive else regex.IGNORECASE
    # Card editors write JavaScript's /pattern/flags.
    written = re.fullmatch(r"/(.+)/([dgimsuvy]*)", key)
    if written and (entry.use_regex or entry.options.logic is not None):
        inline = "".join(sorted({*written[2]} & {*"ims"}))
        return (f"(?{inline})" if inline else "") + written[1], 0
    if entry.use_regex:
        return key, flags
    if not entry.options.match_whole_words:
        return regex.escape(key), flags
    start = "" if regex.match(f"[{_JOINED}]", key) else f"(?<!{_LETTER})"
    # Outside ASCII a key may take any ending, as Korean particles and Russian cases are.
    end = r"(?:e?s)?(?![\p{Latin}\d])" if key.isascii() else ""
    return start + regex.escape(key) + end, flags | regex.VERSION1
