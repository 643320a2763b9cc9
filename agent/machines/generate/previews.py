"""What a model is shown of the user's sample data."""

from collections.abc import Mapping
from typing import Any

from agent.core.protocols import InputFile

_MAX_NAMES, _MAX_BEGINNINGS = 12, 3
_BEGINNING_CHARACTERS, _BEGINNING_LINES = 400, 6


def previews_of(input_files: Mapping[str, InputFile]) -> dict[str, Any]:
    beginnings: dict[str, str] = {}
    for name, file in list(input_files.items())[:_MAX_NAMES]:
        lines = file.text[:_BEGINNING_CHARACTERS].splitlines(keepends=True)
        is_cut = len(file.text) > _BEGINNING_CHARACTERS and len(lines) > 1
        text = "".join(lines[: len(lines) - is_cut][:_BEGINNING_LINES])
        if text.strip() and "\0" not in text and len(beginnings) < _MAX_BEGINNINGS:
            beginnings[name] = text
    return {
        "names": list(input_files)[:_MAX_NAMES],
        "folders": [name for name in given_names(input_files) if name not in input_files],
        "more": max(0, len(input_files) - _MAX_NAMES),
        "beginnings": beginnings,
    }


def given_names(input_files: Mapping[str, InputFile]) -> list[str]:
    """The files and folders, as the user gave them."""
    return list(dict.fromkeys(name.partition("/")[0] for name in input_files))
