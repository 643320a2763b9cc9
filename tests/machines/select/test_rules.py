"""A saved rule gives the right column's values, or fails the page."""

import json
from itertools import count
from pathlib import Path

import pytest

from agent.machines.select.page import Page
from agent.machines.select.reading import Reader
from tests.scripted import perform

ROWS = [
    ("Ant", "Rome", "$1.50", "12"),
    ("Bee", "Oslo", "$22.00", "7"),
    ("Cat", "Lima", "$3.10", "140"),
    ("Dog", "Bern", "$8.25", "9"),
]
OTHERS = [("Eel", "Kyiv", "$4", "31"), ("Fox", "Baku", "$1,200.00", "5")]
NAMES = ("name", "town", "price", "left")


def records(rows):
    return [dict(zip(NAMES, row, strict=True)) for row in rows]


def table(rows, order=(0, 1, 2, 3), heading="<th>{}"):
    head = "<tr>" + "".join(heading.format(NAMES[n].title()) for n in order) if heading else ""
    body = "".join("<tr>" + "".join(f"<td>{row[n] or ''}" for n in order) for row in rows)
    return f"<table>{head}{body}</table>"


def learn(html, **how):
    outcome = perform("select", {"input": html, **how})
    assert outcome.status == "success", outcome.error
    return json.loads(json.dumps(outcome.details["rule"]))


def use(rule, html):
    """The records, or why the page failed."""
    outcome = perform("select", {"input": html, "rule": rule})
    assert outcome.status in ("success", "failed")
    return outcome.error or outcome.details["records"]


def texts(*values):
    return [{"text": each} for each in values]


FIRST = records(ROWS)[0]


@pytest.mark.parametrize("heading", ["<th>{}", "<th><a href=x>{}</a>", "<td><b>{}</b>"])
def test_values_follow_their_headings(heading):
    first = table(ROWS, heading=heading)
    moved = table(OTHERS, (1, 0, 3, 2), heading.replace("{}", "{} ▲"))
    assert use(learn(first, fields=FIRST), moved) == records(OTHERS)
    assert use(learn(first, want=["Rome", "Oslo"]), moved) == texts("Kyiv", "Baku")
    assert use(learn(first, want=["Rome"]), moved) == texts("Kyiv", "Baku")
    assert use(learn(first, fields={"text": "Rome"}), moved) == texts("Kyiv", "Baku")


@pytest.mark.parametrize("how", [{"fields": FIRST}, {"want": ["Rome", "Oslo"]}])
@pytest.mark.parametrize("page", [table(OTHERS, (0, 2, 3)), table(OTHERS, heading="")])
def test_a_page_without_the_heading_fails(how, page):
    assert "under the heading" in use(learn(table(ROWS), **how), page)


def grid(rows, titles, top="<div class=head>{}</div>", title="<div>{}</div>", label=""):
    def cells(row):
        pairs = zip(row, titles, strict=True)
        return "".join(f"<div class=cell><b>{v}</b>{label.format(t)}</div>" for v, t in pairs)

    head = top.format("".join(map(title.format, titles)))
    return head + "".join(f"<div class=row>{cells(row)}</div>" for row in rows)


def two_tables(rows, titles):
    head = "<table><tr>" + "".join(f"<th>{each}" for each in titles) + "</table>"
    return head + table(rows, (0, 1, 2), heading="")


def labels_below(rows, titles):
    return grid(rows, titles, top="", label="<i>{}</i>")


@pytest.mark.parametrize("layout", [grid, two_tables, labels_below])
def test_columns_that_look_alike_fail_when_their_headings_move(layout):
    titles = "Name", "Price", "Cost"
    first = [("Ink", "$5.00", "$3.00"), ("Pen", "$7.00", "$4.00"), ("Cup", "$9.00", "$6.00")]
    later = [("Jar", "$1.50", "$1.10"), ("Box", "$2.50", "$1.20")]
    rule = learn(layout(first, titles), fields={"name": "Ink", "price": "$5.00"})
    assert use(rule, layout(later, titles)) == [{"name": n, "price": p} for n, p, _ in later]
    swapped = layout([(n, c, p) for n, p, c in later], ("Name", "Cost", "Price"))
    assert "price seems to have moved" in use(rule, swapped)


