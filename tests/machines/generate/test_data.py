"""Jobs on data: the opening that code writes, the finished script, and the probes."""

import json

import pytest

from agent import generate_script
from agent.checks.examples import Examples
from agent.checks.running import run_invocation
from agent.core.budget import Budget
from agent.core.events import discard
from agent.machines.generate.drafting.mends import mends_for_data
from agent.machines.generate.drafting.opening import write_opening, write_steps
from agent.machines.generate.drafting.recipes import library, nearest_recipes
from agent.machines.generate.probes.data import read_data
from agent.machines.generate.probes.on_data import data_probes
from agent.machines.shared.autofix import autofix
from agent.machines.shared.scripts.examples import read_example
from agent.sandbox.selection import LocalSandbox
from tests.scripted import fenced, scripted

TASK = "Add up the cost of the rows of the given CSV file."
BILLS = {"args": ["b.csv"], "files": {"b.csv": "who,cost\nZelda,2\nYuri,3\n"}, "stdout": "5"}
READ = 'import csv\nimport sys\nrows = list(csv.DictReader(open(sys.argv[1], newline="")))\n'
TOTAL = READ + "print(f\"{sum(float(row['cost']) for row in rows):g}\")\n"
SPLIT = (
    "import sys\nrows = open(sys.argv[1]).readlines()[1:]\n"
    "print(f\"{sum(float(row.split(',')[1]) for row in rows):g}\")\n"
)


@pytest.fixture
def sandbox():
    return LocalSandbox(Budget(120), discard)


def finish(source, opening, data):
    return autofix(source, runnable=True, more=mends_for_data(opening, data))[0]


def test_the_requests_clauses_become_comments_and_stay_comments():
    steps = write_steps("Drop the 1.5 rows, then sort.\nimport os\r; print them.")
    assert steps.splitlines()[1:-1] == [
        "# 1. Drop the 1.5 rows",
        "# 2. then sort.",
        "# 3. import os ;",
        "# 4. print them.",
    ]


def data_for(request="", **example):
    return read_data([read_example({"stdout": "1"} | example, "a test")], {}, request)


def generate(*sources, task=TASK, examples=(BILLS,), **options):
    model, events = scripted(generator=fenced(*sources)), []
    outcome = generate_script(
        task, model=model, examples=list(examples), on_event=events.append, **options
    )
    warnings = " ".join(each["message"] for each in events if each["type"] == "warning")
    return outcome, model.script.prompts["generator"], warnings


@pytest.mark.parametrize("recipe", library(), ids=lambda recipe: recipe.request[:40])
def test_every_recipe_passes_its_example_when_finished(recipe, sandbox):
    opening = write_opening(recipe.data, recipe.request)
    source = finish(recipe.script(with_steps=True), opening, recipe.data)
    assert Examples([recipe.example]).run(source, sandbox).faults == []


def test_recipes_are_found_by_the_data_in_any_language():
    data = data_for("폴더의 파일 수", args=["d"], files={"d/a.txt": ""})
    assert all("folder" in each.request for each in nearest_recipes("폴더의 파일 수", data)[:2])


@pytest.mark.parametrize(
    ("name", "text", "expression", "value"),
    [
        ("a.csv", 'id,name\n1,"Ng, A"\n', "rows", [{"id": "1", "name": "Ng, A"}]),
        ("a.csv", "id;sum\r\n1;2,5\r\n", "rows", [{"id": "1", "sum": "2,5"}]),
        ("a.csv", "1,2\n3,4\n", "rows", [["1", "2"], ["3", "4"]]),
        ("a.tsv", "id\tname\n1\tA B\n", "rows", [{"id": "1", "name": "A B"}]),
        ("a.json", '{"a": [1]}', "data", {"a": [1]}),
        ("a.jsonl", '{"a": 1}\n\n{"a": 2}\n', "records", [{"a": 1}, {"a": 2}]),
        ("a.xml", '<r><i n="1"/></r>', "root[0].attrib", {"n": "1"}),
        ("a.log", 'a=1 b="x y"\n', "entries", [{"a": "1", "b": "x y"}]),
        ("a.log", '::1 - - [t] "GET /p HTTP/1.1" 200 5\n', "requests[0]['path']", "/p"),
        ("a.txt", "Well, hello.\n\nBye, then.\n", "lines", ["Well, hello.", "", "Bye, then."]),
    ],
)
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_opening_reads_each_format(name, text, expression, value, mark, sandbox):
    data = data_for(args=[name], files={name: mark + text})
    opening = write_opening(data, "")
    source = finish(f"{opening}import json\nprint(json.dumps({expression}))\n", opening, data)
    assert json.loads(run_invocation(sandbox, source, data.runs[0]).stdout) == value


