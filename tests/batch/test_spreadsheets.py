"""`retry --each` on folders and mailboxes, and its results as CSV and xlsx."""

import csv
import gzip
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from openpyxl import load_workbook

from agent.batch.spreadsheets.writing import spreadsheet
from agent.checks.schema import FitsSchema
from tests.documents import SCAN, at, mail, mbox, pdf

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
EACH = ["retry", "Extract.", "--schema=order int", "--each"]


def record(**fields):
    return {"type": "object", "properties": fields}


def accepted(data, file="a.pdf", spans=()):
    return {"file": file, "status": "success", "evidence": "grounded", "data": data, "spans": spans}


def as_csv(schema, *results):
    data = spreadsheet(Path("x.csv"), [*results], FitsSchema(schema))
    assert data.startswith(b"\xef\xbb\xbf")
    return [*csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))]


def as_xlsx(schema, *results):
    return load_workbook(io.BytesIO(spreadsheet(Path("x.xlsx"), [*results], FitsSchema(schema))))


def rows(*titles, name="out.csv"):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return [tuple(row[title] for title in titles) for row in csv.DictReader(file)]


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


@pytest.fixture
def asked(server):
    """The orders that the model was asked for."""
    orders = []

    def reply(body):
        orders.append(int(re.search(r"Order (\d+)", str(body["messages"]))[1]))
        return json.dumps({"order": orders[-1]})

    server.intercept = reply
    return orders


def test_each_item_is_a_row_with_its_own_page_and_sources():
    items = {"type": "array", "items": {"$ref": "#/$defs/item"}}
    schema = record(File=TEXT, seller=record(name=TEXT), tags={"items": TEXT}, items=items)
    schema["$defs"] = {"item": record(name=TEXT, price=NUMBER)}
    data = {"File": "F7", "seller": {"name": "Zoë"}, "tags": ["a", "b"]}
    bought = [{"name": "Ink", "price": 2.5}, {"name": "Pen", "price": None}]
    spans = [
        {"path": ["items", 0, "price"], "page": "1", "line": 4, "quote": "Ink | 2.50"},
        {"path": ["items", 1, "name"], "page": "2", "line": 9, "quote": "=Pen"},
    ]
    failed = {"file": "c.pdf", "status": "max_attempts", "error": "no", "data": data}
    results = accepted(data | {"items": bought}, spans=spans), accepted({"items": []}, "b"), failed
    assert [",".join(row) for row in as_csv(schema, *results)] == [
        "file,page,status,data.File,seller.name,tags,items.name,items.price,evidence,problem",
        "c.pdf,,max_attempts,,,,,,,no",
        "a.pdf,1,success,F7,Zoë,a; b,Ink,2.5,grounded,",
        "a.pdf,2,success,F7,Zoë,a; b,Pen,,grounded,",
        "b,,success,,,,,,grounded,",
    ]
    sheet, sources = as_xlsx(schema, *results)
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("B2", "A1:J5")
    assert [bool(cell.fill.fill_type) for cell in sheet["D"]] == [False, True, False, False, False]
    assert [*sources.values][1:] == [
        (3, "a.pdf", "items.price", 2.5, "1", 4, "Ink | 2.50"),
        (4, "a.pdf", "items.name", "Pen", "2", 9, "=Pen"),
    ]


@pytest.mark.parametrize(
    ("schema", "data", "expected"),
    [
        ({"type": "array", "items": record(a=TEXT)}, [{"a": "x"}, {"a": "y"}], ["a", "x", "y"]),
        ({"type": "array", "items": TEXT}, ["x", "y"], ["value", "x", "y"]),
        (NUMBER, 1e-7, ["value", "0.0000001"]),
        (record(a=TEXT), {"a": "x", "b": {"c": True}}, ["a|b.c", "x|true"]),
        (record(a=record(b=TEXT), **{"a.b": TEXT}), {"a.b": "x"}, ["a.b|data.a.b", "|x"]),
        (record(a=TEXT, b={"$ref": "#"}), {"b": {"a": "x"}}, ["a|b", '|{"a": "x"}']),
        (
            record(a={"items": record(x=NUMBER)}, b={"items": record(x=NUMBER)}),
            {"a": [{"x": 1}], "b": []},
            ["a|b", '[{"x": 1}]|'],
        ),
    ],
)
def test_any_shape_of_answer_loses_nothing(schema, data, expected):
    assert ["|".join(row[3:-2]) for row in as_csv(schema, accepted(data))] == expected


