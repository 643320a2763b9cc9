"""Each kind of file is read into a Document, or refused by name."""

import gzip
import re
import subprocess
import textwrap
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage
from io import BytesIO
from itertools import pairwise
from random import Random

import pytest
from openpyxl import Workbook

from agent.core.errors import BudgetError, UsageError
from agent.data.documents.reading import read_document
from agent.data.sources import Source, source_of_text
from tests.documents import (
    LOGO,
    SCAN,
    at,
    docx,
    mail,
    mbox,
    ole,
    pdf,
    picture,
    properties,
    stream,
    zipped,
)

INVOICE = pdf(at(72, 700, "Invoice 1042"), at(72, 700, "Total") + at(400, 700, "12.50"))
LEFT = "the tenant shall pay the rent on the first day of each month and shall keep the rooms clean"
LEFT += " and in good repair for as long as this lease may last"
RIGHT = "the landlord shall give notice in writing before any visit and shall return the deposit"
RIGHT += " within thirty days of the end of the lease"
EVENT = b"""BEGIN:VCALENDAR\r
BEGIN:VTIMEZONE\r
DTSTART:16010101T030000\r
END:VTIMEZONE\r
BEGIN:VEVENT\r
SUMMARY:Dentist\\, Dr. Mu\r
 ller\r
DTSTART;TZID="Europe/Berlin":20250303T093000\r
END:VEVENT\r
END:VCALENDAR\r
"""


def read(data, name="stdin", encoding=None, tick=lambda: None):
    return read_document(Source(name, data, given_encoding=encoding), tick)


def lines(data, name="stdin"):
    return [*filter(None, read(data, name).text.split("\n"))]


def page_of(document, text):
    return document.page_at(document.text.index(text))


def refusal(data, name="doc", **options):
    with pytest.raises(UsageError) as error:
        read(data, name, **options)
    assert "\n" not in str(error.value)
    return str(error.value)


def column(x, top, texts):
    return [at(x, top - 12 * n, text) for n, text in enumerate(texts)]


def test_a_pdf_keeps_its_pages_and_a_label_keeps_its_value():
    document = read(INVOICE)
    assert document.text == "Invoice 1042\n\nTotal | 12.50"
    assert [page_of(document, each) for each in ("1042", "12.50")] == ["1", "2"]


@pytest.mark.parametrize("is_drawn_across", [False, True])
def test_columns_are_read_one_after_the_other(is_drawn_across):
    left, right = textwrap.wrap(LEFT, 40)[:4], textwrap.wrap(RIGHT, 40)[:4]
    columns = column(72, 660, left), column(320, 660, right)
    drawn = zip(*columns, strict=True) if is_drawn_across else columns
    title = at(200, 700, "The terms of the lease", 16)
    total = at(72, 560, "Rent") + at(320, 560, "900")
    page = title + "".join(map("".join, drawn)) + total
    assert lines(pdf(page)) == ["The terms of the lease", *left, *right, "Rent | 900"]


def test_labels_that_are_drawn_before_their_values_are_no_column():
    labels = [
        "Name of the account holder:",
        "Name of the paying bank:",
        "Date of the last payment:",
    ]
    values = ["Ann Marie Lee of Leeds", "First Bank of the North", "the third day of March"]
    page = "".join(column(72, 700, labels) + column(300, 700, values))
    assert lines(pdf(page)) == [f"{a} | {b}" for a, b in zip(labels, values, strict=True)]


@pytest.mark.parametrize("drop", [0, 6, 12])
def test_a_row_is_one_line_however_its_cells_wrap(drop):
    def row(y, *cells):
        return "".join(at(x, y, cell) for x, cell in zip((240, 290, 350), cells, strict=True))

    page = at(72, 700, "Item") + row(700, "Qty", "Debit", "Credit")
    page += "".join(column(72, 682, ["Consulting on the move of the", "billing system"]))
    page += row(682 - drop, "1", "250", "") + at(72, 652, "Refund") + row(652, "2", "", "1 250")
    assert lines(pdf(page)) == [
        "Item | Qty | Debit | Credit",
        "Consulting on the move of the billing system | 1 | 250",
        "Refund | 2 |  | 1 250",
    ]


