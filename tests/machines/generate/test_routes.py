"""Queries, stated rules, near misses and renaming."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import agent
from agent.core.local_options import LocalOptions
from agent.machines.generate.drafting.prompts import for_renaming
from agent.machines.shared.scripts.options import ScriptOptions
from agent.runtime.prompts import Templates
from tests import ROOT
from tests.scripted import fenced, perform, scripted

REVENUE = "Add up the paid orders for each country. Print CSV with the header country,revenue."
EXAMPLES = [*map(json.loads, (ROOT / "examples/revenue.jsonl").read_text().splitlines())]
SALES = [ROOT / "examples/sales/customers.csv", ROOT / "examples/sales/orders.csv"]
QUERY = (
    "```sql\nSELECT {} FROM orders JOIN customers ON id = Customer_ID WHERE Status = 'paid' "
    "GROUP BY country ORDER BY SUM(Amount) DESC\n```"
)


def generate(request, model, **options):
    return agent.generate_script(request, model=model, profile="small", max_attempts=1, **options)


def run(script, *arguments):
    """The tests wrote every line of it that agentsm did not."""
    Path("kept.py").write_text(script)
    done = subprocess.run([sys.executable, "kept.py", *arguments], capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("columns", "mend"),
    [
        ("country, SUM(Amount)", ""),
        ("count(*), SUM(Amount), country", "took the columns that the examples show"),
        ("country, Amount", "made one edit to fit the examples: Amount became SUM(Amount)"),
    ],
)
def test_a_join_becomes_a_script_around_a_query(columns, mend):
    model = scripted(query=QUERY.format(columns))
    outcome = generate(REVENUE, model, examples=EXAMPLES)
    assert (outcome.evidence, "".join(outcome.details["mended"])) == ("examples", mend)
    assert outcome.details["program"] in outcome.result
    assert '\nAustria,5493.93\n"Korea, Republic of",5445.01\n' in run(outcome.result, *SALES)
    assert not model.script.prompts["generator"]


def test_a_value_that_the_examples_do_not_exercise_is_put_back():
    def example(*rows):
        files = {"t.csv": "shop,state,n\n" + "".join(f"{each}\n" for each in rows)}
        return {"args": ["t.csv"], "files": files}

    examples = [
        example("a,open,2", "b,void,0", "a,open,3") | {"stdout": "5"},
        example("a,open,1", "c,open,7") | {"stdout": "8"},
    ]
    model = scripted(query="SELECT SUM(n) FROM t")
    outcome = generate("Add up n, but not if it is void.", model, examples=examples)
    assert outcome.details["program"].endswith("WHERE t.state <> 'void'")


def test_with_no_examples_it_is_the_script_that_retry_saves():
    model = scripted(query=QUERY.format("country, SUM(Amount) AS revenue"))
    saved = agent.retry(REVENUE, input=SALES, script=True, model=model).details["script"]
    outcome = generate(REVENUE, model, inputs=SALES)
    assert (outcome.evidence, outcome.result) == ("agreement", saved)


def test_python_is_tried_when_no_query_fits_and_broken_csv_is_rejected():
    examples = [
        {
            "args": ["t.csv"],
            "files": {"t.csv": f"name,n\n{name},1\n"},
            "stdout": f"n,name\n1,{name}",
        }
        for name in ("ab", "cd")
    ]
    start = "import csv, sys\nrows = [row[::-1] for row in csv.reader(open(sys.argv[1]))]\n"
    joining, writing = (
        "for row in rows: print(','.join(row))",
        "csv.writer(sys.stdout).writerows(rows)",
    )
    model = scripted(generator=fenced(*[start + joining] * 3, start + writing))
    assert "writerows" in generate("Print CSV, mirrored.", model, examples=examples).result


FARE = "Print twice the argument, but never more than 50."
PLAIN = "import sys\nprint(int(sys.argv[1]) * 2)\n"
CAPPED = "import sys\nprint(min(50, int(sys.argv[1]) * 2))\n"


def rule(expected):
    return json.dumps({"tests": [{"rule": "never over 50", "args": ["400"], "stdout": expected}]})


def test_a_rule_that_no_script_follows_is_stressed():
    model = scripted(rules=rule("50"), generator=fenced(*[PLAIN] * 4, CAPPED))
    assert generate(FARE, model, examples=["4 => 8", "5 => 10"]).result == CAPPED
    stressed = ["Take care of this: never over 50" in p for p in model.script.prompts["generator"]]
    assert stressed[:5] == [False] * 4 + [True]


def test_a_wrong_expectation_rejects_nothing():
    model = scripted(rules=rule("7"), generator=fenced(CAPPED))
    assert generate(FARE, model, examples=["4 => 8", "5 => 10"]).result == CAPPED


def test_an_invalid_input_is_no_dispute():
    lenient = "import sys\nprint(int(sys.argv[1]) * 2 if sys.argv[1].isdigit() else {})"
    scripts = fenced(PLAIN, PLAIN, lenient.format(0), lenient.format(None)) * 2
    model = scripted(rules=rule("7").replace("400", "x"), generator=scripts)
    assert generate(FARE, model, examples=["4 => 8", "5 => 10"]).evidence == "examples"


def test_a_dispute_on_a_rule_is_refused_with_its_input_or_else_asked():
    def model():
        return scripted(rules=rule("7"), generator=fenced(PLAIN, CAPPED) * 4)

    outcome = generate(FARE, model(), examples=["4 => 8", "5 => 10"])
    assert outcome.result is None
    assert "`python script.py 400` printed '800' or '50'" in outcome.error
    local = LocalOptions(ask=lambda question: question["outputs"][1])
    local = local.having(ScriptOptions, asks_only_of_rules=True)
    fields = {"input": FARE, "examples": ["4 => 8", "5 => 10"], "max_attempts": 1}
    assert perform("generate", fields, model(), local, profile="small").result == CAPPED


@pytest.mark.parametrize(
    ("line", "edited"),
    [('print(f"half {n / 2}")', "{n / 2:.2f}"), ('print("half", n / 2)', 'format(n / 2, ".2f")')],
)
def test_a_near_miss_is_edited_and_that_is_disclosed(line, edited):
    model = scripted(generator=fenced(f"import sys\nn = int(sys.argv[1])\n{line}"))
    outcome = generate("Halve it.", model, examples=["5 => half 2.50", "8 => half 4.00"])
    assert edited in outcome.result
    assert "made one edit" in outcome.details["mended"][0]


RENAMED = {
    "args": ["d"],
    "files": {"d/a b.txt": "1", "d/c.txt": "2", "d/sub/e f.txt": "3"},
    "files_after": {"d/a b.txt": False, "d/a_b.txt": "1", "d/sub/e f.txt": "3"},
    "stdout": "a b.txt -> a_b.txt",
}


def test_for_renaming_the_model_writes_only_the_mapping():
    model = scripted(generator=fenced("def new_name(name):\n    return name.replace(' ', '_')"))
    outcome = generate("Put underscores for spaces.", model, examples=[RENAMED])
    assert "assert new_name('a b.txt') == 'a_b.txt'" in model.script.prompts["generator"][0]
    Path("d").mkdir()
    for name in ("x y", "x_y", "p q"):
        Path("d", name).write_text(name)
    assert run(outcome.result, "d") == "p q -> p_q\nkept d/x y, since d/x_y exists\n"
    assert Path("d/x_y").read_text() == "x_y"


@pytest.mark.parametrize(("new", "is_split"), [("d/a.TXT", True), ("d/a.txt", False)])
def test_the_extension_is_split_off_only_if_the_examples_keep_it(new, is_split):
    example = {"args": ["d"], "files": {"d/A.TXT": "1"}, "stdin": "", "stdout": "", "exit_code": 0}
    example["files_after"] = {"d/A.TXT": False, new: "1"}
    values = {"examples": [example], "requirements": "Rename.", "test": None, "batches": 1}
    values |= vars(for_renaming(values)) | {"packages": [], "stressed": [], "batch": 1}
    opening = Templates().render("generate/from_names", **values)[-1]
    assert ("splitext" in str(opening)) == is_split


def test_feedback_says_what_was_left_in_place_of_a_file():
    model = scripted(generator=fenced("def new_name(name):\n    return name.replace(' ', '-')"))
    outcome = generate("Put underscores for spaces.", model, examples=[RENAMED | {"stdout": None}])
    assert "left no file d/a_b.txt, but made d/a-b.txt" in outcome.error
