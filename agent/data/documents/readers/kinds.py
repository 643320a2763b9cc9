"""Picks a part's reader: by its content first, since a pipe has no name and a name may be wrong."""

import re
from importlib import import_module
from pathlib import PurePath

from agent.data.documents.readers.decoding import start_of
from agent.data.documents.readers.mbox import is_mbox
from agent.data.documents.readers.part import OCR, Part, Reader
from agent.data.documents.readers.process import in_a_process

_OLE = b"\xd0\xcf\x11\xe0"
_PICTURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0{4}|\0...ftyp(hei|mif|avi)",
    re.DOTALL,
)
_HTML = re.compile(
    r"(?is)\s*+(?><\?xml.*?>\s*|<!--.*?-->\s*)*+"
    r"<(!doctype html|(html|head|body|meta|div|table|p)[\s>])"
)
# A memo may start with From: and To: as well, and as a mail it would lose its other first lines.
_ONLY_IN_MAIL = re.compile(
    r"(?im)^(mime-version:|content-transfer-encoding:|content-type: *\w+/|message-id: *<"
    r"|(subject|from):.*=\?.+\?[bq]\?)"
)
_NOT_IN_TEXT = re.compile(rb"[\0-\x08\x0e-\x1a]")
_BINARY = {".pdf": "PDF", ".docx": "Word file", ".xlsx": "workbook"}
_TEXTS = (".txt", ".csv", ".tsv", ".md", ".json", ".xml", ".log", ".vcf")


def reader_of(part: Part) -> Reader:
    """A reader, and so its library, is imported only when it is needed."""
    module = f"{__package__}.{_kind_of(part)}"
    if module.endswith(("pdf.pages", "workbook")):
        return in_a_process(module)
    reader: Reader = import_module(module).read
    return reader


def _kind_of(part: Part) -> str:
    data, suffix = part.data, PurePath(part.name.lower()).suffix
    if data.lstrip().startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in data[:1024]):
        return "pdf.pages"
    if data.startswith(b"\x1f\x8b"):
        return "gzipped"
    if data.startswith(_OLE):
        return "outlook"
    if data.startswith(b"PK\3\4"):
        return _kind_of_archive(part)
    if _PICTURE.match(data) or part.media_type.startswith("image/"):
        raise part.unreadable("is a picture, whose text cannot be read", OCR)
    if data.startswith((b"{\\rtf", b"%!PS")):
        raise part.unreadable("is RTF or PostScript", "save it as PDF or docx")
    if suffix in _BINARY:
        raise part.damaged(_BINARY[suffix])
    if kind := _kind_of_text(part, suffix):
        return kind
    is_text = part.media_type.startswith("text/") or suffix in _TEXTS
    if part.is_attached and not is_text and not (data.isascii() and not _NOT_IN_TEXT.search(data)):
        raise part.unreadable("is of a kind that cannot be read", "save it as PDF or text")
    return "text"


def _kind_of_archive(part: Part) -> str:
    archive = part.unzipped()
    names = archive.namelist()
    if any(re.fullmatch(r"word/document\d*\.xml", name) for name in names):
        return "word"
    if {"xl/workbook.xml", "xl/workbook.bin"}.intersection(names):
        return "workbook"
    raise part.unreadable("is a zip, but no docx or xlsx", "unpack it, or save it as PDF")


def _kind_of_text(part: Part, suffix: str) -> str | None:
    start = start_of(part.data)
    if suffix != ".eml" and is_mbox(start):
        return "mbox"
    is_named = suffix == ".eml" or part.media_type in ("message/rfc822", "message/global")
    head = (line[:1000] for line in start.lstrip("\n").partition("\n\n")[0].split("\n"))
    if re.match(r"\n*(From |[\w-]+:)", start) and (is_named or any(map(_ONLY_IN_MAIL.match, head))):
        return "mail"
    if start[:15].upper() == "BEGIN:VCALENDAR":
        return "calendar"
    is_named = suffix in (".html", ".htm", ".xhtml") or part.media_type == "text/html"
    # Markdown may start with a tag, and as HTML it would lose its line ends.
    return "page" if is_named or (suffix != ".md" and _HTML.match(start)) else None
