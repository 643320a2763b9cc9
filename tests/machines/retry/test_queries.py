"""Questions on tables, and the script that --save keeps."""

import base64
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import agent
from agent.cli.ui.output import print_result
from tests.scripted import fenced, perform, scripted

CUSTOMERS = 'id,name,credit\nC1,"Birch, Lane",100\nC2,=SUM(A1),50\nC3,Idle,7\n'
ORDERS = (
    "Customer ID;Amount;Status;Placed\n"
    "C1;1.250,50;paid;2025-03-31 09:00\nc1;0,10;Paid;2025-01-02 10:00\n"
    "C2;0,20;paid;2025-02-03 11:00\nC2;9,00;refunded;2025-04-04 12:00\n"
    "C9;1,00;paid;2025-04-05 13:00\n"
)
JOIN = "FROM orders o JOIN customers c ON o.Customer_ID = c.id"
REVENUE = f"SELECT name, SUM(Amount) AS total {JOIN} WHERE Status = 'paid' GROUP BY 1 ORDER BY 2"
ANSWER = 'name,total\n\'=SUM(A1),0.2\n"Birch, Lane",1250.6\n'
BOTH = ("--input", "customers.csv", "--input", "orders.csv")


@pytest.fixture(autouse=True)
def files(isolated):
    Path("customers.csv").write_text(CUSTOMERS)
    Path("orders.csv").write_text(ORDERS)


def sql(*queries):
    return [f"```sql\n{each};\n```" for each in queries]


def ask(*queries, input=("customers.csv", "orders.csv"), profile="small", **options):
    model = scripted(query=sql(*queries))
    paths, options = [*map(Path, input)], {"max_attempts": 1} | options
    return agent.retry("a question", input=paths, model=model, profile=profile, **options)


