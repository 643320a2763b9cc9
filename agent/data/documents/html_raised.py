"""Rewrites raised and lowered text, so that it never lengthens the number beside it."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from selectolax.lexbor import LexborNode

from agent.data.documents.currencies import CURRENCY, SIGNS

_DIGITS, _LETTERS = "0123456789+-", "abcdefghijklmnoprstuvwxyz"
_HIGH, _LOW = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ", "₀₁₂₃₄₅₆₇₈₉₊₋"
_RAISE = str.maketrans(_DIGITS + _LETTERS + "\u2212", _HIGH + "⁻")
_LOWER = str.maketrans(_DIGITS, _LOW)
LEVELLED = str.maketrans(_HIGH + _LOW, _DIGITS + _LETTERS + _DIGITS)

_WHOLE = re.compile(
    rf"(?P<sign>{CURRENCY}\s*)?(?<![\d.,])(?:\d{{1,3}}(?:(?P<group>[.,'\s])\d{{3}})+|\d+)"
    rf"(?:(?P<point>[.,])|\s*(?P<unit>{CURRENCY}))?\s*\Z"
)
_CENTS = re.compile(rf"(?P<point>[.,]|[{SIGNS}])?\d\d(?:\s*(?P<unit>{CURRENCY}))?")
_REACH = 40  # nodes, and characters


def rewrite(node: LexborNode, is_block: Callable[[LexborNode], bool]) -> None:
    """Two digits after a whole amount of money are its cents. Other digits become ² or ₂."""
    inside = list(islice(node.traverse(include_text=True), _REACH))
    texts = [each for each in inside if each.is_text_node]
    own = "".join(map(_text, texts)).strip()
    if not own or len(inside) == _REACH:
        return
    earlier = list(_beside(node, is_block, backwards=True))
    before = "".join(_text(each)[-_REACH:] for each in earlier[::-1])[-_REACH:]
    cents, whole = _CENTS.fullmatch(own), _WHOLE.search(before)
    if cents and whole and not _is_a_link(node, inside):
        after = "".join(_text(e)[:_REACH] for e in _beside(node, is_block, backwards=False))
        has_point = cents["point"] or whole["point"] or whole["unit"]
        is_money = whole["sign"] or whole["unit"] or cents["unit"] or cents["point"]
        if is_money or re.match(rf"\s*{CURRENCY}(?!\d)", after):
            for each in earlier:  # the page's source may have a line break here
                each.replace_with(kept := _text(each).rstrip())
                if kept:
                    break
            for each in texts:
                each.replace_with(_text(each).strip())
            if not has_point:
                node.insert_before("," if whole["group"] == "." else ".")
            return
    is_a_letter = len(own) == 1 and own in _LETTERS and before[-1:].isdecimal()
    if is_a_letter or (re.search(r"^[-+\u2212]?\d|\d$", own) and not re.search(f"[{SIGNS}]", own)):
        for each in texts:
            each.replace_with(_text(each).translate(_LOWER if node.tag == "sub" else _RAISE))


def _text(node: LexborNode) -> str:
    return node.text_content or ""


def _is_a_link(node: LexborNode, inside: list[LexborNode]) -> bool:
    """As the mark of a footnote is."""
    alone = [node.parent] if node.parent and node.prev is None and node.next is None else []
    return any(each.tag == "a" for each in [*inside, *alone])


def _beside(
    node: LexborNode, is_block: Callable[[LexborNode], bool], *, backwards: bool
) -> Iterator[LexborNode]:
    """The text nodes on one side of it in its line, the nearest first."""
    enters = False
    for _ in range(_REACH):
        inner = (node.last_child if backwards else node.first_child) if enters else None
        step = inner or (node.prev if backwards else node.next)
        enters = step is not None
        if (step := step or node.parent) is None or is_block(step):
            return
        if (node := step).is_text_node:
            yield node
