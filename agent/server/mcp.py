"""The machines of the registry as MCP tools, over stdio. docs/mcp.md describes them."""

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from importlib.metadata import version
from typing import Any

from fastapi import HTTPException
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from agent.core.errors import AgentError, UsageError
from agent.core.events import Event
from agent.core.machine import Job, MachineInput
from agent.core.outcome import Outcome, failure_of, outcome_from
from agent.core.text import one_line, readable_json
from agent.core.validation import validated
from agent.machines.registry import load_machine, tool_machines
from agent.runtime.case_worker import CaseWorker
from agent.runtime.cases import UNDER_WAY, ServedWorkflow
from agent.server.case_tools import case_tools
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

# They get text and give text, and run code only in the sandbox. Of an installed one, we can't say.
_CONTAINED = ("verify", "generate", "retry", "select")


async def serve_tools(
    pool: RunPool, workflows: Sequence[ServedWorkflow], worker: CaseWorker
) -> None:
    for_cases = {tool.name: tool for each in workflows for tool in case_tools(each)}
    machines = {name: load_machine(name) for name in tool_machines()}
    schemas = {name: machine.Input.model_json_schema() for name, machine in machines.items()}

    async def list_tools(*_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=name,
                description=machine.__doc__,
                input_schema=schemas[name],
                output_schema=_OUTCOME,
                annotations=types.ToolAnnotations(
                    title=f"agentsm {name}",
                    read_only_hint=name in _CONTAINED,
                    destructive_hint=name not in _CONTAINED,
                    idempotent_hint=name in _CONTAINED,
                    open_world_hint=name not in _CONTAINED,
                ),
            )
            for name, machine in machines.items()
        ]
        return types.ListToolsResult(
            tools=[*tools, *(each.described() for each in for_cases.values())]
        )

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if not (machine := machines.get(call.name)) and call.name not in for_cases:
            known = ", ".join([*machines, *for_cases])
            unknown = f"Unknown tool: {one_line(call.name, 60)}; use {known}"
            raise MCPError(types.INVALID_PARAMS, unknown)
        try:
            size = len(readable_json(call.arguments or {}).encode())
            if size > (most := (machine.Input if machine else MachineInput).max_bytes):
                raise UsageError(f"the arguments are larger than {most >> 20} MiB; pass less")
            if machine is None:
                case = await for_cases[call.name].call(call.arguments or {})
                return _as_result(case, case["status"] not in ("success", "waiting", *UNDER_WAY))
            arguments = _unquoted(call.arguments or {}, schemas[call.name]["properties"])
            request = validated(machine.Input, arguments, "the arguments")
            return _result(*await _perform(pool, Job(machine, request), context))
        except AgentError as error:
            return _result(failure_of(error), [])
        except HTTPException as refusal:
            return _result(Outcome(status="error", error=refusal.detail), [])

    server = Server(
        "agentsm", version=version("agentsm"), on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with stdio_server() as (reader, writer):
        # Only in here does what a transition prints go to stderr, and not to the client.
        with redirect_stdout(sys.stderr), worker.working():
            await server.run(reader, writer, server.create_initialization_options())


def _unquoted(arguments: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    """Some clients send a list or an object as a string of JSON. Text stays text."""
    read = dict(arguments)
    for name in arguments.keys() & fields.keys():
        forms = fields[name].get("anyOf", [fields[name]])
        if isinstance(read[name], str) and all(each.get("type") != "string" for each in forms):
            with suppress(ValueError, RecursionError):  # then validation says what it must be
                read[name] = json.loads(read[name])
    return read


async def _perform(
    pool: RunPool, job: Job, context: ServerRequestContext[Any]
) -> tuple[Outcome, list[str]]:
    run, steps = pool.start(job), 0
    try:
        async for happened in run.events():
            if message := _progress_of(happened):
                await context.session.report_progress(steps := steps + 1, message=one_line(message))
    finally:
        run.cancel()  # the SDK cancels this task when the client cancels the call
    return outcome_from(happened), run.warnings


def _progress_of(happened: Event) -> str | None:
    if happened["type"] == "attempt_failed":
        return f"attempt {happened['attempt']} failed: {happened['error']}"
    if happened["type"] == "progress":
        return f"{happened['task']}: {happened['done'] / happened['total']:.0%}"
    return happened["state"] if happened["type"] == "transition" else happened.get("message")


def _result(outcome: Outcome, warnings: list[str]) -> types.CallToolResult:
    return _as_result(outcome.to_dict() | {"warnings": warnings}, outcome.status != "success")


def _as_result(body: dict[str, Any], is_error: bool) -> types.CallToolResult:
    """Bytes that were not UTF-8 become question marks, since the SDK cannot send them."""
    text = json.dumps(body, ensure_ascii=False).encode("utf-8", "replace").decode()
    return types.CallToolResult(
        content=[types.TextContent(text=text)],
        structured_content=json.loads(text),
        is_error=is_error,
    )
