"""`select --field`, saved rules, attributes, and the warning about a rival selector."""

import json
from pathlib import Path

import pytest

from tests.scripted import perform

ITEMS = [
    ("Ant", "$1.50", "/i/1"),
    ("Bee", "$22", "/i/2"),
    ("Cat", None, "/i/3"),
    ("Dog", "$22", "/i/4"),
]
RECORDS = [dict(zip(("title", "price", "link"), each, strict=True)) for each in ITEMS]
FIELDS = ["--field", "title=Ant", "--field", "price=$1.50", "--field", "link=/i/1"]
# The page around the items, an item, and its price.
LAYOUTS = {
    "cards": (
        "<div class=list>{}</div>",
        "<div class=card><h3>{a}</h3>{p}<span class=tag>x</span></div>",
        "<span class=price>{}</span>",
    ),
    "no classes": ("<ul>{}</ul>", "<li>{a}{p}</li>", " <b>{}</b>"),
    "unnamed beside named": ("{}", "<article>{a}<p class=note>x</p>{p}</article>", "<p>{}</p>"),
    "table": ("<table><tr><th>Name<th>No.<th>Price{}</table>", "<tr><td>{a}<td>7<td>{p}", "{}"),
    "two rows": (
        "<table>{}</table>",
        "<tr class=thing><td>{a}<tr><td class=sub>by x {p}<tr class=gap>",
        "<i>{}</i>",
    ),
    "a row may be absent": ("<table>{}</table>", "<tr><td>{a}{p}", "<tr><td>{}"),
    "terms": ("<dl>{}</dl>", "<dt>{a}</dt>{p}", "<dd>{}</dd>"),
    "headings": ("<main>{}</main>", "<h2>{a}</h2><p>Some words.</p>{p}", "<p class=cost>{}</p>"),
    "labels": (
        "{}",
        "<div class=item>{a}<ul><li>Size: 4</li>{p}<li>Left: 9</li></ul></div>",
        "<li>Price: {}</li>",
    ),
    "bare text": ("<ol>{}</ol>", "<li>{a}{p}</li>", " {}"),
}


def page(layout="cards", items=ITEMS):
    around, item, priced = LAYOUTS[layout]
    body = "".join(
        item.format(a=f'<a href="{link}">{title}</a>', p=priced.format(price) if price else "")
        for title, price, link in items
    )
    return (
        f'<!doctype html><nav><a href="/i/1">Ant</a></nav>{around.format(body)}<footer>$22</footer>'
    )


def lines(done):
    assert done.code == 0, done.err
    return list(map(json.loads, done.out.splitlines()))


@pytest.mark.parametrize("example", [0, 1, 3])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_example_gives_every_record(layout, example):
    outcome = perform("select", {"input": page(layout), "fields": RECORDS[example]})
    assert outcome.details.get("records") == RECORDS, outcome.details.get("rule")


def test_a_saved_rule_applies_to_other_pages_and_fails_where_one_has_changed(cli):
    assert lines(cli("select", *FIELDS, "--save", "r.json", stdin=page())) == RECORDS
    Path("a.html").write_text(page(items=[("=1+1", None, "/a,b"), ("-5", None, "@x")]))
    Path("b.html").write_text(page(items=ITEMS[:1]))
    done = cli("select", "a.html", "b.html", "--using", "r.json", "--format", "csv")
    assert done.out == "title,price,link\n'=1+1,,\"/a,b\"\n-5,,'@x\nAnt,$1.50,/i/1\n"
    Path("gone.html").write_text(page().replace("h3>", "h4>"))
    Path("other.html").write_text("<p>Please log in.")
    pages = ["gone.html", "b.html", "other.html"]
    done = cli("select", *pages, "--using", "r.json")
    assert (done.code, done.out) == (1, "")
    assert (
        "gone.html: no record has title" in done.err and "other.html: the rule finds no" in done.err
    )
    assert json.loads(cli("select", *pages, "--using", "r.json", "--best-effort").out) == RECORDS[0]
    assert cli("select", "b.html", "absent.html", "--using", "r.json").code == 2


def test_a_rule_of_format_1_still_applies(cli):
    fields = {"link": {"path": " > h3 > a", "attribute": "href", "required": True}}
    Path("r.json").write_text(json.dumps({"format": 1, "record": ".card", "fields": fields}))
    assert lines(cli("select", "--using", "r.json", stdin=page()))[3] == {"link": "/i/4"}


def test_a_page_with_one_record_gives_a_rule_for_its_like(cli):
    def product(name):
        return f'<meta property=x content="{name}.png"><h1>{name}</h1><p><img src="/{name}">'

    fields = ["--field", "name=Ant", "--field", "card=Ant.png", "--field", "photo=/Ant"]
    Path("a.html").write_text(product("Ant"))
    Path("b.html").write_text(product("Bee"))
    done = cli("select", "a.html", "b.html", *fields)
    assert lines(done)[1] == {"name": "Bee", "card": "Bee.png", "photo": "/Bee"}


def test_a_wanted_text_may_be_an_attribute(cli):
    done = cli("select", "--want=/i/2", "--want=/i/4", "--extract", "--save", "r", stdin=page())
    assert done.out == "/i/1\n/i/2\n/i/3\n/i/4\n"
    assert lines(cli("select", "--using", "r", stdin=page()))[2] == {"href": "/i/3"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--field", "Ant"], "write NAME=TEXT"),
        (["--field", "a=Ant", "--field", "a=Bee"], "twice"),
        (["--field", "a=Ant", "--want", "Bee"], "keep one"),
        (["--field", "a=Bea"], "the nearest is 'Bee'"),
        (["--want", "Ant", "--format", "csv"], "for records"),
        (["--using", "bad.json"], "wrong selector"),
    ],
)
def test_a_mistake_gets_one_line(cli, flags, message):
    Path("bad.json").write_text('{"record": "div[", "fields": {"a": {}}}')
    done = cli("select", *flags, stdin=page())
    assert (done.code, done.out) == (2, "") and message in done.err


def test_a_whole_text_beats_a_part_of_one(cli):
    html = "<header><h2>NAME</h2></header><div class=s><h2>USE</h2><pre>GIT_USER_NAME</pre></div>"
    html += "<div class=s><h2>GIT</h2></div>"
    assert (
        cli("select", "--want=NAME", "--want=GIT", "--extract", stdin=html).out
        == "NAME\nUSE\nGIT\n"
    )


def test_heading_rows_and_missing_links_do_not_widen_the_kind(cli):
    row = "<tr><td><td><a href=x><code class=name>{}</code></a><td>words"
    html = f"<table><tr class=cap><td><td><b>A</b><td>{row.format('abc')}{row.format('ast')}"
    html += f"<tr><td><td><code class=name>aux</code><td>{row.format('azure')}</table>"
    done = cli("select", "--want=abc", "--want=azure", "--extract", stdin=html)
    assert done.out == "abc\nast\naux\nazure\n"


def test_a_rival_selector_is_named_with_a_text_that_settles_it(cli):
    html = "<h2>Intro</h2>" + "".join(f"<div class=part><h2>{n}</h2></div>" for n in "ABCD")
    assert "add --want 'Intro'" in cli("select", "--want=A", "--want=B", stdin=html).err
    for flag in ("--want=Intro", "--not=Intro"):
        assert "warning" not in cli("select", "--want=A", "--want=B", flag, stdin=html).err
