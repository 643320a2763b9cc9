"""Outlook's msg: an OLE file, with a stream for each of a mail's properties (MS-OXMSG)."""

import struct
from datetime import UTC, datetime, timedelta
from email.parser import HeaderParser
from email.utils import format_datetime
from io import BytesIO
from typing import Any

from olefile import DEFECT_INCORRECT, OleFileIO

from agent.data.documents.readers import page
from agent.data.documents.readers.decoding import decoded
from agent.data.documents.readers.mail import is_a_logo
from agent.data.documents.readers.part import MAX_BYTES, Content, Part, Text, Tick
from agent.data.documents.readers.process import in_a_process

# The numbers of properties.
_SUBJECT, _SENT, _HEADERS, _RECEIVED = 0x0037, 0x0039, 0x007D, 0x0E06
_SENDER_NAME, _SENDER_ADDRESS, _SENDER_SMTP = 0x0C1A, 0x0C1F, 0x5D01
_ROLE, _NAME, _ADDRESS, _SMTP = 0x0C15, 0x3001, 0x3003, 0x39FE
_STARTS, _ENDS = 0x0060, 0x0061
_BODY, _RTF, _HTML, _BODY_CODE_PAGE, _CODE_PAGE = 0x1000, 0x1009, 0x1013, 0x3FDE, 0x3FFD
_DATA, _SHORT_FILE_NAME, _FILE_NAME, _MEDIA_TYPE = 0x3701, 0x3704, 0x3707, 0x370E
_CONTENT_ID, _FLAGS, _HIDDEN = 0x3712, 0x3714, 0x7FFE
_IS_IN_THE_HTML = 4
_FORWARDED = "__substg1.0_3701000D"
_CHARSETS = {
    **{28590 + n: f"iso-8859-{n}" for n in range(1, 16)},
    **dict.fromkeys((50220, 50221, 50222), "iso-2022-jp"),
    **{20127: "us-ascii", 20866: "koi8-r", 21866: "koi8-u", 51932: "euc-jp", 51949: "euc-kr"},
    **{1200: "utf-8", 54936: "gb18030", 65001: "utf-8"},
}
_MAX_DEPTH = 10


def read(part: Part, tick: Tick) -> Content:
    try:
        file = OleFileIO(BytesIO(part.data), raise_defects=DEFECT_INCORRECT)
        if file.exists("__properties_version1.0"):
            yield from _mail(_Folder(part, file, file.root, [], 32), tick)
        elif file.exists("Workbook"):
            yield from in_a_process(f"{__package__}.workbook")(part, tick)
        elif file.exists("EncryptedPackage"):
            raise part.unreadable("needs a password", "save a copy without one")
        else:
            raise part.unreadable("is in an old Office format", "save it as docx or PDF")
    except (OSError, ValueError, LookupError, OverflowError, RecursionError, struct.error):
        raise part.damaged("Office file") from None


