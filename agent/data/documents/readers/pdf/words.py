"""The words on a page, with their places: what is drawn, and what is typed into its form."""

import ctypes
import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from agent.data.documents.readers.raised import raised

UNKNOWN = "\ufffd"
_HYPHEN_AT_LINE_END = 2
_PASSWORD_FIELD = 1 << 13


@dataclass(slots=True)
class Word:
    """Its place is in points, along the direction of its writing and down from there."""

    text: str
    left: float
    right: float
    y: float  # of its baseline
    size: float
    order: int = -1  # of drawing; a form's value has none
    space: float = 0  # the width of a space character that follows it
    origin: tuple[float, float] = (0, 0)  # on the page
    is_invisible: bool = False
    is_white: bool = False
    string: int | None = None  # which command drew it


class _Style(NamedTuple):
    angle: int
    cos: float
    sin: float
    size: float
    is_invisible: bool
    is_white: bool
    font: int | None


def drawn_words(page: Any, text: Any) -> dict[int, list[Word]]:
    """By the direction in which they run, in degrees."""
    words: dict[int, list[Word]] = defaultdict(list)
    word, angle = None, 0
    for direction, glyph in _glyphs(page, text):
        if glyph is None or glyph.text.isspace():
            if word and glyph:
                word.space = glyph.right - glyph.left
            word = None
        elif word and direction == angle and _goes_on(word, glyph):
            is_raised = glyph.size < 0.85 * word.size and word.y - glyph.y > 0.15 * word.size
            word.text += raised(glyph.text) if is_raised else glyph.text
            word.left, word.right = min(word.left, glyph.left), max(word.right, glyph.right)
            word.string = glyph.string
            if glyph.size > word.size:  # after a raised $
                word.y, word.size = glyph.y, glyph.size
        else:
            word, angle = glyph, direction
            words[angle].append(word)
    for each in (each for some in words.values() for each in some):
        each.text = each.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return words


def _goes_on(word: Word, glyph: Word) -> bool:
    size = max(word.size, glyph.size)
    gap = max(glyph.left - word.right, word.left - glyph.right)
    is_level = abs(glyph.y - word.y) < (0.2 if glyph.size == word.size else 0.6) * size
    return gap < 0.14 * size and is_level and word.is_invisible == glyph.is_invisible


def _glyphs(page: Any, text: Any) -> Iterator[tuple[int, Word | None]]:
    """None stands for a break between words."""
    box, x, y = pdfium.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    left, bottom, right, top = page.get_bbox()
    styles: dict[int | None, _Style] = {}
    fonts_in_unicode = _fonts_in_unicode(text)
    for at in range(pdfium.FPDFText_CountChars(text)):
        code = pdfium.FPDFText_GetUnicode(text, at)
        if code in (10, 13, 32) and pdfium.FPDFText_IsGenerated(text, at):
            if code == 32:
                yield 0, None
            continue
        pdfium.FPDFText_GetLooseCharBox(text, at, box)
        if box.right < left or box.left > right or box.top < bottom or box.bottom > top:
            continue
        drawn = pdfium.FPDFText_GetTextObject(text, at)
        if (key := _address(drawn)) not in styles:
            styles[key] = _style(text, at, drawn)
        angle, cos, sin, size, is_invisible, is_white, font = styles[key]
        pdfium.FPDFText_GetCharOrigin(text, at, x, y)
        ends = sorted((box.left * cos + box.bottom * sin, box.right * cos + box.top * sin))
        is_unmapped = pdfium.FPDFText_HasUnicodeMapError(text, at) == 1
        letter = _letter(code, is_unmapped and font not in fonts_in_unicode)
        down, origin = x.value * sin - y.value * cos, (x.value, y.value)
        place = ends[0], ends[1], down, size
        yield angle, Word(letter, *place, at, 0, origin, is_invisible, is_white, key)


def _style(text: Any, at: int, drawn: Any) -> _Style:
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFText_GetMatrix(text, at, matrix)
    size = pdfium.FPDFText_GetFontSize(text, at)
    turn = math.degrees(math.atan2(matrix.b * size, matrix.a * size))
    angle = round(turn / 15) * 15 % 360  # the text layer of a scan is a little askew
    mode = pdfium.FPDFTextObj_GetTextRenderMode(drawn)
    size = abs(size) * math.hypot(matrix.c, matrix.d) or 1
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    colour = [ctypes.c_uint() for _ in "rgba"]
    pdfium.FPDFText_GetFillColor(text, at, *colour)
    is_white = mode == pdfium.FPDF_TEXTRENDERMODE_FILL and all(c.value == 255 for c in colour[:3])
    font = _address(pdfium.FPDFTextObj_GetFont(drawn))
    return _Style(
        angle, cos, sin, size, mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE, is_white, font
    )


