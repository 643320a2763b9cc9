"""An HTML page, parsed as a browser would, and what a selector matches on it."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from selectolax.lexbor import LexborNode, SelectolaxError
from w3lib.encoding import html_to_unicode

from agent.core.outcome import Outcome
from agent.data.documents.html import parse_html
from agent.data.documents.html_view import View

Node = LexborNode

# What stands around a page's content.
_MARGINS = (
    "head, nav, aside, body > header, footer:not(article *), [role=navigation], [role=banner],"
    " [role=complementary], [role=contentinfo], .sidebar, #sidebar, .footer, #footer, .toc, #toc"
)
# The parser knows some that no browser does, and others depend on what the reader is doing.
_PSEUDO_CLASS = re.compile(
    r"not|is|where|has|root|empty|(nth|nth-last|first|last|only)-(child|of-type)"
)


def decoded(source: bytes | str) -> str:
    # The parser's own decoding differs from a browser's for iso-8859-1 and euc-kr.
    return html_to_unicode(None, source)[1] if isinstance(source, bytes) else source


def is_garbled(found: Outcome, page: bytes) -> bool:
    """Decoding puts U+FFFD for bytes that don't fit, but a page may hold it too."""
    text = "".join([found.result or "", *found.details["texts"]])
    return "\ufffd" in text and not re.search(rb"(?i)\xef\xbf\xbd|&#(65533|xfffd);", page)


class Page:
    """Nodes compare equal by their HTML, so tell them apart by `mem_id`."""

    def __init__(self, source: bytes | str, tick: Callable[[], object] = lambda: None) -> None:
        """`tick` is called often, and raises when time is up."""
        self.tick, self._parser = tick, parse_html(decoded(source), tick)
        assert self._parser.root is not None
        self.root, self.view = self._parser.root, View(self._parser, tick)

    def match(self, selector: str) -> list[Node]:
        self.tick()
        found = self._parser.css(selector)
        # A list of selectors gives an element once for each that it matches.
        return list({each.mem_id: each for each in found}.values()) if "," in selector else found

    def match_given(self, selector: str) -> list[Node]:
        """For a selector that we did not write. Raises ValueError unless browsers agree on it."""
        bare = re.sub(r"""\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", "_", selector)
        for name in re.findall(r":([\w-]*)", bare):
            if not _PSEUDO_CLASS.fullmatch(name):
                raise ValueError(f"Do not use :{name}. Use tags, classes and attributes.")
        try:
            if all(bare.count(a) == bare.count(b) for a, b in ("()", "[]")):
                return self.match(selector)
        except (SelectolaxError, UnicodeError):
            pass
        raise ValueError(f"{selector!r} is not a CSS selector, such as `ul.menu a`.")

    def shown(self, nodes: Iterable[Node]) -> list[Node]:
        return [each for each in nodes if each.mem_id not in self.view.hidden]

    def text(self, node: Node, attribute: str | None = None) -> str:
        """What it reads as, on one line."""
        self.tick()
        if attribute:
            return " ".join((node.attributes.get(attribute) or "").split())
        return self.view.line(node)

    def texts(self, nodes: list[Node], attribute: str | None = None) -> list[str]:
        shown = self.shown(nodes)
        return [self.text(n, attribute) for n in shown if not attribute or attribute in n.attrs]

    @cached_property
    def margins(self) -> dict[int, Node]:
        return {each.mem_id: each for each in self._parser.css(_MARGINS)}

    def in_margin(self, node: Node) -> bool:
        return any(each.mem_id in self.margins for each in lineage(node))


def tag_of(node: Node) -> str:
    return node.tag or ""


def ids(nodes: Iterable[Node]) -> set[int]:
    return {each.mem_id for each in nodes}


def children(node: Node) -> Iterator[Node]:
    return (each for each in node.iter() if each.is_element_node)


def lineage(node: Node) -> list[Node]:
    """The element, then each of its ancestors."""
    line = [node]
    while (parent := line[-1].parent) is not None and parent.is_element_node:
        line.append(parent)
    return line


def position(node: Node) -> int:
    """As :nth-child counts."""
    count, earlier = 1, node.prev
    while earlier is not None:
        count, earlier = count + earlier.is_element_node, earlier.prev
    return count
