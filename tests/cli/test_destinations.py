"""No command writes onto its input, and what it replaces can be had back."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.scripted import DOUBLE, TRIPLE, agentsm, fenced

DATA = "name,amount\nAda,3\nBo,4\n"
PAGE = "<ul><li>one</li><li>two</li><li>three</li></ul>"


@pytest.fixture
def files():
    Path("d").mkdir()
    Path("d/sales.csv").write_text(DATA)
    Path("link.csv").symlink_to("d/sales.csv")
    os.link("d/sales.csv", "hard.csv")
    Path("page.html").write_text(PAGE)
    Path("other.html").write_text(PAGE)
    Path("cases.jsonl").write_text('{"args": ["1"], "stdout": "2"}\n')
    Path("test_it.py").write_text("assert double(1) == 2\n")
    Path("jobs.jsonl").write_text('{"line": 1, "key": "k", "status": "success"}\n')
    return lambda: {p: p.read_bytes() for p in Path().rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "generate Sum. --input d/sales.csv -o d/sales.csv",
        "generate Sum. --input d -o link.csv",
        "generate Sum. --input link.csv -o hard.csv",
        "generate Sum. --examples cases.jsonl -o ./cases.jsonl",
        "generate Sum. --test test_it.py -o test_it.py",
        "generate Sum. --example <~d/sales.csv~=>~7 -o d/sales.csv",
        "generate Sum. --example 2~=>~4 --input cases.jsonl --save-examples cases.jsonl",
        "retry Sum. --input d/sales.csv -o d/../d/sales.csv",
        "retry Sum. --input d -o hard.csv",
        "retry Sum. --input d --save link.csv",
        "retry Sum. --each d/*.csv -o hard.csv",
        "select page.html --want one --want two --save page.html",
        "select page.html --want one --want two -o page.html",
        "select other.html page.html --field a=one -o page.html",
        "batch jobs.jsonl -o jobs.jsonl",
    ],
)
def test_an_input_is_never_a_destination(cli, server, files, command):
    before = files()
    done = cli(*(word.replace("~", " ") for word in command.split()))
    assert done.code == 2 and "which is an input" in done.err
    assert files() == before and not server.bodies


def test_nor_is_the_file_on_stdin(files):
    with Path("page.html").open() as page:
        done = agentsm("select", "--want", "one", "--want", "two", "-o", "page.html", stdin=page)
    assert done.returncode == 2 and Path("page.html").read_text() == PAGE


def kept(done):
    return Path(re.search(r"the old \S+ is (.*)", done.err)[1])


def test_a_replaced_script_can_be_had_back(cli, server):
    Path("tool.py").write_text(TRIPLE)
    done = cli("generate", "Double.", "--from=tool.py", "--example=2 => 4", "-otool.py")
    assert done.code == 0 and Path("tool.py").read_text().endswith(DOUBLE)
    assert kept(done).read_text() == TRIPLE
    assert kept(done).parent.stat().st_mode & 0o077 == 0


def test_every_replaced_result_is_kept_until_it_is_pruned(cli):
    first, same, second, third = (cli("retry", each, "-o", "n") for each in ["1", "1", "2", "3"])
    assert "the old" not in first.err + same.err
    assert [kept(second).read_text(), kept(third).read_text()] == ["1\n", "2\n"]
    assert cli("runs", "prune").code == cli("runs", "prune", "--keep=0").code == 0
    assert kept(second).exists()
    assert cli("runs", "prune", "--all").code == 0 and not kept(second).exists()


@pytest.mark.parametrize("shebang", ["", "#!/usr/bin/env python3\r\n", "#!/usr/bin/env python3\n"])
def test_a_script_keeps_its_line_ends(cli, server, shebang):
    Path("tool.py").write_bytes((shebang + TRIPLE.replace("\n", "\r\n")).encode())
    server.set(generator=fenced(shebang.replace("\r", "") + DOUBLE))
    assert cli("generate", "Double.", "--from=tool.py", "--example=2 => 4", "-otool.py").code == 0
    written = Path("tool.py").read_bytes().decode()
    assert written == "#!/usr/bin/env python3\n" + DOUBLE.replace("\n", "\r\n")


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.partial", "out.jsonl.earlier"])
def test_a_batch_leaves_the_users_file_of_its_own_name(cli, name):
    Path(name).write_text("notes\n")
    done = cli("batch", "-", "-o", "out.jsonl", stdin='{"machine": "retry", "input": "1"}')
    assert done.code == 2 and Path(name).read_text() == "notes\n"


@pytest.mark.parametrize("flags", [[], ["--no-log"]])
def test_kept_results_are_checked_again(cli, flags):
    def run(check):
        Path("check.sh").write_text(check)
        command = ["retry", "Copy.", "--each=*.txt", "--run=echo >> runs; cat", "--max=1"]
        done = cli(*command, "--check=sh check.sh", "-o", "out.jsonl", *flags)
        rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
        return done.code, [row["result"] for row in rows], Path("runs").read_text().count("\n")

    Path("a.txt").write_text("5")
    Path("b.txt").write_text("50")
    assert run("true") == run('cmp -s "$AGENTSM_INPUT" "$AGENTSM_INPUT"') == (0, ["5", "50"], 2)
    assert run("test $(cat) -lt 10") == (1, ["5", None], 3)
    assert run("true") == (0, ["5", "50"], 3)


def test_so_is_the_result_of_an_accepted_run(cli):
    Path("check.sh").write_text("true")
    run_id = json.loads(cli("retry", "2+2", "--check=sh check.sh", "--json").out)["run_id"]
    assert cli("resume", run_id).out == "4\n"
    Path("check.sh").write_text("grep -q 5")
    done = cli("resume", run_id)
    assert (done.code, done.out) == (1, "")
