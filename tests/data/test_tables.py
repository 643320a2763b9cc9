"""Files as people save them give the clean file's rows, or a line that names the cause."""

import gzip
import json
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.core.errors import UsageError
from agent.core.events import discard
from agent.data.folders import sources_of
from agent.data.reading import Reading
from agent.data.tables.database import Database
from agent.data.tables.layout import fit_layout
from agent.data.tables.linking import linked
from agent.data.tables.profile import mentions, profile
from agent.data.tables.standalone.cells import number

CLEAN = "name,day,amount\nMüller,2025-03-14,1250.5\nOlé,2025-04-02,19.9\n"
ROWS = [("Müller", "2025-03-14", 1250.5), ("Olé", "2025-04-02", 19.9)]
RECORDS = [dict(zip(("name", "day", "amount"), row, strict=True)) for row in ROWS]


def load(files, **reading):
    for name, content in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        if content is not None:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    given = [*dict.fromkeys(Path(name.partition("/")[0]) for name in files)]
    sources = sources_of(given, reading.get("encoding"), discard)
    return Database([sources], Reading(**reading), set())


def rows(database, query="SELECT * FROM t"):
    with database.connect() as db:
        return db.execute(query).fetchall()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", CLEAN),
        ("t.csv", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("t.csv", CLEAN.encode("cp1252")),
        ("t.txt", CLEAN.replace(",", "\t").encode("utf-16")),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("t.csv", "Sales,,\n,,\n" + CLEAN.replace("\nO", "\n\n,,\nO")),
        ("t.csv", "name;day;amount\nMüller;14.03.2025;1.250,50\n Olé ;02.04.2025;19,90\n"),
        ("t.csv", 'name,day,amount\nMüller,3/14/2025,"$1,250.50"\nOlé,4/2/2025,$19.90'),
        ("t.tsv", "name\tday\tamount\nMüller\t14 Mar 2025\t1 250,50 €\nOlé\t2 Apr 2025\t19,90 €\n"),
        ("t.json", json.dumps(RECORDS)),
        ("t.jsonl", "\n".join(map(json.dumps, RECORDS))),
    ],
)
def test_a_text_file_gives_the_clean_rows(name, content):
    assert rows(load({name: content})) == ROWS


def test_each_sheet_of_a_workbook_is_a_table():
    from openpyxl import Workbook

    book = Workbook()
    book.active.title = "t"
    dated = [(name, date.fromisoformat(day), amount) for name, day, amount in ROWS]
    for row in (["Sales"], [], RECORDS[0], *dated):
        book.active.append([*row])
    book.create_sheet("Unit prices").append(["sku", "price"])
    book.save("book.xlsx")
    database = load({"book.xlsx": None})
    assert rows(database) == ROWS
    assert [table.name for table in database.tables] == ["t", "Unit_prices"]


def test_parquet_is_read():
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), "t.parquet")
    assert rows(load({"t.parquet": None})) == ROWS


def test_a_database_keeps_its_keys_and_is_left_as_it_was():
    with closing(sqlite3.connect("x.db")) as db:
        db.executescript(
            "CREATE TABLE a (k INTEGER PRIMARY KEY); CREATE TABLE b (owner REFERENCES a);"
            "INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)"
        )
    before = Path("x.db").read_bytes()
    assert load({"x.db": None}).table("b").columns[0].references == ("a", "k")
    assert Path("x.db").read_bytes() == before