def _address(handle: Any) -> int | None:
    return ctypes.cast(handle, ctypes.c_void_p).value


def _fonts_in_unicode(text: Any) -> set[int | None]:
    """Some have no map to Unicode because they need none. They draw nothing for code 32."""
    with_a_space, with_other_codes = set(), set()
    left, right, bottom, top = (ctypes.c_double() for _ in range(4))
    for at in range(pdfium.FPDFText_CountChars(text)):
        if pdfium.FPDFText_HasUnicodeMapError(text, at) == 1:
            font = _address(pdfium.FPDFTextObj_GetFont(pdfium.FPDFText_GetTextObject(text, at)))
            code = pdfium.FPDFText_GetUnicode(text, at)
            pdfium.FPDFText_GetCharBox(text, at, left, right, bottom, top)
            if code == 32 and top.value - bottom.value < 0.1:
                with_a_space.add(font)
            elif code <= 32 or 127 <= code < 160:
                with_other_codes.add(font)
    return with_a_space - with_other_codes


def _letter(code: int, has_no_unicode: bool) -> str:
    if has_no_unicode:
        return UNKNOWN
    if code in (_HYPHEN_AT_LINE_END, 0xAD):
        return "-"
    if code in (9, 10, 13, 32):
        return " "
    if code < 32 or code > 0x10FFFF:
        return UNKNOWN
    is_ligature = 0xFB00 <= code <= 0xFB06
    return unicodedata.normalize("NFKC", chr(code)) if is_ligature else chr(code)


def annotations(page: Any) -> Iterator[Any]:
    for at in range(pdfium.FPDFPage_GetAnnotCount(page)):
        if annotation := pdfium.FPDFPage_GetAnnot(page, at):
            yield annotation
            pdfium.FPDFPage_CloseAnnot(annotation)


def typed_words(page: Any, form: Any, angle: int, labels: list[Word]) -> Iterator[Word]:
    """The values of form fields, and text that was added with a viewer's typewriter."""
    hidden = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
    box, cos, sin = pdfium.FS_RECTF(), math.cos(math.radians(angle)), math.sin(math.radians(angle))
    for each in annotations(page):
        if pdfium.FPDFAnnot_GetFlags(each) & hidden or not (value := _typed(each, form).strip()):
            continue
        pdfium.FPDFAnnot_GetRect(each, box)
        corners = (box.left, box.bottom), (box.right, box.top)
        left, right = sorted(x * cos + y * sin for x, y in corners)
        top, bottom = sorted(x * sin - y * cos for x, y in corners)
        baseline = (top + bottom) / 2 + 3.5 if bottom - top < 30 else top + 12
        if beside := [word for word in labels if top < word.y < bottom + 2 and word.left < left]:
            baseline = min(beside, key=lambda word: left - word.right + abs(word.y - baseline)).y
        value = "  ".join(value.splitlines())
        yield Word(value, left + 1, min(right, left + 5 * len(value)), baseline, 10)


def _typed(annotation: Any, form: Any) -> str:
    kind = pdfium.FPDFAnnot_GetSubtype(annotation)
    if kind == pdfium.FPDF_ANNOT_FREETEXT:
        return string_of(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if kind != pdfium.FPDF_ANNOT_WIDGET:
        return ""
    field = pdfium.FPDFAnnot_GetFormFieldType(form, annotation) if form else -1
    if field < 0:  # merging PDFs often loses the form, and keeps its fields
        return string_of(pdfium.FPDFAnnot_GetStringValue, annotation, b"V")
    if field in (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON):
        return "[x]" if pdfium.FPDFAnnot_IsChecked(form, annotation) else "[ ]"
    is_text = field == pdfium.FPDF_FORMFIELD_TEXTFIELD
    if is_text and pdfium.FPDFAnnot_GetFormFieldFlags(form, annotation) & _PASSWORD_FIELD:
        return ""
    chosen = [
        string_of(pdfium.FPDFAnnot_GetOptionLabel, form, annotation, at)
        for at in range(pdfium.FPDFAnnot_GetOptionCount(form, annotation))
        if pdfium.FPDFAnnot_IsOptionSelected(form, annotation, at)
    ]
    return ", ".join(chosen) or string_of(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)


def string_of(function: Callable[..., int], *arguments: Any) -> str:
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    function(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")