def test_cells_stay_text():
    formulas = ["=1+1", "+1", "-1+1", "@A1", "\t=1", " =1", "{=1}"]
    others = ["02134", "Zoë 김", "a\nb", "<r><t>x</t></r>", "https://a.example", -45, 2.5]
    odd = ["\r=1", "a\0\x1b\udcff", 12345678901234567890]
    result, schema = accepted(formulas + others + odd), {"type": "array", "items": {}}
    spelled = ["\\r=1", "a\\x00\\x1b\\udcff", "12345678901234567890"]
    quoted = [f"'{each}" for each in formulas[:-1]]
    assert [r[3] for r in as_csv(schema, result)[1:]] == [
        *quoted,
        "{=1}",
        *map(str, others),
        *spelled,
    ]
    cells = as_xlsx(schema, result).active["D"][1:]
    assert [cell.value for cell in cells] == formulas + others + spelled
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert as_csv(record(**{"=A1": TEXT}), accepted({}, "=b"))[1][0] == "'=b"
    assert as_csv(record(**{"=A1": TEXT}), accepted({}))[0][3] == "'=A1"


def test_a_cell_that_is_too_long_says_so():
    *_, value, _, problem = as_xlsx(record(a=TEXT), accepted({"a": "😀" * 20_000})).active[2]
    assert value.value.endswith("more characters)") and len(value.value.encode("utf-16")) < 65_534
    assert problem.value.endswith("cut here: a") and problem.fill.fill_type


def test_a_folder_gives_a_row_for_each_file_and_a_second_run_reuses_them(cli, asked):
    write({"in/a.txt": b"Order 11", "in/x/y/b.pdf": pdf(at(72, 700, "Order 22"))})
    write({"in/scan.pdf": pdf(SCAN), "secret": b"Order 99"})
    write(dict.fromkeys(["in/.a", "in/.git/a", "in/~$a.docx", "in/Thumbs.db"], b"Order 99"))
    Path("in/lost").symlink_to("nothing")
    Path("in/outside").symlink_to("../secret")
    os.mkfifo("in/pipe")
    done = cli(*EACH, "in", "-o", "in/out.csv")
    assert done.code == 1 and "error: in/scan.pdf: page 1 of in/scan.pdf is a scan" in done.err
    first = rows("file", "status", "order", name="in/out.csv")
    assert first == [
        *((f"in/{name}", "usage_error", "") for name in ("lost", "outside", "pipe", "scan.pdf")),
        ("in/a.txt", "success", "11"),
        ("in/x/y/b.pdf", "success", "22"),
    ]
    write({"in/a.txt": b"Order 33"})
    done = cli(*EACH, "in", "-o", "in/out.csv")
    assert "2 of 6 accepted, 1 reused" in done.err and {*asked} == {11, 22, 33}
    old = re.search(r"the old one is (.*)", done.err)[1]
    assert rows("file", "status", "order", name=old) == first
    assert "2 of 6 accepted" in cli(*EACH, "in", "-o", "out.xlsx").err
    assert "the old" not in cli(*EACH, "in", "-o", "out.xlsx").err


def test_the_files_behind_a_link_to_a_hidden_folder_are_not_lost_in_silence(cli, asked):
    write({"in/a.txt": b"Order 1", "in/.store/b.txt": b"Order 2"})
    Path("in/latest").symlink_to(".store")
    assert cli(*EACH, "in", "-o", "out.csv").code == 1
    assert rows("file", "status") == [("in/latest", "usage_error"), ("in/a.txt", "success")]
    assert cli(*EACH, "in/latest", "-o", "out.csv").code == 0
    assert rows("order") == [("2",)]


def test_a_folder_that_cannot_be_listed_is_a_failed_row(cli, asked, monkeypatch):
    write({"in/locked/a.txt": b"Order 11"})
    scandir = os.scandir

    def refuse(path):  # root could list it, whatever its mode
        if str(path) == "in/locked":
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    assert cli(*EACH, "in", "-o", "out.csv").code == 1
    assert rows("file", "order", "problem") == [
        ("in/locked", "", "cannot read it: Permission denied")
    ]


