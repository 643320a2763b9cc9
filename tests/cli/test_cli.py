import json
import os
import pty
import signal
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from agent.cli.ui.display import Display
from agent.core.events import event
from agent.core.paths import config_file
from tests.scripted import DOUBLE, TRIPLE, agentsm, fenced

GENERATE = ("generate", "Double it", "--example", "2 => 4")


def test_retry_prints_the_result_and_the_final_state():
    done = agentsm("retry", "2+2", "--max", "5", "--debug")
    assert (done.returncode, done.stdout) == (0, "4\n")
    assert done.stderr == (
        "start --> execute_task\nexecute_task --> verify_result\n"
        "--- Final State ---\nresult: 4\nattempts: 1\nstatus: success\nerror: None\n"
        "max_attempts: 5\n"
    )


def test_an_ordinary_run_leaves_its_states_and_failed_attempts_to_debug(cli, server):
    assert cli("retry", "2+2").err == ""
    server.set(generator=fenced(TRIPLE, DOUBLE))
    model, verdict = cli(*GENERATE).err.splitlines()
    assert model.startswith("model: ") and verdict.startswith("accepted (evidence: examples)")
    server.set(generator=fenced(TRIPLE, DOUBLE))
    shown = cli(*GENERATE, "--debug").err
    assert "--SCRIPT_GENERATED-->" in shown and "attempt 1 failed" in shown and TRIPLE in shown


