"""The machines of the registry as MCP tools, over stdio. docs/mcp.md describes them."""

import json
from importlib.metadata import version
from typing import Any

from fastapi import HTTPException
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from agent.core.errors import AgentError, UsageError
from agent.core.events import Event
from agent.core.machine import Job
from agent.core.outcome import Outcome, failure_of, outcome_from
from agent.core.text import one_line, readable_json
from agent.core.validation import validated
from agent.machines.registry import load_machine, tool_machines
from agent.server.pool import RunPool

_OUTCOME = {
    "type": "object",
    "properties": {
        "status": {"type": "string", "description": "`success` only if the check passed."},
        "result": {"type": ["string", "null"]},
        "evidence": {"type": ["string", "null"], "description": "What stands behind the result."},
        "error": {"type": ["string", "null"]},
        "warnings": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["status", "result", "evidence", "error", "warnings"],
}


async def serve_tools(pool: RunPool) -> None:
    machines = {name: load_machine(name) for name in tool_machines()}

    async def list_tools(*_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=name,
                description=machine.__doc__,
                input_schema=machine.Input.model_json_schema(),
                output_schema=_OUTCOME,
            )
            for name, machine in machines.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            if not (machine := machines.get(call.name)):
                raise UsageError(f"no tool is called {call.name!r}; use {', '.join(machines)}")
            size = len(readable_json(call.arguments or {}).encode())
            if size > (most := machine.Input.max_bytes):
                raise UsageError(f"the arguments are larger than {most >> 20} MiB; pass less")
            request = validated(machine.Input, call.arguments or {}, "the arguments")
            return _result(*await _perform(pool, Job(machine, request), context))
        except AgentError as error:
            return _result(failure_of(error), [])
        except HTTPException as refusal:
            return _result(Outcome(status="error", error=refusal.detail), [])

    server = Server(
        "agentsm", version=version("agentsm"), on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


async def _perform(
    pool: RunPool, job: Job, context: ServerRequestContext[Any]
) -> tuple[Outcome, list[str]]:
    run, warnings, steps = pool.start(job), [], 0
    try:
        async for happened in run.events():
            if happened["type"] == "warning":
                warnings.append(happened["message"])
            if message := _progress_of(happened):
                await context.session.report_progress(steps := steps + 1, message=one_line(message))
    finally:
        run.cancel()  # the SDK cancels this task when the client cancels the call
    return outcome_from(happened), warnings


def _progress_of(happened: Event) -> str | None:
    if happened["type"] == "attempt_failed":
        return f"attempt {happened['attempt']} failed: {happened['error']}"
    if happened["type"] == "progress":
        return f"{happened['task']}: {happened['done'] / happened['total']:.0%}"
    return happened["state"] if happened["type"] == "transition" else happened.get("message")


def _result(outcome: Outcome, warnings: list[str]) -> types.CallToolResult:
    """Bytes that were not UTF-8 become question marks, since the SDK cannot send them."""
    told = json.dumps(outcome.to_dict() | {"warnings": warnings}, ensure_ascii=False)
    text = told.encode("utf-8", "replace").decode()
    return types.CallToolResult(
        content=[types.TextContent(text=text)],
        structured_content=json.loads(text),
        is_error=outcome.status != "success",
    )
