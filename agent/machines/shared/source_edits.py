"""Edits a script in place, keeping its comments. An edit that would break it is not made."""

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from agent.core.source import parse

N = TypeVar("N", bound=ast.expr | ast.stmt)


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


def with_keyword(source: str, name: str, value_for: Callable[[ast.Call], str | None]) -> str:
    """Adds an argument to each call that lacks it, and for which `value_for` gives its text."""
    additions = {}
    for call in (node for node in ast.walk(parse(source)) if isinstance(node, ast.Call)):
        is_given = any(word.arg in (name, None) for word in call.keywords)
        if not is_given and (value := value_for(call)):
            given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
            # Just before the closing bracket, so that edits of nested calls don't overlap.
            line, column = call.end_lineno or 1, (call.end_col_offset or 1) - 1
            before = (ast.get_source_segment(source, call) or "")[:-1].rstrip()
            comma = ", " if given and not before.endswith(",") else ""
            place = ast.Name("", lineno=line, col_offset=column)
            place.end_lineno, place.end_col_offset = line, column
            additions[place] = f"{comma}{name}={value}"
    return replace_nodes(source, additions)


def after_imports(source: str, code: str) -> str:
    """Puts `code`, as a paragraph, after the shebang, docstring and imports that the script has."""
    tree, lines = parse(source), source.split("\n")
    end = int(source.startswith("#!"))
    for place, node in enumerate(tree.body):
        is_docstring = not place and ast.get_docstring(tree) is not None
        if not is_docstring and not isinstance(node, ast.Import | ast.ImportFrom):
            break
        end = node.end_lineno or 0
    parts = ("\n".join(lines[:end]), code, "\n".join(lines[end:]).strip("\n"))
    return if_it_parses("\n\n".join(filter(None, parts)) + "\n", source)


def without_lines(source: str, nodes: Sequence[ast.stmt]) -> str:
    gone = {n for node in nodes for n in range(node.lineno, (node.end_lineno or 0) + 1)}
    lines = source.split("\n")
    for end in sorted(n for n in gone if n + 1 not in gone and n < len(lines)):
        above = next((n for n in range(end, 0, -1) if n not in gone), None)
        if above and not lines[above - 1].strip() and not lines[end].strip():
            gone.add(end + 1)  # or two gaps would meet
    kept = [line for n, line in enumerate(lines, 1) if n not in gone]
    return if_it_parses("\n".join(kept).strip("\n") + "\n", source)


def if_it_parses(changed: str, source: str) -> str:
    try:
        parse(changed)
    except SyntaxError:
        return source
    return changed
