"""Samples Python programs, and finds the faults that show without running them."""

import ast
import re
import sys
from typing import Any, TypedDict

from agent.core.protocols import Execution, Reply, Request
from agent.core.text import one_line
from agent.graphs.context import Context
from agent.graphs.replies import extract_code, parse

CUT_OFF = "the reply was cut off before its end"
_READS_INPUT = re.compile(r"\b(stdin|argv|argparse|optparse|fileinput|input|open|read\w*)\b")


class Program(TypedDict):
    source: str
    fault: str | None


def sample_programs(
    context: Context, prompt: str, values: dict[str, Any], attempt: int, max_tokens: int
) -> list[Program]:
    request = Request(
        context.prompts.render(prompt, **values),
        samples=context.samples,
        temperature=context.model.profile.temperature,
        attempt=attempt,
        max_tokens=max_tokens,
    )
    return [_program(reply) for reply in context.model.complete(request)]


def _program(reply: Reply) -> Program:
    if reply.truncated:
        return Program(source="", fault=CUT_OFF)
    source = extract_code(reply.text)
    if source is None:
        return Program(source="", fault="the reply held no Python code")
    try:
        tree = parse(source)
    except SyntaxError as error:
        return Program(source=source, fault=f"syntax error on line {error.lineno}: {error.msg}")
    if foreign := foreign_imports(tree):
        return Program(source=source, fault=f"{foreign[0]} is not in the standard library")
    return Program(source=_with_missing_imports(source, tree), fault=None)


def imported_modules(tree: ast.Module) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module)
            names.update(f"{node.module}.{alias.name}" for alias in node.names)
    return names


def foreign_imports(tree: ast.Module) -> list[str]:
    return sorted({name.split(".")[0] for name in imported_modules(tree)} - sys.stdlib_module_names)


def reads_input(source: str) -> bool:
    return bool(_READS_INPUT.search(source))


def _with_missing_imports(source: str, tree: ast.Module) -> str:
    """Imports the standard modules that are used as `name.attribute` and bound nowhere."""
    used, bound = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            used.add(node.value.id)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.add(node.id)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.split(".")[0])
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            bound.add(node.name)
    missing = sorted((used - bound) & sys.stdlib_module_names)
    if not missing:
        return source
    # After the shebang, the docstring and any __future__ import.
    body = tree.body[1:] if ast.get_docstring(tree) is not None else tree.body
    first = next(node for node in body if getattr(node, "module", None) != "__future__")
    line = min(node.lineno for node in (first, *getattr(first, "decorator_list", ()))) - 1
    lines = source.split("\n")
    return "\n".join([*lines[:line], *(f"import {name}" for name in missing), *lines[line:]])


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