def boxes(rows, *, as_lines):
    """A ruled table. Each cell is centred in height, and a heading in width too."""
    page, top, edges = "", 700, (72, 200, 300, 400)
    for number, row in enumerate(rows):
        height = 12 * max(len(cell.split("\n")) for cell in row) + 6
        for (left, right), cell in zip(pairwise(edges), row, strict=True):
            texts, width, bottom = cell.split("\n"), right - left, top - height
            y = top - height / 2 + 6 * len(texts) - 9
            page += "".join(column(left + (3 if number else 40), y, texts))
            if as_lines:
                page += "".join(f"{x} {bottom} .5 {height} re f " for x in (left, right))
                page += "".join(f"{left} {at} {width} .5 re f " for at in (top, bottom))
            else:
                page += f"{left} {bottom} {width} {height} re S "
        top -= height
    return pdf(page)


@pytest.mark.parametrize("as_lines", [False, True])
def test_a_ruled_table_is_read_by_its_lines(as_lines):
    rows = [["Text", "Debit", "Credit"], ["Rent for the flat in\nthe old town for\nMay", "900", ""]]
    assert lines(boxes([*rows, ["Salary", "", "2500"]], as_lines=as_lines)) == [
        "Text | Debit | Credit",
        "Rent for the flat in the old town for May | 900",
        "Salary |  | 2500",
    ]


def test_rows_that_share_a_box_stay_rows():
    data = boxes([["Item", "Qty", "Sum"], ["Ink\nPen", "1\n2", "3.00\n4.00"]], as_lines=True)
    assert lines(data)[1:] == ["Ink | 1 | 3.00", "Pen | 2 | 4.00"]


def test_digits_that_only_stand_close_are_not_one_number():
    close = at(72, 700, "1") + at(80.5, 700, "250")
    cents = at(72, 680, "$24", 20) + at(105.5, 687, "95")
    power = at(72, 660, "10") + at(83.2, 664, "3", 7)
    assert lines(pdf(close + cents + power)) == ["1  250", "$24.95", "10³"]


def test_a_pdf_is_read_as_it_shows():
    hidden = f"q 3 Tr {at(72, 680, 'unseen')} Q q 1 g {at(72, 660, 'white')} Q {at(700, 9, 'off')}"
    banner = f"60 630 200 20 re f q 1 g {at(72, 636, 'PAID')} Q "
    turned = "BT /Plain 10 Tf 0 1 -1 0 30 300 Tm (Form 7 of 9) Tj ET"
    page = LOGO + at(72, 700, "Of\1ce of the firm", font="Odd") + hidden + banner + turned
    assert lines(pdf(page, "")) == ["Office of the firm", "PAID", "Form 7 of 9"]


def test_the_values_of_a_form_stand_beside_their_labels():
    fields = [
        "<< /Subtype /Widget /FT /Tx /T (a) /V (Ann Lee) /Rect [130 690 300 726] >>",
        "<< /Subtype /Widget /FT /Btn /T (b) /V /Yes /AS /Yes /Rect [130 658 140 668] "
        "/AP << /N << /Yes 6 0 R >> >> >>",
        "<< /Subtype /FreeText /Contents (12.50) /Rect [130 615 200 630] >>",
        stream(""),
    ]
    page = at(72, 700, "Name") + at(72, 660, "Paid") + at(72, 620, "Total")
    form, shown = "/AcroForm << /Fields [3 0 R 4 0 R] >>", "/Annots [3 0 R 4 0 R 5 0 R]"
    data = pdf(page, catalog=form, page=shown, extra=fields)
    assert lines(data) == ["Name | Ann Lee", "Paid | [x]", "Total | 12.50"]


