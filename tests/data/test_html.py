"""HTML is read as a browser shows it."""

import pytest

from agent.data.documents.html import html_text
from agent.machines.select.page import Page


def selected(html, selector):
    page = Page(html)
    return page.texts(page.match(selector))


IN_A_LINE = [
    ("$24<sup>95</sup>", "$24.95"),
    ("<sup>$</sup><b>24</b>\n <sup>95</sup> each", "$24.95 each"),
    ("$1,024<span style='vertical-align: super'>95</span>", "$1,024.95"),
    ("1.024<sup>95</sup> €", "1.024,95 €"),
    ("$24.<sup>95</sup>, 24<sup>,95</sup>", "$24.95, 24,95"),
    ("CHF 24<sup>95</sup>", "CHF 24.95"),
    ("$24<sup>1</sup>", "$24¹"),
    ("$24<sup><a href=#n>12</a></sup>", "$24¹²"),
    ("$24.95<sup>12</sup>", "$24.95¹²"),
    ("in 2019.<sup>12</sup>", "in 2019.¹²"),
    ("85 m<sup>2</sup> 250, 2<sup>31</sup>, 10<sup>-3</sup>", "85 m² 250, 2³¹, 10⁻³"),
    ("12<sup>m</sup>, 1<sup>st</sup>, 101<sub>2</sub>", "12ᵐ, 1st, 101₂"),
    ("<span>1</span><span>250</span>", "1  250"),
    ("<span>1</span> <span>250</span>", "1  250"),
    ("<b>2</b> 250 ml", "2  250 ml"),
    ("<s>$30</s><b>$24</b>", "$30  $24"),
    ("1&nbsp;250, 1<span> </span>250, <b>1</b>250", "1 250, 1 250, 1250"),
    ("<span>24</span><span>.95</span>", "24.95"),
    ("<b>In</b><i>voi</i>ce", "Invoice"),
    ("1<span hidden>9</span>2", "12"),
    ("Qty<input value=3><input value=250><input type=password value=x>", "Qty 3  250"),
    ("<input type=hidden value=x><input type=checkbox checked>Paid", "[x] Paid"),
    ("<select><option>1<option selected>2</select> kg", "2 kg"),
]


@pytest.mark.parametrize(("html", "text"), IN_A_LINE)
def test_a_document_and_select_read_a_line_alike(html, text):
    assert html_text(html) == text
    assert selected(f"<div>{html}</div>", "div") == [text]


@pytest.mark.parametrize(
    "html",
    [
        "<p hidden>no</p>yes",
        "<p style='color: red; DISPLAY : none !important'><b>no</b></p>yes",
        "<p style='visibility: hidden'>no<b style='visibility: visible'>yes</b></p>",
        "<script>no</script><template>no</template><noscript>no</noscript><dialog>no</dialog>yes",
        "<style>/* x */ i, p.a, #b {display: none}</style><p class=a>no<p id=b>no<p>yes",
        "<style><!-- .a > b {display: none} --></style><p class=a><b>no</b></p><b>yes</b>",
        "<style>.a.on {display: block} .a {display: none}</style><p class=a>no<p class='a on'>yes",
        "<style>.a {display: none} .on .a {display: block}</style><p class=on><b class=a>yes",
        "<style>p {display: none}</style><p>no<p style='display: block'>yes",
        "<style>p {display: none !important}</style>yes<p style='display: block'>no",
        "<style>@media print {p {display: none}}</style><p>yes",
        "<style media=print>p {display: none}</style><p>yes",
        "<style>@media (max-width: 600px) {p {display: none}}</style><p>yes",
        "<style>@media screen and (min-width: 600px) {b {display: none}}</style><b>no</b>yes",
        "<style>p::before, p:hover, p:-x, body {display: none}</style><p>yes",
        "<style>.md\\:hidden {display: none}</style><b class=md:hidden>no</b>yes",
        "<p hidden><input value=no></p>yes",
    ],
)
def test_hidden_text_is_not_there(html):
    assert html_text(html) == "yes"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<table><tr><td>1<td>250", "1 | 250"),
        ("<table><tr><td><p>Rope<p>blue<td><div>4</div>", "Rope  blue | 4"),
        ("<table><tr><td>a<td>b<td>c<tr><td colspan=2>d<td>e", "a | b | c\nd |  | e"),
        ("<table><tr><td rowspan=2>a<td>b<tr><td>c<tr><td>d<td>e", "a | b\n| c\nd | e"),
        ("<table><tr><td rowspan=0>a<td>b<tr><td>c<tbody><tr><td>d<td>e", "a | b\n| c\nd | e"),
        ("<table><tr><td colspan=0>a<td hidden>x<td>b<tr><td colspan=x>c<td>d", "a | b\nc | d"),
        ("<table><tfoot><tr><td>z</tfoot><caption>t</caption><tr><td>a", "t\na\nz"),
        ("<table><tr><td>a<td><table><tr><td>1</table></table>", "a | 1"),
        ("<table><tr><td>m<td><table><tr><td>a<td>1<tr><td>b<td>2", "m\na | 1\nb | 2"),
        ("<table><tr><td><h1>Bill</h1><p>Paid", "Bill\nPaid"),
        ("x<pre>a   1\n\n  <b>b</b> 2</pre>y", "x\na   1\n\n  b 2\ny"),
        ("<div style='display: flex'><b>Total</b><div>4</div></div>", "Total 4"),
        ("a<br>b<textarea>c\nd</textarea>", "a\nb\nc\nd"),
    ],
)
def test_lines_and_cells(html, text):
    assert html_text(html) == text


def test_select_parts_the_numbers_of_a_row():
    assert selected("<table><tr><td>Rope<td>1<td>250", "tr") == ["Rope 1  250"]


@pytest.mark.parametrize(
    "page",
    [
        lambda n: "<table>" + "<tr><td colspan=99999999999 rowspan=99999>x" * n,
        lambda n: "<table><tr>" + "<td rowspan=0>x" * n + "<tr><td>x" * n,
        lambda n: "".join(f"<style>#a{i}, .b [c{i}] {{display:none}}</style>x" for i in range(n)),
        lambda n: "<b>" * n + "x",
        lambda n: "$1" + "<sup>11</sup>x" * n,
    ],
)
def test_work_and_text_grow_with_the_page(page):
    steps = {200: [], 2000: []}
    for size, taken in steps.items():
        text = html_text(html := page(size), lambda taken=taken: taken.append(1))
        assert text.count("x") == html.count("x") and len(text) < 6 * len(html)
    assert len(steps[2000]) <= 12 * len(steps[200])


def test_tables_may_nest_deeply():
    assert html_text("<table><tr><td>x<td>" * 400).count("x") == 400
