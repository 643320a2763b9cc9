"""`retry --schema`: the right field, whole lists, and long documents."""

import json
import re
import sys
from pathlib import Path

import pytest

from agent import retry
from tests.scripted import choice, error, scripted

BILL = (
    "Birch & Sons Ltd (8812345-K)\nTill 0417  28/03/2025 14:05\nSum  40.00\nDiscount  -4.00\n"
    "Total  36.00\nCash  50.00\n"
)
ITEMS = [{"name": f"Thing{chr(65 + n)}", "price": 10.25 + n} for n in range(12)]
LIST = "Order\n" + "".join(f"{each['name']}  {each['price']}\n" for each in ITEMS)
TOO_LONG = error(400, "context length is 4096 tokens, and you asked for 9000")


def extract(text, schema, *answers, profile="strong", attempts=1):
    model = scripted(json=[json.dumps(each) for each in answers])
    outcome = retry(
        "Read it", input=text, schema=schema, model=model, profile=profile, max_attempts=attempts
    )
    return outcome, model.script.prompts["json"]


def shown(body):
    return body["messages"][-1]["content"].split("\n\nTask:")[0]


@pytest.mark.parametrize("name", ["date", "due_date", "dueDate"])
def test_a_field_named_date_holds_a_date(name):
    tried = "28/03/2025", "2025-03-28", "28/03/2025 14:05", "0417", "14:05", "0417  28/03/2025"
    passed = [v for v in tried if extract(BILL, f"{name}: as printed", {name: v})[0].result]
    assert passed == [*tried[:3]]


def test_the_model_picks_a_date_among_those_that_code_found(server):
    server.set(json='{"date": "28/03/2025"}')
    assert retry("Read it", input=BILL, schema="date: as printed").exit_code == 0
    sent = server.bodies[0]["response_format"]["json_schema"]["schema"]["properties"]["date"]
    assert sent["anyOf"][0]["enum"] == ["28/03/2025", "2025-03-28"]


def test_a_field_with_a_form_of_its_own_leaves_other_dates_their_choices(server):
    due = {"type": "string", "pattern": r"^\d"}
    schema = {"properties": {"date": {"type": "string"}, "due_date": due}}
    server.set(json='{"date": "28/03/2025", "due_date": null}')
    assert retry("Read it", input=BILL, schema=schema).exit_code == 0
    sent = server.bodies[0]["response_format"]["json_schema"]["schema"]["properties"]
    choices = [each["anyOf"][0].get("enum") for each in sent.values()]
    assert choices == [["28/03/2025", "2025-03-28"], None]


def test_a_date_that_was_not_found_is_picked_among_those_that_are(server):
    server.set(json=['{"paid": "2803-02-25"}', '{"paid": "2025-03-28"}'])
    assert retry("Read it", input=BILL, schema="paid date").data == {"paid": "2025-03-28"}
    sent = (each["response_format"]["json_schema"]["schema"] for each in server.bodies)
    kinds = [each["properties"]["paid"]["anyOf"][0] for each in sent]
    assert [each.get("enum") for each in kinds] == [None, ["2025-03-28"]]


def test_a_sign_is_dropped_only_for_a_field_that_asks_for_the_size():
    assert "which has -4" in extract(BILL, "discount float", {"discount": 4})[0].error
    assert extract(BILL, "discount float", {"discount": -4})[0].exit_code == 0
    assert extract(BILL, "discount float unsigned", {"discount": 4})[0].exit_code == 0


@pytest.mark.parametrize(
    ("text", "given", "kept"),
    [
        (BILL, "Birch & Sons Ltd (8812345-K)", "Birch & Sons Ltd"),
        ("Subject: Overdue (INV-20417)", "Overdue (INV-20417)", "Overdue (INV-20417)"),
        ("Metropolis (1927)", "Metropolis (1927)", "Metropolis (1927)"),
    ],
)
def test_a_letterheads_number_is_no_part_of_the_name(text, given, kept):
    assert extract(text, "name", {"name": given})[0].data == {"name": kept}


def test_a_value_beside_an_unreadable_character_is_not_found():
    assert extract("Balance \ufffd45.00", "balance float", {"balance": 45})[0].exit_code == 1


