"""`retry --schema` and `--each`."""

import json
from datetime import date
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, Field, field_validator

from agent import AgentError, retry
from tests.scripted import Loopback, error, scripted

TEXT = "line\n" * 10 + "Ann Lee paid $1,250.00 for order 1042 on 3 March 2025.\n"
SHORT = "order int, total float, customer, mood: happy|angry"
RIGHT = {"order": 1042, "total": 1250.0, "customer": "Ann Lee", "mood": "happy"}
DOUBLING = {
    "$ref": "#/$defs/0",
    "$defs": {f"{n}": {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    | {"40": {}},
}


def replies(*answers):
    return [json.dumps(each) for each in answers]


@pytest.fixture
def extract(cli, server):
    Path("mail.txt").write_text(TEXT)
    return lambda *flags, schema=SHORT, file="mail.txt": cli(
        "retry", "Extract", "--input", file, "--schema", schema, *flags
    )


def test_a_first_try_costs_one_call_and_gives_one_line_with_spans(extract, server):
    server.set(json=f"```json\n{json.dumps(RIGHT, indent=2)}\n```")
    assert (extract().out, len(server.bodies)) == (json.dumps(RIGHT) + "\n", 1)
    assert "order 1042" in server.prompts["json"][0]
    assert list(server.bodies[0]["response_format"]["json_schema"]["schema"]["required"]) == [
        *RIGHT
    ]
    done = json.loads(extract("--json").out)
    assert (done["evidence"], done["data"]) == ("grounded", RIGHT)
    spans = {each["path"][0]: TEXT[each["start"] : each["end"]] for each in done["spans"]}
    assert spans == {"order": "1042", "total": "1,250.00", "customer": "Ann Lee"}


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"customer": "Bob"}, 'customer: "Bob" is not in the document'),
        ({"total": 250}, "total: 250 is not in the document"),
        ({"order": "1042"}, "order: '1042' is not"),
        ({"mood": "sad"}, "mood: 'sad' is not"),
        ({"more": 1042}, "'more' was unexpected"),
        ({"total": float("nan")}, "is not JSON"),
    ],
)
def test_a_fault_goes_back_to_the_model_and_is_never_printed(extract, server, change, fault):
    server.set(json=replies(RIGHT | change))
    done = extract("--max", 2)
    assert (done.code, done.out) == (1, "") and fault in server.prompts["json"][1]


def test_a_missing_value_is_null_only_where_the_schema_allows_it(extract, server):
    server.set(json=replies({"order": 1042, "phone": None}))
    assert json.loads(extract(schema="order int, phone").out)["phone"] is None
    assert extract(schema="order int, phone!").code == 1
    fields = {"order": {"type": "integer"}, "phone": {"type": "string"}}
    Path("s.json").write_text("\ufeff" + json.dumps({"type": "object", "properties": fields}))
    assert extract(schema="s.json").out == '{"order": 1042}\n'


def test_an_answer_with_nothing_to_look_for_is_not_called_grounded(extract, server):
    server.set(json=replies({"phone": None, "gist": "a payment", "paid": True}))
    schema = "phone, gist inferred, paid bool"
    assert json.loads(extract("--json", schema=schema).out)["evidence"] == "judged"
    assert "order 1042" in server.prompts["judge"][0]
    assert extract("--require", "grounded", schema=schema).code == 2


