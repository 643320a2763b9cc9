import json
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest
import uvicorn

from agent.core.local_options import LocalOptions
from agent.core.paths import store_file
from agent.core.settings import Settings
from agent.machines.npc.options import NpcOptions
from agent.server.app import build_app
from agent.server.guard import Access
from agent.store import close_stores
from agent.store.memory import StoredMemory
from tests import ROOT
from tests.scripted import DOUBLE, error

EXAMPLES = ROOT / "examples"
TALK = "/api/v1/llmrequest"
TOKEN = "a-token-of-enough-length"


@pytest.fixture
def start(server):
    """Starts the app on a free loopback port, whatever host `access` names."""
    Path("cast").mkdir()
    Path("cast/brann.toml").write_text('name = "Brann"\npersona = "A ferryman."')
    local = LocalOptions().having(
        NpcOptions, world=EXAMPLES / "world.json", characters=Path("cast")
    )

    def start(most=128, **access):
        app = build_app(Settings(), local, Access(**access), most)
        running = uvicorn.Server(uvicorn.Config(app, port=0, log_level="warning", ws="none"))
        thread = threading.Thread(target=running.run, daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, running, "should_exit", True)
        while not running.started:
            assert thread.is_alive()
            time.sleep(0.01)
        url = f"http://127.0.0.1:{running.servers[0].sockets[0].getsockname()[1]}"
        return stack.enter_context(httpx2.Client(base_url=url, trust_env=False, timeout=120))

    with ExitStack() as stack:
        yield start


def test_talk_and_orders(start):
    client = start()
    talk = client.post(TALK, json={"text": "괜찮아?"})
    assert talk.json() == {"task": "DIALOGUE", "content": "괜찮아. 너는?"}
    done = client.post(TALK, json={"text": "문을 열어줘."}).json()
    order = {"action": "open", "target": "door"}
    assert done == {"task": "ACTION", "content": "문 열기", **order, "actions": [order]}
    assert client.get("/health").json() == {"status": "ok"}
    assert TALK in client.get("/openapi.json").json()["paths"]


def test_facts_and_actions_replace_the_worlds_for_one_turn(start, server):
    client = start()
    for actions, action in [({"close": ["door"]}, None), ({}, None), (None, "open")]:
        answer = client.post(TALK, json={"text": "문 열어", "actions": actions}).json()
        assert answer["action"] == action
    client.post(TALK, json={"text": "How are you?", "facts": {"arrows": 3}, "character": "brann"})
    prompt = server.prompts["dialogue"][-1]
    assert "arrows: 3" in prompt and "health" not in prompt and "A ferryman." in prompt


def test_100_sessions_at_once_keep_their_own_lines(start, server):
    client = start()

    def play(number):
        turns = [{"text": f"Who is player <{number}>?", "session": f"s{number}"}] * 2
        return [client.post(TALK, json=turn).status_code for turn in turns]

    with ThreadPoolExecutor(100) as pool:
        assert list(pool.map(play, range(100))) == [[200, 200]] * 100
    heard = sorted(re.findall(r"<(\d+)>", prompt) for prompt in server.prompts["dialogue"])
    assert heard == sorted([str(n)] * times for n in range(100) for times in (1, 2))


