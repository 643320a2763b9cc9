"""Samples Python programs, and finds the faults that show without running them."""

import ast
import re
import sys
from collections.abc import Callable
from typing import Any, TypedDict

from agent.core.protocols import Equipment, Execution, Reply, Request
from agent.core.text import one_line
from agent.graphs.asking import before_the_request
from agent.graphs.context import Context
from agent.graphs.mending import mend
from agent.graphs.metadata import with_dependencies
from agent.graphs.replies import extract_code, parse

CUT_OFF = "the reply was cut off before its end"
NOT_INSTALLED = "is not in the standard library"
_READS_INPUT = re.compile(
    r"\b(stdin|argv|argparse|optparse|fileinput|input|open|read\w*"
    r"|listdir|scandir|iterdir|walk|r?glob|load\w+|click|typer)\b"
)


class Program(TypedDict):
    source: str
    fault: str | None


def sample_programs(
    context: Context,
    prompt: str,
    values: dict[str, Any],
    *,
    batch: int,
    max_tokens: int,
    enough: Callable[[list[Program]], bool],
    runnable: bool = True,
    finish: Callable[[str], str] = str,
) -> list[Program]:
    """`batch` counts a run's requests from 1. It varies the seed, and may vary the prompt."""

    def read(replies: list[Reply]) -> list[Program]:
        return [_program(reply, runnable, context.equipment, finish) for reply in replies]

    messages = context.prompts.render(prompt, **values, batch=batch)
    request = Request(
        messages,
        samples=context.samples,
        temperature=context.model.profile.temperature,
        attempt=batch,
        max_tokens=max_tokens,
        stop="\n```",
        constant=before_the_request(messages),
    )
    return read(context.model.complete(request, lambda replies: enough(read(replies))))


def _program(
    reply: Reply, runnable: bool, equipment: Equipment, finish: Callable[[str], str]
) -> Program:
    if reply.truncated:
        return Program(source="", fault=CUT_OFF)
    source = extract_code(reply.text)
    if source is None:
        return Program(source="", fault="the reply held no Python code")
    try:
        source = with_dependencies(finish(mend(source, runnable=runnable)), equipment.requirements)
    except SyntaxError as error:
        return Program(source=source, fault=f"syntax error on line {error.lineno}: {error.msg}")
    if foreign := foreign_imports(parse(source), equipment):
        return Program(source=source, fault=f"{foreign[0]} {NOT_INSTALLED}")
    if equipment.samples and runnable and not reads_input(source):
        return Program(source=source, fault="it never reads the input files")
    return Program(source=source, fault=None)


def imported_modules(tree: ast.Module) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module)
            names.update(f"{node.module}.{alias.name}" for alias in node.names)
    return names


def foreign_imports(tree: ast.Module, equipment: Equipment) -> list[str]:
    tops = {name.split(".")[0] for name in imported_modules(tree)}
    return sorted(tops - sys.stdlib_module_names - equipment.modules)


def reads_input(source: str) -> bool:
    return bool(_READS_INPUT.search(source))


def crash(execution: Execution) -> str | None:
    """How the run broke down, whatever its exit code."""
    if execution.stopped:
        return f"was stopped: {execution.stopped}"
    if execution.exit_code and "Traceback (most recent call last):" in execution.stderr:
        return f"crashed: {last_line(execution.stderr)}"
    return None


def failure(execution: Execution) -> str | None:
    """Why a run that should exit 0 did not."""
    if crashed := crash(execution):
        return crashed
    if execution.exit_code:
        said = last_line(execution.stderr or execution.stdout)
        return f"exited {execution.exit_code}" + (f": {said}" if said else "")
    return None


def last_line(text: str) -> str:
    return one_line(text.strip().rpartition("\n")[2], 200)
