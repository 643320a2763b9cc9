"""Reads a batch file. A bad line is an error of its own, and spoils no other."""

import codecs
import hashlib
import io
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from agent.core.errors import UsageError
from agent.core.machine import Job
from agent.core.outcome import Evidence, Outcome, meets
from agent.core.validation import validated
from agent.data.documents.readers.part import MAX_BYTES
from agent.data.files import as_text
from agent.machines.registry import load_machine, served_machines
from agent.machines.shared.documents import parse_json


class Setup(NamedTuple):
    """Digests of all else that a result depends on."""

    whole: str
    without_limits: str


class Mail(NamedTuple):
    """One mail of an mbox, which stays on disk until its turn."""

    number: int
    mbox: Path
    start: int
    end: int
    digest: str

    def read(self) -> bytes:
        with suppress(OSError), self.mbox.open("rb") as file:
            file.seek(self.start)
            if self.digest_of(data := self.bytes_in(file, self.end - self.start)) == self.digest:
                return data
        raise UsageError("the mbox changed while it was read; run the same command again")

    @staticmethod
    def bytes_in(file: IO[bytes], size: int) -> bytes:
        return file.read(min(size, MAX_BYTES + 1))  # which is enough to refuse it

    @staticmethod
    def digest_of(data: bytes) -> str:
        """The last mail gains a blank line when another arrives."""
        return hashlib.sha256(data.rstrip(b"\r\n")).hexdigest()


@dataclass(frozen=True)
class Line:
    number: int
    id: object = None
    key: str | None = None  # the same for the same work under the same settings
    fields: dict[str, Any] | None = None
    error: str | None = None
    work: str | None = None  # like `key`, but the same under any limits
    file: Path | None = None  # of `retry --each`; no text of a line can set it
    mail: Mail | None = None  # of that file

    def result(self, outcome: dict[str, Any]) -> dict[str, Any]:
        ours = {"line": self.number, "id": self.id, "key": self.key, "work": self.work}
        ours |= {"file": str(self.file)} if self.file else {}
        ours |= {"mail": self.mail.number} if self.mail else {}
        return ours | {name: value for name, value in outcome.items() if name not in ours}

    def failure(self) -> dict[str, Any]:
        return Outcome(status=UsageError.status, error=self.error).to_dict()

    @property
    def name(self) -> str:
        return f"mail {self.mail.number} in {self.file}" if self.mail else str(self.file)

    @property
    def machine(self) -> str | None:
        return (self.fields or {}).get("machine")

    @property
    def session(self) -> str | None:
        return (self.fields or {}).get("session")


def job_of(fields: object, place: str) -> Job:
    name = fields.get("machine") if isinstance(fields, dict) else None
    if not isinstance(fields, dict) or not isinstance(name, str) or name not in served_machines():
        known = ", ".join(served_machines())
        raise UsageError(f'{place} needs to be an object with a "machine": {known}')
    machine, others = load_machine(name), {k: v for k, v in fields.items() if k != "machine"}
    return Job(machine, validated(machine.Input, others, place))


def count_lines(data: bytes, name: str) -> int:
    """Refuses a file that is wrong as a whole."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:4]:
        raise UsageError(f"{name} is UTF-16 or binary; save it as UTF-8 text")
    rows = (row for _, row in _rows(data))
    first = next(rows, None)
    if first is None:
        raise UsageError(f'{name} has no lines; write {{"machine": "retry", "input": "2+2"}}')
    if first.strip() == b"{" or (first.lstrip()[:1] == b"[" and not _has_objects(data)):
        raise UsageError(
            f"{name} is JSON and not JSON Lines; write each object on one line, as `jq -c` does"
        )
    return 1 + sum(1 for _ in rows)


def _has_objects(data: bytes) -> bool:
    return any(row.startswith(b"{") and row.rstrip().endswith(b"}") for _, row in _rows(data))


def _rows(data: bytes) -> Iterator[tuple[int, bytes]]:
    rows = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "surrogateescape")
    for number, row in enumerate(rows, 1):
        if row.strip():
            yield number, row.encode("utf-8", "surrogateescape")


class _Keys:
    def __init__(self, setup: str) -> None:
        self._setup = setup
        self._seen: Counter[bytes] = Counter()
        self._last_turn: dict[object, str] = {}

    def next(self, fields: dict[str, Any], given_id: object) -> str:
        """A turn depends on the turns before it, and a line that is given twice is run twice."""
        before = self._last_turn.get(fields.get("session"))
        described = json.dumps([self._setup, fields, given_id, before], sort_keys=True)
        digest = hashlib.sha256(described.encode()).digest()[:16]
        self._seen[digest] += 1
        key = hashlib.sha256(digest + b"%d" % self._seen[digest]).hexdigest()[:20]
        if fields.get("session"):
            self._last_turn[fields["session"]] = key
        return key


def read_lines(
    data: bytes, setup: Setup, defaults: dict[str, Any], least: Evidence | None = None
) -> Iterator[Line]:
    """`defaults` fill in absent fields. No line can require less than `least`."""
    keys, works = map(_Keys, setup)
    for number, row in _rows(data):
        place, given_id = f"line {number}", None
        try:
            fields = parse_json(_text(row, place), place)
            given_id = fields.pop("id", None) if isinstance(fields, dict) else None
            known = job_of(fields, place).machine.Input.model_fields
        except UsageError as error:
            yield Line(number, given_id, error=str(error))
            continue
        fields = {k: v for k, v in defaults.items() if k in known and v is not None} | fields
        asked = fields.get("require", least)
        if least and not (asked and meets(asked, least)):
            fields["require"] = least
        unlimited = {name: value for name, value in fields.items() if name != "max_attempts"}
        work = works.next(unlimited, given_id)
        yield Line(number, given_id, keys.next(fields, given_id), fields, work=work)


def _text(row: bytes, place: str) -> str:
    try:
        return as_text(row, place).rstrip()
    except UsageError:
        raise UsageError(f"{place} is not UTF-8 text; save the file as UTF-8") from None
