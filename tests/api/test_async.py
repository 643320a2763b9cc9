"""The async forms: they share the loop, call back on it, and stop when they are cancelled."""

import asyncio
import json
import re
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import trustme
from langchain_openai import ChatOpenAI

from agent import AgentError, agenerate_script, anpc, aretry, aselect, retry
from agent.models.engine import Engine
from agent.store.history import recent_runs
from tests import ROOT
from tests.models.test_providers import provider  # noqa: F401
from tests.scripted import Loopback, fenced, scripted

TASK = "Capital of France?"
LONG = 60  # seconds; only a test that fails waits for so long


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """On a busy machine, stopping may take longer than a caller would wait."""
    monkeypatch.setattr("agent.api.awaiting._SECONDS_TO_STOP", LONG / 3)


def statuses():
    return sorted(run["status"] for run in recent_runs(None))


async def until(condition):
    async with asyncio.timeout(LONG):
        while not (found := condition()):
            await asyncio.sleep(0.01)
    return found


def cancel_when(condition, call):
    """Returns what the condition found."""

    async def main():
        task = asyncio.create_task(call)
        found = await until(lambda: condition() or (task.done() and pytest.fail(f"{task}")))
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return found

    return asyncio.run(main())


class Silence:
    """A server's `respond` that stops after `opening`, and notes when the client hangs up."""

    def __init__(self, opening=None):
        self.opening, self.requests, self.hung_up = opening, 0, threading.Event()

    def __call__(self, handler):
        handler.rfile.read(int(handler.headers["Content-Length"]))
        if self.opening:
            handler.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            handler.wfile.write(f"data: {json.dumps(self.opening)}\n\n".encode())
        self.requests += 1
        with suppress(ConnectionResetError):
            handler.rfile.read(1)
        self.hung_up.set()

    def check(self, call, is_waiting=None):
        cancel_when(is_waiting or (lambda: self.requests), call)
        assert statuses() == ["interrupted"]
        assert self.hung_up.wait(LONG / 3) and self.requests == 1


def test_cancelling_hangs_up_on_a_silent_provider(provider):  # noqa: F811
    provider.respond = silence = Silence()
    silence.check(aretry(TASK, model=provider.model))


@pytest.mark.parametrize("shakes_hands", [False, True])
def test_cancelling_hangs_up_over_tls(monkeypatch, shakes_hands):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(Path("authority.pem").resolve()))
    heard = threading.Event()

    def listen():
        peer = listener.accept()[0]
        peer.settimeout(LONG / 3)
        with context.wrap_socket(peer, server_side=True) if shakes_hands else peer as connection:
            while connection.recv(1 << 16):
                heard.set()

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(LONG)
        hung_up, url = pool.submit(listen), f"https://127.0.0.1:{listener.getsockname()[1]}/v1"
        cancel_when(heard.is_set, aretry(TASK, model="m", base_url=url))
        hung_up.result()


def test_a_client_that_retries_by_itself_does_not_ask_again(server):
    server.respond = silence = Silence()
    model = ChatOpenAI(model="m", base_url=server.url, api_key="none", max_retries=5)
    silence.check(aselect("<p>a</p><p>b</p>", want="a", agent=True, model=model))


def test_cancelling_hangs_up_in_the_middle_of_a_stream(server):
    chunk = {"choices": [{"index": 0, "delta": {"content": "I am well. And I "}}]}
    server.respond, events = (silence := Silence(chunk)), []
    call = anpc("How are you?", session="s", on_event=events.append)
    silence.check(call, lambda: any(each["type"] == "token" for each in events))


def test_cancelling_hangs_up_on_the_embedded_engine_and_frees_it(monkeypatch, tmp_path):
    from agent.models import embedded

    def respond(handler):
        if handler.path != "/apply-template":
            return silence(handler)
        handler.rfile.read(int(handler.headers["Content-Length"]))
        return mock.send(handler, 200, b'{"prompt": "p"}', {})

    with Loopback() as mock:
        mock.respond, silence = respond, Silence()
        engine = Engine(f"{mock.origin}/v1", "key", "model", 0, tmp_path)
        monkeypatch.setattr(
            embedded, "obtain", lambda *_: SimpleNamespace(name="mock", path=tmp_path)
        )
        monkeypatch.setattr(embedded, "use_engine", lambda *_: nullcontext(engine))
        silence.check(aretry(TASK, model="local:"))
    assert not embedded._ONE_REQUEST_AT_A_TIME.locked()


def children_with(word):
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * (word in child.cmdline())
    return found


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize("way", ["run", "check", "sandbox"])
def test_cancelling_kills_what_was_started(way):
    if way == "sandbox":
        model = scripted(generator=fenced("import sys, time\ntime.sleep(int(sys.argv[1]))"))
        call = agenerate_script("Wait for N seconds.", examples=["987 => done"], model=model)
    else:
        call = aretry("2+2", **{way: "sh -c 'sleep 987; true' | cat"})
    started = cancel_when(lambda: children_with("987"), call)
    assert statuses() == ["interrupted"]
    asyncio.run(until(lambda: all(map(is_gone, started))))


def test_a_timeout_ends_one_run_and_the_others_go_on(server):
    answer = threading.Event()
    server.intercept = lambda _: answer.wait(LONG) and None

    async def main():
        others = asyncio.gather(*(aretry(TASK) for _ in range(3)))
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as limit:
                arrived = asyncio.create_task(until(lambda: len(server.bodies) == 4))
                arrived.add_done_callback(lambda _: limit.reschedule(0))
                await aretry(TASK)
        answer.set()
        return await others

    assert [each.result for each in asyncio.run(main())] == ["Paris"] * 3
    assert statuses() == ["interrupted", *["success"] * 3]
    assert len(server.bodies) == 1 + 3 * 3, "no other run had to ask again"


