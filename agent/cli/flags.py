"""Turns the values of the shared flags into what a run needs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agent.core.settings import Settings
    from agent.runs.cast import Cast


def given_settings(flags: dict[str, Any]) -> dict[str, Any]:
    from agent.core.settings import Settings

    given = {name: flags[name] for name in Settings.model_fields if flags.get(name) is not None}
    return given | ({"log": False} if flags.get("no_log") else {})


def settings_of(flags: dict[str, Any]) -> "Settings":
    from agent.core.settings import load_settings

    return load_settings(**given_settings(flags))


def cast_of(flags: dict[str, Any]) -> "Cast":
    from agent.runs.cast import Cast
    from agent.runs.characters import read_characters
    from agent.runs.talking import read_scene

    character, world, lore, folder = (
        Path(flags[name]) if flags[name] else None
        for name in ("character", "world", "lore", "characters")
    )
    scene = read_scene(character, world, lore, flags["player"], flags.get("router", "classifier"))
    return Cast(scene, read_characters(folder, flags["player"]) if folder else {})


def jobs_of(flags: dict[str, Any], is_embedded: bool) -> int:
    """The embedded engine takes requests in turn, and waiting counts towards a run's time."""
    return flags["jobs"] or (1 if is_embedded else 4)
