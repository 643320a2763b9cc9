"""--ask and --save-examples."""

import json
import re

import pytest

from tests.machines.generate.test_ranking import SQUARE
from tests.scripted import DOUBLE, TRIPLE, fenced

SAVE = ("--save-examples", "cases.jsonl")


@pytest.fixture
def ask(cli, server, monkeypatch):
    monkeypatch.setattr("agent.cli.inputs.on_terminal", lambda: True)

    def ask(sources, typed, *flags):
        server.set(generator=fenced(*sources))
        return cli("generate", "Double it.", "--ask", *SAVE, *flags, stdin=typed)

    return ask


@pytest.fixture
def saved(tmp_path):
    return lambda: list(map(json.loads, (tmp_path / "cases.jsonl").read_text().splitlines()))


def test_the_answer_overrules_the_majority_and_is_kept(ask, saved, cli, server):
    done = ask([SQUARE, SQUARE, DOUBLE], "what?\n2\n", "--example", "2 => 4")
    assert (done.code, done.out) == (0, DOUBLE)
    number = int(re.search(r"disagree on\n  \$ python script.py (\d+)", done.err)[1])
    assert f"[1] {number**2}\n  [2] {number * 2}\n" in done.err
    assert saved() == [
        {"args": ["2"], "stdout": "4"},
        {"args": [str(number)], "stdout": str(number * 2)},
    ]
    server.set(generator=fenced(SQUARE))
    assert cli("generate", "Double it.", "--examples", "cases.jsonl").code == 1


def test_with_no_examples_an_answer_is_the_first(ask, saved):
    done = ask([TRIPLE, TRIPLE, DOUBLE], "2\n", "--json")
    outcome = json.loads(done.out)
    assert (outcome["result"], outcome["evidence"], outcome["attempts"]) == (DOUBLE, "examples", 1)
    assert saved() == [{"args": ["4"], "stdout": "8"}]


def test_a_typed_output_that_no_candidate_gave_leads_to_another_attempt(ask):
    done = ask([TRIPLE, TRIPLE, SQUARE, DOUBLE], "t\n8\n\n")
    assert done.out == DOUBLE
    assert "attempt 2 of 5" in done.err


def test_an_answer_outlives_a_failed_run(ask, saved):
    assert ask([TRIPLE, SQUARE], "t\n8\n\n", "--max", 1).code == 1
    assert saved() == [{"args": ["4"], "stdout": "8"}]


@pytest.mark.parametrize("typed", ["\n", ""])
def test_no_answer_leaves_it_to_the_majority(ask, saved, typed):
    done = ask([SQUARE, DOUBLE], typed, "--example", "2 => 4")
    assert (done.out, done.err.count("Which is right"), len(saved())) == (DOUBLE, 1, 1)


def test_unconfirmed_outputs_are_never_saved_as_examples(ask, tmp_path):
    done = ask([DOUBLE], "")
    assert done.code == 0
    assert "no examples were saved" in done.err
    assert not (tmp_path / "cases.jsonl").exists()


def test_ask_needs_a_terminal(cli, server):
    done = cli("generate", "Double it.", "--ask")
    assert (done.code, server.bodies) == (2, [])
    assert "needs a terminal" in done.err


def test_saving_adds_to_the_file_and_names_what_it_replaces(cli, server, tmp_path, saved):
    kept = {"stdin": "한\n", "files": {"a": "b"}, "exit_code": 0}
    (tmp_path / "cases.jsonl").write_text(
        json.dumps([kept, {"args": "3", "stdout": 7}]), "utf-8-sig"
    )
    done = cli("generate", "Double it.", "--example", "3 => 6", "--example", "2 => 4", *SAVE)
    assert saved() == [kept, {"args": ["3"], "stdout": "6"}, {"args": ["2"], "stdout": "4"}]
    assert "no longer expects '7'" in done.err


@pytest.mark.parametrize(
    "flags",
    [SAVE, ("--save-examples", "."), ("--save-examples", "-"), ("--save-examples", "a", "-o", "a")],
)
def test_a_bad_place_to_save_is_refused_before_any_work(cli, server, tmp_path, flags):
    (tmp_path / "cases.jsonl").write_text("my notes")
    assert cli("generate", "Double it.", "--example", "2 => 4", *flags).code == 2
    assert ((tmp_path / "cases.jsonl").read_text(), server.bodies) == ("my notes", [])
