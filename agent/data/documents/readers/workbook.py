"""A workbook, as a line for each row of each visible sheet."""

from io import BytesIO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from agent.data.documents.readers.part import Content, Part, Text, Tick
from agent.data.tables.standalone.readers import as_text
from agent.data.tables.standalone.writing import written


def read(part: Part, tick: Tick) -> Content:
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(part.data))
        for sheet in book.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
                rows = book.get_sheet_by_name(sheet.name).iter_rows()
                lines = (" | ".join(map(_text, row)).rstrip("| ") for row in rows)
                yield Text("\n".join(filter(None, lines)), sheet.name)
    except CalamineError:
        raise part.damaged("workbook") from None


def _text(value: object) -> str:
    return written(value) if isinstance(value, float) else " ".join(as_text(value).split())
