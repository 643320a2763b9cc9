"""A parsed page as a browser shows it: what is hidden, and the text of any element."""

from collections.abc import Callable, Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from agent.data.documents.html_lines import Writer
from agent.data.documents.html_raised import rewrite
from agent.data.documents.html_styles import styles_of
from agent.data.documents.html_tables import rows_of

_NO_TEXT = "script, style, noscript, iframe, noembed, noframes, datalist, video, audio, canvas, rp"
_BLOCKS = frozenset(
    "address article aside blockquote body br caption center dd details dialog dir div dl dt"  # noqa: SIM905
    " fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main"
    " menu nav ol optgroup option p pre section summary table td text textarea th title tr ul"
    " xmp".split()
)
_BLOCK_DISPLAYS = {"block", "flex", "grid", "list-item", "table", "table-row"}
_BOXES = {"input", "select", "button", "img"}  # in a line, but never a part of a word
_VERBATIM = {"pre", "textarea", "xmp"}
_NO_VALUE = {"hidden", "password", "file", "image", "range", "color"}
_MAX_TABLES = 50  # inside each other; deeper ones are read as plain blocks
_MAX_CELL_LINES = 10  # a longer cell is a part of the page's layout
_MAX_EMPTY_CELLS = 30  # written in a row for one span


class View:
    """It changes the page's text nodes, and no element, so selectors match as in a browser."""

    def __init__(self, page: LexborHTMLParser, tick: Callable[[], object] = lambda: None) -> None:
        self._tick = tick
        self.hidden: set[int] = set()  # by `mem_id`
        self.absent: set[int] = set()  # those that take no room
        styles = styles_of(page, tick)
        self._styles = {at: style for at, (_, style) in styles.items()}
        for node in page.css(_NO_TEXT):
            tick()
            if node.mem_id not in self.absent:
                for each in [*node.traverse(include_text=True)]:
                    if each.is_text_node:
                        each.decompose()
                    else:
                        self.absent.add(each.mem_id)  # but not hidden, since it may have a `src`
        # A page that hides all of itself does so only until a script has run.
        styled = [each for each in styles.values() if each[0].tag not in ("html", "body")]
        for node, style in styled:
            if style.get("display") == "none":
                self._hide(node, takes_room=False)
        for node, style in styled:
            if style.get("visibility") in ("hidden", "collapse"):
                self._hide(node, takes_room=True)
        for node in page.css("input"):
            if node.mem_id not in self.hidden and (value := _value(node)):
                node.insert_child(value)
        raised = {n.mem_id: n for n, style in styled if style.get("vertical-align") == "super"}
        for node in ({each.mem_id: each for each in page.css("sup, sub")} | raised).values():
            tick()
            rewrite(node, self._is_block)

    def _hide(self, top: LexborNode, *, takes_room: bool) -> None:
        stack = [top]
        while stack:
            self._tick()
            if (node := stack.pop()).is_text_node:
                node.decompose()
            elif (at := node.mem_id) not in self.hidden:
                if takes_room and self._styles.get(at, {}).get("visibility") == "visible":
                    continue
                self.hidden.add(at)
                if not takes_room:
                    self.absent.add(at)
                stack += node.iter(include_text=True)

    def _style(self, node: LexborNode, name: str) -> str:
        return self._styles.get(node.mem_id, {}).get(name, "") if self._styles else ""

    def _is_block(self, node: LexborNode) -> bool:
        if display := self._style(node, "display"):
            return display in _BLOCK_DISPLAYS or node.tag in ("td", "th", "tr", "br")
        return node.tag in _BLOCKS

    def line(self, node: LexborNode) -> str:
        """Its text on one line. Two spaces part two numbers."""
        only = node.first_child
        if only is not None and only.is_text_node and only.next is None:
            return " ".join((only.text_content or "").split())
        writer = Writer()
        self._write(node, writer, None)
        return writer.as_one_line()

    def text(self, node: LexborNode) -> str:
        """A line for each block and for each row of a table, with ` | ` between cells."""
        writer = Writer()
        self._write(node, writer, 0)
        return "\n".join(writer.finished())

    def _write(self, top: LexborNode, writer: Writer, tables: int | None) -> None:
        """`tables` counts those around it. With None, a table is blocks like any others."""
        # For each open element: its children to come, the gap after it, and how it lays them out.
        stack = [(_shown_children(top), "", False, False)]
        while stack:
            rest, closing, is_verbatim, is_row = stack[-1]
            for node in rest:
                if node.is_text_node:
                    writer.add(node.text_content or "", stack[-1], is_verbatim=is_verbatim)
                    continue
                if not node.is_element_node or node.mem_id in self.absent:
                    continue
                self._tick()
                tag, display = node.tag, self._style(node, "display")
                if tag == "table" and tables is not None and tables < _MAX_TABLES:
                    self._write_table(node, writer, tables + 1)
                    continue
                is_box = is_row or tag in _BOXES or display in ("inline-block", "table-cell")
                is_box |= self._style(node, "float") in ("left", "right")
                gap = "\n" if self._is_block(node) and not is_row else " " if is_box else ""
                writer.open(gap)
                keeps_lines = is_verbatim or (tag in _VERBATIM and tables is not None)
                stack.append((_shown_children(node), gap, keeps_lines, display.endswith("flex")))
                break
            else:
                stack.pop()
                writer.close(closing)

    def _write_table(self, table: LexborNode, writer: Writer, tables: int) -> None:
        def read(node: LexborNode) -> Writer:
            self._write(node, inner := Writer(), tables)
            inner.finished()
            return inner

        for caption in table.iter():
            if caption.tag == "caption":
                writer.add_lines(read(caption).lines)
        rows = []
        for row in rows_of(table, self.absent):
            self._tick()
            cells = {cell.column: each for cell in row.cells if (each := read(cell.node)).lines}
            if cells:
                rows.append(cells)
        # A column in which no text starts is left out: it is a spacer, or only part of a span.
        places = {column: n for n, column in enumerate(sorted({c for row in rows for c in row}))}
        for cells in rows:
            is_layout = any(c.has_rows or len(c.lines) > _MAX_CELL_LINES for c in cells.values())
            if is_layout or (len(cells) == 1 and not places[min(cells)]):
                writer.add_lines([line for each in cells.values() for line in each.lines])
                writer.has_rows |= is_layout
                continue
            texts, next_place = [], 0
            for column, cell in cells.items():
                texts += [""] * min(places[column] - next_place, _MAX_EMPTY_CELLS)
                texts.append("  ".join(cell.lines))
                next_place = places[column] + 1
            writer.add_lines([" | ".join(texts).lstrip()])
        writer.has_rows |= len(rows) > 1 and len(places) > 1


def _shown_children(node: LexborNode) -> Iterator[LexborNode]:
    if node.tag != "select":
        return node.iter(include_text=True)
    chosen = node.css("option[selected]")
    if "multiple" in node.attrs:
        return iter(chosen)
    return (e for one in chosen[-1:] or node.css("option")[:1] for e in one.iter(include_text=True))


def _value(field: LexborNode) -> str:
    kind = (field.attrs.get("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return "[x]" if "checked" in field.attrs else "[ ]"
    return "" if kind in _NO_VALUE else field.attrs.get("value") or ""
