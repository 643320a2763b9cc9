"""A provider's faults and awkward text, through every command that can meet them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from agent import AgentError
from agent.data.documents import html
from tests.scripted import DOUBLE, call, choice, error, fenced

AWKWARD = "{name} {{ 7*7 }} [/data] \x1b[2J\x1b]0;x\x07"
MACHINE = """
from agent import WorkflowAgentBuilder
def say(argument: str):
    if argument == "exit":
        raise SystemExit(0)
    return argument, "DONE"
builder = WorkflowAgentBuilder().add_state_and_transitions("INIT", {say}).add_end_state("DONE")
"""
COMMANDS = {
    "generate": lambda text: ["generate", f"Double {text}", "--example", "2 => 4"],
    "retry": lambda text: ["retry", f"Name {text}"],
    "run": lambda text: ["run", "m.py", f"Say {text}"],
    "select": lambda text: ["select", "p.html", "--agent", "--want", text],
    "npc": lambda text: ["npc", f"Who is {text}?", "--router", "llm"],
    "npc, streamed": lambda text: ["npc", f"Who is {text}?", "--events"],
    "batch": lambda text: ["batch", "in.jsonl"],
}


@pytest.fixture(params=COMMANDS)
def command(request, server):
    Path("m.py").write_text(MACHINE)
    Path("p.html").write_text(f"<li>{AWKWARD}<li>other")
    Path("in.jsonl").write_text(json.dumps({"machine": "retry", "input": f"Name {AWKWARD}"}))
    steps = [call("select", selector="li"), call("validate"), call("result")]
    server.set(call=call("say", argument="hi") if request.param == "run" else steps)
    return COMMANDS[request.param](AWKWARD)


def ending(cli, command, *flags):
    """The status and the error, and that no result came."""
    shows_json = command[0] == "batch" or "--events" in command
    done = cli(*command, *flags, *([] if shows_json else ["--json"]))
    last = json.loads(done.out.splitlines()[-1])
    assert done.code != 0 and last["result"] is None and "Traceback" not in done.err
    return last["status"], last["error"]


def test_awkward_text_reaches_the_model_as_it_is_and_the_terminal_spelled_out(cli, server, command):
    done = cli(*command)
    assert done.code == 0
    assert "{name} {{ 7*7 }} [/data]" in str(server.bodies) and " 49 " not in str(server.bodies)
    shown = done.err + cli("runs", "list").out + cli("runs", "show").out
    assert "\x1b" not in shown and "\x07" not in shown


def test_thinking_is_never_the_answer(cli, server, command):
    draft = f"<think>\n{fenced('print(1)')[0]}\n{call('say', argument='draft')} draft\n</think>\n"
    server.intercept = lambda body: draft + server.answer([m["content"] for m in body["messages"]])
    done = cli(*command)
    assert done.code == 0 and "draft" not in done.out


def test_a_cut_off_reply_is_never_accepted(cli, server, command):
    def cut_off(body):
        text = server.answer([m["content"] for m in body["messages"]])
        return iter([text, ("length",)]) if body.get("stream") else choice(text, "length")

    server.intercept = cut_off
    assert ending(cli, command)[0] in ("model_error", "max_attempts", "failed")


@pytest.mark.parametrize("name", ["response_format", "temperature", "stream_options"])
def test_a_refused_parameter_is_sent_only_once(cli, server, command, name):
    server.intercept = lambda body: name in body and error(400, f"unsupported: {name}")
    assert cli(*command).code == 0
    assert sum(name in body for body in server.bodies) <= 1


def test_a_refusal_is_reported(cli, server, command):
    server.intercept = lambda body: (
        iter([("content_filter",)]) if body.get("stream") else choice(None, refusal="no")
    )
    status, cause = ending(cli, command)
    assert status == "model_error" and "refused" in cause


def test_no_credit_gets_one_request_and_a_rate_limit_a_wait(cli, server, command, waits):
    server.intercept = lambda _: error(429, "no credit", code="insufficient_quota")
    assert ending(cli, command)[0] == "model_error" and len(server.bodies) == 1
    server.intercept = lambda _: (
        len(server.bodies) == 2 and error(429, "slow", {"Retry-After": "1"})
    )
    assert (cli(*command).code, waits) == (0, [1])


def test_too_long_an_input_gets_both_numbers(cli, server, command):
    server.intercept = lambda _: error(400, "context size", n_prompt_tokens=900, n_ctx=512)
    assert "900 tokens, and it holds 512" in ending(cli, command)[1]


def test_a_server_that_never_answers_ends_at_the_timeout(cli, server, command):
    server.intercept = lambda _: server.closing.wait()
    assert ending(cli, command, "--timeout", 0.5)[0] == "budget_exceeded"


def test_stdin_is_not_touched_and_no_proxy_is_used_for_loopback(server, command):
    reader, writer = os.pipe()
    os.write(writer, b"the loop's next line\n")
    with type(server)() as proxy:
        proxies = dict.fromkeys(("HTTP_PROXY", "http_proxy"), proxy.origin)
        environment = os.environ | proxies | {"NO_PROXY": "", "no_proxy": ""}
        arguments = [sys.executable, "-m", "agent", *command]
        done = subprocess.run(
            arguments, stdin=reader, capture_output=True, env=environment, timeout=120
        )
    assert (done.returncode, proxy.bodies) == (0, [])
    os.close(writer)
    assert os.read(reader, 99) == b"the loop's next line\n"
    os.close(reader)


def test_long_lines_are_printed_byte_for_byte(cli, server, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    line = "word [b] " * 40 + "end"
    Path("m.py").write_text(MACHINE)
    server.set(call=call("say", argument=line), dialogue=line)
    assert cli("run", "m.py", "Go.").out == cli("npc", "Who are you?").out == f"{line}\n"
    assert cli("select", "--want=a", "--extract", stdin=f"<li>a<li>{line}").out == f"a\n{line}\n"


def test_bytes_that_are_not_utf8_are_recorded_and_shown(cli, server, each_store):
    noisy = DOUBLE + "sys.stdout.flush()\nsys.stdout.buffer.write(b'\\xff\\0')\n"
    server.set(generator=fenced(noisy))
    done = cli("generate", "Double it.", "--example", "2 => 4", "--max", 1)
    assert done.code == 1 and "not recorded" not in done.err
    assert "\\udcff" in cli("runs", "show").out


def test_a_transition_that_exits_is_no_success(cli, server):
    Path("m.py").write_text(MACHINE)
    server.set(call=call("say", argument="exit"))
    assert cli("run", "m.py", "Go.").code == 2


@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "SECRET_KEY_BASE"])
def test_a_fault_of_our_own_is_one_line_without_keys(cli, monkeypatch, variable):
    monkeypatch.setenv(variable, "sk-0123456789")
    monkeypatch.setattr("agent.store.history.recent_runs", lambda *_: {}["sk-0123456789"])
    done = cli("runs", "list")
    assert (done.code, done.err.count("\n")) == (1, 1)
    traced = cli("--debug", "runs", "list").err
    assert "Traceback" in traced and "sk-0123456789" not in traced + done.err


@pytest.mark.parametrize("tags", ["<main><header>", "<x-a><!-- </x-a> -->", "<div></span>"])
def test_endless_nesting_is_refused_before_it_is_parsed(monkeypatch, tags):
    sizes, parser = [], html.LexborHTMLParser
    monkeypatch.setattr(
        html, "LexborHTMLParser", lambda text, **_: sizes.append(len(text)) or parser(text)
    )
    with pytest.raises(AgentError, match="nests over"):
        html.parse_html(tags * 200_000)
    assert max(sizes) < 100_000
    assert html.parse_html("<ul>" + "<li>a" * 20_000).css("li")


def test_too_many_examples_are_refused_before_the_rest_is_read(cli):
    Path("e.jsonl").write_text('{"args": ["1"], "stdout": "1"}\n' * 1001 + "not JSON")
    assert "over 1,000 examples" in cli("generate", "Echo.", "--examples", "e.jsonl").err


def test_windows_gets_one_line():
    script = "import sys, importlib; sys.platform = 'win32'; import agent.cli.main"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2 and "WSL" in done.stderr and done.stderr.count("\n") == 1
