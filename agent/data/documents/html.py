"""Reads HTML, but refuses nesting that would keep the parser busy for minutes.

html_view.py gives the text of a parsed page. It asks html_styles.py what is hidden,
html_tables.py where a cell stands, and html_raised.py what raised digits mean.
"""

import re
from collections import Counter
from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser

from agent.core.errors import UsageError
from agent.data.documents.html_view import View

MAX_DEPTH = 512  # browsers flatten what is deeper, so a selector would mean something else
TOO_DEEP = f"the page nests over {MAX_DEPTH} elements deep; pass a part of it"

_SUSPECT = 8 * MAX_DEPTH
_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<(/?)([a-zA-Z][^\s/<>]*)", re.DOTALL)
_NEVER_NESTS = {"br", "hr", "img", "input", "link", "meta", "option", "p", "td", "th", "tr"}


def parse_html(text: str, tick: Callable[[], object] = lambda: None) -> LexborHTMLParser:
    """Parsing takes the square of the depth, and cannot be interrupted.

    So tags are counted first. Where many are open, the page is parsed that far to see.
    """
    counts: Counter[str] = Counter()
    unclosed, next_look = 0, _SUSPECT
    for number, tag in enumerate(_TAG.finditer(text)):
        if not number % 1000:
            tick()
        name = (tag[2] or "br").lower()
        if name in _NEVER_NESTS or (tag[1] and not counts[name]):
            continue
        change = -1 if tag[1] else 1
        counts[name] += change
        if (unclosed := unclosed + change) >= next_look:
            if _depth_at_end(text[: tag.start()]) > 2 * MAX_DEPTH:
                raise UsageError(TOO_DEEP)
            next_look += max(_SUSPECT, next_look // 4)
    return LexborHTMLParser(text, scripting=True)


def _depth_at_end(text: str) -> int:
    node, depth = LexborHTMLParser(text).root, 0
    while node is not None:
        node, depth = node.last_child, depth + 1
    return depth


def html_text(html: str, tick: Callable[[], object] = lambda: None) -> str:
    """What a browser shows. `tick` is called often, and raises when time is up."""
    page = parse_html(html, tick)
    assert page.root is not None
    return View(page, tick).text(page.root).strip("\n")