@pytest.mark.parametrize(
    ("readings", "fault"),
    [
        ([36, 36], None),
        ([36, 999], None),  # which is not in the document
        ([36, 50], None),  # which has no label
        ([40, 36], "total: asked again, the model gives 36 (line 5), and not 40 (line 3)"),
        ([40, 50], "total is doubtful: it was read as 40 (line 3) and as 50 (line 6)"),
        ([None, 50], "total is doubtful: it was read as null and as 50 (line 6)"),
        ([None, 417], None),  # which is the till's
    ],
)
def test_a_small_models_readings_must_agree(readings, fault):
    answers = ({"till": "0417", "total": each} for each in readings)
    outcome, prompts = extract(BILL, "till, total float", *answers, profile="small")
    assert (outcome.error, len(prompts)) == (fault, 2)


def test_capitals_are_calmed_for_the_model_and_kept_in_the_result():
    answer = {"name": "Birch & Sons Ltd (8812345-K)", "paid": "cash"}
    outcome, prompts = extract(BILL.upper(), "name, paid: cash|card", answer, profile="small")
    assert "Birch & Sons Ltd" in prompts[0] and outcome.data == {
        "name": "BIRCH & SONS LTD",
        "paid": "cash",
    }


def test_a_doubtful_field_ends_the_run():
    answers = ({"total": each} for each in (40, 50))
    outcome, prompts = extract(BILL, "total float", *answers, profile="small", attempts=5)
    assert (outcome.status, outcome.result, len(prompts)) == ("failed", None, 2)


def test_a_null_is_asked_again_where_the_document_names_its_field():
    schema, first = "till, total float, tip float", {"till": "0417", "total": None, "tip": None}
    outcome, prompts = extract(BILL, schema, first, {"total": 36})
    assert outcome.error.startswith("total: ") and "36 (line 5)" in outcome.error
    assert prompts[1].endswith('{"total": "number, after tax and rounding"}')
    assert extract(BILL, schema, first)[0].data == first


def test_a_span_has_its_line_and_the_history_keeps_only_the_value(cli, server):
    server.set(json='{"total": 36}')
    command = "retry", "Read it", "--input=-", "--schema=total float", "--json"
    done = json.loads(cli(*command, stdin="Paid  36.00\n" + BILL).out)
    [span] = done["spans"]
    assert (span["line"], span["quote"], span["page"]) == (6, "Total 36.00", None)
    assert "Total 36.00" not in cli("runs", "show", done["run_id"], "--json").out


def test_a_terminal_shows_each_value_beside_its_line(capsys, monkeypatch):
    from agent.cli.ui.sources import show_sources

    outcome, _ = extract("[red]Total\x1b[2J  36.00", "total float", {"total": 36})
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    show_sources(outcome)
    err = capsys.readouterr().err
    assert "\x1b[2J" not in err
    assert re.match(r"total +36 +line 1 +\[red\]Total.* 36\.00", re.sub("\x1b.*?m", "", err))


@pytest.mark.parametrize(
    ("items", "fault"),
    [
        (ITEMS[:5], "the answer skips lines 7, 8, 9, 10, 11, 12, 13: 'ThingF 15.25'"),
        (ITEMS[:3] + ITEMS[4:], "the answer skips line 5: "),
        ([each for each in ITEMS for _ in range(3)], "the answer lists lines 2, 3, 4, "),
        ([ITEMS[0] | {"price": 11.25}, *ITEMS[1:]], "[0].price: 11.25 is on line 3, which is"),
    ],
)
def test_a_list_must_be_whole(items, fault):
    assert extract(LIST, "[name, price float]", items)[0].error.startswith(fault)
    assert extract(LIST, "[name, price float]", items, ITEMS, attempts=2)[0].data == ITEMS


def test_a_list_of_names_must_be_whole_too():
    text = "Guests:\n- Ann\n- Bob\n- Cy\n\nSee you."
    assert "skips line 4" in extract(text, "names str[]", {"names": ["Ann", "Bob"]})[0].error
    assert extract(text, "names str[]", {"names": ["Ann", "Bob", "Cy"]})[0].exit_code == 0


@pytest.mark.parametrize("is_nested", [False, True])
def test_an_empty_list_is_read_again(is_nested):
    item = {"properties": {"name": {"type": "string"}, "price": {"type": "number"}}}
    schema, wrap = {"type": "array", "items": item}, lambda items: items
    if is_nested:
        schema, wrap = {"properties": {"items": schema}}, lambda items: {"items": items}
    fault = extract(LIST, schema, wrap([]), wrap(ITEMS[:2]))[0].error
    assert fault.endswith("read as empty, and asked again, the model lists lines 2, 3")
    for second in ([], [{"name": "Order", "price": None}]):
        assert extract(LIST, schema, wrap([]), wrap(second))[0].data == wrap([])


