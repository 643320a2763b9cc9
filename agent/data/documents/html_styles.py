"""How a page's own style sheets and `style` attributes say that its elements are shown."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

Style = dict[str, str]
_Declaration = tuple[str, str, bool]  # its property, its value, and whether it is important

_PROPERTIES = ("display", "visibility", "vertical-align", "float")
_MENTION = re.compile("display|visibility|super|float", re.IGNORECASE)
_NAME = re.compile(r"[.#]?(?:[\w-]|\\[^0-9a-fA-F])+")
_NAMES_ONLY = re.compile(rf"(?>{_NAME.pattern})++")
_BRACKETS = re.compile(r"\[[^\[\]]*\]|\([^()]*\)")
_MAX_SEARCHES = 100  # any selector but names alone costs a pass over the page
_MAX_SELECTOR = 500
_SCREEN_WIDTH = 1280
_OF_THE_BROWSER, _OF_A_SHEET, _INLINE = range(3)


def styles_of(page: LexborHTMLParser, tick: Callable[[], object]) -> dict[int, tuple[Any, Style]]:
    """Each element that has one of the properties, by `mem_id`, with the values that win."""
    declared: list[tuple[tuple[int, ...], list[LexborNode], list[_Declaration]]] = [
        ((_OF_THE_BROWSER,), page.css("[hidden], dialog:not([open])"), [("display", "none", False)])
    ]
    for selector, nodes, declarations in _matched(page, tick):
        declared.append(((_OF_A_SHEET, *_specificity(selector)), nodes, declarations))
    for node in page.css("[style]"):
        if _MENTION.search(style := node.attrs.sget("style") or ""):
            tick()
            declared.append(((_INLINE,), [node], _inline(style)))
    declared.sort(key=lambda each: each[0])
    styles: dict[int, tuple[Any, Style]] = {}
    for importance in (False, True):
        for _, nodes, declarations in declared:
            if values := {name: value for name, value, it in declarations if it == importance}:
                for node in nodes:
                    styles.setdefault(node.mem_id, (node, {}))[1].update(values)
    return styles


def _matched(
    page: LexborHTMLParser, tick: Callable[[], object]
) -> Iterator[tuple[str, list[LexborNode], list[_Declaration]]]:
    rules: dict[tuple[str, str, bool], _Declaration] = {}
    for sheet in page.css("style"):
        if _MENTION.search(text := sheet.text()) and _is_for_a_screen(sheet.attrs.get("media")):
            for selector, declaration in _rules(text, tick):
                key = selector, declaration[0], declaration[2]
                rules.pop(key, None)  # the later one wins, and takes the later place
                rules[key] = declaration
    by_selector: dict[str, list[LexborNode]] = {}
    named, searches = _by_name(page, tick) if rules else {}, 0
    for (selector, name, _), declaration in rules.items():
        tick()
        if name == "float" and not _NAMES_ONLY.fullmatch(selector):
            continue  # the searches are kept for what hides text
        if selector not in by_selector:
            holders = [named.get(each, {}) for each in _names(selector)]
            found: list[LexborNode] = []
            if _NAMES_ONLY.fullmatch(selector):
                fewest = min(holders, key=len)
                found = [node for at, node in fewest.items() if all(at in h for h in holders)]
            elif all(holders) and (searches := searches + 1) <= _MAX_SEARCHES:
                found = _search(page, selector)
            by_selector[selector] = found
        yield selector, by_selector[selector], [declaration]


def _search(page: LexborHTMLParser, selector: str) -> list[LexborNode]:
    # The parser counts from the first sibling for each one, which is not linear.
    if re.search(r"~(?!=)|:nth-|:has|::|:(before|after|first-l)", selector):
        return []
    try:
        return page.css(selector)
    except (SelectolaxError, UnicodeError):
        return []


def _by_name(page: LexborHTMLParser, tick: Callable[[], object]) -> dict[str, dict[int, Any]]:
    named: dict[str, dict[int, Any]] = defaultdict(dict)
    for node in page.css("*"):
        tick()
        classes = (node.attrs.get("class") or "").split()
        for name in (node.tag or "", f"#{node.id or ''}", *(f".{each}" for each in classes)):
            named[name][node.mem_id] = node
    return named


def _names(selector: str) -> list[str]:
    """The tags, classes and ids that the page must have for it to match."""
    bare = re.sub(r"(?<!\\):[\w-]*", " ", _BRACKETS.sub("", _BRACKETS.sub("", selector)))
    names = (each.replace("\\", "") for each in _NAME.findall(bare))
    return [name if name[0] in ".#" else name.lower() for name in names]


def _specificity(selector: str) -> tuple[int, int, int]:
    bare = re.sub(r"\\.|:(?:not|is)\b", "", re.sub(r"\[[^\[\]]*\]", ".a", selector))
    starts = [each[0] for each in re.findall(r"[.#:]?[\w-]+", bare)]
    ids, classes = starts.count("#"), starts.count(".") + starts.count(":")
    return ids, classes, len(starts) - ids - classes


def _rules(sheet: str, tick: Callable[[], object]) -> Iterator[tuple[str, _Declaration]]:
    import tinycss2

    open_lists = [iter(tinycss2.parse_stylesheet(sheet, skip_comments=True))]
    while open_lists:
        tick()
        if (rule := next(open_lists[-1], None)) is None:
            open_lists.pop()
        elif rule.type == "at-rule" and rule.content:
            name = rule.lower_at_keyword
            if name == "layer" or (name == "media" and _is_for_a_screen(_written(rule.prelude))):
                open_lists.append(iter(tinycss2.parse_rule_list(rule.content)))
        elif rule.type == "qualified-rule" and (declarations := _declarations(rule.content)):
            selectors: list[list[Any]] = [[]]
            for token in rule.prelude:
                if token.type == "literal" and _written([token]) == ",":
                    selectors.append([])
                else:
                    selectors[-1].append(token)
            for selector in map(_written, selectors):
                if 0 < len(selector) <= _MAX_SELECTOR:
                    yield from ((selector, each) for each in declarations)


def _written(tokens: list[Any]) -> str:
    import tinycss2

    try:
        return str(tinycss2.serialize(tokens)).strip()
    except RecursionError:
        return ""


@lru_cache(1024)
def _inline(style: str) -> list[_Declaration]:
    return _declarations(style)


def _declarations(block: Any) -> list[_Declaration]:
    import tinycss2

    parsed: list[Any] = tinycss2.parse_blocks_contents(block, skip_comments=True)
    last = {
        (each.lower_name, each.important): words[0]
        for each in parsed
        if each.type == "declaration" and each.lower_name in _PROPERTIES
        if (words := [token.lower_value for token in each.value if token.type == "ident"])
    }
    return [(name, value, is_important) for (name, is_important), value in last.items()]


def _is_for_a_screen(media: str | None) -> bool:
    """Of a desktop computer. A condition on anything but its width counts as false."""

    def holds(condition: str) -> bool:
        width = re.fullmatch(
            r"\( ?(min|max)-(?:device-)?width ?: ?(\d{1,9})(px|r?em) ?\)", condition
        )
        if width:
            pixels = int(width[2]) * (1 if width[3] == "px" else 16)
            return pixels <= _SCREEN_WIDTH if width[1] == "min" else pixels >= _SCREEN_WIDTH
        return condition.removeprefix("only ") in ("", "all", "screen", "not print")

    queries = (" ".join(each.split()) for each in (media or "").lower().split(","))
    return any(all(map(holds, query.split(" and "))) for query in queries)
