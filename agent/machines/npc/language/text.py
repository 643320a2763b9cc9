"""Which language a line is in, and the plain form that lines are compared in."""

import re
import unicodedata
from typing import Literal

import regex

Language = Literal["en", "ko"]
LANGUAGE_NAMES: dict[Language, str] = {"en": "English", "ko": "Korean"}

_HANGUL = re.compile("[가-힣ㄱ-ㅣ]")
# Square brackets, or their look-alikes, that open the line or come before a colon.
_NOTE = regex.compile(r"(?V1)(?:^|(?=.*[:\uff1a]))[\p{Ps}--[({]]([\P{Pe})}]*)\p{Pe}?")


def is_korean(text: str) -> bool:
    return bool(_HANGUL.search(text))


def language_of(text: str, otherwise: Language = "en") -> Language:
    """A syllable counts as three letters, so a borrowed word or a quoted name decides nothing."""
    text = plain(text)
    korean, latin = len(_HANGUL.findall(text)), len(re.findall("[A-Za-z]", text))
    if not korean and not latin:
        return otherwise
    return "ko" if 3 * korean >= latin or re.search(r"[가-힣]{2}\W*$", text) else "en"


def plain(text: str) -> str:
    text = unicodedata.normalize("NFC", text).casefold()
    return " ".join(text.translate({0x2019: "'", 0xFF1F: "?", 0xFF01: "!", 0x3002: "."}).split())


def as_speech(text: str) -> str:
    """A player's words, on one line, and with nothing in the form in which a prompt gives facts."""
    line = " ".join(text.split())
    while (changed := _NOTE.sub(r"(\1)", line)) != line:  # one may hold another
        line = changed
    return line


def words_of(name: str) -> str:
    """`pick_up`, `PickUp` and `pick-up` all read "pick up"."""
    return plain(re.sub(r"[_\-]+|(?<=[a-z])(?=[A-Z])", " ", name))
