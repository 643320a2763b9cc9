import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.data.documents.reading import read_document
from agent.data.documents.values import Values
from agent.data.sources import source_of_text
from tests import ROOT

FOUND = [
    (1250, "Total: $1,250.00.", "1,250.00"),
    (1250.5, "1.250,50 EUR", "1.250,50"),
    (1250.5, "1\u00a0250,50 €", "1\u00a0250,50"),
    (1250, "CHF 1'250", "1'250"),
    (125000, "₹1,25,000", "1,25,000"),
    (12.5, "12,50 €", "12,50"),
    (1250, "1.250 EUR and 3,50 EUR", "1.250"),
    (19.9, "pen,3,19.90,red", "19.90"),
    (3, "pen,3,19.90,red", "3"),
    (-5, "it was −5 °C", "−5"),
    (-40, "loss ($40)", "40"),
    (5, "pages 3-5", "5"),
    (1042, "order #A-1042.", "1042"),
    (0.5, "add .5 litres", ".5"),
    (1_200_000, "1.2 million people", "1.2 million"),
    (0.15, "15% off", "15%"),
    (23, "Twenty-three crates", "Twenty-three"),
    (2025, "on 2025-03-04", "2025"),
    ("1250.00", "$1,250", "1,250"),
    ("1.2.3", "app v1.2.3", "1.2.3"),
    ("020 5550160", "Tel 020-555-0160", "020-555-0160"),
    ("007", "agent 007", "007"),
    ("5550142333", "call (555) 014-2333", "555) 014-2333"),
    ("ann lee", "From ANN\n> LEE", "ANN\n> LEE"),
    ("O'Neil", "Mr O\u2019Neil", "O\u2019Neil"),
    ("1 Elm Road, York", "1 Elm Road\nYork", "1 Elm Road\nYork"),
    ("김민수", "김민수님께", "김민수"),
    ("Zoe\u0308", "Zoë", "Zoë"),
    ("2025-03-03", "on 3 March 2025.", "3 March 2025"),
    ("2025-03-03", "the 3rd of March, 2025", "3rd of March, 2025"),
    ("2025-09-03", "Sept. 3, 2025", "Sept. 3, 2025"),
    ("2025-03-25", "25.03.25", "25.03.25"),
    ("2025-03-25", "3/25/2025", "3/25/2025"),
    ("2025-03-04", "2025년 3월 4일에", "2025년 3월 4일"),
    ("2025-03-04", "04-Mar-25", "04-Mar-25"),
    ("2025-03-04", "Plans for 2025: we open on March 4.", "March 4"),
    ("2025-03-04T15:30:00", "4 Mar 2025 at 3:30 pm", "4 Mar 2025"),
    (1250, "Summe 1 250,00", "1 250,00"),
    (1250, "1 250 guests", "1 250"),
    (250, "Lamp 2 250.00", "250.00"),
    (45, "nur 45,- Euro", "45"),
    (45, "Fee - 45.00", "45.00"),
    (45, "Ann (45)", "45"),
    (40, "a lamp ($40) and a rug", "40"),
    (-45, "45.00 CR", "45.00"),
    (2_000_000, "worth $2 million", "2 million"),
    (2_500_000, "Umsatz: 2,5 Mio. EUR", "2,5 Mio"),
    (5_000_000, "raised £5m", "5m"),
    (1250, "1.25k", "1.25k"),
    (35_000, "합계 3만 5천 원", "3만 5천"),
    (125_000_000, "1억 2천5백만원", "1억 2천5백만"),
    (200, "two hundred chairs", "two hundred"),
    (24, "two dozen eggs", "two dozen"),
    (12, "a dozen eggs", "dozen"),
    (5, "5 m of cable", "5"),
    (5, "QTY 5 m", "5"),
    (5, "a $5 t-shirt", "5"),
    (4.99, "Milk $4.99 T", "4.99"),
    (4.99, "Milk $4.99T", "4.99"),
    (2_500_000_000, "USD 2.5B", "2.5B"),
    (45, "2 SET 45,00", "45,00"),
    (12, "3 SET 12 X", "12"),
    (120, "120¹ metres", "120"),
    (1250, "\uff11\uff12\uff15\uff10円", "\uff11\uff12\uff15\uff10"),
    (10**400, "1" + "0" * 400, "1" + "0" * 400),
    ("02134", "Boston 02134", "02134"),
    ("INV-2041-7", "see INV-2041-7.", "INV-2041-7"),
    ("office", "O\ufb03ce", "O\ufb03ce"),
    ("Strasse 5", "Straße 5", "Straße 5"),
    ("Lieferung", "Liefe\u00adrung", "Liefe\u00adrung"),
    ("25/03/2025", "25/03/2025-31/03/2025", "25/03/2025"),
    ("2026-03-08", "am 8. März 2026", "8. März 2026"),
    ("2026-08-01", "le 1er août 2026", "1er août 2026"),
    ("2026-03-08", "8 de marzo de 2026", "8 de marzo de 2026"),
    ("2026-03-08", "8 марта 2026", "8 марта 2026"),
    ("2026-03-08", "2026. 3. 8.", "2026. 3. 8"),
    ("2026-03-28", "28. 3. 2026", "28. 3. 2026"),
    ("2026-03-08", "2026-03-08T10:00", "2026-03-08"),
    ("2026-03-28", "till 4  28032026  13:11", "28032026"),
    ("2026-03-08", "In 2026: 8 March, 10 guests", "8 March"),
    ("2026-01-05", "Issued 20 Dec 2025, due 5 January", "5 January"),
    ("2026-01-05", "Issued 2025-12-20, due 5 January", "5 January"),
    ("2026-03-08", "Sun Mar  8 09:00:00 2026", "Mar  8"),
    *(
        ("2026-03-28", each, each)
        for each in (
            *("28. Mrz. 2026", "28 MARZ 2026", "March 28,2026", "Mar 28 '26", "28 Mar '26"),
            *("Mar/28/2026", "Mar.28.2026", "2026/Mar/28", "28th day of March, 2026"),
            *("28 / 03 / 2026", "2026 年 3 月 28 日", "26년 3월 28일"),
        )
    ),
    ("2026-08-08", "8 AOUT 2026", "8 AOUT 2026"),
    ("2026-05-08", "8 MAYIS 2026", "8 MAYIS 2026"),
    (10, "$10-$45", "10"),
    (45, "10%-45%", "45%"),
    (45, "10€-45€", "45"),
    (45, "$ - $ 45.00", "45.00"),
    (45, "10.00 - 45.00", "45.00"),
    (45, "- $45 for the lamp", "45"),
    (-45, "Discount     - 45.00", "45.00"),
    (-45, "minus forty-five", "forty-five"),
    (2041, "CAD-2041", "2041"),
    (1250, "1.250,- €", "1.250"),
    (2348.9, "٢\u066c٣٤٨\u066b٩", "٢\u066c٣٤٨\u066b٩"),
    (12.5, "12€50", "12€50"),
    (1.5, "1½ hours", "1½"),
    (1_500_000, "1.5E+06", "1.5E+06"),
    (12_000, "1万2000", "1万2000"),
    (250_000, "Rs. 2.5 lakh", "2.5 lakh"),
    (2_000_000, "$2MM", "2MM"),
    (2_000_000, "2M users", "2M"),
    (2, "CABLE 2M", "2M"),
    (2, "2 mm thick", "2"),
    (2_000_000, "a $2-million deal", "2-million"),
    (200_000, "2 hundred thousand", "2 hundred thousand"),
    (500_000, "half a million", "half a million"),
    (1_500_000, "one and a half million", "one and a half million"),
]
ABSENT = [
    *((value, "Total: $1,250.00") for value in (1, 250, 1.25, 125, 0, "250", "$1", "$1,25")),
    (1.25, "1,250 units"),
    (12, "12,50 €"),
    (1250, "1.250 kg at $3.50"),
    (5, "it was -5 °C"),
    (-5, "pages 3-5"),
    (104, "order 1042"),
    (4, "on 2025-03-04"),
    (30, "at 10:30"),
    (1, "someone"),
    ("7", "agent 70"),
    ("Ann", "annual"),
    ("Ann Lee", "Ann and Lee"),
    ("a.*b", "a to b"),
    ("", "text"),
    (" ", "a b"),
    ("2025-03-03", "13 March 2025"),
    ("2025-03-03", "March 31, 2025"),
    ("2025-03-03", "3 March 2024, and again in 2025"),
    ("2025-03-03", "March 3, 2024, and again in 2025"),
    ("2025-03-20", "March 2025"),
    ("2025-03-01", "March 2025"),
    ("2024-03-04", "4 March"),
    ("2025-03-04", "03/04/2025 to 25/04/2025"),
    ("2025-03-04T03:30:00", "4 Mar 2025 at 3:30 pm"),
    ("2025-02-30", "28 February 2025"),
    *((value, "1 250,00") for value in (1, 250, "250")),
    *((value, "$2 million") for value in (2, 1_000_000)),
    *((value, "two hundred") for value in (2, 100)),
    (5_000_000, "5 m of cable"),
    (3, "3만 원"),
    ("2134", "Boston 02134"),
    *((value, "INV-2041-7") for value in ("INV-2041", "2041-7", "2041", "INV", 2041, 7, -7)),
    (555, "020-555-0160"),
    (8, "8. März 2026"),
    (1201, "120¹ metres"),
    (-10, "$10-$45"),
    (-45, "10%-45%"),
    (-45, "Fee - 45.00"),
    (1, "1½ hours"),
    (1.5, "1.5E+06"),
    (2, "$2 M"),
    (2_000_000, "code QK7T2M"),
    (1_000_000, "half a million"),
    ("2026-06-05", "Issued 20 Dec 2025, due 5 June"),
]
NEGATIVE = (
    "45,00-;(45.00);-EUR 45;EUR -45;-$45;$-45;($45.00);$(45.00);(45.00 EUR);\u221245;\u201345;△45"
    ";CHF-45.00;RM-45.00;45,00 €-;45.00 EUR-;€ - 45,00;| - 45,00;now: - $45;-Rs. 45;-R45.00"
    ";-kr\xa045;(45,00\xa0€);(45.00) EUR;-£     45.00;-£ | 45.00;\u201245;-\u200e45.00"
)


