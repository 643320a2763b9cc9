"""Collects the lines of a page, and settles the white space between two pieces of text."""

import re

from agent.data.documents.currencies import SIGNS

_ENDS_A_NUMBER = re.compile(rf"\d ?[%{SIGNS}]?\Z")
_STARTS_A_NUMBER = re.compile(rf"[-+\u2212]?(?:[{SIGNS}] ?)?\d")


class Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.has_rows = False  # whether joining its lines would lose a table or a listing
        self._pieces: list[str] = []
        self._owner: object = None  # the element of the last piece
        self._has_space = self._has_closed = self._is_neighbour = False

    def open(self, gap: str) -> None:
        self._is_neighbour |= self._has_closed
        self._part(gap)

    def close(self, gap: str) -> None:
        self._has_closed = True
        self._part(gap)

    def _part(self, gap: str) -> None:
        if gap == "\n":
            self.finished()
        elif gap:
            self._has_space = True
            self._owner = None

    def add(self, text: str, owner: object, *, is_verbatim: bool) -> None:
        if is_verbatim:
            for number, line in enumerate(text.split("\n")):
                if number:
                    self.lines.append("".join(self._pieces).rstrip())
                    self._pieces, self.has_rows = [], True
                if line:
                    self._append(line, owner)
            return
        self._has_space |= text[:1].isspace()
        if words := " ".join(text.split()):
            self._append(words, owner)
            self._has_space = text[-1].isspace()

    def _append(self, text: str, owner: object) -> None:
        if self._pieces:
            # <b>1</b>250 is one number, and so is 1<span> </span>250.
            is_apart = self._is_neighbour or (self._has_space and owner is not self._owner)
            if is_apart and self._parts_numbers(text):
                self._pieces.append("  ")
            elif self._has_space:
                self._pieces.append(" ")
        self._pieces.append(text)
        self._owner = owner
        self._has_space = self._has_closed = self._is_neighbour = False

    def _parts_numbers(self, text: str) -> bool:
        if not _STARTS_A_NUMBER.match(text):
            return False
        return bool(_ENDS_A_NUMBER.search("".join(each[-3:] for each in self._pieces[-3:])))

    def add_lines(self, lines: list[str]) -> None:
        self.finished().extend(lines)

    def finished(self) -> list[str]:
        if self._pieces:
            self.lines.append("".join(self._pieces).rstrip())
            self._pieces = []
        return self.lines

    def as_one_line(self) -> str:
        lines, self.lines = self.finished(), []
        for line in lines:
            self._part(" ")
            self._append(line, self)
        return "".join(self._pieces)