def test_many_run_at_once_and_leave_the_default_executor_free():
    async def main():
        loop, together = asyncio.get_running_loop(), asyncio.Barrier(12)
        loop.set_default_executor(ThreadPoolExecutor(1))

        async def tool(task):
            await together.wait()
            return await asyncio.to_thread(sum, map(int, task.split("+")))

        async with asyncio.timeout(LONG):
            return await asyncio.gather(*(aretry(f"{n}+1", tool=tool) for n in range(12)))

    assert [each.result for each in asyncio.run(main())] == [str(n + 1) for n in range(12)]


def test_runs_past_the_limit_wait_but_one_that_a_tool_starts_does_not(monkeypatch):
    monkeypatch.setattr("agent.api.awaiting.MOST_AT_ONCE", 1)
    steps = []

    async def tool(task):
        steps.append("in")
        inner = await aretry(task)
        steps.append("out")
        return inner.result

    async def main():
        async with asyncio.timeout(LONG):
            return await asyncio.gather(*(aretry("2+2", tool=tool) for _ in range(3)))

    assert [each.result for each in asyncio.run(main())] == ["4"] * 3
    assert steps == ["in", "out"] * 3


def test_callbacks_run_on_the_callers_loop_in_order_and_see_its_variables():
    user, heard, places = ContextVar("user"), [], set()

    def note_the_place():
        places.add((asyncio.get_running_loop(), user.get()))

    async def tool(_):
        note_the_place()
        return 4

    async def listen(event):
        await asyncio.sleep(0.01 * (not heard))
        note_the_place()
        heard.append(event["type"])

    async def main():
        user.set("ada")
        note_the_place()
        assert (await aretry("2+2", tool=tool, on_event=listen)).result == "4"
        plain = {"tool": lambda task: tool(task), "on_event": lambda _: note_the_place()}
        assert (await aretry("2+2", **plain)).result == "4"

    asyncio.run(main())
    assert len(places) == 1 and heard == ["transition", "transition", "final"]


def test_the_blocking_form_awaits_async_callbacks_too():
    heard = []

    async def tool(_):
        return 4

    async def listen(event):
        heard.append(event["type"])

    assert retry("2+2", tool=tool, on_event=listen).result == "4" and heard[-1] == "final"


def test_errors_come_through_as_in_the_blocking_form():
    async def broken(_):
        raise OSError("no route")

    assert "no route" in asyncio.run(aretry("2+2", tool=broken, max_attempts=1)).error
    with pytest.raises(OSError, match="no route"):
        asyncio.run(aretry("2+2", on_event=broken))
    with pytest.raises(AgentError, match="no task"):
        asyncio.run(aretry(" "))


@pytest.mark.parametrize("role", ["tool", "on_event"])
def test_an_async_callback_is_cancelled_and_cleans_up_first(role):
    steps = []

    async def stuck(_):
        steps.append("began")
        try:
            await asyncio.sleep(LONG)
        finally:
            await asyncio.sleep(0.1)
            steps.append("cleaned up")

    cancel_when(lambda: steps, aretry("2+2", **{role: stuck}))
    assert steps == ["began", "cleaned up"] and statuses() == ["interrupted"]


def test_a_tool_that_blocks_holds_up_neither_the_loop_nor_the_cancelling():
    began, release = threading.Event(), threading.Event()
    cancel_when(began.is_set, aretry("2+2", tool=lambda _: (began.set(), release.wait(LONG))))
    assert statuses() == ["interrupted"]
    release.set()


def test_a_run_that_is_cancelled_before_it_begins_does_nothing():
    from agent.api.awaiting import _importing

    async def main():
        with _importing:
            task = asyncio.create_task(aretry("2+2", run="touch done"))
            await asyncio.sleep(0)
            task.cancel()
            await asyncio.sleep(0)
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(main()) and not Path("done").exists() and not statuses()


def test_the_examples_in_the_docs_hold(server, capsys):
    server.set(json='{"number": 17, "city": "Lund"}')
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/scripting.md").read_text(), re.S):
        exec(code, {})
    assert capsys.readouterr().out == "Lund\n['4', '42']\n"


FIRST_USE = """
import asyncio, sys, threading

on_the_loop = set()

class Watcher:
    def find_spec(self, name, *_):
        if threading.current_thread() is threading.main_thread():
            on_the_loop.add(name)

async def main():
    sys.meta_path.insert(0, Watcher())
    import agentsm
    print(*(each.status for each in await asyncio.gather(
        agentsm.aretry("Capital of France?"),
        agentsm.agenerate_script("Double a number.", examples=["2 => 4"]),
        agentsm.anpc("How are you?"),
        agentsm.aselect("<p>a</p><p>b</p>", want="a"),
    )))
    print(*on_the_loop)

asyncio.run(main())
"""


def test_the_first_calls_import_no_library_on_the_loop(server):
    done = subprocess.run([sys.executable, "-c", FIRST_USE], capture_output=True, text=True)
    assert done.stdout.startswith("success " * 3 + "success\n"), done.stdout + done.stderr
    imported = set(done.stdout.split()[4:])
    ours = {name for name in imported if name.startswith("agent")}
    assert {name.partition(".")[0] for name in imported - ours} <= {*sys.stdlib_module_names, "org"}
    assert "agent.api.functions" in ours and "agent.runtime" not in ours
