"""A machine from another package, installed with pip, through every way in."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import httpx2
import pytest

import agent
from agent.api import RunOptions
from agent.cli.options import MACHINES_OPTIONS
from agent.core.local_options import LocalOptions
from agent.core.settings import NAMES
from agent.machines.registry import load_machine, served_machines
from agent.machines.workflow.options import WorkflowOptions
from tests import ROOT
from tests.scripted import agentsm, error, serving

LINE = '{"machine": "anagram", "input": "listen", "max_attempts": 2, "seed": 5}'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(ROOT / "examples/anagram", folder / "source")
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--quiet"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site"]
    subprocess.run([*install, source], check=True)
    return folder / "site"


@pytest.fixture
def replies(site, server, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    queue = []
    server.intercept = lambda body: queue.pop(0)
    return queue


def test_a_batch_runs_it_and_resume_goes_on(replies, server):
    replies += ["lintel", error(503, "down", {"Retry-After": "999"}), "listen", "Silent."]
    stopped = json.loads(agentsm("batch", "-", input=LINE).stdout)
    assert (stopped["status"], stopped["attempts"]) == ("model_error", 1)
    assert "'listen' is no anagram" in agentsm("resume").stderr
    done = json.loads(agentsm("resume", "--max", 3, "--json").stdout)
    assert (done["result"], done["attempts"], done["run_id"]) == ("silent", 3, stopped["run_id"])
    assert len(server.bodies) == 4 and all("seed" in body for body in server.bodies)


def test_it_has_a_route_and_a_drawing(replies):
    replies += ["silent"]
    with serving() as url, httpx2.Client(base_url=url, trust_env=False, timeout=120) as client:
        assert client.post("/api/v1/anagram", json={"input": "listen"}).json()["result"] == "silent"
        refused = client.post("/api/v1/anagram", json={"input": "listen", "run": "ls"})
        assert (refused.status_code, "'run' is unknown" in refused.text) == (422, True)
    assert "propose --> check" in agentsm("graph", "anagram").stdout


def test_a_broken_package_fails_only_its_own_lines_and_replaces_nothing(monkeypatch, tmp_path):
    (about := tmp_path / "broken-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: broken\nVersion: 1")
    (about / "entry_points.txt").write_text("[agentsm.machines]\nbroken = gone:X\nretry = gone:X")
    lines = '{"machine": "broken"}\n{"machine": "retry", "input": "2+2"}'
    done = agentsm("batch", "-", input=lines, env={"PYTHONPATH": str(tmp_path)})
    first, second = map(json.loads, done.stdout.splitlines())
    assert "fix or uninstall its package" in first["error"] and second["result"] == "4"


@pytest.mark.parametrize("name", served_machines())
def test_no_request_has_a_field_for_a_local_option(name):
    # A request's `data` and `player` are text, and its `character` is one that the server has.
    kinds = (LocalOptions, WorkflowOptions, *MACHINES_OPTIONS)
    local = {each.name for kind in kinds for each in fields(kind)} - {"data", "character", "player"}
    assert local.isdisjoint(load_machine(name).Input.model_fields)


def test_the_api_takes_the_settings_by_their_names():
    keywords = RunOptions.__annotations__.keys() - {"max_attempts", "no_sandbox", "on_event"}
    assert keywords == {*NAMES} - {"max", "engine", "sandbox"}
    with pytest.raises(TypeError, match="sead"):
        agent.retry("2+2", sead=1)


def test_agentsm_has_the_names_of_agent():
    names = {}
    exec("from agentsm import *", names)
    del names["__builtins__"]
    assert names == {name: getattr(agent, name) for name in agent.__all__}


def test_a_users_agent_py_is_named_and_not_run():
    Path("agent.py").write_text("raise SystemExit('it ran')")
    done = subprocess.run([sys.executable, "-c", "import agentsm"], capture_output=True, text=True)
    assert "agent.py hides agentsm's package" in done.stderr
