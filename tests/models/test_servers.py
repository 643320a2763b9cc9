"""The ways in which OpenAI-compatible servers, and the networks before them, differ."""

import json
import ssl

import pytest
import trustme

from agent import retry
from agent.core.local_options import LocalOptions
from agent.core.replies import json_text, without_thinking
from agent.machines.npc.options import NpcOptions
from agent.models.schema_dialects import can_be_strict
from tests.scripted import Loopback, ScriptedServer, agentsm, choice, error, perform

TASK = "Capital of France?"
PASS = '{"verdict": "success"}'


@pytest.mark.parametrize("ending", ["error", "abort", "model_length", "sleepy"])
def test_a_reply_with_an_unknown_ending_is_never_accepted(cli, server, waits, ending):
    server.set(
        text=choice("Paris", ending),
        dialogue=[iter(["Fine. ", (ending,)]), choice("Fine.", ending)],
    )
    assert retry(TASK, max_attempts=1).result is None
    assert cli("npc", "How are you?", "--events", "--max", 1).code in (1, 3)


def having_read(tokens):
    reply = choice("Paris")
    reply.body["usage"]["prompt_tokens"] = tokens
    return reply


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("a b ", 2),
        ('{"id":7,"ok":true},', 9),
        ("今天天气很好。", 4),
        ("これは日本語です。", 4),
        ("1,2,3;", 6),
    ],
)
def test_a_prompt_that_the_server_cut_short_is_a_failure(server, text, tokens):
    server.set(text=having_read(1500))
    assert "raise the server's context size" in retry(f"Sum this up: {text * 1500}").error
    server.set(text=having_read(1500 * tokens + 100))
    assert retry(f"Sum this up: {text * 1500}").result == "Paris"


def test_a_count_that_may_be_a_context_size_is_tried_with_a_longer_prompt(server):
    task = "Sum this up: " + "ประเทศไทย" * 900
    server.set(text=having_read(2050))
    assert "raise the server's context size" in retry(task).error
    assert server.bodies[-1]["max_tokens"] == 1
    for longer in (having_read(2056), error(400, "max_tokens was reached")):
        server.set(text=[having_read(2050), longer])
        assert retry(task).result == "Paris"


class Chunks(Loopback):
    """Streams each as it is given: a delta, an ending and the tokens written so far."""

    def __init__(self, *chunks):
        self.chunks = chunks

    def respond(self, handler):
        handler.rfile.read(int(handler.headers["Content-Length"]))
        lines = ""
        for delta, ending, written in self.chunks:
            usage = {"prompt_tokens": 10, "completion_tokens": written}
            chosen = {"index": 0, "delta": delta, "finish_reason": ending}
            lines += f"data: {json.dumps({'choices': [chosen], 'usage': usage})}\n\n"
        self.send(handler, 200, lines.encode(), {"Content-Type": "text/event-stream"})

    def talk(self):
        with self:
            model = {"model": "m", "base_url": self.origin}
            return perform(
                "npc",
                {"text": "How are you?"},
                None,
                LocalOptions().having(NpcOptions, streams=True),
                **model,
            )


def test_what_each_chunk_repeats_is_counted_once():
    outcome = Chunks(
        ({"content": "I am"}, None, 2), ({"content": " well."}, "stop", 4), ({}, "stop", 4)
    ).talk()
    assert (outcome.result, outcome.usage.total_tokens) == ("I am well.", 14)


def test_a_streamed_refusal_is_reported():
    assert "refused" in Chunks(({"refusal": "No."}, None, 1), ({}, "stop", 1)).talk().error


@pytest.mark.parametrize(
    "thought",
    [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]},
        {"type": "thinking", "thinking": "Hm.", "index": 0},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "reasoning", "text": "Hm."},
    ],
)
def test_of_content_in_parts_only_the_text_is_used(server, recwarn, thought):
    said = {"type": "text", "text": "I am", "index": 0}
    server.set(text=choice([thought, said, said | {"text": " well."}]))
    assert retry(TASK).result == "I am well."
    contents = "", [thought], [said], " well."
    chunks = [({"content": each}, None, 1) for each in contents]
    assert Chunks(*chunks, ({}, "stop", 1)).talk().result == "I am well."
    assert not [each for each in recwarn if each.category is UserWarning]


def test_a_server_that_is_loading_is_waited_for(cli, server, waits):
    server.set(method=[*[error(503, "Loading model")] * 8, '{"method": "text"}'])
    done = cli("retry", TASK)
    assert done.out == "Paris\n" and done.err.count("loading its model") == 1 and len(waits) == 8


@pytest.mark.parametrize("status", [400, 500])
def test_without_a_system_role_the_instructions_go_into_the_first_turn(server, status):
    refusal = error(status, "System role not supported")
    server.intercept = lambda body: body["messages"][0]["role"] == "system" and refusal
    assert retry(TASK).result == "Paris" and len(server.bodies) == 4


