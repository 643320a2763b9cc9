import json
from pathlib import Path

import pytest

from tests.scripted import DOUBLE, error, fenced

SCRIPT = {
    "requirement": "Double it.",
    "examples": [{"args": ["2"], "stdout": "4"}],
    "hidden": [{"args": ["7171"], "stdout": "14342"}],
}


def write(*tasks):
    Path("t.jsonl").write_text("\r\n".join(map(json.dumps, tasks)), "utf-8-sig")


def test_a_wrong_answer_that_was_accepted_is_counted_as_such(cli, server):
    write(SCRIPT, SCRIPT, {"task": "Capital of France?", "answer": "paris"})
    server.set(generator=fenced(DOUBLE, "import sys\nprint(int(sys.argv[1]) ** 2)"))
    totals = json.loads(cli("bench", "t.jsonl", "--json").out)["totals"]
    assert {k: (v["right"], v["wrong"]) for k, v in totals.items()} == {
        "shell": (1, 1),
        "problems": (1, 0),
    }
    assert "7171" not in json.dumps(server.bodies)


def test_our_tasks_are_shipped_and_a_server_that_is_down_gets_no_score(cli, server):
    assert "problems   0 of 2" in cli("bench", "problems", "--limit", 2).out
    server.intercept = lambda _: error(401, "no")
    done = cli("bench")
    assert (done.code, done.out) == (3, "")


@pytest.mark.parametrize("hidden", [[], [{"args": ["1"]}], [{"args": "1", "stdout": "2"}]])
def test_a_task_that_could_not_fail_or_run_is_refused(cli, hidden):
    write(SCRIPT | {"hidden": hidden})
    done = cli("bench", "t.jsonl")
    assert done.code == 2 and "line 1" in done.err


def test_questions_on_tables_are_scored_beside_one_unchecked_reply(cli, server):
    table = {"question": "Who is oldest?", "csv": "name,age\nAda,36\nBo,7\n", "answer": ["ada"]}
    dump = "CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 'x'), (2, 'y');"
    database = {"question": "All?", "sql": dump, "answer": [["y", 2], ["x", 1]]}
    refused = table | {"csv": "name,age\nAda,36\nBo,7,8\nCy,1\n"}
    Path("t.jsonl").write_text("\n".join(map(json.dumps, (table, refused, database))))
    oldest = "SELECT name FROM data ORDER BY age DESC LIMIT 1"
    server.set(query=[oldest, oldest.replace("DESC", ""), "SELECT a, b FROM t"])
    totals = json.loads(cli("bench", "t.jsonl", "--json").out)["totals"]
    scores = {name: (t["tasks"], t["right"], t["unchecked_right"]) for name, t in totals.items()}
    assert scores == {"tables": (2, 1, 0), "databases": (1, 1, 1)}
