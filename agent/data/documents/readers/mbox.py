"""A mailbox: mails one after another, each below a line that starts with `From `."""

import re
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO, TextIOWrapper
from itertools import chain, pairwise
from typing import IO

from agent.data.documents.readers.decoding import decoded, marked_encoding
from agent.data.documents.readers.part import Content, Part, Tick

# Not every program escapes a sentence that starts with From, so the line's form counts too.
_SEPARATOR = re.compile(r"From (\S*\s*$|(?=.*\d:\d\d)(?=.*\d{4}))")
_HEADER = re.compile(r"[\w-]+:")
_LONGEST_LINE = 1 << 16


def is_mbox(start: str) -> bool:
    first, _, rest = start.lstrip("\n").partition("\n")
    return bool(_SEPARATOR.match(first) and _HEADER.match(rest))


def mail_spans(file: IO[bytes], tick: Tick = lambda: None) -> Iterator[tuple[int, int]]:
    """Where each mail starts and ends. The file is read once, and may be of any size."""
    text = TextIOWrapper(file, "latin-1", newline="")
    lines = chain(iter(lambda: text.readline(_LONGEST_LINE), ""), [""])
    start, at = None, 0
    for number, (line, following) in enumerate(pairwise(lines)):
        if not number % 10_000:
            tick()
        if line.startswith("From ") and _SEPARATOR.match(line) and _HEADER.match(following):
            if start is not None:
                yield start, at
            start = at
        at += len(line)
    text.detach()
    yield start or 0, at


def read(part: Part, tick: Tick) -> Content:
    data = decoded(part, part.data).encode() if marked_encoding(part.data) else part.data
    spans = [*mail_spans(BytesIO(data), tick)]
    for number, (start, end) in enumerate(spans, 1):
        mail = re.sub(rb"(?<=[\r\n])>(?=>*From )", b"", data[start:end])
        inner = part.inner(mail, f"mail {number}", is_attached=False) if spans[1:] else part
        yield replace(inner, data=mail, name="mail.eml", is_attached=False)