def test_an_item_with_no_value_is_no_item():
    blank = {"name": None, "price": None}
    assert extract(LIST, "[name, price float]", [*ITEMS, blank])[0].data == ITEMS


def test_rows_may_be_left_out_if_they_are_no_items():
    outcome, prompts = extract(
        LIST + "Cash  500.00", "[name, price float]", ITEMS, {"line 14": "other"}
    )
    assert outcome.data == ITEMS and "line 14: Cash  500.00" in prompts[1]


def test_the_documents_own_sum_confirms_a_list():
    outcome, prompts = extract(LIST + "Total  189.00\nCash  500.00", "[name, price float]", ITEMS)
    assert (outcome.data, len(prompts)) == (ITEMS, 1)


def test_an_item_may_be_there_as_often_as_the_document_has_it():
    tea, bun = {"name": "Tea", "price": 2.5}, {"name": "Bun", "price": 2.5}
    outcome, _ = extract("Tea 2.50\nBun 2.50\nTea 2.50", "[name, price float]", [tea, bun, tea])
    assert [each["line"] for each in outcome.details["spans"]] == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("most", [4, 9, 15])
def test_an_item_across_a_cut_is_kept_once(cli, server, is_nested, most):
    items = [{"name": f"Name{chr(65 + n)}", "price": 100 + n} for n in range(21)]
    filler = "and so on " * 4
    rows = (f"{each['name']} {filler}\n{filler} costs {each['price']}\n" for each in items)
    Path("a.txt").write_text("Seller: Birch\n" + "".join(rows))
    item = {"properties": {"name": {"type": "string"}, "price": {"type": "integer"}}}
    schema = {"type": "array", "items": item}
    if is_nested:
        schema = {"properties": {"seller": {"type": "string"}, "items": schema}}

    def reply(body):
        seen = [{k: v if str(v) in shown(body) else None for k, v in i.items()} for i in items]
        here = [each for each in seen if any(each.values())]
        seller = "Birch" if "Birch" in shown(body) else None
        answer = {"seller": seller, "items": here} if is_nested else {"answer": here}
        return (
            TOO_LONG
            if len(here) > 15
            else choice(json.dumps(answer), "length" if len(here) > most else "stop")
        )

    server.intercept = reply
    done = cli("retry", "List them.", "--input=a.txt", "--schema", json.dumps(schema))
    assert done.code == 0, done.err
    assert json.loads(done.out) == ({"seller": "Birch", "items": items} if is_nested else items)
    assert "reading: 100%" in done.err


def test_a_long_record_is_read_in_parts_and_rivals_are_read_together(cli, server):
    filler = "Nothing of note.\n" * 200
    Path("a.txt").write_text(f"Seller: Birch\n{filler}Sum 40.00\n{filler}Total 36.00\n")

    def reply(body):
        text = shown(body)
        total = 36 if "36.00" in text else 40 if "40.00" in text else None
        answer = {"seller": "Birch" if "Birch" in text else None, "total": total}
        return TOO_LONG if len(text) > 2000 else json.dumps(answer)

    server.intercept = reply
    done = cli(
        "retry", "Read it", "--input=a.txt", "--schema=seller, total float", "--profile=small"
    )
    assert json.loads(done.out) == {"seller": "Birch", "total": 36}
    taken = [text for text in map(shown, server.bodies) if len(text) <= 2000]
    assert any("Sum 40.00" in text and "Total 36.00" in text for text in taken)


def test_a_model_that_takes_no_part_ends_the_run_with_both_sizes(cli, server):
    server.intercept = lambda body: TOO_LONG
    done = cli("retry", "Read it", "--input=-", "--schema=name", stdin=LIST * 9)
    assert (done.code, done.out) == (3, "") and "4096" in done.err and "9000" in done.err


def test_a_near_miss_is_shown_what_the_document_has():
    outcome, _ = extract(BILL, "name", {"name": "Birch and Sons Ltd"})
    assert outcome.error.endswith('is not in the document, which has "Birch & Sons Ltd"')


@pytest.mark.parametrize(("label", "status"), [("Shop:", "max_attempts"), ("Shop no:", "failed")])
def test_a_longer_label_is_another_fields(label, status):
    answers = {"shop": "Birch"}, {"shop": "K7"}
    assert extract(f"Birch\n{label} K7", "shop", *answers, profile="small")[0].status == status
