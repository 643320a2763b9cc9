import json
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
GRAPHS = json.loads((ROOT / "langgraph.json").read_text())["graphs"]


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
