"""What people send to a recorded run, from any process and at any time."""

from typing import Any, Protocol

# An answer has `id` (its question's), `function`, `answer`, `text`, `by` and `at`.
# A message has `id` (its sender's), `text`, `by` and `at`.
Entry = dict[str, Any]


class Inbox(Protocol):
    is_a_case: bool  # only a served run gets messages

    def answer_to(self, question: str) -> Entry | None: ...

    def settle(self, answer: Entry) -> Entry:
        """The answer that counts: this one, unless its question has one already."""

    def note_late(self, answer: Entry) -> None:
        """Only for the record."""

    def messages(self) -> list[Entry]:
        """All that were sent, in order."""
