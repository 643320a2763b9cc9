"""A job's folder: filled before the run, measured during it, and read back after it."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agent.core.text import decode, encode
from agent.sandbox.limits import Limits


def fill(scratch: Path, files: Mapping[str, str]) -> None:
    scratch.mkdir()
    for name, text in files.items():
        path = scratch / name
        if not path.resolve().is_relative_to(scratch):
            raise ValueError(f"{name!r} is outside the scratch folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(text))


def remove(root: Path) -> None:
    try:
        shutil.rmtree(root)
    except (OSError, RecursionError):
        # Locked or very deep folders. TemporaryDirectory's own repair follows links before 3.11.8.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, root], stderr=subprocess.DEVNULL, check=False)


def _entries(scratch: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Follows no link."""
    folders = [scratch]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as listing:
            for entry in listing:
                with suppress(FileNotFoundError):
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        folders.append(Path(entry.path))
                    yield Path(entry.path), status


def is_overfull(scratch: Path, limits: Limits) -> bool:
    sizes = [status.st_size for _, status in islice(_entries(scratch), limits.folder_entries + 1)]
    return len(sizes) > limits.folder_entries or sum(sizes) > limits.folder_size


def read_changes(scratch: Path, given: Mapping[str, str], limits: Limits) -> dict[str, str | None]:
    """Call it only when the job's processes are gone. A new empty folder is named `folder/`."""
    changes: dict[str, str | None] = dict.fromkeys(given)
    allowance = limits.output
    for path, status in sorted(islice(_entries(scratch), limits.folder_entries)):
        name = path.relative_to(scratch).as_posix()
        if "__pycache__" in path.parts:
            continue
        with suppress(OSError):
            if stat.S_ISDIR(status.st_mode) and not any(path.iterdir()):
                changes[f"{name}/"] = ""
            elif stat.S_ISREG(status.st_mode):
                before = encode(given[name]) if name in given else None
                content = _read(path, max(allowance, len(before or b"") + 1))
                if content == before:
                    del changes[name]
                else:
                    changes[name] = decode(content[:allowance])
                    allowance = max(0, allowance - len(content))
    return changes


def _read(path: Path, limit: int) -> bytes:
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(limit)
