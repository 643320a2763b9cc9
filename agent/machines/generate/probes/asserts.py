"""Reads the plain calls and expected values out of a user's test, without running it."""

import ast
import builtins
from contextlib import suppress
from typing import Any

from agent.core.source import parse

Case = tuple[list[Any], Any]  # what goes in, and what is expected


def literal_calls(test: str) -> list[tuple[ast.Call, list[Any]]]:
    """The test's calls of the script's functions with plain values, and those values."""
    tree = parse(test)
    # Anything that the test defines, imports from elsewhere, or is built in, is not the script's.
    others = set(dir(builtins))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            others.add(node.name)
        elif isinstance(node, ast.ImportFrom) and node.module != "script":
            others.update(alias.asname or alias.name for alias in node.names)
    calls = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and not node.keywords:
            name = ast.unparse(node.func)
            if name.removeprefix("script.").isidentifier() and name not in others:
                try:
                    calls.append((node, [ast.literal_eval(arg) for arg in node.args]))
                except (ValueError, TypeError):
                    continue
    return calls


def function_name(call: ast.Call) -> str:
    return ast.unparse(call.func).removeprefix("script.")


def asserted_cases(test: str) -> list[Case]:
    calls = {ast.dump(call): values for call, values in literal_calls(test) if values}
    cases = []
    for node in ast.walk(parse(test)):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.Is):
            with suppress(KeyError, ValueError, TypeError):
                cases.append((calls[ast.dump(node.left)], ast.literal_eval(node.comparators[0])))
    return cases