def test_links_that_change_places_above_a_table_are_no_headings():
    def page(rows, *links):
        menu = "".join(f"<a href=x>{each}</a>" for each in links)
        return f"<p>{menu}</p>{table(rows, heading='')}"

    rule = learn(page(ROWS, "Intro", "Home", "Up", "Usage"), fields=FIRST)
    assert use(rule, page(OTHERS, "Usage", "Home", "Up", "Index")) == records(OTHERS)


@pytest.mark.parametrize("between", ["<th>Sum<th><th>$4<th>31", "<th>North<th><th><th>"])
def test_a_subtotal_in_heading_cells_loses_no_row_below_it(between):
    page = table(OTHERS).replace("<tr><td>Fox", f"<tr>{between}<tr><td>Fox")
    assert use(learn(table(ROWS), fields=FIRST), page) == records(OTHERS)


@pytest.mark.parametrize("heading", ["<th>{}", ""])
def test_cells_that_span_leave_the_others_in_their_columns(heading):
    spanning = table(ROWS, heading=heading).replace("<td>Bee<td>Oslo", "<td colspan=2>Bee")
    spanning = spanning.replace("<td>Lima", "<td rowspan=2>Lima").replace("<td>Bern", "")
    expected = records(ROWS)
    expected[1]["town"], expected[3]["town"] = None, "Lima"
    for example in (0, 2, 3):
        assert use(learn(spanning, fields=expected[example]), spanning) == expected
    assert use(learn(table(ROWS, heading=heading), fields=FIRST), spanning) == expected
    prices = learn(table(ROWS, heading=heading), want=["$1.50", "$3.10"])
    assert use(prices, spanning) == texts(*(row[2] for row in ROWS))


def test_extract_keeps_to_the_column_and_says_that_the_selector_cannot(cli):
    page = table(ROWS).replace("<td>Bee<td>Oslo", "<td colspan=2>Bee")
    done = cli("select", "--want=$1.50", "--want=$3.10", "--extract", stdin=page)
    assert done.out.split() == [row[2] for row in ROWS] and "the examples' column" in done.err


def test_headings_in_two_rows_are_read_together():
    def page(*years):
        head = "".join(f"<th colspan=2>{year}" for year in years)
        body = "".join(
            f"<tr><th>{name}" + "".join(f"<td>{y}{n}1<td>{y}{n}2" for y in years)
            for n, name in enumerate(["Ant", "Bee"])
        )
        return f"<table><tr><th rowspan=2>Name{head}<tr>{'<th>In<th>Out' * 2}{body}"

    rule = learn(page(2023, 2024), fields={"name": "Ant", "out": "202402"})
    assert use(rule, page(2024, 2023))[1] == {"name": "Bee", "out": "202412"}


# A record, and a label with its value.
LISTS = {
    "terms": ("<dl>{}</dl>", "<dt>{}<dd>{}"),
    "wrapped terms": ("<dl>{}</dl>", "<div><dt>{}<dd><i>{}</i></div>"),
    "one long list": ("{}", "<dt>{}<dd>{}"),
    "rows": ("<table>{}</table>", "<tr><th>{}<td>{}"),
    "plain rows": ("<table>{}</table>", "<tr><td>{}<td>{}"),
    "spans": ("<div class=card>{}</div>", "<p><span class=k>{}</span><span class=v>{}</span></p>"),
    "bare spans": ("<div class=card>{}</div>", "<span>{}</span> <span>{}</span>"),
    "colons": ("<ul>{}</ul>", "<li>{}: <b>{}</b>"),
}


def listed(layout, rows, order=(0, 1, 2, 3)):
    record, pair = LISTS[layout]
    pairs = ("".join(pair.format(NAMES[n].title(), r[n]) for n in order if r[n]) for r in rows)
    page = "".join(map(record.format, pairs))
    return f"<dl>{page}</dl>" if layout == "one long list" else f"<main>{page}</main>"


@pytest.mark.parametrize("layout", LISTS)
def test_a_record_that_lacks_a_label_has_null_there(layout):
    lacking = [ROWS[0], ("Bee", None, "$22.00", "7"), *ROWS[2:]]
    for first in (ROWS, lacking, ROWS[:1]):
        rule = learn(listed(layout, first), fields=FIRST)
        if (layout, len(first)) == ("one long list", 1):  # nothing showed where a record ends
            assert "a record had one name, but here has" in use(rule, listed(layout, lacking))
            continue
        assert use(rule, listed(layout, lacking)) == records(lacking), rule
        assert use(rule, listed(layout, OTHERS, (0, 3, 2, 1))) == records(OTHERS), rule


