"""Guesses from its text that a script repeats the expected outputs. That only ranks and warns."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from agent.core.checks import Example
from agent.core.source import parse
from agent.machines.generate.asserts import Case, asserted_cases

_BASE_CASES = {"0", "1", "2"}
_COMPUTATION = (
    ast.BinOp | ast.For | ast.While | ast.comprehension | ast.Lt | ast.LtE | ast.Gt | ast.GtE
)
_BRANCH = ast.If | ast.IfExp | ast.Try | ast.Match | ast.For | ast.While
ECHO_WARNING = (
    "the script holds your expected outputs, and may only repeat them. "
    "Read it, or add an example with another output"
)


def looks_like_an_echo(
    source: str, examples: list[Example], test: str | None, requirements: str
) -> bool:
    cases: list[Case] = [
        ([*each["args"], each["stdin"], *each["files"].values()], each["stdout"])
        for each in examples
        if each["stdout"] and (each["args"] or each["stdin"] or each["files"])
    ]
    groups = cases, asserted_cases(test) if test else []
    try:
        return any(some and _only_looks_up(parse(source), some, requirements) for some in groups)
    except SyntaxError:
        return False


def _only_looks_up(tree: ast.Module, cases: list[Case], requirements: str) -> bool:
    """Every expected output is written in the script, and it tells apart only the checks' inputs.

    A real table has other keys too, and a value that the request states belongs in the script.
    """

    def is_stated(text: str) -> bool:
        pattern = rf"(?<!\w){re.escape(text)}(?!\w)"
        return bool(re.search(pattern, requirements, re.IGNORECASE | re.ASCII))

    nodes = [node for node in ast.walk(tree) if not _is_main_guard(node)]
    written = {_text(value) for node in nodes for value in _literal(node)}
    if not all(_is_written(expected, written) for _, expected in cases):
        return False
    keys = {atom for key in _keys(tree) for atom in _atoms(key)}
    if any(isinstance(node, _COMPUTATION) for node in nodes):
        keys -= _BASE_CASES
    if keys:
        inputs = {atom for given, _ in cases for atom in _atoms(given)}
        return keys <= inputs and not all(map(is_stated, keys))
    results = list(_results(tree))
    has_branches = any(isinstance(node, _BRANCH) for node in nodes)
    is_constant = bool(results) and not has_branches and all(map(_literal, results))
    return is_constant and not all(is_stated(_text(expected)) for _, expected in cases)


def _is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)


def _literal(node: ast.AST) -> list[Any]:
    """The node's value, if it is written out."""
    with suppress(ValueError, TypeError):
        return [ast.literal_eval(node)] if isinstance(node, ast.expr) else []
    return []


def _text(value: Any) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", str(value).strip())


def _is_written(expected: Any, written: set[str]) -> bool:
    lines = str(expected).strip().splitlines()
    return _text(expected) in written or all(_text(line) in written for line in lines)


def _atoms(value: Any) -> Iterator[str]:
    if isinstance(value, list | tuple | set):
        for each in value:
            yield from _atoms(each)
    else:
        yield from (_text(word).lower() for word in str(value).split())


def _keys(tree: ast.Module) -> Iterator[Any]:
    """The values that the script singles out, by comparing or looking up."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            yield from (value for key in node.keys if key for value in _literal(key))
        elif isinstance(node, ast.MatchValue):
            yield from _literal(node.value)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(
            (".startswith", ".endswith")
        ):
            yield from (value for arg in node.args for value in _literal(arg))
        elif isinstance(node, ast.Compare) and _compares_an_input(node):
            sides = (node.left, *node.comparators)
            yield from (value for side in sides for value in _literal(side))


def _compares_an_input(node: ast.Compare) -> bool:
    """`n % 5 == 3` and `len(word) == 3` are rules, not special cases."""
    is_rule = isinstance(node.left, ast.BinOp) or re.match(
        r"len\(|__name__", ast.unparse(node.left)
    )
    return isinstance(node.ops[0], ast.Eq | ast.NotEq | ast.In | ast.NotIn) and not is_rule


def _results(tree: ast.Module) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Return) and node.value:
            yield node.value
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("print", "sys.stdout.write"):
            yield from node.args
