"""The names on an element, as pieces of CSS, and how likely each is to survive a redesign."""

import re
from functools import lru_cache

from agent.machines.select.page import Node, tag_of

MEANINGFUL, LAYOUT, POSITION, GENERATED = range(4)  # from the sturdiest
LANDMARKS = {"main", "nav", "aside", "header", "footer", "article", "thead", "tfoot", "head"}

_ATTRIBUTES = ("itemprop", "role", "data-testid", "data-test", "data-qa", "data-cy")
# They say how one element differs from the others of its kind.
_VARIANT = re.compile(
    r"(?:.*[-_])?(?:odd|even|alt|first|last|active|current|selected|open|new|hot|sale|featured"
    r"|highlight(?:ed)?|sticky|pinned|visited|(?:un)?read|done|disabled|hidden|(?:in-?)?stock"
    r"|available)|(?:is|has|tag|category|status|product_(?:cat|tag))[-_].*|[a-z]+[-_]\d{2,}|.*--.*",
    re.IGNORECASE,
)
_UTILITY = re.compile(
    r"-?(?:[mp][trblxyse]?|[whz]|d|g|gap|col|span|text|font|bg|border|rounded|shadow|flex|grid"
    r"|items|justify|align|space|leading|tracking|min|max|overflow|float|pull|fs|fw)-.*"
    r"|flex|grid|block|inline|relative|absolute|border|rounded|shadow|truncate|underline|italic"
    r"|bold|left|right|center|small|large|clearfix|col|container|wrapper|inner"
)
_HASHED = re.compile(
    r"(?:css|sc|jsx|svelte|astro|ng|jss|emotion)-.*|_.*\d.*|.*\d{3,}.*|.*\d[A-Za-z]+\d.*"
    r"|[A-Za-z]*\d[A-Za-z]{2,}|[A-Za-z]*[a-z][A-Z]{2,}[A-Za-z]*|[a-zA-Z]{1,3}(?:[A-Z][a-z]{0,2}){2,}"
)
# CSS modules add a hash to a name that a person chose.
_MODULE_CLASS = re.compile(r"(\w[\w-]*?_+[A-Za-z][\w-]*?___?)(?=.*[A-Z\d])[\w-]{5,6}")


def escaped(name: str) -> str:
    name = re.sub(r"[^\w-]", lambda found: f"\\{found[0]}", name)
    return re.sub(r"^(-?)([0-9])|^-$", lambda n: f"{n[1]}\\3{n[2]} " if n[2] else "\\-", name)


def marks_of(node: Node, *, variants: bool = False) -> list[str]:
    """Its classes and naming attributes, the sturdiest first."""
    attributes = node.attributes
    marks = [
        f'[{name}="{value}"]'
        for name in _ATTRIBUTES
        if re.fullmatch(r"[\w -]+", value := attributes.get(name) or "")
    ]
    for name in re.findall(r"[^ \t\n\r\f]+", attributes.get("class") or ""):
        if module := _MODULE_CLASS.fullmatch(name):
            marks.append(f'[class*="{module[1]}"]')
        elif name.isprintable() and (variants or not _is_variant(name)):
            marks.append(f".{escaped(name)}")
    return sorted(dict.fromkeys(marks), key=frailty)


def _is_variant(name: str) -> bool:
    return len(name) > 200 or bool(_VARIANT.fullmatch(name))


def id_mark(node: Node) -> list[str]:
    name = node.id
    return [f"#{escaped(name)}"] if name and name.isprintable() and " " not in name else []


def shared_marks(nodes: list[Node], *, variants: bool = False) -> list[str]:
    first, *others = (marks_of(each, variants=variants) for each in nodes)
    return [mark for mark in first if all(mark in marks for marks in others)]


def names_of(node: Node) -> set[str]:
    return {mark for mark in marks_of(node) if frailty(mark) == MEANINGFUL}


def css_tag(node: Node) -> str:
    return escaped(tag_of(node))


@lru_cache(4096)
def frailty(mark: str) -> int:
    if mark.startswith(":"):
        return POSITION
    if mark.startswith("["):
        return MEANINGFUL
    name = mark[1:]
    if _UTILITY.fullmatch(name) or ("\\" in name and mark[0] == "."):
        return LAYOUT
    is_numbered = mark[0] == "#" and re.search(r"\d", name)
    return GENERATED if is_numbered or len(name) > 200 or _HASHED.fullmatch(name) else MEANINGFUL
