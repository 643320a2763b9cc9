"""A job's folder: filled before the run, measured during it, and read back after it."""

import hashlib
import io
import os
import shutil
import stat
import subprocess
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agent.core.limits import Limits
from agent.core.text import decode, encode
from agent.data.trees.comparing import Comparison, Side
from agent.data.trees.scanning import Tree, scan


def fill(scratch: Path, files: Mapping[str, str]) -> None:
    scratch.mkdir(exist_ok=True)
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


def is_overfull(scratch: Path, limits: Limits, unlinked: int) -> bool:
    if not limits.folder_entries:
        return False
    sizes = [status.st_size for _, status in islice(_entries(scratch), limits.folder_entries + 1)]
    return len(sizes) > limits.folder_entries or sum(sizes) + unlinked > limits.folder_size


class Changes(NamedTuple):
    texts: dict[str, str | None]  # None: deleted
    digests: dict[str, str]
    disturbed: list[str]


def read_changes(
    scratch: Path, given: Mapping[str, str], whole: Collection[str], limits: Limits
) -> Changes:
    """Call it only when the job's processes are gone. A new empty folder is named `folder/`.

    The files in `whole` are read to their end, and the others share an allowance.
    """
    texts: dict[str, str | None] = dict.fromkeys(given)
    digests, grown = {}, set()
    allowance = limits.output
    for path, status in sorted(islice(_entries(scratch), limits.folder_entries)):
        name = path.relative_to(scratch).as_posix()
        if "__pycache__" in path.parts and name not in given:
            continue
        with suppress(OSError):
            if stat.S_ISDIR(status.st_mode) and not any(path.iterdir()):
                texts[f"{name}/"] = ""
            elif stat.S_ISREG(status.st_mode):
                content, before = _read(path), encode(given.get(name, ""))
                if name in given and content == before:
                    del texts[name]
                    continue
                digests[name] = _digest(content)
                if before and content.startswith(before):
                    grown.add(name)
                texts[name] = decode(content if name in whole else content[:allowance])
                allowance = max(0, allowance - len(content))
    # Each file in `whole` can be the new home of one old one.
    homes, disturbed = Counter(digests[name] for name in whole if name in digests), []
    for name in given:
        if name in texts and name not in whole:
            homes[old := _digest(encode(given[name]))] -= 1
            if homes[old] < 0 or name in grown:
                disturbed.append(name)
    return Changes(texts, digests, disturbed)


def losses(
    scratch: Path, before: Tree, given: Mapping[str, str], trace: Sequence[str]
) -> list[str]:
    """Nothing, if the job has left files that cannot be read."""
    with suppress(OSError):
        old = Side(before, lambda path: io.BytesIO(encode(given[path[1:]])))
        now = scan(str(scratch), unlock=True)
        new = Side(now, lambda path: io.BytesIO(_read(scratch / path[1:])))
        return [each.described("/") for each in Comparison(old, new, trace, {}).losses]
    return []


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read(path: Path) -> bytes:
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read()
