"""The words of lexicon.toml, which every world has."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from agent.machines.npc.language.text import words_of


@cache
def lexicon() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "lexicon.toml").read_text("utf-8"))


@cache
def _fillers() -> frozenset[str]:
    return frozenset(lexicon()["fillers"].split())


@cache
def listed(name: str) -> frozenset[str]:
    return frozenset(each.strip() for each in lexicon()["words"][name].split(","))


def is_filler(word: str) -> bool:
    return word in _fillers() or bool(re.fullmatch(r"\w{3,}ly|\w+[게히]|[주줘줄]\w*", word))


def is_direction(name: str) -> bool:
    return any(words_of(name) in group for group in lexicon()["directions"])


def is_speaker(name: str) -> bool:
    """Whether it stands for the player, as "me" does."""
    return words_of(name) in lexicon()["speaker"]