def test_a_file_inside_a_pdf_is_read():
    files = "/Names << /EmbeddedFiles << /Names [(a) << /F (hours.csv) /EF << /F 3 0 R >> >>] >> >>"
    document = read(pdf(at(72, 700, "Invoice"), catalog=files, extra=[stream("Ann,7.5")]))
    assert page_of(document, "Ann,7.5") == "hours.csv"


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (SCAN, "is a scan"),
        (SCAN + at(400, 20, "Scanned with a phone, page 2 of 2, on 3 March 2025"), "is a scan"),
        ("q 300 0 0 400 99 99 cm /Picture Do Q " + at(72, 700, "My receipt"), "is a scan"),
        ("72 700 m " + "80 705 l 75 700 l " * 99 + "f", "is a scan"),
        (at(72, 700, "Total \2\3", font="Odd"), "has letters whose font"),
        (at(72, 700, "The sum that is due is \00245.00", font="Odd"), "has letters whose font"),
        (at(72, 700, "The sum that is due is \2\3.\2", font="Odd"), "has letters whose font"),
    ],
)
def test_one_page_that_cannot_be_read_fails_the_pdf(second, cause):
    assert refusal(pdf(at(72, 700, "Invoice"), second)).startswith(f"page 2 of doc {cause}")


def test_a_stray_symbol_costs_only_its_word():
    page = at(72, 700, "\2 Acme sold \0035 pens to M\2ller for 12.50 in all", font="Odd")
    assert lines(pdf(page)) == ["\ufffd Acme sold \ufffd pens to \ufffd for 12.50 in all"]


def test_the_text_layer_of_a_scan_is_read():
    texts = textwrap.wrap(LEFT, 60)
    assert lines(pdf(f"{SCAN} 3 Tr {''.join(column(72, 600, texts))}")) == texts


def test_a_locked_or_damaged_pdf_gets_one_line():
    key = "<" + "ab" * 32 + ">"
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /O {key} /U {key} /P -4 >> /ID [{key} {key}]"
    assert "needs a password" in refusal(pdf(at(72, 700, "x"), trailer=lock))
    assert "is damaged" in refusal(INVOICE[:60]) and "is damaged" in refusal(b"Hi", "a.pdf")


def test_pdfs_are_read_in_several_threads():
    with ThreadPoolExecutor(3) as pool:
        texts = pool.map(lambda n: read(pdf(at(72, 700, f"Invoice {n}"))).text, range(3))
    assert [*texts] == [f"Invoice {n}" for n in range(3)]


