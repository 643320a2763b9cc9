"""The `agentsm` program, run from another folder. CI points this at the built wheel."""

import os
import subprocess
import sys
from pathlib import Path

from tests.scripted import DOUBLE

PROGRAM = os.environ.get("AGENTSM_TEST_INSTALLED") or Path(sys.executable).with_name("agentsm")


def piped(text, *arguments):
    done = subprocess.run([PROGRAM, *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_retry_beside_a_users_own_agent_py(tmp_path):
    (tmp_path / "agent.py").write_text("raise SystemExit('not ours')")
    assert piped("2+2", "retry") == "4\n"


def test_generate_finds_its_prompts_launcher_and_harness(server, tmp_path):
    (tmp_path / "t.py").write_text("assert 'argv' in open('script.py').read()")
    assert piped("Double it", "generate", "--example", "2 => 4", "--test", "t.py") == DOUBLE


def test_the_catalog_is_shipped():
    assert "smollm2-135m" in piped("", "models", "list")


def test_npc_finds_its_router_lexicon_and_character(server):
    assert piped("왼쪽으로", "npc") == "왼쪽으로 이동\n"
    assert piped("How are you?", "npc") == "I am well. And you?\n"


def test_select_runs_and_is_recorded():
    assert piped("<li>a<li>b", "select", "--want", "a") == "li\n"
    assert "select" in piped("", "runs", "list")