@pytest.mark.parametrize(
    "save", [bytes, gzip.compress, lambda data: data.decode().encode("utf-16")]
)
def test_each_mail_of_an_mbox_is_a_row_that_is_reused_wherever_it_moves(cli, asked, save):
    first, second, third = (mail(f"Order {n}") for n in (11, 22, 33))
    photo = mail("Order 44", ("a.png", "image/png", b"x"))
    command = [*EACH, "box", "-o", "out.csv", '--check=test $(grep -c Order "$AGENTSM_INPUT") = 1']
    write({"box": save(mbox(first, photo, second))})
    assert "error: mail 2 in box: a.png in mail 2 in box is a picture" in cli(*command).err
    assert rows("mail", "order") == [("2", ""), ("1", "11"), ("3", "22")]
    write({"box": save(mbox(second, third, first, first))})
    assert "4 of 4 accepted, 2 reused" in cli(*command).err
    assert rows("mail", "order") == [("1", "22"), ("2", "33"), ("3", "11"), ("4", "11")]


def test_an_mbox_may_be_larger_than_one_document(cli, asked):
    write({"box": mbox(mail("Order 11"), b"To: a\n\n" + b"x" * (33 << 20), mail("Order 22"))})
    cli(*EACH, "box", "-o", "out.csv")
    assert rows("order") == [("",), ("11",), ("22",)] and "32 MiB" in rows("problem")[0][0]


def test_a_killed_run_leaves_the_old_spreadsheet_and_goes_on(cli, asked):
    write({"in/a": b"Order 11", "in/b": b"Order 22", "out.csv": b"old"})
    script = (
        "import os, sys, unittest.mock as mock\nfrom agent.cli.main import run\n"
        "with mock.patch('agent.batch.results.Results.write', lambda *_: os._exit(9)):\n"
        "    run(sys.argv[1:])"
    )
    command = [*EACH, "in", "-o", "out.csv", "--jobs=1"]
    assert subprocess.run([sys.executable, "-c", script, *command]).returncode == 9
    assert Path("out.csv").read_text() == "old"
    done = cli(*command)
    assert done.code == 0 and "reused" in done.err and rows("order") == [("11",), ("22",)]


@pytest.mark.parametrize("given", ["--each=in", "--each=in/*", "--input=in/a.csv"])
def test_a_spreadsheet_never_replaces_an_input(cli, asked, given):
    write({"in/a.csv": b"Order 11", "in/a.csv.jsonl": b'{"order": 11}'})
    done = cli(*EACH[:-1], given, "-o", "in/a.csv")
    assert done.code == 2 and "which is an input" in done.err
    assert Path("in/a.csv").read_text() == "Order 11" and len([*Path("in").iterdir()]) == 2


def test_one_document_gives_the_same_spreadsheet(cli, asked):
    write({"a.pdf": pdf(at(72, 700, "Order 11"))})
    assert cli(*EACH, "a.pdf", "-o", "each.xlsx").code == 0
    assert cli(*EACH[:-1], "--input=a.pdf", "-o", "one.xlsx").code == 0
    assert Path("one.xlsx").read_bytes() == Path("each.xlsx").read_bytes()
    assert load_workbook("one.xlsx").active["D2"].value == 11


def test_a_resumed_run_gives_a_spreadsheet_too(cli, asked, server):
    write({"in/a.txt": b"Order 11"})
    reply, server.intercept = server.intercept, lambda _: '{"order": 12}'
    stopped = json.loads(cli(*EACH[:-1], "--input=in/a.txt", "--max=1", "--json").out)
    server.intercept = reply
    for name in ("resumed.csv", "accepted.csv"):
        assert cli("resume", stopped["run_id"], "--max=3", "-o", name).code == 0
        [(file, order)] = rows("file", "order", name=name)
        assert Path(file).samefile("in/a.txt") and order == "11"


def test_without_a_schema_a_row_holds_the_result(cli):
    write({"in/a": b"=1+1"})
    assert cli("retry", "Copy.", "--each=in", "--run=cat", "--check=true", "-oout.csv").code == 0
    assert rows("file", "status", "result") == [("in/a", "success", "'=1+1")]


def test_slow_work_shows_progress_without_a_terminal(cli, asked, monkeypatch):
    monkeypatch.setattr("agent.cli.ui.batch_progress._LONGEST_SILENCE", 0)
    write({"in/a": b"Order 11", "in/b": b""})
    assert "2 of 2 done, 1 not accepted" in cli(*EACH, "in").err
