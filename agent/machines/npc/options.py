"""The local options of a character."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agent.core.protocols import Memory
from agent.core.settings import option


@dataclass(frozen=True, kw_only=True)
class NpcOptions:
    world: Path | None = option("FILE", "JSON with the game's actions, targets and facts.")
    lore: Path | None = option("DIR", "Text or Markdown to draw on.")
    character: Path | None = option("FILE", "TOML, or a Character Card as JSON, PNG or CHARX.")
    characters: Path | None = option("DIR", "Characters that a request can name, by file name.")
    player: str | None = option("NAME", "What a character's {{user}} becomes.")
    router: Literal["classifier", "llm"] = option(
        None, "What tells talk from orders.", "classifier"
    )
    memory: Memory | None = None  # for turns with no session
    streams: bool = False  # whether somebody reads a reply as it comes
