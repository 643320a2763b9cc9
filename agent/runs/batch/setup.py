"""A digest of all that a batch's results depend on, besides their lines."""

import hashlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from agent.core.settings import Settings
from agent.models.choice import choose

_FLAGS = ("run", "check", "player", "no_sandbox")
_FILE_FLAGS = ("world", "lore", "character", "characters")


def setup_digest(settings: Settings, flags: Mapping[str, Any]) -> str:
    choice = choose(settings)
    stated = settings.model_dump_json(exclude={"log", "engine"})
    told = version("agentsm"), stated, choice.label, choice.url
    if len(flags["check"] or ()) == 1:  # as released, so that its results are still reused
        flags = {**flags, "check": flags["check"][0]}
    digest = hashlib.sha256(ascii((told, [flags[name] for name in _FLAGS])).encode())
    for given in (settings.prompts, *(flags[name] for name in _FILE_FLAGS)):
        digest.update(b"\0")
        root = Path(given).expanduser() if given else None
        for path in [root, *sorted(root.rglob("*"))] if root else ():
            if path.is_file():
                with path.open("rb") as file:
                    digest.update(
                        ascii(path.name).encode() + hashlib.file_digest(file, "sha256").digest()
                    )
    return digest.hexdigest()
