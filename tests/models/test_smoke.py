"""The real engine on the 135M model. It tests the plumbing, not the answers."""

import json
import os
import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest

from agent import retry
from agent.core.budget import Budget
from agent.core.events import discard
from agent.core.paths import cache_folder
from agent.core.protocols import Request
from agent.core.settings import Settings
from agent.models import engine
from agent.models.downloads import obtain
from agent.models.engine_builds import Build, native_server
from agent.models.engine_client import EngineClient
from agent.runtime.runner import Runner
from tests.models.test_engine_builds import program
from tests.sandbox.test_contract import eventually
from tests.scripted import agentsm

pytestmark = pytest.mark.smoke
MODEL = "local:smollm2-135m"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def weights(isolated, cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    yield obtain("smollm2-135m", discard)
    engine.stop_engines()


def use_engine(weights):
    return engine.use_engine(weights, [Build()], Budget(120), discard)


def test_a_converted_model_makes_sense_and_a_second_command_reuses_the_engine():
    question = ("retry", "What is the capital of France?", "--model", MODEL, "--seed", 1)
    assert "Paris" in agentsm(*question, "--check", "grep Paris").stdout
    [first] = engine.running_engines()
    assert agentsm(*question, "--check", "cat").returncode == 0
    assert engine.running_engines() == [first]
    assert "stopped" in agentsm("models", "stop").stderr
    assert not engine.running_engines()


def test_generate_goes_all_the_way_round():
    done = agentsm(
        *("generate", "Print the word hello.", "--example", "=> hello"),
        *("--model", MODEL, "--seed", 1, "--max", 2, "--json"),
    )
    outcome = json.loads(done.stdout)
    assert outcome["status"] in ("success", "max_attempts"), done.stderr
    assert outcome["result"] or outcome["candidate"]
    assert outcome["usage"]["output_tokens"] > 0


def test_samples_are_kept_apart_opened_as_asked_and_cancelled_when_there_are_enough():
    run = Runner(Settings(model=MODEL, seed=1))
    model = run.model
    messages = [("user", "Write a story."), ("opening", "Once upon")]
    request = Request(messages, samples=4, temperature=1, max_tokens=12)
    texts = [reply.text for reply in model.complete(request)]
    assert len(set(texts)) > 1
    assert [text.count("Once upon") for text in texts] == [1] * 4
    assert run.budget.usage.output_tokens == 4 * 12
    assert len(model.complete(request, lambda replies: len(replies) == 2)) == 2


def test_a_constant_prompt_is_read_once_and_the_users_text_is_not_saved(monkeypatch):
    read, stream = [], EngineClient.stream

    def counting(client, **body):
        for chunk in stream(client, **body):
            if chunk["stop"]:
                read.append(chunk["timings"]["prompt_n"])
            yield chunk

    def ask(text):
        engine.stop_engines()
        request = Request([("system", "Be kind. " * 100), ("user", text)], max_tokens=8, constant=1)
        return Runner(Settings(model=MODEL)).model.complete(request)[0].text

    monkeypatch.setattr(EngineClient, "stream", counting)
    shutil.rmtree(engine.prompt_folder(), ignore_errors=True)
    first = ask("Name a colour.")
    [saved] = engine.prompt_folder().iterdir()
    inode, content = saved.stat().st_ino, saved.read_bytes()
    assert (ask("Name a colour."), saved.stat().st_ino) == (first, inode)
    assert max(read) < 20
    saved.write_bytes(content[:100])
    ask("Name a very long river in Africa.")
    assert saved.read_bytes() == content


def test_a_prompt_that_starts_like_a_saved_one_is_read_from_where_they_differ(monkeypatch):
    post, read = EngineClient.post, []

    def counting(client, route, **body):
        reply = post(client, route, **body)
        if route == "completion":
            read.append(reply["timings"]["prompt_n"])
        return reply

    monkeypatch.setattr(EngineClient, "post", counting)
    for ending in ("Be brief.", "Be loud."):
        messages = [("system", "Be fair. " * 200 + ending), ("user", "Hi.")]
        Runner(Settings(model=MODEL)).model.complete(Request(messages, max_tokens=1, constant=1))
    assert read[0] > 200 and read[1] < 20


def test_a_broken_native_build_gives_way_to_the_bundled_engine(request):
    broken = program(native_server(), "exit 1")
    request.addfinalizer(broken.unlink)
    question = ("retry", "Say hi", "--model", MODEL, "--check", "cat")
    named = agentsm(*question, env={"AGENTSM_ENGINE": str(broken)})
    assert (named.returncode, str(broken) in named.stderr) == (3, True)
    done = agentsm(*question)
    assert (done.returncode, "Trying another engine" in done.stderr) == (0, True)


def test_the_engine_follows_a_schema():
    outcome = retry("2+2", judge=True, model=MODEL, max_attempts=1)
    assert outcome.status == "success" or "judge rejected" in outcome.error


def test_the_engine_is_closed_to_others(weights):
    with use_engine(weights) as running, httpx2.Client(trust_env=False) as web:
        origin = running.url.removesuffix("/v1")
        with_key = {"Authorization": f"Bearer {running.key}", "Origin": "http://example.com"}
        assert origin.startswith("http://127.0.0.1:")
        assert web.post(f"{running.url}/chat/completions", json={}).status_code == 401
        assert web.get(f"{origin}/slots", headers=with_key).status_code == 501
        assert web.get(origin, headers=with_key).status_code == 404
        allowed = web.get(f"{origin}/health", headers=with_key).headers
        assert allowed["access-control-allow-origin"] not in ("*", "http://example.com")
    [record] = cache_folder().glob("engines/*/engine.json")
    assert stat.S_IMODE(record.stat().st_mode) == 0o600


def test_twenty_clients_start_one_engine(weights):
    def pid(_):
        with use_engine(weights) as running:
            return running.pid

    with ThreadPoolExecutor(20) as pool:
        assert len(set(pool.map(pid, range(20)))) == 1


def test_a_run_survives_a_killed_engine():
    killed = []

    def kill_once(event):
        if event["type"] == "usage" and not killed:
            killed.append(engine.running_engines()[0].pid)
            os.kill(killed[0], signal.SIGKILL)

    outcome = retry("Say hi", model=MODEL, check="false", max_attempts=2, on_event=kill_once)
    assert (outcome.status, outcome.usage.model_calls) == ("max_attempts", 3)
    assert engine.running_engines()[0].pid != killed[0]


def test_an_engine_outlasts_a_long_request_and_leaves_when_idle(weights, monkeypatch):
    monkeypatch.setattr(engine, "IDLE_SECONDS", 0.5)
    with use_engine(weights) as running, pytest.raises(psutil.TimeoutExpired):
        psutil.Process(running.pid).wait(timeout=2)
    assert eventually(lambda: not psutil.pid_exists(running.pid))


def test_an_interrupted_conversion_is_done_again(weights):
    def interrupt(event):
        if event["type"] == "progress":
            raise KeyboardInterrupt

    size = weights.path.stat().st_size
    weights.path.unlink()
    with pytest.raises(KeyboardInterrupt):
        obtain("smollm2-135m", interrupt)
    assert not weights.path.exists()
    assert obtain("smollm2-135m", discard).path.stat().st_size == size
