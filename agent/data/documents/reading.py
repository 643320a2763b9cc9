"""The text of a document: a mail is decoded, and HTML is reduced to what a reader sees."""

import codecs
import re
import unicodedata
from collections.abc import Callable
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import Any

from w3lib.encoding import html_to_unicode

from agent.core.errors import UsageError
from agent.data.documents.document import Document
from agent.data.documents.html import html_text
from agent.data.sources import Source

MAX_CHARACTERS = 2_000_000
_MAX_BYTES = 32 << 20  # a mail's attachments count
_HEADERS = ("From", "To", "Cc", "Reply-To", "Date", "Subject")


def read_document(data: Source, tick: Callable[[], object] = lambda: None) -> Document:
    """`tick` is called often, and raises when time is up."""
    with data.open() as file:
        raw = file.read(_MAX_BYTES + 1)
    if len(raw) > _MAX_BYTES:
        raise UsageError(f"{data.name} is larger than {_MAX_BYTES >> 20} MiB; pass a part of it")
    if raw.startswith(b"%PDF-"):
        raise UsageError(f"{data.name} is a PDF; pass its text, as from pdftotext")
    name, start = data.name.lower(), raw.removeprefix(codecs.BOM_UTF8)[:65536]
    head = re.split(rb"\r?\n\r?\n", start)[0]
    has_header = re.match(rb"From |[\w-]+:", head)
    is_mime = re.search(rb"(?im)^(mime-version|content-transfer-encoding):", head)
    rest = None  # of a text that is too large to hold
    if has_header and (name.endswith(".eml") or is_mime):
        text = _mail_text(raw.removeprefix(codecs.BOM_UTF8), data.name)
    elif name.endswith((".html", ".htm")) or re.match(rb"(?i)\s*<(!doctype html|html)", start):
        given = "text/html; charset=utf-8" if data.is_text else None
        text = html_text(html_to_unicode(given, raw)[1])
    else:
        text, rest = data.for_programs()
    if rest or len(text) > MAX_CHARACTERS:
        raise UsageError(f"{data.name} has over {MAX_CHARACTERS:,} characters; pass a part of it")
    if not text.strip():
        raise UsageError(f"{data.name} has no text; pass a document that has some")
    return Document(unicodedata.normalize("NFC", text))


def _mail_text(raw: bytes, name: str) -> str:
    mail: Any = message_from_bytes(raw, policy=policy.default)
    headers = [f"{each}: {mail[each]}" for each in _HEADERS if mail[each]]
    return "\n\n".join(["\n".join(headers), *_texts_of(mail, name)]).replace("\r\n", "\n")


def _texts_of(part: EmailMessage, name: str) -> list[str]:
    """Of its body, and of each attachment that is text or a forwarded mail."""
    inner: Any = part.get_payload() if part.is_multipart() else []
    if part.get_content_type() == "message/rfc822":
        return [_mail_text(each.as_bytes(), name) for each in inner]
    if part.get_content_type() == "multipart/alternative":
        # The plain one may only say to read the other.
        versions = [_texts_of(each, name) for each in inner]
        return max(versions, key=lambda texts: len("".join(texts).split()), default=[])
    if part.get_content_maintype() == "application" and "signature" not in part.get_content_type():
        attached = part.get_filename() or part.get_content_type()
        raise UsageError(f"{name} has the attachment {attached}, which is no text; pass its text")
    if part.get_content_maintype() != "text":
        return [text for each in inner for text in _texts_of(each, name)]
    if encoding := part["Content-Transfer-Encoding"]:  # with a space after it, none is decoded
        part.replace_header("Content-Transfer-Encoding", encoding.cte)
    content: Any = part.get_payload(decode=True)
    try:
        text = content.decode(charset := part.get_content_charset("utf-8"))
    except (LookupError, UnicodeError):
        raise UsageError(f"{name} has a part that is not {charset}; save it as UTF-8") from None
    return [html_text(text) if part.get_content_subtype() == "html" else text]
