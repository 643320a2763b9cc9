"""Edits a script in place, keeping its comments. An edit that would break it is not made."""

import ast
from collections.abc import Mapping, Sequence
from typing import TypeVar

from agent.graphs.replies import parse

N = TypeVar("N", bound=ast.expr)


def calls_of(name: str, tree: ast.AST) -> list[ast.Call]:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if isinstance(call.func, ast.Name) and call.func.id == name]


def replace_nodes(source: str, texts: Mapping[N, str]) -> str:
    data = source.encode()  # the parser counts columns in bytes
    starts = [0]
    for line in data.splitlines(keepends=True):
        starts.append(starts[-1] + len(line))
    for node in sorted(texts, key=lambda each: (each.lineno, each.col_offset), reverse=True):
        start = starts[node.lineno - 1] + node.col_offset
        end = starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        data = data[:start] + texts[node].encode() + data[end:]
    return if_it_parses(data.decode(errors="replace"), source)


def without_lines(source: str, nodes: Sequence[ast.stmt]) -> str:
    gone = {n for node in nodes for n in range(node.lineno, (node.end_lineno or 0) + 1)}
    kept = [line for n, line in enumerate(source.split("\n"), 1) if n not in gone]
    return if_it_parses("\n".join(kept).strip("\n") + "\n", source)


def if_it_parses(changed: str, source: str) -> str:
    try:
        parse(changed)
    except SyntaxError:
        return source
    return changed
