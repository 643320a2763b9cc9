"""Plain text, CSV included."""

from agent.data.documents.readers.decoding import decoded
from agent.data.documents.readers.part import MAX_CHARACTERS, Content, Part, Text, Tick


def read(part: Part, tick: Tick) -> Content:
    if len(part.data) > 4 * (MAX_CHARACTERS + 1):  # in any encoding
        raise part.too_long()
    yield Text(decoded(part, part.data, part.charset))