def test_a_reader_is_stopped_when_time_is_up(monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(
        "subprocess.Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[0]
    )

    def tick():
        if started:
            raise BudgetError("timed out")

    with pytest.raises(BudgetError):
        read(pdf(*["".join(column(72, 700, [LEFT] * 50))] * 200), tick=tick)
    assert started[0].returncode < 0


def run(text):
    return f"<r><t>{text}</t></r>"


def paragraph(*runs):
    return f"<p>{''.join(each if '<' in each else run(each) for each in runs)}</p>"


def test_a_word_file_is_read_as_it_shows():
    def row(*cells, about=""):
        return f"<tr>{about}{''.join(f'<tc>{cell}</tc>' for cell in cells)}</tr>"

    box = f"<txbxContent>{paragraph('Order 1042')}</txbxContent>"
    body = [
        paragraph("Total ", "<del><r><delText>9</delText></r></del>", f"<ins>{run('12')}</ins>"),
        paragraph("1", "<r><tab/></r>", "250", "<r><rPr><vanish/></rPr><t>unseen</t></r>"),
        paragraph("$24", '<r><rPr><vertAlign val="superscript"/></rPr><t>95</t></r>'),
        paragraph(f"<r><Choice>{box}</Choice><Fallback>{box}</Fallback></r>"),
        paragraph("<r><instrText>PAGE</instrText></r>", f"<moveFrom>{run('moved')}</moveFrom>"),
        "<tbl>",
        row(paragraph("Blue") + paragraph("ink"), paragraph(), paragraph("1") + paragraph("250")),
        row(paragraph("Gone"), paragraph("7"), about="<trPr><del/></trPr>"),
        "</tbl>",
    ]
    parts = {"header": "Acme Ltd", "footnotes": "With tax", "footer": "VAT 77"}
    data = docx("".join(body), **{kind: paragraph(text) for kind, text in parts.items()})
    assert lines(data) == [
        *("Acme Ltd", "Total 12", "1 | 250", "$24.95", "Order 1042"),
        *("Blue ink |  | 1  250", "With tax", "VAT 77"),
    ]


def test_a_word_file_follows_its_styles_and_merged_cells():
    def styled(name, text):
        return f'<r><rPr><rStyle val="{name}"/></rPr><t>{text}</t></r>'

    styles = (
        '<style styleId="Up"><rPr><vertAlign val="superscript"/></rPr></style>'
        '<style styleId="Cents"><basedOn val="Up"/></style>'
        '<style styleId="Note"><rPr><vanish/></rPr></style>'
    )
    wide = f'<tc><tcPr><gridSpan val="2"/></tcPr>{paragraph("Fee")}</tc>'
    body = [
        paragraph("1.299", styled("Cents", "95"), " €", styled("Note", "cost 11")),
        paragraph('<pPr><pStyle val="Note"/></pPr>', "unseen"),
        paragraph("In 2025", styled("Up", "12"), " it fell"),
        f"<tbl><tr>{wide}<tc>{paragraph('5')}</tc></tr></tbl>",
    ]
    assert lines(docx("".join(body), styles=styles)) == [
        *("1.299,95 €", "In 2025¹² it fell", "Fee |  | 5")
    ]


def workbook(*cells):
    """One row. Each cell is its value and its format."""
    sheet = (book := Workbook()).active
    for number, (value, form) in enumerate(cells, 1):
        sheet.cell(1, number, value).number_format = form
    book.save(file := BytesIO())
    return file.getvalue()


def test_a_workbook_keeps_its_errors_percentages_and_zeros():
    data = workbook(("Zoë & Co", "@"), ("#DIV/0!", "0"), (0.07, "0%"), (2134, "00000"), (3, "0"))
    assert lines(data) == ["Zoë & Co | #DIV/0! | 7% | 02134 | 3"]


def test_a_formula_that_was_never_calculated_is_no_empty_cell():
    assert "no saved result, in 'Sheet' B1" in refusal(workbook((2, "0"), ("=A1*2", "0")))


def test_markdown_that_starts_with_a_tag_keeps_its_lines():
    assert lines(b"<p>Shop</p>\nInk 1\n250 pens", "a.md")[1:] == ["Ink 1", "250 pens"]


@pytest.mark.parametrize("about", ['style="float: right"', "class=right"])
def test_a_floating_number_is_no_part_of_the_one_before_it(about):
    page = f"<html><style>.right {{float: right}}</style><p>Room 1<span {about}>250</span>"
    assert lines(page.encode()) == ["Room 1  250"]


def test_a_word_file_may_have_a_logo_but_no_scan():
    def with_picture(inches):
        size = f'<extent cx="{inches * 914_400}" cy="{inches * 914_400}"/>'
        drawing = (
            f"<r><inline>{size}<graphic><graphicData><pic/></graphicData></graphic></inline></r>"
        )
        return docx(paragraph("Receipt", drawing))

    assert lines(with_picture(2)) == ["Receipt"] and "has a scan" in refusal(with_picture(6))


@pytest.mark.parametrize("subtype", ["plain", "html"])
@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_mail_is_decoded(subtype, cte, end):
    text = "Müller & Co " * 9 + "paid"
    body = f"<p>{text}</p><script>hidden</script>" if subtype == "html" else text
    data = mail(body, subject="Café", subtype=subtype, charset="iso-8859-1", cte=cte)
    data = data.replace(b"printable\n", b"printable \n").replace(b"\n", end)
    assert lines(data) == ["From: ann@example.com", "Subject: Café", text]


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("ks_c_5601-1987", "cp949", "똠방각하 영수증"),
        ("iso-8859-1", "cp1252", "€5 für “Tee”"),
        ("gb2312", "gbk", "朱镕基"),
        ("iso-2022-jp", "iso2022_jp", "領収書"),
        ("us-ascii", "utf-8", "Zoë"),
    ],
)
def test_a_charset_means_what_it_does_to_a_browser(label, codec, text):
    word = "".join(f"={byte:02X}" for byte in text.encode(codec))
    head = f"From: a@\nSubject: =?{label}?q?{word}?=\nContent-Type: text/plain; charset={label}\n\n"
    assert lines(head.encode() + text.encode(codec)) == ["From: a@", f"Subject: {text}", text]


