import json
import random
from pathlib import Path

import pytest

from agent.machines.select.graph import build_gate
from agent.machines.select.nodes import Functions
from agent.machines.select.state import Search
from benchmarks import shop
from tests.scripted import agentsm, call, perform

NAMES = ["Ant", "Bee", "Cat", "Dog", "Eel"]
CARDS = shop.page("cards", 5)
TITLES = [shop.title(n) for n in range(1, 6)]
WANT = ["--want", TITLES[0], "--want", TITLES[1]]


def each(template, names=NAMES):
    return "".join(template.format(name, n=n) for n, name in enumerate(names, 101))


def found(html, want=("Ant", "Bee"), exclude=()):
    outcome = perform("select", {"input": f"<!doctype html>{html}", "want": want, "not": exclude})
    assert outcome.status == "success"
    return outcome.result, outcome.details["texts"]


@pytest.mark.parametrize(
    ("html", "selector"),
    [
        (
            each('<div class="card post-{n}"><h2 class="mt-4 css-1x9ab3 title">{}</h2></div>'),
            ".title",
        ),
        (
            each('<article class="story"><h2>{}</h2><p>Text</p></article>') + "<h2>More</h2>",
            ".story h2",
        ),
        (f'<ul id="pets">{each("<li>{}")}</ul><ul><li>Other</ul>', "#pets li"),
        (each('<b class="Card_name__a1B2c">{}</b><b>x</b>'), '[class*="Card_name__"]'),
        (each('<p><i itemprop="name">{}</i><i>x</i></p>'), '[itemprop="name"]'),
        (f'<table class="zoo">{each("<tr><td>{n}<td>{}<td>x")}</table>', ".zoo td:nth-child(2)"),
        (f"<main>{each('<h3>{}</h3>')}</main><aside><h3>Ad</h3></aside>", "main h3"),
    ],
)
def test_selectors_are_short_and_rest_on_meaningful_names(html, selector):
    assert found(html) == (selector, NAMES)
    assert found(html, ["Cat"])[1] == NAMES


@pytest.mark.parametrize(
    "html",
    [
        # The same texts in a menu, a table of contents and the title.
        f"<title>Ant</title><nav>{each('<a>{}</a>', [*NAMES, 'Home'])}</nav>{each('<h2>{}</h2>')}",
        f"<p>{each('<a href=#x>{}</a>', [*NAMES, 'Top'])}</p>{each('<h2>{}</h2>')}",
        # The examples share a class that says how they differ from the rest.
        each('<li class="pet featured">{}', NAMES[:2]) + each("<li class=pet>{}", NAMES[2:]),
        # Both examples are in the first of two groups.
        f"<section id=a>{each('<p class=pet>{}', NAMES[:3])}</section>"
        f"<section id=b>{each('<p class=pet>{}', NAMES[3:])}</section>",
        # Only some are bold, or linked.
        f"<ul>{each('<li><b>{}</b>', NAMES[:3])}{each('<li>{}', NAMES[3:])}</ul>",
        "<table>" + each("<tr><td><a>{}</a><td>x", NAMES[:3]) + each("<tr><td>{}<td>x", NAMES[3:]),
        # Another table has the same columns under other headings.
        f"<table class=t><tr><th>Pet<th>Age{each('<tr><td>{}<td>1')}</table>"
        "<table class=t><tr><th>Town<th>Size<tr><td>Rome<td>2</table>",
        each("<div><span>{n}</span><span>{}</span></div>"),
        each('<div class="a:b 9x"><o:p class="w-1/2">{}</o:p></div>'),
        each("<h2>{}<script>var x</script></h2>") + "<noscript><h2>Hidden</h2></noscript>",
        each("<h2>{}</h2>") + "<template><h2>Later</h2></template>",
    ],
)
def test_the_others_of_the_kind_match_and_nothing_else(html):
    assert found(html)[1] == NAMES


