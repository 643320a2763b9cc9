"""Reads a file, and all that is attached to it, into one Document."""

import unicodedata
from collections.abc import Iterator

import regex

from agent.core.errors import UsageError
from agent.data.documents.document import Document, Page
from agent.data.documents.readers.kinds import reader_of
from agent.data.documents.readers.part import MAX_BYTES, MAX_CHARACTERS, Part, Text, Tick
from agent.data.sources import Source

MAX_NESTING = 10
MAX_PARTS = 10_000
MAX_UNPACKED = 8 * MAX_BYTES  # what is nested counts at each depth
_HEAP_OF_ACCENTS = regex.compile(r"(?<!\p{M})\p{M}{200}")  # normalising takes its square


def read_document(data: Source, tick: Tick = lambda: None) -> Document:
    """`tick` is called often, and raises when time is up."""
    encoding = "utf-8" if data.is_text else data.given_encoding
    whole = Part(data.start(MAX_BYTES + 1), data.name, data.name, encoding=encoding)
    texts: list[str] = []
    pages: list[Page] = []
    size = 0
    for text, label in _texts_of(whole, tick):
        if size + len(text) > MAX_CHARACTERS:
            raise whole.too_long()
        if not text.isascii() and _HEAP_OF_ACCENTS.search(text):
            raise UsageError(f"{data.name} has 200 accents on one letter; check the file")
        text = unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))
        if not text.strip():
            continue
        if texts:
            texts.append("\n" if texts[-1].endswith("\n") else "\n\n")
            size += len(texts[-1])
        if label != (pages[-1].label if pages else None):
            pages.append(Page(size, label))
        texts.append(text)
        size += len(text)
    if not texts:
        raise UsageError(f"{data.name} has no text; pass a document that has some")
    return Document("".join(texts), tuple(pages))


def _texts_of(whole: Part, tick: Tick) -> Iterator[tuple[str, str | None]]:
    count = unpacked = 0

    def read(part: Part, depth: int) -> Iterator[tuple[str, str | None]]:
        nonlocal count, unpacked
        count, unpacked = count + 1, unpacked + len(part.data)
        if len(part.data) > MAX_BYTES:
            raise part.past(f"is larger than {MAX_BYTES >> 20} MiB")
        if depth > MAX_NESTING:
            raise whole.past(f"nests attachments over {MAX_NESTING} deep")
        if count > MAX_PARTS:
            raise whole.past(f"has over {MAX_PARTS:,} mails and attachments")
        if unpacked > MAX_UNPACKED:
            raise whole.past(f"is larger than {MAX_UNPACKED >> 20} MiB when unpacked")
        tick()
        for each in reader_of(part)(part, tick):
            tick()
            if isinstance(each, Text):
                yield each.text, " ".join(filter(None, (part.label, each.page))) or None
                continue
            if each.is_attached:
                yield f"Attachment: {each.name}", each.label
            yield from read(each, depth + 1)

    return read(whole, 0)