@pytest.mark.parametrize(("value", "text", "spelling"), FOUND)
def test_a_usual_spelling_is_found(value, text, spelling):
    [found] = Values(text).find(value)
    assert (text[found.start : found.end], found.is_ambiguous) == (spelling, False)


@pytest.mark.parametrize(("value", "text"), ABSENT)
def test_a_part_or_a_near_miss_is_not(value, text):
    assert Values(text).find(value) == []


@pytest.mark.parametrize("spelling", NEGATIVE.split(";"))
def test_a_sign_is_part_of_its_number(spelling):
    values = Values(f"Refund  {spelling}\nThanks")
    assert values.find(-45) and not values.find(45)


@pytest.mark.parametrize(
    ("text", "values"), [("03/04/2025", ["2025-03-04", "2025-04-03"]), ("1.250", [1250, 1.25])]
)
def test_two_readings_are_marked(text, values):
    assert all(Values(text).find(value)[0].is_ambiguous for value in values)


@pytest.mark.parametrize(
    ("text", "locale", "right", "wrong"),
    [
        ("03/04/2025", "en_GB", "2025-04-03", "2025-03-04"),
        ("25-03-04", "sv_SE", "2025-03-04", "2004-03-25"),
        ("2 250.00", "en_US", 250, 2250),
        ("2 250", "fr_FR", 2250, 250),
        ("zweihundert Stühle", "de_DE", 200, 2),
    ],
)
def test_a_locale_settles_a_reading(text, locale, right, wrong):
    values = Values(text, locale)
    assert not values.find(right)[0].is_ambiguous and not values.find(wrong)


def test_reading_stops_when_time_is_up():
    def tick():
        raise TimeoutError

    for value in (1, "a", "2025-03-04"):
        with pytest.raises(TimeoutError):
            Values("a 1 2025-03-04", tick=tick).find(value)


@given(
    st.text("0123456789.,' -$%k/:()€½E+M|만\n٣²\u017f", max_size=30),
    st.text(max_size=8) | st.integers(),
)
def test_any_text_is_searched_without_a_crash(text, value):
    values = Values(text)
    assert all(0 <= each.start < each.end <= len(values.text) for each in values.find(value))


@pytest.mark.parametrize("folder", [".", "held-out"])
def test_the_benchmarks_right_answers_can_be_found(folder):
    cases = ROOT / "benchmarks/data" / folder / "documents.jsonl"
    for line in cases.read_text("utf-8").splitlines():
        case = json.loads(line)
        document = Values(read_document(source_of_text(case["document"])).text)
        for name, value in case["answer"].items():
            if not isinstance(value, bool | None) and name not in ("mood", "tone"):
                assert document.find(value[0] if isinstance(value, list) else value), case["id"]
