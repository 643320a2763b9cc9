"""Copies of the files that -o and --save replaced, so that they can be had back."""

import shutil
import tempfile
import time
from pathlib import Path

from agent.core.paths import store_file


def _folder() -> Path:
    return store_file().with_name("replaced")


def keep_copy(path: Path) -> Path:
    """Each copy has a folder of its own, which only its owner can open."""
    _folder().mkdir(0o700, parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=_folder())
    return Path(shutil.copy2(path, folder))


def prune_copies(before: float) -> None:
    for folder in _folder().glob("*"):
        if folder.stat().st_mtime < before:
            shutil.rmtree(folder)
