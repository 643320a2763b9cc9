"""A script that moves files must lose none where names collide."""

import json
from pathlib import Path

import pytest

import agent
from tests.scripted import fenced, scripted

LOOP = """import os, pathlib, shutil, sys
for path in sorted(pathlib.Path(sys.argv[1]).glob("* *")):
    new = path.with_name(path.name.replace(" ", "_"))
    {}
"""
CAREFUL = LOOP.format("new.exists() or path.rename(new)")
EXAMPLE = {
    "args": ["d"],
    "files": {"d/a b": "1"},
    "files_after": {"d/a b": False, "d/a_b": "1"},
}
REPLACING = EXAMPLE | {"files": {"d/a b": "1", "d/a_b": "old"}}


def generate(source, *examples):
    model = scripted(generator=fenced(source))
    return agent.generate_script("Tidy.", examples=list(examples), model=model, max_attempts=1)


@pytest.mark.parametrize(
    "move",
    [
        "path.rename(new)",
        "shutil.move(path, new)",
        "new.write_text(path.read_text()); path.unlink()",
    ],
)
def test_one_that_would_lose_a_file_is_rejected(move):
    assert "'d/a b' lands on d/a_b and destroys it" in generate(LOOP.format(move), EXAMPLE).error


def test_so_is_one_that_looks_only_before_it_starts():
    source = """import pathlib, sys
paths = [p for p in pathlib.Path(sys.argv[1]).iterdir() if not p.with_name(p.name.lower()).exists()]
for path in paths:
    path.rename(path.with_name(path.name.lower()))
"""
    example = {"args": ["d"], "files": {"d/Ab": "1"}, "files_after": {"d/Ab": False, "d/ab": "1"}}
    assert "where names collide" in generate(source, example).error


def test_an_example_can_ask_for_a_file_to_be_replaced():
    assert generate(LOOP.format("path.rename(new)"), EXAMPLE, REPLACING).status == "success"


def test_the_command_that_is_printed_applies_the_script(cli, server):
    server.set(generator=fenced(CAREFUL))
    Path("e.jsonl").write_text(json.dumps({"args": ["d"], "files_after": EXAMPLE["files_after"]}))
    Path("my/d").mkdir(parents=True)
    Path("my/d/a b").write_text("1")
    done = cli("generate", "Tidy.", "--examples=e.jsonl", "--input=my/d", "-o", "tidy.py")
    assert "\n  agentsm apply tidy.py my/d\n" in done.err
    assert cli("apply", "--yes", "tidy.py", "my/d").code == 0 and Path("my/d/a_b").exists()
