"""Made-up pages of any size."""

_NOUNS = ["Lamp", "Chair", "Kettle", "Mirror", "Basket", "Pillow", "Clock"]

# Each layout's item, and the selector for its titles.
LAYOUTS = {
    "cards": (
        '<div class="product"><h2 class="title"><a href="/p/{n}">{title}</a></h2>'
        '<span class="price">${n}</span><p>A fine thing, made to last.</p></div>',
        ".product .title",
    ),
    "list": ('<li><a class="name" href="/p/{n}">{title}</a> <small>${n}</small></li>', ".name"),
    "bare": ("<article><h3>{title}</h3><p>It costs ${n}.</p></article>", "article h3"),
    "table": ("<tr><td>{n}</td><td>{title}</td><td>in stock</td></tr>", "td:nth-child(2)"),
}
_WRAPPERS = {"list": "ul", "table": "table"}


def title(number: int) -> str:
    return f"{_NOUNS[number % len(_NOUNS)]} {number}"


def page(layout: str, items: int) -> bytes:
    wrapper = _WRAPPERS.get(layout, "div")
    rows = "\n".join(LAYOUTS[layout][0].format(n=n, title=title(n)) for n in range(1, items + 1))
    return (
        '<!doctype html><title>Shop</title><nav><a href="/">Home</a> <a href="/cart">Cart</a></nav>'
        f"<main><h1>Shop</h1><{wrapper}>{rows}</{wrapper}></main>"
        '<aside><h3>Offers</h3><a href="/sale">Sale</a></aside>'
    ).encode()
