"""The side effects that a run has begun, and so never starts again unasked."""

from typing import Protocol


class OnceCalls(Protocol):
    def begin(self, number: int, key: str | None) -> bool:
        """False if any process has begun that number before, or another run has the key."""

    def begun(self) -> int: ...

    def holder_of(self, key: str) -> tuple[str, int] | None:
        """The run that has begun a call with this key, and that call's number."""

    def free(self, key: str) -> None:
        """If this run has it."""
