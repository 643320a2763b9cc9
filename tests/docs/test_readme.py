import json
import re
import runpy
import shlex
import subprocess
import sys

import pytest

import agent
from tests import ROOT, reference

README = (ROOT / "README.md").read_text()
GRAPHS = json.loads((ROOT / "langgraph.json").read_text())["graphs"]


def block(language, page=README):
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


@pytest.mark.parametrize("name", GRAPHS)
def test_each_listed_graph_loads_and_is_drawn_in_its_page(cli, name):
    path, variable = GRAPHS[name].split(":")
    graph = runpy.run_path(str(ROOT / path))[variable]
    drawing = cli("graph", name).out
    assert all(node in drawing for node in graph.nodes)
    assert f"```mermaid\n{drawing}```" in (ROOT / f"docs/{name}.md").read_text()


def test_the_select_machine_is_drawn_in_its_page(cli):
    assert f"```mermaid\n{cli('graph', 'select').out}```" in (ROOT / "docs/select.md").read_text()


def test_the_workflow_example_holds():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/workflow.md").read_text(), re.S)[1], names)
    assert names["door"].current_state == "UNLOCKED"


def test_the_transcript_is_real():
    command, _, shown = block("console", (ROOT / "docs/retry.md").read_text()).partition("\n")
    arguments = [sys.executable, "-m", "agent", *shlex.split(command)[2:]]
    assert subprocess.check_output(arguments, stderr=subprocess.STDOUT, text=True) == shown


def test_the_python_example_holds():
    names = {}
    exec(block("python"), names)
    assert names["state"]["result"] == "4"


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