def test_a_pydantic_model_brings_its_own_rules():
    class Item(BaseModel):
        number: int
        note: str = Field(json_schema_extra={"x-inferred": True})

        @field_validator("number")
        @classmethod
        def _is_no_year(cls, number):
            assert number < 2000, "that is a year"
            return number

    class Order(BaseModel):
        day: date
        items: list[Item]

    answers = (
        {"day": "2025-03-03", "items": [{"number": n, "note": "x"}]} for n in (7, 2025, 1042)
    )
    model = scripted(json=replies(*answers))
    outcome = retry("Extract", input=TEXT, schema=Order, model=model)
    assert Order.model_validate_json(outcome.result).items[0].number == 1042
    _, second, third = model.script.prompts["json"]
    assert "items[0].number: 7 is not in" in second and "that is a year" in third


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("order number int", "is unclear"),
        ("a, a", "twice"),
        (" ", "is empty"),
        ("{oops", "not JSON"),
        ({}, "allows anything"),
        ({"type": "thing"}, "wrong at type"),
        ({"$ref": "#"}, "refers to itself"),
        (DOUBLING, "over 5,000 parts"),
        ({"properties": {"a": {"$ref": "other.json"}}}, "nothing is fetched"),
        ({"type": "object", "patternProperties": {"a": {}}}, "not supported"),
    ],
)
def test_a_wrong_schema_is_refused_before_any_call(schema, message):
    with pytest.raises(AgentError, match=message):
        retry("Extract", input=TEXT, schema=schema)


def test_a_schema_that_holds_itself_is_checked_at_every_depth():
    fields = {"name": {"type": "string"}, "kids": {"type": "array", "items": {"$ref": "#"}}}
    model = scripted(json=replies({"name": "Ann", "kids": [{"kids": [{"name": "Bob"}]}]}))
    schema = {"type": "object", "properties": fields}
    outcome = retry("Extract", input=TEXT, schema=schema, model=model, max_attempts=1)
    assert outcome.error == 'kids[0].kids[0].name: "Bob" is not in the document'


def is_accepted(field, value, **top):
    model = scripted(json=replies({"a": value}))
    schema = {"type": "object", "properties": {"a": field | {"x-inferred": True}}} | top
    return retry("Extract", input=TEXT, schema=schema, model=model, max_attempts=1).exit_code == 0


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("email", ["o'neil+x@shop.test", "zoë@bücher.de"], ["Ann <a@b.de>", "a@", "@a", "a@b.de."]),
        ("uri", ["https://a.example/b?c=1", "urn:x:1"], ["a.example", "https://a.example/b c"]),
        ("hostname", ["a-1.example"], ["-a.example", "a b"]),
        ("date-time", ["2025-03-03T09:00:00Z", "2025-03-03T09:00:00"], ["2025-02-30T09:00:00Z"]),
        ("time", ["09:00:00", "09:00:00.5+01:00"], ["25:00:00", "9am"]),
        ("duration", ["P1DT2H", "PT0.5S"], ["P", "PT", "2 days"]),
        ("uuid", ["123e4567-e89b-12d3-a456-426614174000"], ["123"]),
    ],
)
def test_a_format_is_checked(name, right, wrong):
    field, draft = {"format": name}, {"$schema": "http://json-schema.org/draft-07/schema#"}
    assert [each for each in right + wrong if is_accepted(field, each, **draft)] == right


def test_a_multiple_is_reckoned_in_decimals():
    values = 19.99, 0.07, -4.35, 10**30, 19.995, 1e-9
    assert [each for each in values if is_accepted({"multipleOf": 0.01}, each)] == [*values[:4]]
    fields = {"price": {"multipleOf": 0.01}, "kind": {"enum": ["sale"]}}
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "properties": fields}
    model = scripted(json=replies({"price": 19.99, "kind": "sale"}))
    assert retry("Extract", input="It is 19.99", schema=schema, model=model).evidence == "grounded"


@pytest.mark.parametrize(("value", "exit_code"), [("all", 0), (1042, 0), (7, 1), ("some", 1)])
def test_a_field_of_choices_or_a_type_takes_both(server, value, exit_code):
    class Order(BaseModel):
        count: Literal["all", "none"] | int

    server.set(json=replies({"count": value}))
    assert retry("Extract", input=TEXT, schema=Order, max_attempts=1).exit_code == exit_code
    sent = server.bodies[0]["response_format"]["json_schema"]["schema"]["properties"]["count"]
    assert [each["type"] for each in sent["anyOf"]] == ["integer", "string", "null"]
    assert "whole number or one of all | none" in server.prompts["json"][0]


