"""Reads Python source without running it."""

import ast
import sys
import warnings
from collections.abc import Set

from agent.core.text import encode


def parse(source: str) -> ast.Module:
    """Raises only SyntaxError, and prints no warning about a model's code."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from error


def syntax_fault(source: str) -> str | None:
    """Compiling also finds what parsing lets through, such as a `return` outside a function."""
    with warnings.catch_warnings(action="ignore"):
        try:
            compile(encode(source), "script.py", "exec", dont_inherit=True)
        except SyntaxError as error:
            return f"syntax error on line {error.lineno}: {error.msg}"
        except (ValueError, RecursionError, MemoryError) as error:
            return f"syntax error: {error}"
    return None


def imported_modules(tree: ast.AST) -> set[str]:
    """By their dotted names. Relative imports are left out."""
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    return names


def imported_packages(tree: ast.AST) -> frozenset[str]:
    return frozenset(name.partition(".")[0] for name in imported_modules(tree))


def missing_modules(tree: ast.Module, installed: Set[str]) -> list[str]:
    """Imports that would fail, apart from those for which the code has a fallback."""
    optional = {
        name
        for node in ast.walk(tree)
        if isinstance(node, ast.Try) and any(map(_goes_on_without_it, node.handlers))
        for statement in node.body
        for name in imported_modules(statement)
    }
    present = sys.stdlib_module_names | installed
    needed = imported_modules(tree) - optional
    return sorted(name for name in needed if name.partition(".")[0] not in present)


def _goes_on_without_it(handler: ast.ExceptHandler) -> bool:
    caught = {
        each.id for each in ast.walk(handler.type or ast.Pass()) if isinstance(each, ast.Name)
    }
    ends = isinstance(handler.body[-1], ast.Raise | ast.Expr)  # such as sys.exit("install it")
    return bool(caught & {"ImportError", "ModuleNotFoundError"}) and not ends
