import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import agent
from tests import ROOT, reference
from tests.scripted import call, fenced

README = (ROOT / "README.md").read_text()
GRAPHS = json.loads((ROOT / "langgraph.json").read_text())["graphs"]
COMMANDS = [
    line
    for lines in re.findall(r"```sh\n(.*?)```", README, re.DOTALL)
    for line in lines.splitlines()
    if "agentsm " in line
]
COUNT = fenced("import fileinput\nprint(sum('ERROR' in line for line in fileinput.input()))")
REFUND = [call("look_up", order_number=1042), call("refund")]
# By a word of the command: the replies, and what the command must then print or write to -o.
SCRIPTS = {
    "temperatures": (
        {"generator": fenced("import sys\nprint(int(sys.argv[1]) * 1.8 + 32)")},
        "* 1.8",
    ),
    "square": ({"generator": fenced("import sys\nprint(int(sys.argv[1]) ** 2)")}, "** 2"),
    "hold ERROR": ({"generator": COUNT}, "fileinput"),
    "2+2": ({}, "4"),
    "ERROR lines": ({"method": '{"method": "program"}', "program": COUNT}, "2"),
    "--want": ({}, "Third title"),
    "--field": ({}, "Third title,/item/3"),
    "--schema": ({"json": '{"order": 1042, "total": 1250, "customer": null}'}, '"total": 1250'),
    "kettle": ({"call": REFUND}, "Refunded $39"),
    "--json": ({}, '"target": "door"'),
    "bell": ({"dialogue": "The smith Oren did. Why?"}, "Oren"),
    "batch": ({}, '"result": "4"'),
    "runs list": ({}, "success          6*7"),
}


def block(language):
    return re.search(rf"```{language}\n(.*?)```", README, re.DOTALL)[1]


@pytest.mark.parametrize("name", GRAPHS)
def test_each_listed_graph_loads_and_is_drawn_in_the_readme(cli, name):
    path, variable = GRAPHS[name].split(":")
    graph = runpy.run_path(str(ROOT / path))[variable]
    drawing = cli("graph", name).out
    assert all(node in drawing for node in graph.nodes)
    assert f"```mermaid\n{drawing}```" in README


def test_the_select_machine_is_drawn_in_its_page(cli):
    assert f"```mermaid\n{cli('graph', 'select').out}```" in (ROOT / "docs/select.md").read_text()


def test_the_workflow_example_holds():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/workflow.md").read_text(), re.S)[1], names)
    assert names["door"].current_state == "UNLOCKED"


def test_the_transcript_is_real():
    command, _, shown = block("console").partition("\n")
    arguments = [sys.executable, "-m", "agent", *shlex.split(command)[2:]]
    assert subprocess.check_output(arguments, stderr=subprocess.STDOUT, text=True) == shown


def test_the_python_example_holds():
    names = {}
    exec(block("python"), names)
    assert names["state"]["result"] == "4"


@pytest.mark.parametrize("line", COMMANDS)
def test_each_command_of_the_readme_works(server, line, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    Path("app.log").write_text("ERROR one\nfine\nERROR two\n")
    titles = enumerate(["First title", "Second title", "Third title"], 1)
    Path("page.html").write_text("".join(f"<h2><a href=/item/{n}>{t}</a></h2>" for n, t in titles))
    ((replies, printed),) = [script for word, script in SCRIPTS.items() if word in line]
    server.set(**replies)
    agent.retry("6*7")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    done = subprocess.run(
        line, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr
    written = re.search(r" -o (\S+)", line)
    assert printed in (Path(written[1]).read_text() if written else done.stdout)


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.reference(), "run `make reference`"


def test_the_exported_names_are_exactly_the_documented_ones():
    table = (ROOT / "docs/scripting.md").read_text().partition("## Python")[2]
    assert sorted(re.findall(r"^\| `(\w+)", table, re.MULTILINE)) == sorted(agent.__all__)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