def test_no_reference_is_fetched():
    with Loopback() as host:
        host.respond = lambda handler: pytest.fail("it was fetched")
        for part in ({"$ref": f"{host.origin}/a"}, {"not": {"$ref": f"{host.origin}/a"}}):
            with pytest.raises(AgentError, match="nothing is fetched"):
                retry("Extract", input=TEXT, schema={"type": "object", "properties": {"a": part}})


def test_html_is_reduced_to_its_text(extract, server):
    Path("p.html").write_text("<p>Ann <b>L</b>ee\n paid</p><table><tr><td>12<td>34</table>")
    server.set(json=replies({"name": "Ann Lee"}))
    assert extract(schema="name", file="p.html").code == 0
    assert "Ann Lee paid\n12 | 34" in server.prompts["json"][0]


def test_a_stopped_extraction_resumes(extract, cli, server):
    Path("p.htm").write_text("Ann <b>Lee</b>")
    server.set(json=[error(503, "down", {"Retry-After": "999"}), *replies({"name": "Ann Lee"})])
    assert extract(schema="name", file="p.htm").code == 3
    assert cli("resume").out == '{"name": "Ann Lee"}\n'


def test_each_is_a_batch_whose_results_name_their_files(cli, server):
    Path("in").mkdir()
    for name, text in {"b.txt": "Bob", "a a.txt": "Ann", "c.txt": "\0", ".hidden": "x"}.items():
        Path("in", name).write_text(text)
    server.intercept = lambda body: json.dumps({"name": body["messages"][-1]["content"].split()[1]})
    check = 'grep -qf "$AGENTSM_INPUT"'
    command = ["retry", "Extract", "--each", "in/*", "--schema", "name", "--check", check]
    done = cli(*command, "-o", "in/out", "--jobs", 3)
    results = list(map(json.loads, Path("in/out").read_text().splitlines()))
    assert [(each["file"], each.get("data")) for each in results] == [
        ("in/a a.txt", {"name": "Ann"}),
        ("in/b.txt", {"name": "Bob"}),
        ("in/c.txt", None),
    ]
    assert (done.code, len(server.bodies)) == (1, 2) and "error: in/c.txt: " in done.err
    Path("in/b.txt").write_text("Eve")
    Path("in/c.txt").write_text("Cy.")
    assert "3 of 3 accepted, 1 reused" in cli(*command, "-o", "in/out").err
    assert "matches no file" in cli("retry", "x", "--each", "*.eml").err


@pytest.mark.parametrize(
    ("text", "schema", "value", "fitting", "other"),
    [
        ("Due 03/04/2025.", "due date", "2025-04-03", "en_GB", "en_US"),
        ("Pay 1.250 now.", "due float", 1250, "de_DE", "en_US"),
    ],
)
def test_a_value_with_two_readings_needs_a_locale(cli, server, text, schema, value, fitting, other):
    server.set(json=json.dumps({"due": value}))
    command = ["retry", "Extract.", "--input=-", f"--schema={schema}", "--max=1"]
    open_ = cli(*command, stdin=text)
    assert (open_.code, open_.out) == (2, "") and "--locale" in open_.err
    assert cli(*command, f"--locale={fitting}", stdin=text).code == 0
    assert cli(*command, f"--locale={other}", stdin=text).code == 1


def test_a_tools_output_must_fit_the_schema_too():
    for text, data in (('{"n": 1}', {"n": 1}), ('{"n": "one"}', None)):
        outcome = retry(
            "Count",
            tool=lambda _, text=text: text,
            schema="n int",
            model=scripted(),
            max_attempts=1,
        )
        assert (outcome.exit_code == 0, outcome.details.get("data")) == (bool(data), data)
