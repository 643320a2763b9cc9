import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.checks.spellings import Document
from agent.data.documents.reading import read_document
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
]


@pytest.mark.parametrize(("value", "text", "spelling"), FOUND)
def test_a_usual_spelling_is_found(value, text, spelling):
    found = Document(text).find(value)
    assert found and (text[found.start : found.end], found.is_ambiguous) == (spelling, False)


@pytest.mark.parametrize(("value", "text"), ABSENT)
def test_a_part_or_a_near_miss_is_not(value, text):
    assert Document(text).find(value) is None


@pytest.mark.parametrize(
    ("text", "values"), [("03/04/2025", ["2025-03-04", "2025-04-03"]), ("1.250", [1250, 1.25])]
)
def test_two_readings_are_marked(text, values):
    assert all(Document(text).find(value).is_ambiguous for value in values)


@given(st.text("0123456789.,' -$%k/:\n٣²\u017f", max_size=30), st.text(max_size=8) | st.integers())
def test_any_text_is_searched_without_a_crash(text, value):
    found = (document := Document(text)).find(value)
    assert found is None or 0 <= found.start < found.end <= len(document.text)


@pytest.mark.parametrize("folder", [".", "held-out"])
def test_the_benchmarks_right_answers_can_be_found(folder):
    cases = ROOT / "benchmarks/data" / folder / "documents.jsonl"
    for line in cases.read_text("utf-8").splitlines():
        case = json.loads(line)
        document = Document(read_document(source_of_text(case["document"])).text)
        for name, value in case["answer"].items():
            if not isinstance(value, bool | None) and name not in ("mood", "tone"):
                assert document.find(value[0] if isinstance(value, list) else value), case["id"]
