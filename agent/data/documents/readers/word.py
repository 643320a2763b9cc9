"""Word's docx, as it looks with every tracked change accepted."""

import posixpath
import re
import zlib
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, XMLParser
from zipfile import BadZipFile

from agent.data.documents.readers.part import MAX_BYTES, OCR, Content, Part, Text, Tick
from agent.data.documents.readers.raised import raised, with_cents

_NOT_SHOWN = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SYMBOLS = {"F0FE": "[x]", "F0FD": "[x]", "F052": "[x]", "F0A8": "[ ]", "F06F": "[ ]", "F02D": "-"}
_MAX_STYLES = 20  # that build on each other
_MAX_COLUMNS = 63  # as in Word
_SQUARE_INCH = 914_400**2
_LARGEST_LOGO = 15  # square inches, where there is little text
_LARGEST_PICTURE = 45  # which is half of a page


def read(part: Part, tick: Tick) -> Content:
    try:
        yield from _Word(part, tick).content()
    except RecursionError:
        raise part.past("nests its tables or boxes too deep") from None
    except (BadZipFile, ParseError, zlib.error, EOFError, LookupError, ValueError, RuntimeError):
        raise part.damaged("Word file") from None


class _Word:
    def __init__(self, part: Part, tick: Tick) -> None:
        self._part, self._tick, self._archive = part, tick, part.unzipped()
        self._boxes: list[str] = []
        self._pictures: list[float] = []  # their areas
        self._styles: dict[str | None, Element] = {}
        self._paragraph_style: Element | None = None

    def content(self) -> Content:
        names = self._archive.namelist()
        main = min(name for name in names if re.fullmatch(r"word/document\d*\.xml", name))
        links = f"word/_rels/{posixpath.basename(main)}.rels"
        linked = [
            (
                each.get("Type", "").rpartition("/")[2],
                posixpath.join("/word", each.attrib["Target"]),
            )
            for each in (self._xml(links) if links in names else ())
            if each.get("TargetMode") != "External"
        ]

        def files(*kinds: str) -> list[str]:
            found = (posixpath.normpath(name)[1:] for kind, name in linked if kind in kinds)
            return [*dict.fromkeys(found)]

        for name in files("styles"):
            self._styles = {e.get("styleId", ""): e for e in self._xml(name).findall("style")}
        body = self._text(main)
        self._refuse_scans(len(body))
        # The first page's header often repeats the others'.
        above = dict.fromkeys(map(self._text, files("header")))
        below = dict.fromkeys(map(self._text, files("footnotes", "endnotes") + files("footer")))
        yield from map(Text, [*above, body, *below])
        for name in files("aFChunk", "package", "oleObject"):
            yield self._part.inner(self._bytes(name), posixpath.basename(name))

    def _refuse_scans(self, characters: int) -> None:
        largest = max(self._pictures, default=-1)
        has_little_text = characters < 200 and largest > _LARGEST_LOGO
        if largest > _LARGEST_PICTURE or has_little_text or (self._pictures and not characters):
            cause = "has a scan or a photo, whose text cannot be read"
            raise self._part.unreadable(cause, f"save it as PDF and {OCR}")

    def _bytes(self, name: str) -> bytes:
        with self._archive.open(name) as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise self._part.past(f"is larger than {MAX_BYTES >> 20} MiB when unzipped")
        return data

    def _xml(self, name: str) -> Element:
        """Without namespaces, which differ between the format's two editions."""
        data, parser = self._bytes(name), XMLParser()
        if b"<!DOCTYPE" in data.replace(b"\0", b""):
            raise ValueError("Word writes none, and its entities could multiply the text")
        for at in range(0, len(data), 1 << 20):
            self._tick()
            parser.feed(data[at : at + (1 << 20)])
        root: Element = parser.close()
        for each in root.iter():
            self._tick()
            each.tag = each.tag.rpartition("}")[2]
            if each.keys():
                each.attrib = {key.rpartition("}")[2]: value for key, value in each.items()}
        return root

    def _text(self, name: str) -> str:
        text = with_cents("\n".join(self._lines(self._xml(name))))
        return re.sub(r"\n{3,}", "\n\n", text).strip("\n")

    def _lines(self, parent: Element) -> Iterator[str]:
        for each in parent:
            self._tick()
            if each.tag == "p":
                outer, self._boxes = self._boxes, []
                around, self._paragraph_style = self._paragraph_style, each.find("pPr/pStyle")
                cells = (cell.strip(" ") for cell in self._inline(each).split("\t"))
                line, boxes, self._boxes = " | ".join(filter(None, cells)), self._boxes, outer
                self._paragraph_style = around
                is_deleted = not line and each.find("pPr/rPr/del") is not None
                yield from boxes if is_deleted else [line, *boxes]
            elif each.tag == "tr":
                if each.find("trPr/del") is None:
                    yield from self._row(each)
            elif each.tag not in _NOT_SHOWN:
                yield from self._lines(each)

    def _row(self, row: Element) -> list[str]:
        cells = [*_cells(row)]
        lines = [[*filter(None, self._lines(cell))] for cell in cells]
        if len(cells) == 1 or any(cell.find("tbl") is not None for cell in cells):
            return [line for some in lines for line in some]  # it only lays out the page
        texts = [""] * _count(row, "trPr/gridBefore", 0)
        for cell, some in zip(cells, lines, strict=True):  # so that a debit stays under Debit
            texts += ["\n".join(some), *[""] * (_count(cell, "tcPr/gridSpan", 1) - 1)]
        text = " | ".join(texts).rstrip("| ").lstrip()
        return [re.sub(r"(?<=\d)\n(?=\d)", "  ", text).replace("\n", " ")]  # 1 250 is one number

    def _inline(self, element: Element) -> str:
        tag = element.tag
        if tag in _NOT_SHOWN or (tag == "r" and _is_on(self._setting(element, "vanish"))):
            return ""
        if tag == "t":
            return element.text or ""
        if tag == "txbxContent":
            self._boxes += [*self._lines(element)]
            return ""
        if tag == "sdt" and _is_on(element.find("sdtPr/showingPlcHdr")):
            return ""  # "Click here to enter a date"
        if tag == "checkBox":
            checked = element.find("checked")
            return (
                "[x]" if _is_on(element.find("default") if checked is None else checked) else "[ ]"
            )
        if tag == "ddList":
            chosen = element.find("result")
            entries = [each.get("val", "") for each in element.findall("listEntry")] or [""]
            return entries[0 if chosen is None else int(chosen.attrib["val"])]
        if tag == "sym":
            return _SYMBOLS.get(element.get("char", "").upper(), "•")
        if tag in ("inline", "anchor") and element.find("graphic/graphicData/pic") is not None:
            size = next(element.iter("extent"), Element("")).attrib
            if element.get("behindDoc") not in ("1", "true"):
                self._pictures.append(
                    int(size.get("cx", 0)) * int(size.get("cy", 0)) / _SQUARE_INCH
                )
        text = _CHARACTERS.get(tag, "") + "".join([self._inline(each) for each in element])
        height = self._setting(element, "vertAlign") if tag == "r" else None
        return raised(text) if height is not None and height.get("val") == "superscript" else text

    def _setting(self, run: Element, name: str) -> Element | None:
        """The run's own, or else that of its style or its paragraph's, or of one they build on."""
        if (own := run.find(f"rPr/{name}")) is not None:
            return own
        for link in (run.find("rPr/rStyle"), self._paragraph_style):
            for _ in range(_MAX_STYLES):
                if link is None or (style := self._styles.get(link.get("val"))) is None:
                    break
                if (setting := style.find(f"rPr/{name}")) is not None:
                    return setting
                link = style.find("basedOn")
        return None


def _count(parent: Element, path: str, default: int) -> int:
    given = parent.find(path)
    return default if given is None else min(int(given.attrib["val"]), _MAX_COLUMNS)


def _cells(parent: Element) -> Iterator[Element]:
    for each in parent:
        yield from [each] if each.tag == "tc" else _cells(each)


def _is_on(setting: Element | None) -> bool:
    return setting is not None and setting.get("val") not in ("0", "false", "off")