def test_no_byte_is_replaced_in_silence():
    head = b"Content-Type: text/plain; charset=%s\n\n"
    assert "is not all in utf-8" in refusal(head % b"utf-8" + "Müller ".encode() + b"\xff")
    assert "is not all in utf-8" in refusal("<html><meta charset=utf-8>é".encode() + b"\xff")
    assert "is not all in x-none" in refusal(head % b"x-none" + b"M\xfcller")
    for start in (b"", b"<html>", head % b"iso-8859-1"):
        assert read(start + "Łódź".encode("cp1250"), encoding="cp1250").text == "Łódź"


@pytest.mark.parametrize(
    "text",
    [
        "Müller paid €12.50 at the café.\n\nThanks\n",
        "<html><meta charset=utf-8>\n<p>Müller paid €12.50\nat the café.</p>",
        "Subject: Für das Café\nContent-Type: text/plain; charset=utf-8\n\nMüller paid €12.50\n",
        mbox(*[b"Subject: a\n\nM%sller paid 12.50\n" % "ü".encode()] * 2).decode(),
    ],
)
def test_any_encoding_and_line_ending_gives_the_same_document(text):
    clean = read_document(source_of_text(text))
    assert "Müller paid" in clean.text and read(gzip.compress(text.encode())) == clean
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"):
        for end in ("\n", "\r\n", "\r"):
            assert read(text.replace("\n", end).encode(encoding)) == clean, (encoding, end)


def test_a_memo_that_starts_like_a_mail_loses_nothing():
    assert lines(b"From: Ann\nTotal: 12\n\nThanks") == ["From: Ann", "Total: 12", "Thanks"]


def test_attachments_are_read_and_have_their_own_pages():
    (book := Workbook()).active.append(["Ink", 0.1 + 0.2, 3])
    book.save(sheet := BytesIO())
    forwarded = mail("Old", ("invoice.pdf", "application/octet-stream", INVOICE))
    attached = [
        ("old.eml", "application/octet-stream", forwarded),
        ("März.docx", "application/msword", docx(paragraph("Lease"))),
        ("hours.csv", "application/vnd.ms-excel", "Zoë;7".encode("cp1252")),
        ("items.xlsx", "application/zip", sheet.getvalue()),
        ("visit.ics", "text/calendar", EVENT),
        ("smime.p7s", "application/pkcs7-signature", b"\0"),
    ]
    document = read(mail("See these.", *attached))
    event = "Event: Dentist, Dr. Muller\nStart: 2025-03-03 09:30:00 (Europe/Berlin)"
    found = "See these", "Total | 12.50", "Lease", "Zoë;7", "Ink | 0.3 | 3", event
    assert [page_of(document, each) for each in found] == [
        *(None, "old.eml, invoice.pdf 2", "März.docx", "hours.csv"),
        *("items.xlsx Sheet", "visit.ics"),
    ]
    assert "1601" not in document.text


def test_one_version_of_a_body_is_read_with_all_that_is_beside_it():
    (message := EmailMessage()).set_content("Total 12")
    message.add_alternative("<p>Total <b>12</b> EUR", subtype="html")
    message.add_alternative(EVENT.decode(), subtype="calendar")
    (inner := EmailMessage()).set_content("Forwarded words")
    message.add_attachment(inner)
    text = read(message.as_bytes()).text
    assert text.count("Total 12") == 1 and "12 EUR" in text
    assert "Dentist" in text and "Forwarded words" in text


@pytest.mark.parametrize(
    ("attached", "message"),
    [
        (("bill.pdf", "application/pdf", pdf(SCAN)), "page 1 of bill.pdf in doc is a scan"),
        (("bill.pdf", "application/pdf", b""), "bill.pdf in doc is damaged"),
        (("bill.png", "image/png", picture()), "bill.png in doc is a picture"),
        (("shown.png", "image/png", picture(900, 1600)), "shown.png in doc is a picture"),
        (("a.zip", "application/zip", zipped({"a": "b"})), "a.zip in doc is a zip"),
        (("a.doc", "application/msword", ole({"WordDocument": b"x"})), "a.doc in doc is in an old"),
        (("winmail.dat", "application/ms-tnef", b"x\x9f>\0"), "winmail.dat in doc is of a kind"),
    ],
)
def test_an_attachment_that_cannot_be_read_is_named(attached, message):
    data = mail('<p>Here<img src="cid:shown.png">', attached, subtype="html")
    assert refusal(data).startswith(message)