@pytest.mark.parametrize("layout", LISTS)
@pytest.mark.parametrize("want", [["$1.50", "$3.10"], ["$1.50"]])
def test_a_single_value_follows_its_label(layout, want):
    rule = learn(listed(layout, ROWS), want=want)
    assert use(rule, listed(layout, OTHERS, (2, 0, 1))) == texts("$4", "$1,200.00"), rule


@pytest.mark.parametrize("layout", LISTS)
def test_a_label_with_an_empty_value_does_not_take_the_next_one(layout):
    rule, page = learn(listed(layout, ROWS), fields=FIRST), listed(layout, ROWS).replace("Oslo", "")
    assert use(rule, page)[1] == records(ROWS)[1] | {"town": None}


def test_a_term_or_a_neighbour_is_no_label():
    glossary = "<dl>" + "".join(f"<dt>{row[0]}<dd>{row[1]}" for row in ROWS)
    assert len(use(learn(glossary, want=["Rome"]), glossary)) == 4
    page = table([(a, "Rome", c, d) for a, _, c, d in ROWS], heading="")
    rule = learn(page, fields={"town": "Rome", "left": "12"})
    assert use(rule, table(OTHERS, heading=""))[0] == {"town": "Kyiv", "left": "31"}


def test_a_value_may_be_in_any_attribute_or_a_form_field():
    card = (
        "<div class=card data-sku=s{0}><img alt='A {0}'><time datetime=2024-01-0{0}>then</time>"
        "<input value=q{0}><input type=hidden value=h{0}><p class='stars n{0}'></p>"
        "<select>{1}<option selected>o{0}</select></div>"
    )
    page = "".join(card.format(n, "<option>x" * n) for n in (1, 2, 3))
    values = ["s{}", "A {}", "2024-01-0{}", "q{}", "h{}", "o{}"]
    expected = [{each: each.format(n) for each in values} for n in (1, 2, 3)]
    assert use(learn(page, fields=expected[0]), page) == expected
    assert use(learn(page, want=["s1", "s2"]), page)[2] == {"data-sku": "s3"}


def test_an_element_that_shows_no_text_keeps_its_attributes():
    page = "".join(f"<p><iframe src=/{n}>x</iframe>" for n in "abc") + "<p hidden><iframe src=/d>"
    assert use(learn(page, want=["/a"]), page) == [{"src": f"/{n}"} for n in "abc"]


def test_a_term_above_a_whole_table_is_no_label():
    rule = learn(f"<dl><dt>Zoo<dd>{table(ROWS)}</dl>", fields=FIRST)
    assert use(rule, f"<dl><dt>Farm<dd>{table(OTHERS)}</dl>") == records(OTHERS)


def shop(rows):
    card = "<li class=card><h2 class=title>{}</h2>{}</li>"
    cards = (card.format(r[0], f"<b class=price>{r[2]}</b>" if r[2] else "") for r in rows)
    return f"<nav>Home</nav><main><ul class=goods>{''.join(cards)}</ul></main>"


MANY = [(f"Thing {chr(65 + n % 26) * (1 + n // 26)}", "", f"${n}.50", "") for n in range(50)]
WAYS = {
    "record": {"fields": {"name": "Thing A", "price": "$0.50"}},
    "name": {"want": ["Thing A", "Thing B"]},
    "price": {"want": ["$0.50", "$1.50"]},
}


def without_prices(keep):
    return shop([(a, b, c if keep(n) else None, d) for n, (a, b, c, d) in enumerate(MANY)])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "page",
    [
        "<h1 class=title>Not found</h1><p class=price>Sorry",
        "<nav>Home</nav><main><h2 class=title>Not found</h2><b class=price>404</b></main>",
    ],
)
def test_an_error_page_fails(way, page):
    assert isinstance(use(learn(shop(MANY), **WAYS[way]), page), str)


def test_in_bare_markup_a_lone_long_text_fails():
    rule = learn("".join(f"<p class=item>{row[0]}" for row in ROWS), want=["Ant", "Bee"])
    assert "far longer" in use(rule, "<h1>Error</h1><p class=item>Try again later")
    assert use(rule, "<p class=item>Mouse") == texts("Mouse")