def test_a_terminal_is_told_the_progress_in_plain_words(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with closing(Display()) as display:
        display(event("transition", source="A", event="B", state="SCRIPT_GENERATION", attempt=2))
    shown = capsys.readouterr().err
    assert "writing a script · attempt 2" in shown and "SCRIPT_GENERATION" not in shown


@pytest.mark.parametrize(
    "arguments", [["-3+5", "-q"], ["-q", "--seed", "-1", "-(3-5)"], ["-q", "--", "-3+5"]]
)
def test_a_negative_number_is_no_option(cli, arguments):
    done = cli("retry", *arguments)
    assert (done.out, done.err) == ("2\n", "")


def test_a_wrong_script_exits_1_with_nothing_on_stdout_though_the_model_approves(cli, server):
    server.set(generator=fenced(TRIPLE))
    done = cli(*GENERATE)
    assert (done.code, done.out) == (1, "")
    assert "printed '6', expected '4'" in done.err.splitlines()[-1]


def test_best_effort_prints_the_candidate_and_leaves_the_file(cli, server, tmp_path):
    server.set(generator=fenced(TRIPLE))
    (tmp_path / "old.py").write_text("mine")
    done = cli(*GENERATE, "--max", 1, "--best-effort", "-o", "old.py")
    assert (done.code, done.out) == (1, TRIPLE)
    assert (tmp_path / "old.py").read_text() == "mine"


def test_output_is_an_executable_file(cli, server, tmp_path):
    (tmp_path / "link").symlink_to("double.py")
    done = cli(*GENERATE, "-o", "link")
    assert (done.code, done.out) == (0, "")
    assert (tmp_path / "double.py").read_text() == "#!/usr/bin/env python3\n" + DOUBLE
    assert os.access(tmp_path / "double.py", os.X_OK)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["double.py", "link"]


def test_a_failed_write_loses_neither_the_result_nor_the_old_file(cli, monkeypatch, tmp_path):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    (tmp_path / "old").write_text("mine")
    done = cli("retry", "2+2", "-o", "old")
    assert (done.code, done.out) == (2, "4\n")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_model_comes_first_and_an_unconfirmed_result_says_so(cli, server):
    lines = cli("generate", "Double it").err.splitlines()
    assert lines[0] == "model: scripted (strong profile)"
    assert lines[lines.index("$ python script.py 21") + 1] == "42"
    assert "unconfirmed" in lines[-1]
    assert "--example" in lines[-1]
    assert "unconfirmed" not in cli(*GENERATE).err


@pytest.mark.parametrize(
    "arguments",
    [
        ["retry", "2+2", "--max", "0"],
        ["retry", "2+2", "--mx", "1"],
        ["retry", "2+2", "--timeout", "nan"],
        ["retry", "2+2", "--json", "--events", "-o", "no/folder"],
        ["retry", "2+2", "-o", "no/folder"],
        ["retry", "2+2", "-o", "."],
        ["retry", "x", "--input", "missing"],
        ["retry", "x", "--base-url", "not a url"],
        ["retry", "x", "--prompts", "missing"],
        ["retry", "--input", "-"],
        ["retry", "x" * 100_001],
        ["retry"],
        ["generate", " "],
        ["generate", "x", "--example", "5"],
        ["generate", "x", "--examples", "missing"],
        ["graph", "nothing"],
        ["nothing"],
    ],
    ids=lambda arguments: " ".join(arguments)[:40],
)
def test_a_usage_error_is_one_line_and_exit_2(cli, arguments):
    done = cli(*arguments)
    assert done.code == 2
    assert done.err.startswith("error: ")
    assert done.err.count("\n") == 1


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["--version"], ["retry", "2", "--max", "0"], ["generate", "x", "--example", "5"]],
)
def test_help_and_usage_errors_import_nothing_heavy(arguments):
    imports = agentsm(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert " typer\n" in imports
    assert " langgraph" not in imports
    assert " openai" not in imports


@pytest.mark.parametrize(
    ("task", "status"), [("2+2", "success"), ("1/0", "failed"), (" ", "usage_error")]
)
def test_json_is_one_object_and_events_end_in_one_final(cli, task, status):
    printed = json.loads(cli("retry", task, "--json").out)
    assert printed["status"] == status
    assert printed.keys() >= {"result", "attempts", "max_attempts", "evidence", "error", "usage"}
    events = [json.loads(line) for line in cli("retry", task, "--events").out.splitlines()]
    assert [e for e in events if e["type"] == "final"] == events[-1:]
    assert events[-1].keys() == printed.keys() | {"version", "type"}
    assert {e["version"] for e in events} == {1}


def test_text_and_data_come_from_stdin_when_asked(cli, server):
    assert cli("retry", stdin="\ufeff2+2\r\n").out == "4\n"
    server.set(program=fenced("import sys\nprint(len(sys.stdin.readlines()))"))
    assert cli("retry", "count lines", "--input", "-", stdin="a\nb\n").out == "2\n"


def test_an_idle_pipe_is_left_alone_and_a_models_answer_gets_a_hint(server):
    reader, writer = os.pipe()
    os.write(writer, b"next line\n")
    assert "--input -" in agentsm("retry", "Capital?", stdin=reader).stderr
    assert "--input" not in agentsm("retry", "2+2", "--check", "cat", stdin=reader).stderr
    assert (
        agentsm("retry", "x", "--run", "cat; echo ok", "--check", "cat", stdin=reader).stdout
        == "ok\n"
    )
    assert os.read(reader, 99) == b"next line\n"
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize(("typed", "printed"), [(b"\n", ""), (b"6*7\n", "42\n")])
def test_a_terminal_is_prompted_and_an_empty_answer_exits_quietly(typed, printed):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    done = agentsm("retry", "-q", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, done.stdout) == (0, printed)
    assert done.stderr == "What is the task?\nFor example: 2+2\n> "


def test_stdout_is_byte_for_byte(cli, server, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    source = f"{DOUBLE}note = '[bold]한글 {'x ' * 150}'\n"
    server.set(generator=fenced(source))
    assert cli(*GENERATE).out == source
    assert (
        cli("retry", "x", "--run", r"printf 'a\377\r\n\n'", "--check", "cat").out == "a\udcff\r\n\n"
    )


@pytest.mark.parametrize("on_terminal", [False, True])
def test_text_stays_text(cli, server, monkeypatch, on_terminal):
    text = "{name} {{ 7*7 }} [/data] \x1b]0;title\x07"
    server.set(text=text)
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: on_terminal)
    done = cli("retry", text, "--debug")
    assert text in server.prompts["text"][0]
    assert r"{name} {{ 7*7 }} [/data] \x1b]0;title\x07" in done.err
    assert "\x1b]" not in done.err
    assert ("\x1b" in done.out) != on_terminal


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_examples_file_from_windows(cli, server, tmp_path, encoding):
    (tmp_path / "e").write_bytes('{"args": ["2"], "stdout": "4"}\r\n\r\n'.encode(encoding))
    done = cli("generate", "Double it", "--examples", "e")
    assert done.out == DOUBLE if encoding == "utf-8-sig" else "save it as UTF-8" in done.err


def test_prompts_are_overridden_file_by_file(cli, server, tmp_path):
    override = tmp_path / "mine/retry/execute_task_text.jinja"
    override.parent.mkdir(parents=True)
    override.write_text("Ahoy: {{ task }}")
    mine = [{"role": "user", "content": "Ahoy: Capital?"}]
    server.intercept = lambda body: "Paris" if body["messages"] == mine else None
    assert cli("retry", "Capital?", "--prompts", "mine").code == 0
    assert [body["messages"] for body in server.bodies].count(mine) == 1
    override.write_text("{{ tusk }}")
    assert "'tusk' is undefined" in cli("retry", "Capital?", "--prompts", "mine").err


def test_a_flag_beats_the_environment_which_beats_the_file(cli, monkeypatch, tmp_path):
    def limit(*flags):
        return json.loads(cli("retry", "1", "--json", *flags).out)["max_attempts"]

    (tmp_path / ".env").write_text("AGENTSM_MAX=9")
    assert limit() == 5
    config_file().parent.mkdir(parents=True)
    config_file().write_text("max = 2")
    assert limit() == 2
    monkeypatch.setenv("AGENTSM_MAX", "3")
    assert (limit(), limit("--max", 4)) == (3, 4)
    config_file().write_text("modle = 'x'")
    assert "unknown setting 'modle'" in cli("retry", "1").err


def test_with_no_sandbox_code_runs_only_by_consent(cli, server, monkeypatch):
    from agent.sandbox import backends

    monkeypatch.setattr(backends, "platform_backends", lambda: {"leaky": backends.unconfined})
    done = cli(*GENERATE)
    assert (done.code, server.bodies) == (6, [])
    assert cli("doctor").code == 6
    done = cli(*GENERATE, "--no-sandbox", "-q")
    assert (done.out, done.err) == (DOUBLE, "warning: model-written code runs with no sandbox\n")


def test_ctrl_c_exits_130_with_a_final_event(server):
    asked = threading.Event()
    server.intercept = lambda _: asked.set() or (server.closing.wait() and "late")
    command = [sys.executable, "-m", "agent", "retry", "Capital?", "--events"]
    # A background job ignores SIGINT, and a child would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    signal.signal(signal.SIGINT, before)
    with process:
        assert asked.wait(120)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert process.returncode == 130
    assert json.loads(out.splitlines()[-1])["status"] == "interrupted"
    assert b"Traceback" not in err


def test_shell_completion():
    asking = {"_AGENTSM_COMPLETE": "complete_bash", "COMP_WORDS": "agentsm re", "COMP_CWORD": "1"}
    assert agentsm(env=asking).stdout == "retry\nresume\n"
