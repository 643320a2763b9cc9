"""Parses HTML, but refuses nesting that would keep the parser busy for minutes."""

import re
from collections import Counter

from selectolax.lexbor import LexborHTMLParser

from agent.core.errors import UsageError

MAX_DEPTH = 512  # browsers flatten what is deeper, so a selector would mean something else
TOO_DEEP = f"the page nests over {MAX_DEPTH} elements deep; pass a part of it"

_SUSPECT = 8 * MAX_DEPTH
_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<(/?)([a-zA-Z][^\s/<>]*)", re.DOTALL)
_BLOCKS = "br, p, div, li, dt, dd, tr, h1, h2, h3, h4, h5, h6, pre, section, article, title"
_NEVER_NESTS = {"br", "hr", "img", "input", "link", "meta", "option", "p", "td", "th", "tr"}


def parse_html(text: str, *, scripting: bool = False) -> LexborHTMLParser:
    """Parsing takes the square of the depth, and cannot be interrupted.

    So tags are counted first. Where many are open, the page is parsed that far to see.
    """
    counts: Counter[str] = Counter()
    unclosed, next_look = 0, _SUSPECT
    for tag in _TAG.finditer(text):
        name = (tag[2] or "br").lower()
        if name in _NEVER_NESTS or (tag[1] and not counts[name]):
            continue
        change = -1 if tag[1] else 1
        counts[name] += change
        if (unclosed := unclosed + change) >= next_look:
            if _depth_at_end(text[: tag.start()]) > 2 * MAX_DEPTH:
                raise UsageError(TOO_DEEP)
            next_look += max(_SUSPECT, next_look // 4)
    return LexborHTMLParser(text, scripting=scripting)


def _depth_at_end(text: str) -> int:
    node, depth = LexborHTMLParser(text).root, 0
    while node is not None:
        node, depth = node.last_child, depth + 1
    return depth


def html_text(html: str) -> str:
    page = parse_html(html)
    page.strip_tags(["script", "style", "noscript", "template"], recursive=True)
    # The parser drops a NUL from a page, so these marks can only be ours.
    for selector, mark in ((_BLOCKS, "\0"), ("td, th", " ")):
        for element in page.css(selector):
            element.insert_before(mark)
            element.insert_after(mark)
    for cell in page.css("td + td, th + td, td + th, th + th"):
        cell.insert_before("| ")
    lines = (page.root.text() if page.root else "").split("\0")
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))
