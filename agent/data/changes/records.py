"""Each change has a folder beside the store, with its record and the files that it keeps.

The record is one file, whose name says how far the change has come. So a step forward or back is
one rename, which is atomic and needs no room on the disk.
"""

# ruff: noqa: PTH112

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, get_args

from agent.core.paths import store_file
from agent.data.changes.steps import Step, step_from
from agent.data.trees.copying import remove_tree

Stage = Literal["preparing", "moving-out", "moving-in", "committed", "finished"]
HOLD = "agentsm-unfinished-"  # not hidden, or after a crash its folder might be taken for empty
_FORMAT = 1


def data_folder() -> Path:
    return store_file().parent.resolve()


def _changes_folder() -> Path:
    return data_folder() / "changes"


@dataclass
class Change:
    id: str  # of its run, if it has one
    title: str
    made_by: Literal["apply", "undo", "output"]
    time: float = field(default_factory=time.time)
    goes_back: bool = False  # an undo does, unless what it undoes went back
    undoes: str | None = None
    undone_steps: list[int] = field(default_factory=list)  # of the change that it undoes
    undoes_all: bool = False  # whether it left nothing alone
    format: int = _FORMAT

    @property
    def folder(self) -> Path:
        return _changes_folder() / self.id

    @property
    def hold_name(self) -> str:
        return HOLD + self.id

    @property
    def stage(self) -> Stage | None:
        return _stage_in(self.folder)

    def move_to(self, stage: Stage) -> None:
        (self.folder / str(self.stage)).rename(self.folder / stage)
        flush(self.folder)

    def write(self, stage: Stage, body: "Body") -> None:
        """`stage` is the one that it is in already, if any."""
        self.folder.mkdir(0o700, exist_ok=True)
        with (draft := self.folder / "draft").open("w", encoding="ascii") as file:
            file.write(f"{json.dumps(asdict(self))}\n{json.dumps(vars(body))}\n")
        flush(draft)
        draft.replace(self.folder / stage)
        flush(self.folder, self.folder.parent)

    def read(self) -> "Body":
        stored = json.loads((self.folder / str(self.stage)).read_bytes().splitlines()[1])
        return Body(**stored | {"steps": [*map(step_from, stored["steps"])]})

    def remove(self) -> None:
        if stage := self.stage:
            (self.folder / stage).unlink()
        remove_tree(str(self.folder))


@dataclass
class Body:
    """The part of a record that grows with the change."""

    steps: list[Step]
    holds: dict[str, str] = field(default_factory=dict)  # by the folder whose entries wait there
    direct: list[int] = field(default_factory=list)  # the steps whose entries need not wait
    # Read-only folders that it must open: the path now, the path afterwards, and the mode.
    locked: list[tuple[str, str | None, int]] = field(default_factory=list)


def _stage_in(folder: Path) -> Stage | None:
    return next((each for each in get_args(Stage) if (folder / each).exists()), None)


def all_changes() -> list[Change]:
    """The oldest first. Call it with the lock held. Those of a later agentsm are left alone."""
    changes = []
    for folder in _changes_folder().glob("*/"):
        if not (stage := _stage_in(folder)):  # it was being made, or removed
            remove_tree(str(folder))
            continue
        with (folder / stage).open("rb") as file, suppress(ValueError, TypeError):
            changes.append(Change(**json.loads(file.readline())))
    return sorted((each for each in changes if each.format == _FORMAT), key=lambda c: c.time)


@contextmanager
def one_at_a_time(on_waiting: Callable[[], object] = lambda: None) -> Iterator[None]:
    """The lock dies with its process, so whoever has it knows that no change is under way."""
    from filelock import FileLock, Timeout

    data_folder().mkdir(0o700, parents=True, exist_ok=True)
    _changes_folder().mkdir(0o700, exist_ok=True)
    lock = FileLock(data_folder() / "changes.lock", mode=0o600)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        on_waiting()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def flush(*paths: Path | str) -> None:
    """So that a power cut cannot put things in another order."""
    for path in paths:
        with suppress(PermissionError):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError:
                if not os.path.isdir(path):  # some file systems cannot flush a folder
                    raise
            finally:
                os.close(descriptor)
