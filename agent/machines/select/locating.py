"""Finds the elements that hold a text."""

import difflib
import html
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from agent.core.errors import UsageError
from agent.core.text import one_line
from agent.data.documents.html import MAX_DEPTH, TOO_DEEP
from agent.data.documents.html_raised import LEVELLED
from agent.machines.select.marks import escaped
from agent.machines.select.page import Node, Page, children

ATTRIBUTES = ("href", "src", "title", "content")
MAX_EXCERPT = 3000
_SHORT_TEXTS = "a, b, dt, h1, h2, h3, h4, li, p, span, td, th"
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"

# Nested elements that all read the same, innermost first.
Place = list[Node]


@dataclass
class Located:
    text: str
    whole: list[Place] = field(default_factory=list)  # where it is an element's whole text
    part: list[Place] = field(default_factory=list)

    @property
    def places(self) -> list[Place]:
        return self.whole or self.part


def squeezed(text: str) -> str:
    """Markup adds and hides white space freely, so texts are compared with none."""
    text = "".join(text.split())
    if text.isascii():
        return text
    for character in _INVISIBLE:
        text = text.replace(character, "")
    return _plain(text)


def _plain(text: str) -> str:
    """m² is copied from a browser as m2."""
    return unicodedata.normalize("NFC", text).translate(LEVELLED)


def spellings_of(text: str) -> set[str]:
    """It may have been copied from the page's source."""
    return {squeezed(text), squeezed(html.unescape(text))}


def locate(page: Page, texts: Sequence[str], attribute: str | None = None) -> list[Located]:
    """With an attribute, a text is looked for as its value first."""
    found = _search(page, texts)
    for number, each in enumerate(found):
        if attribute and (places := _shown_with_value(page, attribute, each.text)):
            found[number] = Located(each.text, places)
    for number, each in enumerate(found):
        if not each.places and (plain := html.unescape(each.text)) != each.text:
            found[number] = _search(page, [plain])[0]
        if not found[number].places:
            raise UsageError(_missing(page, each.text))
    return found


def attribute_of(page: Page, texts: Sequence[str]) -> str | None:
    """The one that holds all the texts, unless the page shows them too."""
    found = _search(page, texts)
    if all(each.whole for each in found):
        return None
    names = attributes_with(page, texts[0])
    if all(each.places for each in found):  # an `id` often repeats a word of its element
        names = [name for name in names if name in ATTRIBUTES]
    return next((n for n in names if all(_shown_with_value(page, n, text) for text in texts)), None)


def attributes_with(page: Page, text: str) -> list[str]:
    """Those that have this value somewhere, the usual ones first."""
    spellings, names = spellings_of(text), {}
    for node in page.match("*"):
        page.tick()
        for name, value in node.attributes.items():
            if value and squeezed(value) in spellings:
                names[name] = (*ATTRIBUTES, name).index(name)
    return sorted(names, key=names.__getitem__)


def with_value(page: Page, attribute: str, text: str) -> list[Place]:
    spellings = spellings_of(text)
    holders = page.match(f"[{escaped(attribute)}]")
    return [[each] for each in holders if squeezed(page.text(each, attribute)) in spellings]


def _shown_with_value(page: Page, attribute: str, text: str) -> list[Place]:
    return [place for place in with_value(page, attribute, text) if page.shown(place)]


def _search(page: Page, texts: Sequence[str]) -> list[Located]:
    """Goes down only into the elements that hold one of the texts."""
    found = [Located(text) for text in texts]
    keys = [squeezed(text) for text in texts]
    stack = [(page.root, squeezed(page.root.text()), [page.root], 1)]
    while stack:
        page.tick()
        node, text, place, depth = stack.pop()
        if depth > MAX_DEPTH:
            raise UsageError(TOO_DEEP)
        holding = [
            (child, inner, [child, *place] if inner == text and depth > 2 else [child], depth + 1)
            for child in children(node)
            if (inner := squeezed(child.text())) and any(key in inner for key in keys)
        ]
        stack += reversed(holding)
        for key, located in zip(keys, found, strict=True):
            if not key or key not in text or any(key in each[1] for each in holding):
                continue
            if key == text:
                located.whole.append(place)
            elif len(located.part) < 1000 and _has_words(node.text(separator=" "), key):
                located.part.append(place)
    return found


def _has_words(text: str, key: str) -> bool:
    """A "Pen" is not in "Pencil". Scripts with no spaces between words are not held to this."""
    letter = "[0-9A-Za-z\u00c0-\u052f]"
    before = f"(?<!{letter})" if re.match(letter, key[0]) else ""
    after = f"(?!{letter})" if re.match(letter, key[-1]) else ""
    spread = f"[\\s{_INVISIBLE}]*".join(map(re.escape, key))
    return bool(re.search(before + spread + after, _plain(text)))


def _missing(page: Page, text: str) -> str:
    pieces = [" ".join(each.split()) for each in page.root.text(separator="\0").split("\0")]
    pieces += (" ".join(each.text().split()) for each in page.match(_SHORT_TEXTS))
    by_key = {each[:100].lower(): each for each in pieces if each}
    pairs = {text.lower()[n : n + 2] for n in range(100)}
    # difflib is slow, so it sees only the texts that share the most pairs of letters.
    likely = sorted(by_key, key=lambda key: len(key) - 4 * sum(each in key for each in pairs))[:200]
    nearest = [by_key[key] for key in difflib.get_close_matches(text[:100].lower(), likely, 1, 0)]
    hint = f"the nearest is {one_line(nearest[0], 100)!r}" if nearest else "it has no text at all"
    return (
        f"{one_line(text, 100)!r} is not on the page; {hint}. "
        "If a script adds it or shows it, save the page from a browser once it is shown"
    )


def excerpt(node: Node, limit: int = MAX_EXCERPT) -> str:
    """The HTML around an element, which is in the middle if there is too much to show."""
    own = shown = _html(node)
    start = 0
    while len(shown) < limit and (parent := node.parent) is not None and parent.is_element_node:
        outer = _html(parent)
        start += max(0, outer.find(shown))
        node, shown = parent, outer
    margin = max(0, limit - len(own)) // 2
    first = max(0, min(start - margin, len(shown) - limit)) if len(own) < limit else 0
    return shown[first : first + limit]


def _html(node: Node) -> str:
    return " ".join((node.html or "").split())