class _Folder:
    """Of a mail, a recipient or an attachment."""

    def __init__(self, part: Part, file: Any, entry: Any, path: list[str], skip: int) -> None:
        self.part, self.file, self.path = part, file, path
        self.entries = {each.name: each for each in entry.kids}
        table = (self._stream("__properties_version1.0") or b"")[skip:]
        rows = struct.iter_unpack("<HH4xQ", table[: len(table) // 16 * 16])
        sizes = {0x0003: 0xFFFFFFFF, 0x000B: 0xFF, 0x0040: -1}  # a number, a flag and a time
        self.numbers = {name: value & sizes[kind] for kind, name, value in rows if kind in sizes}
        self.charset = self.charset_in(_CODE_PAGE) or self.charset_in(_BODY_CODE_PAGE)

    def charset_in(self, name: int) -> str | None:
        number = self.numbers.get(name)
        return _CHARSETS.get(number, f"cp{number}") if number else None

    def inner(self, name: str, part: Part, skip: int = 8) -> "_Folder":
        folder = _Folder(part, self.file, self.entries[name], [*self.path, name], skip)
        folder.charset = folder.charset or self.charset
        return folder

    def all(self, prefix: str) -> list["_Folder"]:
        return [self.inner(n, self.part) for n in sorted(self.entries) if n.startswith(prefix)]

    def data(self, name: int, kind: int = 0x0102) -> bytes | None:
        return self._stream(f"__substg1.0_{name:04X}{kind:04X}")

    def text(self, *names: int) -> str:
        """The first of these that it has."""
        for name in names:
            if wide := self.data(name, 0x001F):
                return wide.decode("utf-16-le").rstrip("\0")
            if narrow := self.data(name, 0x001E):
                return decoded(self.part, narrow.rstrip(b"\0"), self.charset)
        return ""

    def time(self, *names: int) -> str:
        ticks = next(filter(None, map(self.numbers.get, names)), 0)
        start = datetime(1601, 1, 1, tzinfo=UTC)
        return format_datetime(start + timedelta(seconds=ticks // 10**7)) if ticks else ""

    def _stream(self, name: str) -> bytes | None:
        if name not in self.entries:
            return None
        if self.entries[name].size > MAX_BYTES:
            raise ValueError("larger than its file")
        return bytes(self.file.openstream([*self.path, name]).read())


def _mail(mail: _Folder, tick: Tick) -> Content:
    part = mail.part
    if len(mail.path) > 2 * _MAX_DEPTH:
        raise part.past(f"nests attachments over {_MAX_DEPTH} deep")
    yield Text(_headers(mail))
    html = mail.text(_HTML).encode() or mail.data(_HTML) or b""
    markup = page.markup(part, html.rstrip(b"\0"), mail.charset_in(_BODY_CODE_PAGE))
    body = page.shown(part, markup, tick).strip() or mail.text(_BODY)
    if not body and mail.data(_RTF) and mail.data(_BODY, 0x001F) is None:
        raise part.unreadable("has its text only as RTF", "save it as .eml or PDF")
    yield Text(body.strip())
    for each in mail.all("__attach_"):
        tick()
        name = each.text(_FILE_NAME, _SHORT_FILE_NAME, _NAME) or "attachment"
        data = each.data(_DATA)
        attached = part.inner(data or b"", name, each.text(_MEDIA_TYPE).lower())
        if _FORWARDED in each.entries:
            inner = each.inner(_FORWARDED, attached, 24)
            if "__properties_version1.0" not in inner.entries:
                raise attached.unreadable("is an embedded object", "save the mail as PDF")
            yield Text(f"Attachment: {attached.name}", attached.name)
            for item in _mail(inner, tick):
                yield _within(item, attached.name) if isinstance(item, Text) else item
        elif data is None:
            raise attached.unreadable("is only a link to a file", "pass that file")
        elif not (body.strip() and _is_shown(each, markup) and is_a_logo(data)):
            yield attached


def _within(text: Text, name: str) -> Text:
    return Text(text.text, f"{name}, {text.page}" if text.page else name)


def _is_shown(attachment: _Folder, markup: str) -> bool:
    """Outlook often keeps the HTML inside its RTF. Then only the flags say so."""
    name, numbers = attachment.text(_CONTENT_ID), attachment.numbers
    is_flagged = numbers.get(_FLAGS, 0) & _IS_IN_THE_HTML or numbers.get(_HIDDEN)
    return bool(name and (f"cid:{name}" in markup if markup else is_flagged))


def _headers(mail: _Folder) -> str:
    def person(name: str, address: str) -> str:
        return f"{name} <{address}>".strip() if "@" in address and name != address else name

    def those(role: int) -> str:
        some = (each for each in recipients if each.numbers.get(_ROLE, 1) & 3 == role)
        return ", ".join(person(each.text(_NAME), each.text(_SMTP, _ADDRESS)) for each in some)

    recipients = mail.all("__recip_")
    headers = {
        "From": person(mail.text(_SENDER_NAME), mail.text(_SENDER_SMTP, _SENDER_ADDRESS)),
        "To": those(1),
        "Cc": those(2),
        # The header has the sender's own zone, and so the sender's own day.
        "Date": HeaderParser().parsestr(mail.text(_HEADERS))["Date"] or mail.time(_SENT, _RECEIVED),
        "Subject": mail.text(_SUBJECT),
        "Start": mail.time(_STARTS),
        "End": mail.time(_ENDS),
    }
    return "\n".join(f"{name}: {value}" for name, value in headers.items() if value)