@pytest.mark.parametrize(
    ("advert", "left"),
    [
        ('<li class="pet sponsored"><a>{}</a>', NAMES),
        ('<li class="pet"><a>{}</a> <i class="badge">Ad</i>', NAMES),
        ('<li class="pet"><a>{}</a>', ["Ant", "Bee", "Sell", "Cat", "Dog", "Eel"]),
    ],
)
def test_not_leaves_out_an_element_and_its_like(advert, left):
    pet = '<li class="pet"><a>{}</a>'
    html = f"<ul>{each(pet, NAMES[:2])}{each(advert, ['Buy', 'Sell'])}{each(pet, NAMES[2:])}</ul>"
    assert found(html, exclude=["Buy"])[1] == left


def test_texts_match_across_white_space_entities_and_tags():
    html = "<ul><li>Tom&nbsp;&amp;\n <b>Je</b>rry<li>Cafe\u0301<br>au&shy;lait<li>Third</ul>"
    for want in (["Tom & Jerry", "Café aulait"], ["Tom &amp; Jerry"]):
        assert found(html, want)[1] == ["Tom & Jerry", "Cafe\u0301 au\xadlait", "Third"]


@pytest.mark.parametrize(
    ("declared", "codec", "text"),
    [
        ("iso-8859-1", "cp1252", "Café €5"),
        ("euc-kr", "cp949", "똠방각하"),
        ("shift_jis", "cp932", "①番"),
        ("", "utf-16", "Café"),
        ("", "utf-8-sig", "Café"),
    ],
)
def test_a_page_is_decoded_as_a_browser_would(cli, declared, codec, text):
    Path("p.html").write_bytes(f"<meta charset='{declared}'><li>a<li>b<li>{text}".encode(codec))
    assert cli("select", "p.html", "--want", "a", "--extract").out == f"a\nb\n{text}\n"


def test_a_text_that_does_not_fit_the_charset_is_refused(cli):
    Path("p.html").write_bytes(b"<meta charset=utf-8><li>a<li>b<li>Caf\xe9")
    done = cli("select", "p.html", "--want", "a", "--extract")
    assert (done.code, done.out) == (2, "") and "charset" in done.err


def test_the_command_prints_the_selector_the_texts_or_both(cli):
    page = CARDS.decode()
    assert cli("select", "-", *WANT, stdin=page).out == ".title a\n"
    assert cli("select", *WANT, "--extract", stdin=page).out.splitlines() == TITLES
    printed = json.loads(cli("select", "-", *WANT, "--json", stdin=page).out)
    assert (printed["result"], printed["selector"]) == (".title a", ".title a")
    assert (printed["texts"], printed["model"], printed["evidence"]) == (TITLES, None, "examples")


def test_the_default_path_loads_no_model_and_no_graph():
    done = agentsm("select", *WANT, input=CARDS.decode(), env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0
    assert "langgraph" not in done.stderr and "openai" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--want", "Chiar 1"], "not on the page; the nearest is 'Chair 1'. If a script adds it"),
        (["--want", "Chai"], "not on the page"),
        ([*WANT, "--not", "Sofa"], "'Sofa' is not on the page"),
        ([*WANT, "--not", TITLES[0]], "both wanted and excluded"),
        (["--want", " "], "is empty"),
        ([], "add --want"),
    ],
)
def test_bad_texts_get_one_line(cli, arguments, message):
    done = cli("select", "-", *arguments, stdin=CARDS.decode())
    assert (done.code, done.out) == (2, "")
    assert message in done.err and done.err.count("\n") == 1


@pytest.mark.parametrize("depth", [600, 1_000_000])
def test_a_page_nested_past_what_browsers_keep_is_refused(cli, depth):
    assert "nests over 512" in cli("select", "--want", "x", stdin="<div>" * depth + "x").err


@pytest.mark.parametrize(
    ("want", "warning"),
    [
        (["Chair", "Kettle"], "only a part of its element"),
        ([TITLES[0], "$2"], "2 different kinds"),
        (["Offers"], "matches only the examples"),
    ],
)
def test_a_doubtful_reading_is_said(cli, want, warning):
    done = cli("select", "-q", *(f"--want={text}" for text in want), stdin=CARDS.decode())
    assert done.code == 0 and warning in done.err


