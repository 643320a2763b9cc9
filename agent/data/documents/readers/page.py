"""HTML."""

from w3lib.encoding import html_body_declared_encoding

from agent.core.errors import UsageError
from agent.data.documents.html import html_text
from agent.data.documents.readers.decoding import decoded
from agent.data.documents.readers.part import Content, Part, Text, Tick

MAX_HTML = 8 << 20  # parsing it cannot be interrupted


def read(part: Part, tick: Tick) -> Content:
    yield Text(shown(part, markup(part, part.data, part.charset), tick))


def markup(part: Part, data: bytes, charset: str | None) -> str:
    if len(data) > MAX_HTML:
        raise part.past(f"has over {MAX_HTML >> 20} MiB of HTML")
    return decoded(part, data, charset or html_body_declared_encoding(data))


def shown(part: Part, html: str, tick: Tick) -> str:
    try:
        return html_text(html, tick)
    except UsageError as error:
        raise UsageError(f"{part.title}: {error}") from None
