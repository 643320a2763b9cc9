"""Mends by code the slips that code can mend. What is mended is then run like any other script."""

import ast
import builtins
import sys
from collections.abc import Callable, Mapping

from agent.core.source import parse
from agent.machines.shared.source_edits import if_it_parses, without_lines

_HOMES = {
    name: module
    for module, names in {
        "collections": "Counter OrderedDict defaultdict deque namedtuple",
        "datetime": "date timedelta timezone",
        "decimal": "Decimal",
        "fractions": "Fraction",
        "functools": "lru_cache reduce",
        "itertools": "accumulate chain combinations groupby permutations zip_longest",
        "math": "ceil factorial floor gcd sqrt",
        "operator": "itemgetter",
        "pathlib": "Path",
        "statistics": "mean median",
        "typing": "Any Dict List Optional Set Tuple Union",
        "urllib.parse": "parse_qs quote unquote urlparse",
    }.items()
    for name in names.split()
}
_IN_DATETIME = {"date", "datetime", "time", "timedelta", "timezone", "UTC"}
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

# By what the user is told of each. None may turn a bug that a check would catch into a pass.
Fixes = Mapping[str, Callable[[str], str]]


def autofix(source: str, *, runnable: bool, more: Fixes | None = None) -> tuple[str, list[str]]:
    """The script, and what was done to it.

    `source` must parse. A `runnable` script has to do something when it is started.
    """
    fixes: dict[str, Callable[[str], str]] = {
        "removed an unused package": _drop_unused_packages,
        "added a missing import": _add_imports,
    }
    if runnable:
        fixes["called the main function"] = _call_main
    done = []
    for name, step in {**fixes, **(more or {})}.items():
        source, before = step(source), source
        if source.split() != before.split():
            done.append(name)
    return source, done


def names_read(tree: ast.AST) -> set[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def _after_docstring(tree: ast.Module) -> list[ast.stmt]:
    return tree.body[1:] if ast.get_docstring(tree) is not None else tree.body


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.split(".")[0]


def _drop_unused_packages(source: str) -> str:
    """A package that is imported and never used need not exist."""
    tree = parse(source)
    read = names_read(tree) | {"*"}
    unused: list[ast.stmt] = []
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [getattr(node, "module", None) or alias.name for alias in node.names]
            is_foreign = all(each.split(".")[0] not in sys.stdlib_module_names for each in modules)
            is_alone = sum(other.lineno == node.lineno for other in tree.body) == 1
            if is_foreign and is_alone and read.isdisjoint(map(bound_name, node.names)):
                unused.append(node)
    return without_lines(source, unused) if unused else source


def _add_imports(source: str) -> str:
    """Imports what is used, bound nowhere, and known to be in the standard library."""
    tree = parse(source)
    attributes: dict[str, set[str]] = {}
    bound = set(dir(builtins))
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            attributes.setdefault(node.value.id, set()).add(node.attr)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.add(node.id)
        elif isinstance(node, ast.alias):
            bound.add(bound_name(node))
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, _DEFINITIONS):
            bound.add(node.name)
    imports = []
    for name in sorted(names_read(tree) - bound):
        if name == "datetime" and _IN_DATETIME.isdisjoint(attributes.get(name, ())):
            imports.append("from datetime import datetime")
        elif name in attributes and name in sys.stdlib_module_names:
            imports.append("import urllib.parse" if name == "urllib" else f"import {name}")
        elif name in _HOMES and "*" not in bound:
            imports.append(f"from {_HOMES[name]} import {name}")
    if not imports:
        return source
    # After the shebang, the docstring and any __future__ import.
    body = _after_docstring(tree)
    first = next(node for node in body if getattr(node, "module", None) != "__future__")
    line = min(node.lineno for node in (first, *getattr(first, "decorator_list", ()))) - 1
    lines = source.split("\n")
    gap = ["", ""] if isinstance(first, _DEFINITIONS) else []
    return if_it_parses("\n".join([*lines[:line], *imports, *gap, *lines[line:]]), source)


def _call_main(source: str) -> str:
    """For a script that only defines things, of which one function is left uncalled."""
    tree = parse(source)
    passive = _DEFINITIONS | ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign
    body = _after_docstring(tree)
    functions = [node for node in body if isinstance(node, ast.FunctionDef)]
    read = names_read(tree)
    uncalled = [each for each in functions if each.name not in read]
    if len(uncalled) != 1 or not all(isinstance(node, passive) for node in body):
        return source
    [function] = uncalled
    if len(function.args.args) > len(function.args.defaults):
        return source
    return f'{source.rstrip()}\n\n\nif __name__ == "__main__":\n    {function.name}()\n'
