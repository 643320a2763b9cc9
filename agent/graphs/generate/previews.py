"""What a model is shown of the user's sample data."""

from collections.abc import Mapping
from typing import Any

from agent.core.protocols import SampleFile

_MOST_NAMES, _MOST_BEGINNINGS = 12, 3
_BEGINNING_CHARACTERS, _BEGINNING_LINES = 400, 6


def previews_of(samples: Mapping[str, SampleFile]) -> dict[str, Any]:
    beginnings: dict[str, str] = {}
    for name, file in list(samples.items())[:_MOST_NAMES]:
        lines = file.text[:_BEGINNING_CHARACTERS].splitlines(keepends=True)
        is_cut = len(file.text) > _BEGINNING_CHARACTERS and len(lines) > 1
        text = "".join(lines[: len(lines) - is_cut][:_BEGINNING_LINES])
        if text.strip() and "\0" not in text and len(beginnings) < _MOST_BEGINNINGS:
            beginnings[name] = text
    return {
        "names": list(samples)[:_MOST_NAMES],
        "folders": [name for name in given_names(samples) if name not in samples],
        "more": max(0, len(samples) - _MOST_NAMES),
        "beginnings": beginnings,
    }


def given_names(samples: Mapping[str, SampleFile]) -> list[str]:
    """The files and folders, as the user gave them."""
    return list(dict.fromkeys(name.partition("/")[0] for name in samples))