@pytest.mark.parametrize(
    "first",
    [iter(["I am well.", None]), iter([None]), choice("x"), error(400, "stream is not supported")],
)
def test_where_streams_do_not_work_the_reply_comes_whole(cli, server, first):
    server.set(dialogue=[first, "I am well."])
    last = json.loads(cli("npc", "How are you?", "--events").out.splitlines()[-1])
    assert last["result"] == "I am well." and not server.bodies[-1]["stream"]


def test_json_is_read_from_the_reasoning_but_reasoning_is_never_delivered(server):
    server.set(judge=choice(None, reasoning_content=PASS))
    assert retry(TASK).result == "Paris"
    server.set(judge=choice("", reasoning_content=f"I might say {PASS}"))
    assert retry(TASK, max_attempts=1).result is None
    server.set(text=choice("", reasoning_content="Paris, I think"), judge=PASS)
    assert retry(TASK, max_attempts=1).result is None


@pytest.mark.parametrize(
    ("reply", "is_read"),
    [
        (f"```json\n{PASS}\n```\nI hope that helps.", True),
        (f"Here it is:\n```JSON\n{PASS}\n```", True),
        (f"{PASS}\n\nIt is right.", True),
        (f'<thought>{{"verdict": "failed"}}</thought>{PASS}', True),
        (f"It is wrong, though it prints {PASS}", False),
        (f'{PASS}\nOn second thought: {{"verdict": "failed"}}', False),
        (f'```json\n{PASS}\n```\nor\n```json\n{{"verdict": "failed"}}\n```', False),
    ],
)
def test_one_json_value_is_read_and_a_quoted_or_second_one_is_not(reply, is_read):
    assert (json_text(reply) == PASS) == is_read


@pytest.mark.parametrize(
    "reasoning",
    [
        "<thinking>x</thinking>",
        "[THINK]x[/THINK]",
        "<|channel|>analysis<|message|>x<|channel|>final<|message|>",
    ],
)
def test_reasoning_is_removed(reasoning):
    assert without_thinking(f"{reasoning}Paris") == "Paris" and not without_thinking(reasoning[:-3])


def test_only_a_schema_that_strict_mode_takes_is_strict():
    closed = {"type": "object", "additionalProperties": False, "required": ["a"]}
    assert can_be_strict(closed | {"properties": {"a": {"type": ["string", "null"]}}})
    for loose in ({"type": "object"}, {"type": "array"}, {}, {"type": "string", "default": ""}):
        assert not can_be_strict(closed | {"properties": {"a": loose}})


def test_a_query_follows_the_path_and_openais_account_is_not_sent(server, monkeypatch):
    seen, respond = [], server.respond
    server.respond = lambda each: (seen.append((each.path, str(each.headers))), respond(each))
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-private")
    assert retry(TASK, base_url=f"{server.url}?api-version=2024-10-21").result == "Paris"
    assert (
        seen[0][0] == "/v1/chat/completions?api-version=2024-10-21" and "private" not in seen[0][1]
    )


def test_a_private_certificate_is_named_and_can_be_trusted(monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ScriptedServer() as server:
        server._server.socket = tls.wrap_socket(server._server.socket, server_side=True)
        url = server.url.replace("http:", "https:")
        assert "SSL_CERT_FILE" in retry(TASK, model="m", base_url=url).error
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert retry(TASK, model="m", base_url=url).result == "Paris"


def test_a_proxy_that_cannot_be_used_is_ignored_for_loopback_and_named_otherwise(server):
    env = {"ALL_PROXY": server.origin.replace("http", "socks4"), "HF_ENDPOINT": server.origin}
    assert agentsm("retry", TASK, env=env).stdout == "Paris\n"
    done = agentsm(
        "models", "pull", env=env | {"HF_HUB_OFFLINE": "0", "no_proxy": "", "NO_PROXY": ""}
    )
    assert done.returncode == 2 and "ALL_PROXY" in done.stderr and done.stderr.count("\n") == 1


class LangSmith(Loopback):
    uploads = 0

    def respond(self, handler):
        self.uploads += handler.command == "POST"
        self.send(handler, 200, b"{}", {})


@pytest.mark.parametrize("flags", [[], ["--no-log"]])
def test_tracing_is_announced_and_no_log_stops_it(server, flags):
    with LangSmith() as smith:
        env = {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": smith.origin,
            "LANGSMITH_API_KEY": "k",
        }
        done = agentsm("retry", TASK, *flags, env=env)
    assert done.stdout == "Paris\n" and bool(smith.uploads) == ("LangSmith" in done.stderr) == (
        not flags
    )


def test_the_probe_says_what_a_server_supports(cli, server):
    def answer(body):
        if "seed" in body:
            return error(400, "Unsupported parameter: seed")
        return "I would rather not." if "response_format" in body else "OK"

    server.intercept = answer
    rows = dict(line.split(maxsplit=1) for line in cli("doctor", "--probe").out.splitlines())
    assert [
        rows[name].split()[0].strip(";,") for name in ("replies", "schema", "seed", "streams")
    ] == ["yes", "no", "no", "no"]
    server.intercept = lambda _: error(401, "no")
    assert cli("doctor", "--probe").code == 3