def test_requests_to_one_session_lose_no_turn_and_delete_erases_them(start, server):
    client = start()
    turns = [{"text": f"Who is number <{n}>?", "session": "a/b"} for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert {r.status_code for r in pool.map(lambda t: client.post(TALK, json=t), turns)} == {
            200
        }
    assert [prompt.count("Who is number") for prompt in server.prompts["dialogue"]] == [
        *range(1, 9)
    ]
    assert client.delete("/api/v1/sessions/a/b?character=brann").json() == {"erased": 0}
    for query, fault in (("charactr=brann", "'charactr' is unknown"), ("character=", "is empty")):
        refused = client.delete(f"/api/v1/sessions/a/b?{query}")
        assert refused.status_code == 422 and fault in refused.json()["error"]
    assert client.delete("/api/v1/sessions/a/b").json() == {"erased": 8}
    assert StoredMemory("a/b", None).recent(60) == []


def test_a_session_is_fetched_and_put_back(start, server):
    client, place = start(), "/api/v1/sessions/a/b"
    client.post(TALK, json={"text": "I like plums.", "session": "a/b"})
    save = client.get(place).json()
    client.post(TALK, json={"event": "It rains.", "session": "a/b", "character": "brann"})
    assert client.put(f"{place}?character=brann", json=save).status_code == 422
    assert "upgrade" in client.put(place, json=save | {"version": 2}).json()["error"]
    assert len(client.get(place).json()["characters"]) == 2
    assert client.put(place, json=save).json() == {"turns": 1}
    assert client.get(place).json() == save
    (turns,) = save["characters"].values()
    turns *= 8000  # past the limit of other bodies
    assert client.put(place, json=save).json() == {"turns": 8000}


def test_a_stream_sends_tokens_and_then_the_answer(start):
    text = start().post(f"{TALK}/stream", json={"text": "How are you?"}).text
    events = [
        (name, json.loads(data)) for name, data in re.findall("event: (.*)\ndata: (.*)", text)
    ]
    tokens = [data["text"] for name, data in events if name == "token"]
    assert tokens == ["I am well.", " And you?"]
    assert events[-1] == ("final", {"task": "DIALOGUE", "content": "I am well. And you?"})


def test_the_model_is_stopped_when_the_client_leaves(start, server):
    def endless():
        yield "Well. "
        while not server.closing.wait(0.01):
            yield "and "

    server.set(dialogue=endless())
    with start().stream("POST", f"{TALK}/stream", json={"text": "How are you?"}) as response:
        assert next(response.iter_lines()) == "event: token"
    assert server.client_left.wait(60)


def test_overload_gets_429_and_a_client_that_leaves_frees_its_place(start, server):
    client, arrived = start(most=1), threading.Event()
    server.intercept = lambda _: arrived.set() or server.closing.wait() or None
    with client.stream("POST", f"{TALK}/stream", json={"text": "How are you?"}):
        assert arrived.wait(60)
        busy = client.post(TALK, json={"text": "Open the door."})
        assert (busy.status_code, busy.headers["Retry-After"]) == (429, "1")
    for _ in range(600):
        if client.post(TALK, json={"text": "Open the door."}).status_code == 200:
            return
        time.sleep(0.1)
    pytest.fail("the place was never freed")


def test_the_other_machines_have_routes(start, server):
    client = start()
    assert client.post("/api/v1/retry", json={"input": "2+2"}).json()["result"] == "4"
    page = {"html": "<li>a<li>b<li>c", "want": ["a"], "not": ["c"]}
    assert client.post("/api/v1/select", json=page).json()["texts"] == ["a", "b"]
    script = {"requirements": "Double it.", "examples": ["2 => 4"]}
    assert client.post("/api/v1/generate", json=script).json()["result"] == DOUBLE
    wrong = client.post(
        "/api/v1/generate", json=script | {"examples": ["2 => 5"], "max_attempts": 1}
    )
    assert (wrong.status_code, wrong.json()["result"]) == (422, None)
    server.set(dialogue=error(401, "bad key"))
    assert client.post(TALK, json={"text": "How are you?"}).status_code == 502


def test_a_request_cannot_name_a_command_path_url_or_key(start):
    client = start()
    for field in (
        "run",
        "check",
        "model",
        "base_url",
        "api_key",
        "prompts",
        "no_sandbox",
        "output",
    ):
        refused = client.post("/api/v1/retry", json={"input": "2+2", field: "x"})
        assert (refused.status_code, field in refused.json()["error"]) == (422, True)
    for name in ("cast/brann.toml", "../cast/brann"):
        refused = client.post(TALK, json={"text": "Hi.", "character": name})
        assert "use one of: brann" in refused.json()["error"]


def test_bad_bodies_get_a_clear_answer(start):
    client = start()
    assert "Content-Type" in client.post(TALK, content=b"text=hi").json()["error"]
    assert "pass some text" in client.post(TALK, json={}).json()["error"]
    assert "said nothing" in client.post(TALK, json={"text": " "}).json()["error"]
    big = " " * (1 << 20)
    assert client.post(TALK, json={"text": big}).status_code == 413
    assert client.post("/api/v1/select", json={"input": f"<p>a{big}", "want": ["a"]}).is_success


def test_foreign_origins_and_hosts_are_refused(start):
    client = start(origins=("https://game.example",), names=("npc.example",))

    def status(**headers):
        return client.post(TALK, json={"text": "Open the door."}, headers=headers).status_code

    assert [status(origin=each) for each in ("https://other.example", "null")] == [403, 403]
    assert [status(host=each) for each in ("other.example", "localhost.example", "[")] == [403] * 3
    assert [status(host=each) for each in ("localhost:1", "npc.example")] == [200, 200]
    assert status(origin="https://game.example") == 200
    asking = {"origin": "https://game.example", "access-control-request-method": "POST"}
    allowed = client.options(TALK, headers=asking).headers["access-control-allow-origin"]
    assert allowed == "https://game.example"


def test_beyond_loopback_a_token_is_needed(start, cli):
    refused = cli("serve", "--host", "0.0.0.0")
    assert refused.code == 2 and "AGENTSM_SERVER_TOKEN" in refused.err
    client = start(host="0.0.0.0", token=TOKEN)
    for given, status in [("", 401), ("Bearer wrong", 401), (f"Bearer {TOKEN}", 200)]:
        assert (
            client.delete("/api/v1/sessions/s", headers={"authorization": given}).status_code
            == status
        )
    assert client.get("/health").status_code == 200


def test_the_command_serves_the_example_client(server, cli):
    command = [sys.executable, "-m", "agent", "serve", "--port=0", f"--world={EXAMPLES}/world.json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stderr if line.startswith("listening"))
            url = re.search(r"http://[\d.]+:(\d+)", line)
            client = [sys.executable, EXAMPLES / "npc_client.py", "Open the gate.", url[0]]
            assert subprocess.check_output(client, text=True) == "do: open gate\n"
            assert "change --host or --port" in cli("serve", "--port", url[1]).err
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize("route", [TALK, f"{TALK}/stream", "/api/v1/retry", "/api/v1/generate"])
def test_half_a_surrogate_pair_is_refused(start, route):
    body = json.dumps({"input": "a \ud83d b"})
    answer = start().post(route, content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code == 422 and "surrogate" in answer.json()["error"]


@pytest.mark.parametrize("log", ["1", "0"])
def test_a_session_that_is_erased_during_a_turn_keeps_nothing(start, server, monkeypatch, log):
    monkeypatch.setenv("AGENTSM_LOG", log)
    client = start()
    server.intercept = lambda _: client.delete("/api/v1/sessions/s") and None
    assert client.post(TALK, json={"text": "I like plums.", "session": "s"}).status_code == 200
    close_stores()
    assert b"plums" not in store_file().read_bytes()


def test_a_result_comes_with_its_warnings(start):
    found = start().post("/api/v1/select", json={"input": "<li>a", "want": ["a"]}).json()
    assert "only the examples" in found["warnings"][0]
