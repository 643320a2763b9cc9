"""A private view of the user's files, for a job to run on. agent/data/trees/view.py has it."""

from collections.abc import Sequence
from typing import Protocol


class View(Protocol):
    folder: str  # it holds each file at its absolute path
    named: Sequence[str]  # the paths that it holds whole
    prefix: str  # what the job must put before an absolute path, once it is built
    mounted: Sequence[str]  # where the sandbox put things of its own, once the job has run

    def build(self, *, stand_ins: bool, is_root: bool) -> None:
        """A stand-in has a file's size, mode and time, and none of its data.

        `is_root` says that the job will see `folder` as the root of the file system.
        """

    def can_hold_stand_ins(self) -> bool: ...

    def ctimes(self) -> dict[tuple[int, int], int]:
        """No copy can have its original's. By the inode and the modification time of each copy."""

    def place(self, argument: str) -> str:
        """An argument, as the job must be given it."""

    def original_of(self, path: str) -> str | None:
        """None unless `path` leads to a stand-in."""

    def fill(self, path: str) -> None:
        """Gives a stand-in its data, after which it is an ordinary file."""

    def has_room(self) -> bool: ...
