"""Reads each page of a PDF and the files inside it, and refuses a page that has no real text."""

import ctypes
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from agent.data.documents.readers.part import MAX_CHARACTERS, OCR, Content, Part, Text, Tick
from agent.data.documents.readers.pdf.columns import blocks_of
from agent.data.documents.readers.pdf.grids import Box, with_ruled_tables
from agent.data.documents.readers.pdf.rows import text_of
from agent.data.documents.readers.pdf.words import (
    UNKNOWN,
    Word,
    annotations,
    drawn_words,
    typed_words,
)
from agent.data.documents.readers.raised import with_cents

MAX_PAGES = 2000
_PRIVATE = re.compile("[\ue000-\uf8ff]")  # code points whose meaning only the font knows
# By their standards, these repeat the pages for programs.
_COPIES = ("factur-x.xml", "zugferd-invoice.xml", "xrechnung.xml", "order-x.xml")


def read(part: Part, tick: Tick) -> Content:
    try:
        file = pypdfium2.PdfDocument(part.data)
        if len(file) > MAX_PAGES:
            raise part.past(f"has over {MAX_PAGES:,} pages")
        if file.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
            raise part.unreadable("is an XFA form, which only Acrobat shows", "print it to a PDF")
        file.init_forms()
        attached = [
            _attached(part, file.get_attachment(n)) for n in range(file.count_attachments())
        ]
        for number, page in enumerate(file, 1):
            place = replace(part, title=f"page {number} of {part.title}")
            yield Text(_text(place, page, file.formenv), str(number))
            for each in annotations(page):
                if pinned := pdfium.FPDFAnnot_GetFileAttachment(each):
                    attached.append(_attached(part, pypdfium2.PdfAttachment(pinned, file)))
            page.close()
        yield from (each for each in dict.fromkeys(attached) if each.name.lower() not in _COPIES)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise part.unreadable("needs a password", "save a copy without one") from None
        raise part.damaged("PDF") from None


def _attached(part: Part, attachment: Any) -> Part:
    return part.inner(bytes(attachment.get_data()), attachment.get_name() or "attachment")


def _text(place: Part, page: Any, form: Any) -> str:
    letters = page.get_textpage()
    if letters.count_chars() > MAX_CHARACTERS:
        raise place.too_long()
    by_angle = drawn_words(page, letters)
    pictures, shapes, frames, segments = _drawings(page)
    for words in by_angle.values():  # invisible text counts only as the text layer of a scan
        words[:] = [w for w in words if not w.is_invisible or _is_on(pictures, w)]
        words[:] = [w for w in words if not w.is_white or _is_on(pictures, w) or _is_on(shapes, w)]
    drawn = [word for words in by_angle.values() for word in words]
    if _is_a_scan(page, drawn, pictures, segments):
        raise place.unreadable("is a scan or a picture, whose text cannot be read", OCR)
    _blot_unknown_words(place, drawn)
    angles = sorted(by_angle, key=lambda angle: -len(by_angle[angle])) or [0]
    by_angle[angles[0]] += [*typed_words(page, form, angles[0], by_angle[angles[0]])]
    by_angle[0] = with_ruled_tables(by_angle[0], shapes, frames)
    blocks = (block for angle in angles for block in blocks_of(by_angle[angle]))
    return with_cents("\n\n".join(filter(None, map(text_of, blocks))))


def _blot_unknown_words(place: Part, words: list[Word]) -> None:
    """A stray symbol costs its whole word, so that the rest cannot pass for a value."""
    for word in words:
        is_an_icon = len(word.text) == 1  # such as a bullet
        word.text = _PRIVATE.sub("•" if is_an_icon else UNKNOWN, word.text)
    unknown = [word for word in words if UNKNOWN in word.text]
    if 3 * len(unknown) > len(words) or any(_is_more_than_a_symbol(w.text) for w in unknown):
        cause = "has letters whose font does not say what they are"
        raise place.unreadable(cause, "run OCR on it, as with ocrmypdf --force-ocr")
    for word in unknown:
        word.text = UNKNOWN


def _is_more_than_a_symbol(word: str) -> bool:
    """A name or a number that was blotted out would be reported as null."""
    return word.count(UNKNOWN) > 2 or sum(map(str.isdecimal, word)) > 1


def _drawings(page: Any) -> tuple[list[Box], list[Box], list[Box], int]:
    """Where its pictures, shapes and frames are, and how many segments the shapes have."""
    pictures: list[Box] = []
    shapes: list[Box] = []
    frames: list[Box] = []
    segments = 0
    kinds = [pdfium.FPDF_PAGEOBJ_IMAGE, pdfium.FPDF_PAGEOBJ_PATH, pdfium.FPDF_PAGEOBJ_SHADING]
    for each in page.get_objects(filter=kinds):
        box = each.get_bounds()
        for outer in _containers(each):
            box = outer.get_matrix().on_rect(*box)
        (pictures if each.type == pdfium.FPDF_PAGEOBJ_IMAGE else shapes).append(box)
        segments += (count := max(0, pdfium.FPDFPath_CountSegments(each)))
        if count in (4, 5) and _is_outlined(each):
            frames.append(box)
    return pictures, shapes, frames, segments


def _is_outlined(shape: Any) -> bool:
    pdfium.FPDFPath_GetDrawMode(shape, ctypes.c_int(), is_stroked := ctypes.c_int())
    return bool(is_stroked.value)


def _containers(drawn: Any) -> Iterator[Any]:
    while drawn := drawn.container:
        yield drawn


def _is_on(boxes: list[Box], word: Word) -> bool:
    x, y = word.origin
    return any(left <= x <= right and bottom <= y <= top for left, bottom, right, top in boxes)


def _is_a_scan(page: Any, words: list[Word], pictures: list[Box], segments: int) -> bool:
    """A scan may have a stamp or a page number. A letterhead has the text on top of it."""
    left, bottom, right, top = page.get_bbox()
    margin = (top - bottom) / 10
    body = [word for word in words if bottom + margin < word.origin[1] < top - margin]
    if not words and pictures:
        return True
    if not body and segments > (500 if words else 100):  # letters that were turned into curves
        return True
    area = sum(
        max(0, min(box[2], right) - max(box[0], left))
        * max(0, min(box[3], top) - max(box[1], bottom))
        for box in pictures
    )
    has_little_text = sum(len(word.text) for word in body) < 100
    if area <= (0.15 if has_little_text else 0.5) * (right - left) * (top - bottom):
        return False
    return sum(len(word.text) for word in body if _is_on(pictures, word)) < 40
