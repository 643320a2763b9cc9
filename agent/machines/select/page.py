"""An HTML page, parsed as a browser would, and what a selector matches on it."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from selectolax.lexbor import LexborNode, SelectolaxError
from w3lib.encoding import html_to_unicode

from agent.core.outcome import Outcome
from agent.data.documents.html import parse_html

Node = LexborNode

# What stands around a page's content.
_MARGINS = (
    "head, nav, aside, body > header, footer:not(article *), [role=navigation], [role=banner],"
    " [role=complementary], [role=contentinfo], .sidebar, #sidebar, .footer, #footer, .toc, #toc"
)
_BREAKS = "br, p, div, li, dt, dd, td, th, h1, h2, h3, h4, h5, h6, option, pre, section"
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

    def __init__(self, source: bytes | str) -> None:
        self._parser = parse_html(decoded(source), scripting=True)
        assert self._parser.root is not None
        self.root = self._parser.root
        for unseen in self._parser.css("script, style, noscript, iframe"):
            if unseen.first_child is not None:
                unseen.first_child.decompose()

    def match(self, selector: str) -> list[Node]:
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

    def texts(self, selector: str, attribute: str | None = None) -> list[str]:
        """What each match reads as, on one line."""
        if attribute:
            values = (each.attributes.get(attribute) for each in self.match(selector))
            return [" ".join(each.split()) for each in values if each is not None]
        for block in self._parser.css(f":is({_BREAKS}):is(:is({selector}) *)"):
            block.insert_before(" ")
            block.insert_after(" ")
        return [text_of(each) for each in self.match(selector)]

    @cached_property
    def margins(self) -> dict[int, Node]:
        return {each.mem_id: each for each in self._parser.css(_MARGINS)}

    def in_margin(self, node: Node) -> bool:
        return any(each.mem_id in self.margins for each in lineage(node))


def text_of(node: Node) -> str:
    return " ".join(node.text().split())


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
