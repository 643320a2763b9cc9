"""Runs the commands of the README, the tutorial and the how-tos, with a scripted model."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import ROOT
from tests.scripted import call, fenced

INITIALS = "import sys\nprint({!r}.join(w[0].upper() for w in sys.argv[1].split()))"
SLUGS = "import re\ndef slugify(t):\n    return '-'.join(re.findall(r'\\w+', t.lower()))"
GREET = "import sys\nprint(f\"Hello, {(sys.argv[1:] or ['world'])[0]}!\")"
UNDERSCORES = """import pathlib, sys
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    if not (new := path.with_name(path.name.lower().replace(" ", "_"))).exists():
        path.rename(new)
"""
ORDER = '{"order": 1042, "total": 1250, "customer": null}'
# By a word of the command: the replies, and what it must then print or write to -o.
SCRIPTS = {
    "doctor": ({}, "works"),
    "Put underscores": ({"generator": fenced(UNDERSCORES)}, "exists"),
    "apply --yes": ({}, "2 to rename"),
    "undo --yes": ({}, "2 to rename"),
    "0.1+0.2": ({}, "0.3"),
    "first letter": ({"generator": fenced(INITIALS.format(""))}, "upper"),
    "grace": ({}, "GBH"),
    "verify initials": ({}, "exit code 1"),
    "Put a hyphen": ({"generator": fenced(INITIALS.format("-"))}, "'-'.join"),
    "turing": ({}, "A-M-T"),
    "runs list": ({}, "generate"),
    "runs show": ({}, "hyphen"),
    "paid orders": ({"query": "SELECT SUM(Amount) FROM orders WHERE Status = 'paid'"}, "23470.64"),
    "square": ({"generator": fenced("import sys\nprint(int(sys.argv[1]) ** 2)")}, "** 2"),
    "slugify": ({"generator": fenced(SLUGS)}, "findall"),
    "greet the world": ({"generator": fenced(GREET)}, "world"),
    "--schema": ({"json": ORDER}, '"total": 1250'),
    "shop.html": ({}, "Brass bell,89.00"),
    "bell twice": ({}, '"count": 2'),
    "made the bell": ({"dialogue": "The smith Oren did."}, "Oren"),
    "kettle": ({"call": [call("look_up", order_number=1042), call("refund")]}, "exit code 7"),
    "--approve": ({}, "Refunded $39"),
    "echo passed": ({}, "passed"),
    "jsonrpc": ({}, "serverInfo"),
}


def sections():
    for name in ("README.md", "docs/tutorial.md", "docs/how-to.md"):
        text = (ROOT / name).read_text()
        for part in text.split("\n## ") if "how-to" in name else [text]:
            lines = "".join(re.findall(r"```sh\n(.*?)```", part, re.DOTALL)).splitlines()
            if commands := [line for line in lines if not line.startswith("make")]:
                yield pytest.param(commands, id=part.partition("\n")[0].strip("# "))


@pytest.mark.parametrize("commands", list(sections()))
def test_the_commands_work_in_their_order(server, monkeypatch, commands):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    for line in commands:
        ((replies, printed),) = [script for word, script in SCRIPTS.items() if word in line]
        server.set(**replies)
        done = subprocess.run(
            line, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
        assert done.returncode == 0, (line, done.stderr)
        written = re.search(r" -o (\S+)", line)
        assert printed in (Path(written[1]).read_text() if written else done.stdout), line
