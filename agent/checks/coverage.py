"""Finds the lines of a script that its checks never run."""

import ast
from collections.abc import Callable
from dataclasses import replace

from agent.core.errors import BudgetError
from agent.core.protocols import Execution, Sandbox, SandboxJob
from agent.core.source import parse


class _Tracing:
    def __init__(self, sandbox: Sandbox, source: str) -> None:
        self._sandbox, self._source = sandbox, source
        self.lines: set[int] = set()

    def ensure_ready(self) -> None:
        self._sandbox.ensure_ready()

    def run(self, job: SandboxJob) -> Execution:
        copies = [name for name, text in job.files.items() if text == self._source]
        execution = self._sandbox.run(replace(job, traced=copies))
        self.lines |= execution.lines
        return execution


def uncovered_lines(
    source: str, sandbox: Sandbox, check: Callable[[Sandbox], object]
) -> list[int] | None:
    """The first line of each statement that `check` does not reach. None if time ran out.

    Tracing slows a script down, so these runs are further ones, and decide nothing.
    """
    try:
        check(tracing := _Tracing(sandbox, source))
    except BudgetError:
        return None
    return sorted(
        {
            node.lineno
            for node in ast.walk(parse(source))
            if isinstance(node, ast.stmt)
            and not _is_inert(node)
            and tracing.lines.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1))
        }
    )


def _is_inert(node: ast.stmt) -> bool:
    """Python makes no code for these."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_declaration = isinstance(node, ast.AnnAssign) and node.value is None
    return is_docstring or is_declaration or isinstance(node, ast.Global | ast.Nonlocal)


def lines_note(lines: list[int]) -> str:
    more = f" and {len(lines) - 20} more" if len(lines) > 20 else ""
    noun = "lines" if len(lines) > 1 else "line"
    return f"no check ran {noun} {', '.join(map(str, lines[:20]))}{more}"