def test_files_of_the_same_columns_are_one_view():
    database = load({"d/jan.csv": "n\n1\n2\n", "d/feb.csv": "n\n4\n", "d/.old.csv": "n\n8\n"})
    query = "SELECT source_file, sum(n) FROM all_rows GROUP BY 1"
    assert rows(database, query) == [("feb", 4), ("jan", 3)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\nx,1\ny,2,3\nz,4\n", "line 3 has 3 cells"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "line 4 looks like a total.*--totals"),
        ("a,b\nw,1\nx,2\ny,4\nz,8\n,15\n", "line 6 looks like a total"),
        ("a,day\nx,03/04/2025\ny,05/06/2025\n", "'day'.*2025-04-03 or 2025-03-04.*--locale"),
        ("a;b\nx;1.250\ny;3\n", "'b'.*--locale"),
        ('a,b\nx,"1\ny,2\n', "check the quotes"),
    ],
)
def test_what_could_make_a_total_wrong_stops_the_run(content, cause):
    with pytest.raises(UsageError, match=f"t.csv: .*{cause}"):
        load({"t.csv": content})


def test_the_user_can_settle_it():
    content = "day,n\n03/04/2025,1\nTotal,1\n"
    assert rows(load({"t.csv": content}, locale="en_GB", totals="skip")) == [("2025-04-03", 1)]
    assert rows(load({"t.csv": "a,n\nŁódź,1\n".encode("cp1250")}, encoding="cp1250")) == [
        ("Łódź", 1)
    ]


def test_spellings_merge_in_groups_and_joins_and_are_told():
    orders = "customer_id,state\nC1,paid\nc1,Paid\nC2,paid \nC2,ÉTÉ\nC2,été\n"
    database = load({"customers.csv": "id,name\nC1,Ann\nC2,Bo\n", "t.csv": orders})
    query = "SELECT state, count(*) FROM t JOIN customers ON id = customer_id GROUP BY 1"
    assert rows(database, query) == [("paid", 3), ("ÉTÉ", 2)]
    assert "merged in customers.id and t.customer_id: 'c1' as 'C1'" in database.notes()


def test_a_unique_key_keeps_its_case_and_a_code_its_zeros():
    database = load({"t.csv": "key,zip\naB3,01234\nAb3,98765\n"})
    assert rows(database, "SELECT zip FROM t WHERE key = 'aB3'") == [("01234",)]


def test_cells_with_notes_get_a_number_unless_their_units_differ():
    table = load({"t.csv": "goals,weight\n12 (3),5 kg\n9,300 g\n"}).tables[0]
    assert [each.twin for each in table.own_columns] == ["goals_number", None]


def test_the_profile_is_of_whole_columns():
    database = load({"t.csv": "state,n\n" + "open,1\n" * 999 + "on hold,\nopen,70\n"})
    state, n = profile(database)[0]["columns"]
    assert (state["values"], n["range"], n["gaps"]) == (["'open'", "'on hold'"], ["1", "70"], 1)
    assert mentions(database, "How many are On Hold?") == ["state = 'on hold'"]


def test_a_question_is_shown_the_tables_that_it_needs():
    files = {
        "cities.csv": "city_id,city\n1,Oslo\n2,Rome\n",
        "shops.csv": "shop_id,city_id\n7,1\n8,1\n",
        "sales.csv": "shop_id,amount\n7,5\n7,6\n",
    }
    tables = profile(load(files))
    assert [each["name"] for each in linked(tables, "the largest amount", [])] == ["sales"]
    assert len(linked(tables, "the amount for each city", [])) == 3


@settings(max_examples=60)
@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_is_read_back(cents, marks):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert float(number(marks[1])(written)) == cents / 100


@pytest.mark.parametrize(
    ("output", "words", "printed"),
    [
        ("name,total\nAnn,2.50\n", {"name", "total"}, 'name,total\n"B, C",1.00'),
        ("2.5 by Ann", {"by"}, "1 by B, C"),
        ("Ann: 2.5", {"decimal"}, "B, C: 1.0"),
    ],
)
def test_the_layout_comes_from_the_examples(output, words, printed):
    assert fit_layout([[("Ann", 2.5)]], [output], words).text([("B, C", 1)]) == printed


def test_data_in_an_example_is_never_taken_for_a_label():
    assert fit_layout([[(5,)]], ["Ann: 5"], {"print"}) is None