def run_script(*arguments):
    """Only the query, which the test wrote, is not agentsm's own code."""
    command = [sys.executable, "kept.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_join_of_untidy_files_is_right_and_shows_its_work(cli, server):
    server.set(query=sql(REVENUE))
    done = cli("retry", "revenue by customer", *BOTH)
    assert (done.code, done.out) == (0, ANSWER)
    for said in (
        "read orders.csv as orders: 5 rows",
        "'Paid' as 'paid'",
        "query: SELECT name",
        "1 row of orders has no match in customers, such as one with Customer_ID 'C9'",
    ):
        assert said in done.err
    assert "REFERENCES customers(id)" in server.prompts["query"][0]
    told = json.loads(cli("retry", "revenue by customer", *BOTH, "--json").out)
    assert told["program"].split() == REVENUE.split()


def test_a_terminal_gets_a_table(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_result("name,n\n[bold]A\x1b,5\nB,10", is_table=True)
    lines = capsys.readouterr().out.splitlines()
    assert [line.split() for line in lines[2:]] == [["[bold]A\\x1b", "5"], ["B", "10"]]


def test_an_error_goes_back_with_the_nearest_names():
    model = scripted(query=sql("SELECT SUM(amout) FROM orders", "SELECT SUM(Amount) FROM orders"))
    assert agent.retry("the total", input=Path("orders.csv"), model=model).result == "1260.8"
    assert (
        "no such column: amout; the nearest are orders.Amount" in model.script.prompts["query"][1]
    )


@pytest.mark.parametrize(
    ("query", "fault"),
    [
        (
            "SELECT count(*) + 1 FROM orders WHERE Status = 'payed'",
            "holds no 'payed'; it has 'paid'",
        ),
        (f"SELECT SUM(credit) {JOIN}", "the join repeats rows of customers"),
        (
            "WITH c AS (SELECT * FROM customers) "
            "SELECT SUM(credit) FROM c JOIN orders ON c.id = Customer_ID",
            "the join repeats rows of c",
        ),
        (
            "SELECT SUM(c.credit) FROM (SELECT id, credit FROM customers) AS c "
            "JOIN orders ON c.id = Customer_ID",
            "the join repeats rows of c",
        ),
        ("SELECT count(DISTINCT Status) FROM orders WHERE Status = 'paid'", "never more than 1"),
        (f"SELECT name {JOIN}", "the join of orders only repeats rows"),
        ("SELECT 42", "it reads no table"),
        ("SELECT Status, Amount FROM orders GROUP BY Status", "Amount has several values"),
        (
            "SELECT name FROM customers WHERE id = (SELECT Customer_ID FROM orders)",
            "several values",
        ),
        (f"SELECT name {JOIN} GROUP BY name ORDER BY count(*) DESC LIMIT 1", "several rows tie"),
        ("SELECT count(*) FROM orders WHERE Amount > 9999", "nothing or zero"),
        ("SELECT max(Amount) FROM orders WHERE Amount > 9999", "nothing or zero"),
        ("SELECT Status FROM orders WHERE Amount > 9999", "nothing or zero"),
        ("DELETE FROM orders", "not authorized"),
        ("ATTACH 'made.db' AS made", "not authorized"),
    ],
)
def test_agreement_accepts_none_of_these(query, fault):
    outcome = ask(query)
    assert outcome.result is None
    assert fault in outcome.error


def test_queries_that_scatter_end_the_run_early():
    outcome = ask(*(f"SELECT count(*) + {n} FROM orders" for n in range(9)), max_attempts=5)
    assert (outcome.status, outcome.attempts) == ("failed", 2)
    assert "only 1 of 8 queries" in outcome.error


def test_a_join_of_two_unrelated_keys_is_mended():
    Path("items.csv").write_text("item_id,item\n1,nut\n2,bolt\n")
    Path("shops.csv").write_text("shop_id,shop\n1,Ark\n2,Cove\n")
    Path("sales.csv").write_text("shop_id,item_id\n1,2\n1,2\n2,1\n")
    query = "SELECT count(*) FROM shops JOIN sales ON shops.shop_id = item_id WHERE shop = 'Ark'"
    outcome = ask(query, input=["items.csv", "shops.csv", "sales.csv"])
    assert (outcome.result, outcome.details["mended"]) == (
        "2",
        ["joined on sales.shop_id = shops.shop_id"],
    )


def test_text_sorts_as_it_does_in_python():
    Path("t.csv").write_text("name,n\nde Vries,1\nZed,2\n")
    for key in ("1", "name", "who"):
        outcome = ask(f"SELECT name AS who FROM t ORDER BY {key}", input=["t.csv"])
        assert outcome.result == "who\nZed\nde Vries"


def test_a_join_that_repeats_the_rows_of_several_files_is_a_fault():
    Path("jan.csv").write_text("id,fee\nC1,1\nC2,2\n")
    Path("feb.csv").write_text("id,fee\nC1,4\nC2,8\n")
    files = ["jan.csv", "feb.csv", "orders.csv", "customers.csv"]
    total = "SELECT SUM(fee) FROM all_rows a JOIN {} = a.id"
    outcome = ask(total.format("orders o ON o.Customer_ID"), input=files)
    assert "the join repeats rows of all_rows" in outcome.error
    assert ask(total.format("customers c ON c.id"), input=files).result == "15"


def test_a_zero_can_pass_a_check():
    assert ask("SELECT count(*) FROM orders WHERE Amount > 9999", check="grep -x 0").result == "0"


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ('SELECT count(DISTINCT "Customer ID") FROM orders', "3"),
        (f"SELECT max(o.credit) {JOIN}", "100"),
        ("SELECT count(*) FROM customers WHERE id = 'C1' OR 'C2' OR 'C3'", "3"),
        ("SELECT max(DATE_FORMAT(Placed, '%Y-%m')) FROM orders", "2025-04"),
        ("SELECT credit / 2 FROM customers WHERE name = 'idle'", "3.5"),
        ("SELECT count(*) FROM orders WHERE Placed <= '2025-03-31'", "3"),
        ("SELECT count(*) FROM orders WHERE MONTH(Placed) = 4", "2"),
        ("SELECT count(*) FROM orders WHERE strftime('%m', Placed) = 4", "2"),
    ],
)
def test_a_slip_is_mended_and_disclosed(query, answer):
    outcome = ask(query)
    assert (outcome.result, bool(outcome.details["mended"])) == (answer, True)


def test_a_script_stops_at_a_cell_with_no_number_among_notes(cli, server):
    Path("t.csv").write_text("team,goals\na,12 (3)\nb,9\nc,-\n")
    server.set(query=sql("SELECT SUM(COALESCE(goals, 0)) FROM t"))
    assert cli("retry", "total", "--input", "t.csv", "--save", "kept.py").out == "21\n"
    Path("t.csv").write_text("team,goals\na,about 7\nb,9\n")
    assert "line 2: 'about 7'" in run_script("t.csv").stderr


@pytest.mark.parametrize("value", ["price", "CAST(price AS REAL)", "CASE WHEN 1 THEN price END"])
def test_a_cell_that_is_no_number_stops_a_sum(value):
    Path("orders.csv").write_text("item,price\na,1.5\nb,2\nc,ask\n")
    with pytest.raises(agent.AgentError, match=r"'price' in orders\.csv .* line 4 has 'ask'"):
        ask(f"SELECT SUM({value}) FROM orders", input=["orders.csv"])


