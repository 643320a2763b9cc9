"""The benchmark's own logic, on a scripted server. It measures nothing here."""

import json

import pytest

from agent import AgentError
from agent.bench import tasks
from agent.core.budget import Budget
from agent.core.events import discard
from agent.sandbox.selection import LocalSandbox
from benchmarks import quality, report
from benchmarks.results import read_results
from tests.scripted import DOUBLE, error, fenced

SQUARE = "import sys\nprint(int(sys.argv[1]) ** 2)\n"
TASK = {
    "id": "double",
    "requirement": "Double it.",
    "examples": [{"args": ["2"], "stdin": "", "stdout": "4"}],
    "hidden": [{"args": ["7171"], "stdin": "", "stdout": "14342"}],
}


@pytest.fixture
def bench(server, tmp_path):
    (tmp_path / "shell-tasks.jsonl").write_text(json.dumps(TASK))

    def bench(*only, **options):
        quality.main(data=tmp_path, out=tmp_path / "out", only=list(only), **options)
        return read_results(tmp_path / "out" / "results.jsonl")

    return bench


def test_every_method_is_scored_on_cases_that_it_never_saw(bench, server, tmp_path):
    server.set(baseline=["OK", "False", "Times two.", "True"])
    server.set(generator=fenced(SQUARE, SQUARE, DOUBLE))
    results = bench("shell")
    assert [(r.method, r.accepted, r.right) for r in results] == [
        ("agentsm", True, False),
        ("one-shot", True, False),
        ("opinion-loop", True, True),
        ("no-examples", True, True),
        ("agentsm", True, True),
    ]
    assert results[2].tokens == 5 * 15
    assert "7171" not in json.dumps(server.bodies)
    row = "| shell-tasks | agentsm | 1/2, 50% (9 to 91) | 1/2, 50% (9 to 91) | 60 (60 to 60) |"
    assert row in (tmp_path / "out" / "report.md").read_text()
    assert "opinion loop" in (tmp_path / "out" / "chart.svg").read_text()


@pytest.mark.parametrize("profile", ["small", "strong"])
@pytest.mark.parametrize("suite", ["files", "shell", "functions", "problems"])
def test_a_baseline_is_shown_what_agentsm_is_shown_before_the_request(
    server, tmp_path, monkeypatch, suite, profile
):
    monkeypatch.setenv("AGENTSM_PROFILE", profile)
    monkeypatch.setenv("AGENTSM_MAX", "1")
    server.set(method='{"method": "program"}')

    def openings(method):
        server.bodies.clear()
        quality.main(out=tmp_path / method, only=[f"{suite}:{method}:1"], limit=1)
        return [body["messages"] for body in server.bodies]

    shown = openings("one-shot")[-1][:-1]
    assert shown and shown in [each[: len(shown)] for each in openings("agentsm")]


def test_it_resumes_after_a_cut_line_and_scores_no_outage(bench, server, tmp_path):
    [first] = bench("shell:agentsm:1")
    with (tmp_path / "out" / "results.jsonl").open("a") as file:
        file.write('{"setup": "cut')
    server.set(generator=error(401, "No"))
    with pytest.raises(AgentError):
        bench("shell:agentsm")
    server.set(generator=fenced(DOUBLE))
    results = bench("shell:agentsm")
    assert (results[0], [each.seed for each in results]) == (first, [1, 2])


def test_another_model_or_a_changed_task_is_run_afresh(bench, monkeypatch, tmp_path):
    bench("shell:agentsm:1")
    monkeypatch.setenv("AGENTSM_MODEL", "another")
    bench("shell:agentsm:1")
    (tmp_path / "shell-tasks.jsonl").write_text(json.dumps(TASK | {"requirement": "Twice."}))
    assert len(bench("shell:agentsm:1")) == 3


def test_changed_checks_are_scored_from_stored_samples_with_no_model(
    bench, server, tmp_path, monkeypatch
):
    server.set(generator=fenced(SQUARE))
    [first] = bench("shell:agentsm:1")
    server.bodies.clear()
    monkeypatch.setattr(quality, "_setup", lambda *_: "changed code")
    monkeypatch.setattr(tasks.Task, "is_right", lambda *_: True)
    [_, again] = bench("shell:agentsm", rescore=True)  # the second seed was never sampled
    assert (again.answer, again.tokens, first.right, again.right) == (SQUARE, 30, False, True)
    assert "1 runs need samples" in (tmp_path / "out" / "report.md").read_text()
    assert not server.bodies


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [("import os; os.rename('a', 'b')", True), ("open('b', 'w').write('x')", False), ("", False)],
)
def test_a_file_job_is_scored_by_the_files_that_it_leaves(answer, is_right):
    case = {"files": {"a": "x"}, "files_after": {"a": False, "b": "x"}}
    task = tasks.Task("files", "", {"examples": [], "hidden": [case]})
    assert task.is_right(answer, LocalSandbox(Budget(60), discard)) == is_right


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "not JSON"), ('{"id": 1}', "'requirement' is missing")]
)
def test_bad_data_is_named(tmp_path, text, cause):
    (tmp_path / "shell-tasks.jsonl").write_text(text)
    with pytest.raises(AgentError, match=f"line 1.*{cause}"):
        tasks.load(tmp_path)


@pytest.mark.parametrize(
    ("suite", "answer", "is_right"),
    [
        ("functions", "def f(n): return 2 * n", True),
        ("functions", "def f(n): return n * n", False),
        ("functions", "exit()", False),
        ("problems", "2 * 600 = 1,200.", True),
        ("problems", "1200.0", True),
        ("problems", "1200 - 1 = 1199", False),
        ("problems", "many", False),
    ],
)
def test_scoring(suite, answer, is_right):
    fields = {"imports": [], "examples": ["assert f(2) == 4"], "hidden": ["assert f(3) == 6"]}
    task = tasks.Task(suite, "", fields | {"answer": 1200})
    assert task.is_right(answer, LocalSandbox(Budget(60), discard)) == is_right


def test_wilson_matches_a_textbook_interval():
    assert report.wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_our_own_tasks_load():
    sizes = {suite: len(some) for suite, some in tasks.load(tasks.SHIPPED).items()}
    others = {"requests": 10, "files": 36, "shell": 36, "functions": 20, "problems": 30}
    assert sizes == others | {"joins": 8, "databases": 10, "tables": 10}
