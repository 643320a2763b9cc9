"""The values that generate's prompts are filled with."""

from collections.abc import Mapping
from typing import Any

from agent.checks.examples import MAX_DESCRIBED
from agent.checks.running import for_a_prompt
from agent.core.context import Context
from agent.core.protocols import InputFile
from agent.machines.generate.ranking.checks import all_checks
from agent.machines.generate.state import GenerateState


def request_values(state: GenerateState, context: Context) -> dict[str, Any]:
    """What the user asked for."""
    described = (check.describe(context.prompts) for check in all_checks(state, context))
    return {
        "checks": list(filter(None, described)),
        "requirements": state["requirements"],
        "examples": for_a_prompt(state.get("examples", [])[:MAX_DESCRIBED]),
        "test": state.get("test"),
        "start": state.get("start"),
        "samples": previews_of(context.resources.input_files),
        "packages": context.resources.requirements,
    }


_MAX_NAMES, _MAX_BEGINNINGS = 12, 3
_BEGINNING_CHARACTERS, _BEGINNING_LINES = 400, 6


def previews_of(input_files: Mapping[str, InputFile]) -> dict[str, Any]:
    beginnings: dict[str, str] = {}
    for name, file in list(input_files.items())[:_MAX_NAMES]:
        lines = file.text[:_BEGINNING_CHARACTERS].splitlines(keepends=True)
        is_cut = len(file.text) > _BEGINNING_CHARACTERS and len(lines) > 1
        text = "".join((lines[:-1] if is_cut else lines)[:_BEGINNING_LINES])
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
