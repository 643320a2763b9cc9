"""`agentsm mcp`, as a process of its own, through the SDK's client."""

import json
import os
import sys
import threading

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.machines.workflow.test_pauses import DESK, KETTLE, payments
from tests.scripted import DOUBLE, TRIPLE, call, fenced


def with_client(work, *flags, **options):
    async def main():
        command = {"command": sys.executable, "args": ["-m", "agent", "mcp", *flags]}
        with anyio.fail_after(120):
            async with Client(
                StdioServerParameters(**command, env=dict(os.environ)), **options
            ) as c:
                await work(c)

    anyio.run(main)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_each_tool_gives_a_structured_result_and_only_a_verified_one_is_no_error(server, mode):
    async def work(client):
        tools = {each.name: each for each in (await client.list_tools()).tools}
        assert set(tools) == {"verify", "generate", "retry", "select"}
        assert all(each.description and each.annotations.read_only_hint for each in tools.values())
        assert "fail_rate" not in tools["retry"].input_schema["properties"]

        async def call(name, **arguments):
            done = await client.call_tool(name, arguments, progress_callback=on_progress)
            assert json.loads(done.content[0].text) == done.structured_content
            assert done.is_error == (done.structured_content["status"] != "success")
            return done.structured_content

        assert (await call("verify", script=DOUBLE, examples=["2 => 4"]))["passed"] == 1
        assert (await call("verify", input=DOUBLE, examples='["2 => 4", "3 => 6"]'))["passed"] == 2
        assert (await call("verify", input="[]", examples='[{"stdout": "1"}]'))["passed"] == 0
        assert "'examples' is wrong" in (await call("verify", input="1", examples="[2"))["error"]
        assert "expected '4'" in (await call("verify", input=TRIPLE, examples=["2 => 4"]))["error"]
        assert (await call("retry", input="2+2"))["result"] == "4"
        found = await call("select", input="<li>a", want=["a"])
        assert "only the examples" in found["warnings"][0] and not server.bodies
        listed = await call("select", input="<li>a<li>b", want='["a"]', **{"not": '["b"]'})
        assert listed["texts"] == ["a"]
        judged = await call("retry", input="Name a city.")
        assert judged["warnings"] == ["unconfirmed: a model approved it"]
        server.set(generator=fenced(TRIPLE, DOUBLE, TRIPLE))
        assert (await call("generate", input="Double it.", examples=["2 => 4"]))["result"] == DOUBLE
        failed = await call("generate", input="Double it.", examples=["2 => 4"], max_attempts=1)
        assert (failed["status"], failed["result"]) == ("max_attempts", None)

    async def on_progress(progress, total, message):
        messages.append(message)

    messages = []
    with_client(work, mode=mode)
    assert any(each.startswith("attempt 1 failed") for each in messages)


def test_no_call_names_a_command_a_path_or_a_url(server):
    calls = [
        *(("retry", {"input": "2+2", key: "x"}, key) for key in ("run", "check", "base_url")),
        ("verify", {"input": DOUBLE, "examples": [{"stdout_file": "a"}]}, "cannot name a file"),
        ("verify", {"input": DOUBLE, "tests": [{"../a.py": ""}]}, "inside the script's folder"),
        ("verify", {"input": " " * (1 << 20)}, "larger than 1 MiB"),
    ]

    async def work(client):
        for name, arguments, message in calls:
            done = await client.call_tool(name, arguments)
            assert done.is_error and message in done.structured_content["error"]
        with pytest.raises(MCPError, match="Unknown tool: run") as raised:
            await client.call_tool("run", {"input": "x"})
        assert raised.value.code == -32602

    with_client(work)


def test_a_workflows_tools_start_and_read_a_case_and_never_approve(server):
    server.set(call=[call("look_up", order_number=None), *KETTLE])

    async def work(client):
        async def use(verb, **arguments):
            return (
                await client.call_tool(f"desk_{verb}", {"case": "a"} | arguments)
            ).structured_content

        names = {each.name for each in (await client.list_tools()).tools if "desk" in each.name}
        assert names == {"desk_start", "desk_read", "desk_message"}
        assert "has no case" in (await use("read"))["error"]
        assert (await use("start", input="It broke."))["pending"]["kind"] == "reply"
        asked = (await use("message", id="1", text="1042"))["pending"]
        assert (await use("message", id="2", text="approve"))["pending"] == asked
        assert "'answer' is unknown" in (await use("read", answer="approve"))["error"]
        assert asked["kind"] == "approval" and (await use("read"))["data"]["price"] == 39

    with_client(work, f"--workflow=desk={DESK}")
    assert not payments()


def test_a_cancelled_call_stops_its_run(server, cli):
    asked = threading.Event()
    server.intercept = lambda body: asked.set() or server.closing.wait()

    async def work(client):
        async with anyio.create_task_group() as group:
            group.start_soon(client.call_tool, "retry", {"input": "Name a city."})
            await anyio.to_thread.run_sync(asked.wait, 100)
            group.cancel_scope.cancel()
        while json.loads(cli("runs", "show", "--json").out)["error"] != "the run was cancelled":
            await anyio.sleep(0.05)
        assert not (await client.call_tool("retry", {"input": "2+2"})).is_error

    with_client(work)
