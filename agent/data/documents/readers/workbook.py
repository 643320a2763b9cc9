"""A workbook, as a line for each row of each visible sheet."""

import re
from decimal import Decimal
from io import BytesIO
from xml.etree.ElementTree import Element, ParseError, fromstring, tostring
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from agent.data.documents.readers.part import Content, Part, Text, Tick
from agent.data.tables.standalone.readers import as_text
from agent.data.tables.standalone.writing import written

_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_NOT_CALCULATED = "\ufdd0"  # no text has this code point


def read(part: Part, tick: Tick) -> Content:
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(_as_shown(part)))
        for sheet in book.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
                rows = book.get_sheet_by_name(sheet.name).iter_rows()
                lines = (" | ".join(map(_text, row)).rstrip("| ") for row in rows)
                text = "\n".join(filter(None, lines))
                if cell := re.search(rf"{_NOT_CALCULATED}(\w*)", text):
                    cause = f"has a formula with no saved result, in {sheet.name!r} {cell[1]}"
                    raise part.unreadable(cause, "open it in a spreadsheet program and save it")
                yield Text(text, sheet.name)
    except (CalamineError, BadZipFile, ParseError):
        raise part.damaged("workbook") from None


def _text(value: object) -> str:
    return written(value) if isinstance(value, float) else " ".join(as_text(value).split())


def _as_shown(part: Part) -> bytes:
    """Calamine reads an error as an empty cell, and knows no formats. So those become text."""
    if not part.data.startswith(b"PK"):
        return part.data
    archive = part.unzipped()
    names = archive.namelist()
    formats = (
        _formats(fromstring(archive.read("xl/styles.xml"))) if "xl/styles.xml" in names else {}
    )
    with ZipFile(file := BytesIO(), "w") as copy:
        for name in dict.fromkeys(names):
            data = archive.read(name)
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                cells = (sheet := fromstring(data)).iterfind("{*}sheetData/{*}row/{*}c")
                if sum(_made_text(cell, formats.get(cell.get("s", "0"), "")) for cell in cells):
                    data = tostring(sheet)
            copy.writestr(name, data)
    return file.getvalue()


def _formats(styles: Element) -> dict[str, str]:
    """For positive numbers, by the number of each style."""
    codes = _BUILT_IN_FORMATS | {
        each.get("numFmtId", ""): each.get("formatCode", "").partition(";")[0]
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    return {
        str(number): codes.get(each.get("numFmtId", ""), "")
        for number, each in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    }


def _made_text(cell: Element, form: str) -> bool:
    children = {each.tag.rpartition("}")[2]: each for each in cell}
    kind, value = cell.get("t", "n"), children.get("v", Element("v"))
    text = value.text or ""
    if kind == "n" and not text and "f" in children:
        cell[:], value.text = [value], _NOT_CALCULATED + cell.get("r", "")
    elif kind == "n" and text and re.fullmatch(r"[#0,.]+(?:\\? )?%", form):
        value.text = written(float(Decimal(text) * 100)) + "%"
    elif kind == "n" and text.isdecimal() and re.fullmatch("00+", form):  # as a postcode has
        value.text = text.zfill(len(form))
    elif kind != "e":
        return False
    cell.set("t", "str")
    return True