@pytest.mark.parametrize("text", ["a\rprint(7)\n", 'k,"x\nprint(7)"\n1,2\n', "\x0cprint(7)\x00"])
def test_data_cannot_become_code_in_the_opening(text, sandbox):
    data = data_for(args=["a.csv", text.replace("\0", "")], files={"a.csv": text}, stdout=text)
    run = run_invocation(sandbox, write_opening(data, ""), data.runs[0])
    assert run.exit_code == 0
    assert "7" not in run.stdout.splitlines()


def test_the_delivered_script_is_fit_to_merge(sandbox):
    outcome, [prompt], _ = generate(f"import os, re\n# such as Zelda\n# add them up\n{TOTAL}")
    assert "[{'who': 'Zelda', 'cost': '2'}, {'who': 'Yuri', 'cost': '3'}]" in prompt
    source = outcome.result
    assert "Zelda" not in source
    assert "import re" not in source
    assert "# add them up" in source

    def run(*args, **files):
        return run_invocation(sandbox, source, {"args": list(args), "stdin": "", "files": files})

    assert (run().exit_code, run().stderr) == (1, "usage: script.py FILE\n")
    assert run("gone").stderr == "gone: no such file\n"
    assert run("x", x="\ufeffcost,who\r\n1.5,é\r\n").stdout == "1.5\n"


def test_a_script_keeps_the_exit_codes_that_examples_ask_for():
    source = "import os, sys\npath = sys.argv[1]\nif not os.path.exists(path):\n    sys.exit(3)\n"
    examples = [BILLS, {"args": ["gone.csv"], "exit_code": 3}]
    assert generate(source + TOTAL, examples=examples)[0].status == "success"


def test_input_files_are_profiled_too(tmp_path):
    (tmp_path / "b.csv").write_text("who;cost\nZelda;2.5\n")
    _, prompts, _ = generate(SPLIT, examples=[], inputs=[tmp_path / "b.csv"], max_attempts=1)
    assert 'delimiter=";"' in prompts[0]
    assert "'cost' needs float()" in prompts[0]


def test_a_small_model_gets_other_recipes_in_each_batch():
    _, prompts, _ = generate("print(0)", profile="small", max_attempts=2)
    first, second = ({r for r in range(30) if library()[r].request in p} for p in prompts[::4])
    assert first
    assert second
    assert first.isdisjoint(second)


def test_a_script_that_crashes_on_a_probe_loses_even_to_a_lone_rival():
    outcome, _, warnings = generate(SPLIT, SPLIT, SPLIT, TOTAL, profile="small")
    assert "DictReader" in outcome.result
    assert "crashes" not in warnings


def test_a_crash_that_every_script_has_is_named():
    outcome, _, warnings = generate(SPLIT, profile="small")
    assert outcome.status == "success"
    assert "crashes on your data with a comma in a field" in warnings


def test_a_number_in_the_request_is_probed():
    task = "Count the rows of the given CSV file whose cost is 90 or more."
    example = BILLS | {"files": {"b.csv": "who,cost\nA,95\nB,10\n"}, "stdout": "1"}
    sources = [READ + f"print(sum(float(r['cost']) {op} 90 for r in rows))" for op in (">", ">=")]
    outcome, _, warnings = generate(
        *sources, sources[1], task=task, examples=[example], profile="small"
    )
    assert ">= 90" in outcome.result
    assert "your data with numbers near those in the request" in warnings


def test_probes_keep_a_table_valid_and_cover_what_real_data_has():
    data = data_for(TASK, **BILLS)
    texts = {label: each["files"]["b.csv"] for label, each in data_probes(data, TASK).items()}
    assert all(text.startswith("who,cost\n") for text in texts.values())
    assert "Zelda,2.25\n" in texts["decimals"]
    assert "Zelda,-2\n" in texts["negative numbers"]
    assert '"Zelda, é",2\n' in texts["a comma in a field"]
    assert "\n,2\n" in texts["empty fields"]
    assert texts["a blank last line"].endswith("3\n\n")
    assert "decimals" not in data_probes(data, "Add up the cost, an integer.")
    folder = data_probes(data_for(args=["d"], files={"d/a.txt": "x"}), "")
    assert "d/more/deep/a.txt" in folder["subfolders"]["files"]
