"""Turns a part's bytes into text. A byte that doesn't fit is an error, and is never replaced."""

import codecs
import re

from agent.core.text import one_line
from agent.data.documents.readers.part import Part
from agent.data.sources import Source

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_SAYS_NOTHING = ("us-ascii", "ascii", "unknown-8bit", "x-unknown", "default", "")


def marked_encoding(data: bytes) -> str | None:
    """By a byte order mark, or by the NULs that UTF-16 has between Latin letters."""
    if unmarked := re.match(rb"([^\0]\0){4}|(\0[^\0]){4}", data):
        return "utf-16-le" if unmarked[1] else "utf-16-be"
    return next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)


def start_of(data: bytes) -> str:
    """Good only for telling its kind."""
    start = data[: 1 << 16].decode(marked_encoding(data) or "latin-1", "ignore")
    return re.sub(r"\r\r?\n|\r", "\n", start)


def decoded(part: Part, data: bytes, charset: str | None = None) -> str:
    """`charset` is what the file says of itself, which stays as it was when it is saved anew."""
    name = marked_encoding(data) or _encoding_of(part, data, (charset or "").strip().lower())
    try:
        text = data.decode(name)
        text.encode()  # some codecs let half of a surrogate pair through
    except (LookupError, ValueError):
        cause = f"is not all in {one_line(name.removesuffix('-sig'), 40)}"
        raise part.unreadable(cause, "name its encoding with --encoding") from None
    text = text.rstrip("\0") if charset else text  # some mail programs end a body with one
    if "\0" in text:
        raise part.unreadable("is binary", "save it as PDF or text")
    return text


def _encoding_of(part: Part, data: bytes, charset: str) -> str:
    as_utf8 = data.decode(errors="ignore")
    has_utf8 = not as_utf8.isascii()
    if has_utf8 and len(as_utf8.encode()) == len(data):
        return "utf-8"  # which is no accident
    if part.encoding and not (charset and data.isascii()):
        return part.encoding
    if charset not in _SAYS_NOTHING:
        from w3lib.encoding import resolve_encoding

        name = resolve_encoding(charset) or charset
        if data.isascii() and not re.search("2022|utf.?(7|16)|hz", charset):
            return "ascii"
        if name != "utf-8" or has_utf8:
            return name
    if data.isascii() and b"\0" not in data.rstrip(b"\0"):
        return "ascii"
    return Source(part.title, data).encoding