def test_a_logo_in_a_mail_is_no_attachment():
    data = mail('<p>Total 12<img src="cid:logo">', ("logo", "image/png", picture()), subtype="html")
    assert lines(data)[-1] == "Total 12"
    assert "logo in doc is a picture" in refusal(data.replace(b"Total 12", b""))


def test_a_mail_that_is_cut_off_is_refused():
    assert "is cut off" in refusal(mail("Hi", ("a.txt", "text/plain", b"Total 12" * 99))[:-200])


def test_every_mail_of_an_mbox_is_read():
    body = "Order {}.\n\nFrom March 2025 on\nTotal: 5\n>From me"
    document = read(mbox(*(mail(body.format(n)) for n in range(30))))
    assert [page_of(document, f"Order {n}.") for n in range(30)] == [
        f"mail {n + 1}" for n in range(30)
    ]
    assert document.text.count("From March 2025 on\nTotal: 5\nFrom me") == 30


def outlook(*attached):
    values = {0x37: "Café", 0xC1A: "Ann", 0xC1F: "ann@example.com", 0x3FDE: 1250}
    values[0x1013] = '<p>Łódź<img src="cid:logo">'.encode("cp1250")
    return ole(properties(values, recip=[{0x3001: "Bob", 0xC15: 1}], attach=attached))


def test_outlook_mail_is_read_with_its_attachments():
    logo = {0x3707: "logo.png", 0x3712: "logo", 0x3701: picture()}
    forwarded = {0x3001: "Old", 0x3701: properties({0x1000: "Forwarded words"}, 24)}
    document = read(outlook(logo, forwarded, {0x3707: "invoice.pdf", 0x3701: INVOICE}))
    assert document.text.startswith("From: Ann <ann@example.com>\nTo: Bob\nSubject: Café\n\nŁódź")
    assert [page_of(document, each) for each in ("words", "12.50")] == ["Old", "invoice.pdf 2"]
    assert refusal(outlook(logo | {0x3712: "other"})).startswith("logo.png in doc is a picture")
    assert "a.pdf in doc is only a link" in refusal(outlook({0x3707: "a.pdf"}))


def forwarded_often():
    return b"Content-Type: message/rfc822\n\n" * 99 + mail()


def deep_mail():
    return b"".join(
        b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(999)
    )


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: b"1 " * (17 << 20), "larger than 32 MiB"),
        (lambda: b"12 " * (2 << 20), "over 2,000,000 characters"),
        (lambda: b"<html>" + b"<p>1" * (31 << 18), "over 8 MiB of HTML"),
        (lambda: gzip.compress(bytes(33 << 20), 1), "32 MiB when unzipped"),
        (lambda: docx(" " * (33 << 20)), "32 MiB when unzipped"),
        (lambda: docx("<tbl>" * 9999 + "</tbl>" * 9999), "too deep"),
        (lambda: pdf(*[""] * 2001), "over 2,000 pages"),
        (lambda: ("a" + "\u0301\u0316" * 99_999).encode(), "200 accents"),
        (lambda: mbox(*[b"To: a\n"] * 10_001), "over 10,000 mails"),
        (forwarded_often, "over 10 deep"),
        (deep_mail, "over 20 deep"),
    ],
)
def test_what_is_past_a_limit_is_refused_with_that_limit(make, limit):
    assert limit in refusal(make())


@pytest.mark.parametrize("kind", ["mail", "msg", "docx"])
def test_a_damaged_file_is_read_or_gets_one_line(kind):
    message = mail("<p>Café", ("März.ics", "text/calendar", EVENT), subject="Zoë", subtype="html")
    sample = {
        "mail": re.sub(rb"={15}\d+==", b"cut", message),
        "msg": outlook({0x3707: "a.txt", 0x3701: b"Hi"}),
        "docx": docx(paragraph("Total 12")),
    }[kind]
    random, filled = Random(0), [at for at, byte in enumerate(sample) if 0 < byte < 255]
    for _ in range(150):
        data = bytearray(sample)
        for place in random.sample(filled, 3):
            data[place] = random.randrange(256)
        try:
            assert read(bytes(data)).text.encode()
        except UsageError as error:
            assert "stdin" in str(error) and "\n" not in str(error)
