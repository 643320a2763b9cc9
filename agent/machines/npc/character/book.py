"""A character card's own book of lore: its entries' decorators, and which entries apply."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import regex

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


@dataclass(frozen=True)
class BookEntry:
    content: str
    keys: tuple[str, ...] = ()
    also_keys: tuple[str, ...] = ()  # if there are any, one of these is needed too
    constant: bool = False
    case_sensitive: bool = False
    use_regex: bool = False
    scan_depth: int | None = None
    is_recursive: bool = False  # whether another entry's content can call it up
    decorators: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_always_shown(self) -> bool:
        return self.constant and not self.decorators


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
    book: Sequence[BookEntry], messages: Sequence[str], shown: Sequence[str]
) -> list[str]:
    """`messages` end in the player's line, whose entries come first. `shown` is earlier lore."""
    entries = [each for each in book if not each.is_always_shown]
    found = [each for each in entries if _applies(each, messages, shown)]
    found.sort(key=lambda each: not _has(each, each.keys, messages[-1]))
    for entry in found:  # this also visits the entries that it adds
        found += [
            each
            for each in entries
            if each.is_recursive
            and each not in found
            and _applies(each, messages, shown, entry.content)
        ]
    return [each.content for each in found]


def _applies(
    entry: BookEntry, messages: Sequence[str], shown: Sequence[str], more: str = ""
) -> bool:
    given, was_shown = entry.decorators, entry.content in shown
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
    depth = int(
        given.get("scan_depth", _SCAN_DEPTH if entry.scan_depth is None else entry.scan_depth)
    )
    text = "\n".join([*messages[max(0, len(messages) - depth) :], more])
    additional, excluded = (
        [key.strip() for key in given.get(name, "").split(",") if key.strip()]
        for name in ("additional_keys", "exclude_keys")
    )
    if entry.use_regex:
        return entry.constant or _has(entry, [*entry.keys, *additional], text)
    needed = [additional] if entry.constant else [entry.also_keys, additional]
    return (
        (entry.constant or _has(entry, entry.keys, text))
        and all(_has(entry, keys, text) for keys in needed if keys)
        and not _has(entry, excluded, text)
    )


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
    if entry.use_regex:
        # Card editors write JavaScript's /pattern/flags.
        if written := re.fullmatch(r"/(.+)/([dgimsuvy]*)", key):
            inline = "".join(sorted({*written[2]} & {*"ims"}))
            return (f"(?{inline})" if inline else "") + written[1], 0
        return key, flags
    start = "" if regex.match(f"[{_JOINED}]", key) else f"(?<!{_LETTER})"
    # Outside ASCII a key may take any ending, as Korean particles and Russian cases are.
    end = r"(?:e?s)?(?![\p{Latin}\d])" if key.isascii() else ""
    return start + regex.escape(key) + end, flags | regex.VERSION1