@pytest.mark.parametrize("way", ["record", "price"])
def test_a_page_where_nearly_all_prices_are_missing_fails(way):
    rule, page = learn(shop(MANY), **WAYS[way]), without_prices(lambda n: n == 7)
    assert "49 of 50 records lack" in use(rule, page)
    assert "was a price, but here" in use(rule, shop(MANY).replace("$", "Call "))


@pytest.mark.parametrize("way", WAYS)
def test_an_ordinary_page_passes(way):
    rule = learn(shop(MANY), **WAYS[way])
    long_name = [("A very much longer name than any on the first page", "", "$5", "")]
    for rows in (OTHERS, OTHERS[:1], long_name, [("1984", "", "$1,000,000", "")], MANY * 3):
        assert len(use(rule, shop(rows))) == len(rows)
    assert len(use(rule, without_prices(lambda n: n % 10))) >= 45


@pytest.mark.parametrize(
    ("order", "rows", "fault"),
    [
        ((0, 1, 3, 2), OTHERS, "price was a price, but here 2 of 2 are not, such as '31'"),
        ((0, 1, 3, 2), OTHERS[:1], "price was a price, but here it is '31'"),
        ((1, 0, 2, 3), OTHERS, "name and town seem swapped"),
        ((1, 0, 1, 2, 3), OTHERS, "in column 1 of 4"),
    ],
)
def test_columns_with_no_headings_may_not_move(order, rows, fault):
    rule = learn(table(ROWS, heading=""), fields=FIRST)
    assert fault in use(rule, table(rows, order, heading=""))
    assert use(rule, table(rows, heading="")) == records(rows)


@pytest.mark.parametrize("how", [{"fields": FIRST}, {"want": ["Rome", "Oslo"]}])
def test_headings_that_look_like_any_row_still_show_a_swap(how):
    rule, rows = learn(table(ROWS, heading="<td>{}"), **how), [("Mice", "Ulm", "$1", "2")]
    assert "seems to have moved" in use(rule, table(rows, (1, 0, 2, 3), "<td>{}"))
    assert len(use(rule, table(rows * 3, heading="<td>{}"))) == 4


def test_swapped_words_of_one_length_are_known_again_but_not_kept():
    rows = [(name + "s", *rest) for name, *rest in ROWS]
    rule = learn(table(rows, heading=""), fields=records(rows)[0])
    assert "seem swapped" in use(rule, table(rows[::-1], (1, 0, 2, 3), heading=""))
    assert "Rome" not in json.dumps(rule)


def test_what_is_hidden_is_no_record(cli):
    page = shop(ROWS).replace(
        "<li class=card><h2 class=title>Cat", "<li hidden><h2 class=title>Cat"
    )
    assert cli("select", "--want=Ant", "--extract", stdin=page).out == "Ant\nBee\nDog\n"
    assert "not on the page" in cli("select", "--want=Cat", stdin=page).err


@pytest.mark.parametrize(
    "selector",
    ["li:nth-child(2)", "li.a:nth-child(3n+0)", "ul > :nth-of-type(2n+1)", "li:not(:nth-child(4))"],
)
def test_positions_are_counted_as_the_parser_counts_them(selector):
    page = Page("<ul>" + "<li class=a>1<li>2</li><b>3</b><!-- --><li class=a>4" * 5)
    expected = [each.mem_id for each in page.match(selector)]
    assert expected and [each.mem_id for each in Reader(page).match(selector)] == expected


@pytest.mark.parametrize("pages", [1, 40])
def test_the_timeout_is_for_all_pages_together(cli, monkeypatch, pages):
    Path("r.json").write_text(json.dumps(learn(table(ROWS), fields=FIRST)))
    Path("p.html").write_text(table(ROWS * (400 // pages)))
    looks = count()
    monkeypatch.setattr(
        "agent.core.budget.time", type("Clock", (), {"monotonic": lambda: next(looks) / 1000})
    )
    done = cli("select", *["p.html"] * pages, "--using", "r.json", "--timeout", 2)
    assert (done.code, done.out) == (4, "") and "timed out after 2 s" in done.err
    assert next(looks) < 2100