def test_python_takes_over_when_no_query_passes():
    counting = "import sys\nprint(sys.stdin.read().count('paid'))"
    model = scripted(query=sql("SELECT nonsense"), program=fenced(counting))
    outcome = agent.retry("count", input=Path("orders.csv"), model=model)
    assert (outcome.result, outcome.attempts) == ("4", 3)  # it gets the merged spelling too


def test_a_large_result_is_delivered_whole():
    Path("n.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(1, 1201)))
    assert ask("SELECT n FROM n", input=["n.csv"]).result + "\n" == Path("n.csv").read_text()


def test_a_summary_is_in_words_and_invents_no_number():
    texts = ["There are 77 orders.", "There are 5 orders, worth 1,260.8."]
    model = scripted(route='{"kind": "summary"}', text=texts)
    outcome = agent.retry("Summarise it", input=Path("orders.csv"), model=model)
    assert (outcome.result, outcome.evidence) == (texts[1], "judged")
    assert "77 is not in the data" in model.script.prompts["text"][1]


def test_a_request_carries_its_files():
    packed = {"base64": base64.b64encode(ORDERS.encode("utf-16")).decode()}
    fields = {"task": "revenue", "files": {"customers.csv": CUSTOMERS, "orders.csv": packed}}
    assert perform("retry", fields, scripted(query=sql(REVENUE))).result + "\n" == ANSWER


def test_a_run_on_several_files_is_resumed(cli, server):
    server.set(query=sql("SELECT nonsense", REVENUE))
    assert cli("retry", "revenue", *BOTH, "--max", 1).code == 1
    assert cli("resume", "--max", 2).out == ANSWER


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("orders.csv", "Amount", "Net", "orders: the column 'Amount' is missing"),
        ("orders.csv", "0,20", "0.2O", "orders: line 4: '0.2O' is not a number"),
        ("orders.csv", "C9;1,00;paid", "Total;1,00;", "orders: line 6 looks like a total"),
        ("customers.csv", "C3", "c1", "UNIQUE constraint failed: customers.id"),
    ],
)
def test_the_saved_script_gives_the_answer_or_one_line(cli, server, name, old, new, said):
    server.set(query=sql(REVENUE))
    assert cli("retry", 'revenue """ \\', *BOTH, "--save", "kept.py").code == 0
    assert run_script("customers.csv", "orders.csv").stdout == ANSWER
    Path(name).write_text(Path(name).read_text().replace(old, new))
    done = run_script("customers.csv", "orders.csv")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert said in done.stderr


def test_a_script_on_a_folder_reads_next_month_too(cli, server):
    Path("months").mkdir()
    for month in ("jan", "feb"):
        Path(f"months/{month}.csv").write_text("item,n\na,1\nb,2\n")
    server.set(query=sql("SELECT SUM(n) FROM all_rows"))
    assert cli("retry", "total", "--input", "months", "--save", "kept.py").out == "6\n"
    Path("months/mar.csv").write_text("n,item\n10,a\n")
    assert run_script("months").stdout == "16\n"


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.db", "t.jsonl"])
def test_a_script_is_kept_for_each_format(cli, server, name):
    import pyarrow.parquet
    from openpyxl import Workbook

    book = Workbook()
    book.active.title = "t"
    for row in (["n"], [2], [3]):
        book.active.append(row)
    book.save("t.xlsx")
    pyarrow.parquet.write_table(pyarrow.table({"n": [2, 3]}), "t.parquet")
    with closing(sqlite3.connect("t.db")) as db:
        db.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (2), (3)"
        )
    Path("t.jsonl").write_text('{"n": 2}\n{"n": 3}\n')
    server.set(query=sql("SELECT SUM(n) FROM t"))
    done = cli("retry", "total", "--input", name, "--save", "kept.py")
    assert done.out == "5\n", done.err
    assert run_script(name).stdout == "5\n"
    assert ("# dependencies" in Path("kept.py").read_text()) == (name in ("t.xlsx", "t.parquet"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("--input", "orders.csv", "--input", "orders.csv"), "given twice"),
        (("--input", "orders.csv", "--save", "orders.csv"), "would replace orders.csv"),
        (("--save", "kept.py"), "--save needs a question on tables"),
        (("--input", "orders.csv", "--locale", "mars"), "no locale"),
        ((*BOTH, "--schema", "n int"), "take one --input"),
    ],
)
def test_a_mistake_gets_one_line(cli, server, arguments, said):
    done = cli("retry", "total", *arguments)
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert said in done.err
