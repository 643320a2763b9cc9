"""Keeps what `npc` has read of a character's files, until one of them changes.

Turns also share their service so that those of one session wait for each other.
"""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Literal

from agent.core.local_options import LocalOptions
from agent.data.files import visible_files
from agent.machines.npc.character.service import NpcService
from agent.machines.npc.options import NpcOptions

_reading = threading.Lock()


def character_options(
    world: str | Path | None,
    character: str | Path | None,
    lore: str | Path | None,
    router: Literal["classifier", "llm"],
) -> LocalOptions:
    paths = [None if each is None else Path(each).absolute() for each in (world, character, lore)]
    files = (file for path in paths if path for file in (path, *visible_files(path)))
    versions = tuple(
        (file, (status := file.stat()).st_mtime_ns, status.st_size)
        for file in files
        if file.is_file()
    )
    with _reading:
        return _read(*paths, router, versions)


@lru_cache(maxsize=64)
def _read(
    world: Path | None,
    character: Path | None,
    lore: Path | None,
    router: Literal["classifier", "llm"],
    _versions: object,
) -> LocalOptions:
    local = LocalOptions().having(
        NpcOptions, world=world, character=character, lore=lore, router=router
    )
    local.once(NpcService)
    return local