def walk(search, *calls):
    gate, state, text = build_gate(Functions(search)), "INIT", ""
    for name, *arguments in calls:
        move = gate.call(state, name, arguments)
        state, text = move.state, move.text
    return state, text


def test_result_returns_only_the_selector_that_was_validated():
    search = Search(CARDS, TITLES[:2], [])
    validated = [("select", ".title"), ("validate",)]
    assert walk(search, *validated, ("focus", "$3"), ("result",)) == ("DONE", ".title")
    assert walk(search, *validated, ("select", "p"), ("result",))[0] == "SELECTED_NON_EMPTY"
    assert walk(search, *validated, ("select", "blink"), ("result",))[0] == "INIT"
    assert walk(search, *validated, ("result", "p"))[0] == "VALIDATED"


@pytest.mark.parametrize(
    ("selector", "fault"),
    [
        ("*", "another kind"),
        ("a", "another kind"),
        (".title, .price", "another kind"),
        (".product", "misses"),
        (".product:nth-child(-n+2) h2", "only the examples"),
        (":lexbor-contains(Chair)", "Do not use"),
        ("h2[class", "not a CSS selector"),
    ],
)
def test_a_wrong_selector_does_not_pass(selector, fault):
    search = Search(CARDS, TITLES[:2], [])
    state, text = walk(search, ("select", selector))
    if state != "INIT":
        state, text = walk(search, ("select", selector), ("validate",))
    assert state == "INIT" and fault in text


def test_every_cell_is_not_a_column():
    search = Search(shop.page("table", 5), TITLES[:2], [])
    assert "another kind" in walk(search, ("select", "td"), ("validate",))[1]


def test_focus_shows_at_most_3000_characters_around_the_text():
    search = Search(shop.page("cards", 500), TITLES[:2], [])
    shown = walk(search, ("focus", shop.title(250)))[1]
    assert len(shown) == 3000 and 1000 < shown.index(shop.title(250)) < 2000


def test_with_agent_the_model_goes_through_the_gates(cli, server):
    tries = [call("result"), call("select", selector="a"), call("validate")]
    server.set(call=[*tries, call("select", selector="h2"), call("validate"), call("result")])
    done = cli("select", *WANT, "--agent", stdin=CARDS.decode())
    assert (done.code, done.out, len(server.bodies)) == (0, "h2\n", 6)
    server.set(call=tries)
    done = cli("select", *WANT, "--agent", "--max", 4, "--extract", stdin=CARDS.decode())
    assert (done.code, done.out) == (1, "")


def test_the_model_is_asked_when_code_fails(cli, server):
    names = [f"item {n}" for n in range(40)]
    html = f"<ul>{each('<li>{}', names)}</ul>"
    server.set(
        call=[call("select", selector="li:nth-child(odd)"), call("validate"), call("result")]
    )
    arguments = ["--want=item 0", "--want=item 2", *(f"--not={name}" for name in names[1::2])]
    done = cli("select", *arguments, stdin=html)
    assert (done.code, done.out) == (0, "li:nth-child(odd)\n")


@pytest.mark.parametrize("seed", range(60))
def test_on_a_random_page_the_derived_selector_matches_the_examples(seed):
    rng, texts = random.Random(seed), []

    def element(depth):
        tag = rng.choice(["div", "span", "ul", "li", "table", "td", "h2", "a", "nav", "x-y", "svg"])
        name = rng.choice(["", "a", "a b", "odd", "1", "-", "é", "a.b", "x,y", "'", "m-1", "-2"])
        if depth and rng.random() < 0.8:
            inner = "".join(element(depth - 1) for _ in range(rng.randint(1, 3)))
        else:
            texts.append(inner := f" <{len(texts)}> ")
        return f'<{tag} {rng.choice(["class", "id"])}="{name}">{inner}</{tag}>'

    html = "".join(element(4) for _ in range(3))
    want = rng.sample(texts, rng.randint(1, 3))
    matched = " ".join(found(html, want)[1])
    assert all(text.strip() in matched for text in want)
