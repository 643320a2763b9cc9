"""A MIME mail: its headers, its body as a mail program shows it, and its attachments."""

import codecs
import re
from email import errors
from email.feedparser import BytesFeedParser
from email.header import decode_header
from email.message import Message
from email.policy import Compat32
from io import BytesIO
from typing import Any
from urllib.parse import unquote

from agent.core.text import encode
from agent.data.documents.readers import page
from agent.data.documents.readers.decoding import decoded, marked_encoding
from agent.data.documents.readers.part import Content, Part, Text, Tick

_HEADERS = ("From", "To", "Cc", "Reply-To", "Date", "Subject")
_MAX_DEPTH = 20
_MAX_HEADER = 20_000  # characters; parsing one takes the square of its length
_LARGEST_LOGO = 700  # pixels on its shorter side
_PICTURES = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "WMF")
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[bqBQ]\?[^?]*\?=(?:\s+(?==\?))?){1,200}")
_NO_CONTENT = re.compile(r"application/((x-)?pkcs7-signature|pgp-signature|pgp-keys|applefile)")
_UNNAMED = {"text/calendar": "invitation", "message/rfc822": "forwarded mail"}
_LOSES_CONTENT = (
    errors.CloseBoundaryNotFoundDefect,
    errors.InvalidBase64LengthDefect,
    errors.MultipartInvariantViolationDefect,
)


class _Raw(Compat32):
    """The standard policies replace bytes that they cannot decode, and crash on `From: a@`."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        if len(value) > _MAX_HEADER and name.lower().startswith("content-"):
            raise OverflowError(f"has a header of over {_MAX_HEADER:,} characters")
        return re.sub(r"[\r\n]+[ \t]*", " ", value).strip()


class _Section(Message):
    depth = 0

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        if payload.depth > _MAX_DEPTH:
            raise OverflowError(f"nests its parts over {_MAX_DEPTH} deep")
        super().attach(payload)

    def get_content_maintype(self) -> str:
        """So that the parser leaves a forwarded mail as bytes, like any other attachment."""
        return super().get_content_maintype().replace("message", "application")


def read(part: Part, tick: Tick) -> Content:
    try:
        mail = _parsed(part, tick)
        charset = next(filter(None, mail.get_charsets()), None)
        headers = [(name, each) for name in _HEADERS for each in mail.get_all(name, []) if each]
        lines = (f"{name}: {_header(part, value, charset)}" for name, value in headers)
        yield Text("\n".join(lines))
        shown = _Sections(part, mail, tick).content(mail)
        yield from sorted(shown, key=lambda each: isinstance(each, Part))
    except OverflowError as limit:
        raise part.past(str(limit)) from None
    except (errors.MessageError, TypeError, ValueError):
        raise part.damaged("mail") from None


def is_a_logo(picture: bytes) -> bool:
    """Of a picture in a mail's text. A phone puts the photo of a receipt there too."""
    from PIL import Image

    try:
        return min(Image.open(BytesIO(picture), formats=_PICTURES).size) <= _LARGEST_LOGO
    except (OSError, ValueError, Image.DecompressionBombError):
        return b"<svg" in picture[:1000]


def _parsed(part: Part, tick: Tick) -> Message:
    data = part.data
    if marked_encoding(data) not in (None, "utf-8-sig"):
        data = decoded(part, data).encode()
    data = data.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
    if not re.match(rb"[^\r\n]*\r?\n", data):  # otherwise a part may be binary
        data = re.sub(rb"\r\r?\n|\r", b"\n", data)
    parser = BytesFeedParser(_Section, policy=_Raw())
    for at in range(0, len(data), 1 << 16):
        tick()
        parser.feed(data[at : at + (1 << 16)])
    return parser.close()


def _header(part: Part, value: str, charset: str | None) -> str:
    def words(found: re.Match[str]) -> str:
        return "".join(
            decoded(part, data, (name or "").partition("*")[0]) if isinstance(data, bytes) else data
            for data, name in decode_header(found[0])
        )

    text = value if value.isascii() else decoded(part, encode(value), charset)
    return " ".join(_ENCODED_WORDS.sub(words, text).split())


class _Sections:
    def __init__(self, part: Part, mail: Message, tick: Tick) -> None:
        self._part, self._tick = part, tick
        markup = {
            id(each): page.markup(part, self._bytes(each), each.get_content_charset())
            for each in mail.walk()
            if each.get_content_type() == "text/html" and self._is_body(each)
        }
        self._texts = {key: page.shown(part, html, tick) for key, html in markup.items()}
        links = (re.findall(r"""(?i)cid:([^\s"'<>)]+)""", each) for each in markup.values())
        has_text = any(map(str.strip, self._texts.values()))  # or its pictures are all it says
        self._shown = {unquote(link) for some in links for link in some if has_text}

    def content(self, section: Message) -> Content:
        self._tick()
        kind, data = section.get_content_type(), self._bytes(section)
        inner: Any = section.get_payload() if section.is_multipart() else []
        if kind == "multipart/alternative":
            yield from _fullest([[*self.content(each)] for each in inner])
        elif inner:
            for each in inner:
                yield from self.content(each)
        elif id(section) in self._texts:
            yield Text(self._texts[id(section)])
        elif self._is_body(section):
            yield Text(self._plain(section, data))
        elif not _NO_CONTENT.fullmatch(kind) and not self._is_a_logo(section, data):
            name = self._name(section) or _UNNAMED.get(kind, kind)
            yield self._part.inner(data, name, kind, section.get_content_charset())

    def _bytes(self, section: Message) -> bytes:
        self._tick()
        data: Any = section.get_payload(decode=True)
        if any(isinstance(each, _LOSES_CONTENT) for each in section.defects):
            raise self._part.unreadable("is cut off or damaged", "save the mail again")
        return data or b""

    def _is_body(self, section: Message) -> bool:
        is_attached = section.get_content_disposition() == "attachment" or self._name(section)
        return section.get_content_type() in ("text/plain", "text/html") and not is_attached

    def _is_a_logo(self, section: Message, data: bytes) -> bool:
        return section.get("Content-ID", "").strip("<>") in self._shown and is_a_logo(data)

    def _name(self, section: Message) -> str:
        name = section.get_param("filename", "", "Content-Disposition") or section.get_param("name")
        if isinstance(name, tuple):
            return decoded(self._part, name[2].encode("latin-1", "surrogateescape"), name[0])
        return _header(self._part, name or "", None)

    def _plain(self, section: Message, data: bytes) -> str:
        text = decoded(self._part, data, section.get_content_charset()).replace("\r\n", "\n")
        if str(section.get_param("format")).lower() == "flowed":
            joint = "" if str(section.get_param("delsp")).lower() == "yes" else " "
            text = re.sub(r"(?<!\n--) \n(?![>\n])", joint, text)
        return text.strip("\n")


def _fullest(versions: list[list[Text | Part]]) -> Content:
    """The last, as in a mail program, unless it says far less. Any version may hold attachments."""
    texts = [[each for each in version if isinstance(each, Text)] for version in versions]
    sizes = [sum(len(each.text.split()) for each in version) for version in texts]
    most = max(sizes, default=0)
    yield from next((t for t, n in zip(texts[::-1], sizes[::-1], strict=True) if 2 * n >= most), [])
    yield from dict.fromkeys(each for some in versions for each in some if isinstance(each, Part))
