"""Runs the user's test file, or folder of tests, on a script."""

import ast
import json
import secrets
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from importlib.resources import files as resources
from pathlib import PurePosixPath

from agent.checks.harness import EXITED
from agent.checks.running import last_line
from agent.core.checks import SCRIPT, Check, Verdict
from agent.core.errors import UsageError
from agent.core.protocols import Prompts, Resource, Sandbox, SandboxJob, top_module
from agent.core.source import imported_modules, imported_packages, missing_modules, parse
from agent.core.text import one_line

TEST_FILE = "test_script.py"
_TOKEN = secrets.token_hex(16)  # one for all runs, so that a repeated script is a repeated job
_FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef
# Scripts that have every name and do nothing right, to see what the tests would notice.
_STAND_IN = (
    "from unittest.mock import MagicMock\ndef __getattr__(name):\n"
    "    if name.startswith('__'): raise AttributeError(name)\n    return MagicMock({})\n"
)


@dataclass(frozen=True)
class _Report:
    ran: int = 0
    failure: str | None = None
    unusable: str | None = None  # a fault of the tests themselves
    refused: Resource | None = None
    skipped: str | None = None  # the first such test, with its reason


class Tests(Check):
    __test__ = False  # for pytest, where our own tests import it

    def __init__(
        self, files: Mapping[str, str], installed: Set[str] = frozenset(), name: str = SCRIPT
    ) -> None:
        """`installed` is what the sandbox can import, and `name` what the user calls the script."""
        trees = {path: _parsed(path, text) for path, text in files.items() if path.endswith(".py")}
        tests = {path: tree for path, tree in trees.items() if _is_a_test_file(path, trees)}
        if _can_do_without_conftest(tests, trees, {*installed, "pytest"}):
            files = {path: text for path, text in files.items() if path != "conftest.py"}
            del trees["conftest.py"]
        self.source = "\n".join(files[path] for path in tests)
        self.module = _module_under_test(trees, installed, name)
        self.names = {SCRIPT, name, f"{(self.module or 'script').replace('.', '/')}.py"}
        self._for_pytest = [path for path, tree in tests.items() if _defines_tests(tree)]
        self._programs = [
            path for path, tree in tests.items() if _is_a_program(tree, len(tests) == 1)
        ]
        self._asserts = any(isinstance(n, ast.Assert) for t in tests.values() for n in t.body)
        self._files = dict(files)
        if not self.module and not any(_starts_a_script(t, self.names) for t in trees.values()):
            self._files |= {path: _with_import(files[path], tree) for path, tree in tests.items()}

    def validate(self, sandbox: Sandbox) -> None:
        report = self._report(_STAND_IN.format(""), sandbox, to_the_end=True)
        if report.unusable:
            raise UsageError(f"the tests cannot run: {one_line(report.unusable)}; fix them")
        if report.skipped:
            raise UsageError(
                f"the sandbox skips {one_line(report.skipped)}, and a skipped test is no pass; "
                "name packages with --with and files with --input, or remove that test"
            )
        if not report.failure and not report.ran:
            raise UsageError("no test ran; name tests test_…, and their classes Test…")
        checks_nothing = not (report.failure or self._for_pytest or self._asserts) and (
            not self._report(_STAND_IN.format("return_value=None"), sandbox).failure
        )
        if not self._report("", sandbox).failure:
            raise UsageError("an empty script passes the test; assert something that it must do")
        if checks_nothing:
            raise UsageError("no test ran; add an assert, or name a function test_…")

    def describe(self, prompts: Prompts) -> str:
        values = {"test": self.source, "module": self.module or "script"}
        return prompts.render("checks/tests", **values)[0][1]

    def run(self, text: str, sandbox: Sandbox) -> Verdict:
        report = self._report(text, sandbox)
        skipped = report.skipped and f"it skipped {one_line(report.skipped)}"
        fault = report.failure or skipped or (None if report.ran else "no test ran")
        return Verdict.of(fault and f"the test failed: {fault}", report.refused)

    def _report(self, source: str, sandbox: Sandbox, to_the_end: bool = False) -> _Report:
        harness = resources("agent.checks").joinpath("harness.py").read_text("utf-8")
        files = self._files | dict.fromkeys(sorted(self.names), source) | {"_harness.py": harness}
        ran = 0
        for kind, *paths in self._harness_runs(to_the_end):
            job = SandboxJob(files, [kind, _TOKEN, *paths], entry="_harness.py", with_pytest=True)
            execution = sandbox.run(job)
            said, _, text = execution.stderr.rpartition(_TOKEN)
            if execution.stopped or not said:
                return _Report(ran, execution.stopped or EXITED, None, execution.refused)
            reported = json.JSONDecoder().raw_decode(text)[0]
            ran += reported["ran"]
            skipped = reported.get("skipped")
            if "failure" in reported:
                fault = one_line(reported["failure"] or last_line(said) or EXITED, 400)
                return _Report(ran, fault, reported.get("unusable"), execution.refused, skipped)
            if skipped:
                return _Report(ran, skipped=skipped)
            if not reported["ran"]:
                return _Report()
        return _Report(ran)

    def _harness_runs(self, to_the_end: bool) -> Iterator[list[str]]:
        """Bare asserts need no pytest, which takes ten times as long to start."""
        yield from (["program", path] for path in self._programs)
        if self._for_pytest:
            yield ["every" if to_the_end else "pytest", *self._for_pytest]


def _parsed(path: str, text: str) -> ast.Module:
    try:
        return parse(text)
    except SyntaxError as error:
        raise UsageError(f"{path} has a syntax error on line {error.lineno}; fix it") from None


def _is_a_test_file(path: str, trees: Mapping[str, ast.Module]) -> bool:
    """A lone file may have any name. In a folder, pytest's rule holds."""
    file = PurePosixPath(path)
    if "/" not in path:
        return file.name != "conftest.py" or len(trees) == 1
    return file.match("test_*.py") or file.match("*_test.py")


def _can_do_without_conftest(
    tests: Mapping[str, ast.Module], trees: Mapping[str, ast.Module], installed: Set[str]
) -> bool:
    """A project's conftest.py may import all that the project has, while these tests need none."""
    if "conftest.py" not in trees or "conftest.py" in tests:
        return False
    nodes = [node for tree in tests.values() for node in ast.walk(tree)]
    functions = [n for n in nodes if isinstance(n, _FUNCTION) and n.name.startswith("test")]
    takes_fixtures = any(arg.arg != "self" for each in functions for arg in each.args.args)
    takes_fixtures |= any(getattr(node, "attr", "") == "usefixtures" for node in nodes)
    shared = {each for tree in tests.values() for each in imported_packages(tree)}
    lacking = missing_modules(trees["conftest.py"], {*installed, *shared, "script"})
    return bool(lacking) and not takes_fixtures and all(map(_is_inert, trees["conftest.py"].body))


def _is_inert(node: ast.stmt) -> bool:
    """Whether this part of a conftest.py does nothing to a test that does not ask for it."""
    if isinstance(node, _FUNCTION):
        words = (each for decorator in node.decorator_list for each in ast.walk(decorator))
        is_automatic = any(getattr(each, "arg", "") == "autouse" for each in words)
        return not is_automatic and not node.name.startswith("pytest_")
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Import | ast.ImportFrom | ast.ClassDef)


def _defines_tests(tree: ast.Module) -> bool:
    names = (node.name for node in ast.walk(tree) if isinstance(node, _FUNCTION))
    return any(name.startswith("test") or name == "runTest" for name in names)


def _is_a_program(tree: ast.Module, is_alone: bool) -> bool:
    """Whether it checks something that pytest would not reach."""
    guarded = [node for node in tree.body if isinstance(node, ast.If)]
    if not _defines_tests(tree):
        return is_alone or any(isinstance(node, ast.Assert) for node in ast.walk(tree))
    inside = [each for node in guarded for each in ast.walk(node)]
    starts_a_runner = any(isinstance(n, ast.Attribute) and n.attr == "main" for n in inside)
    return any(isinstance(node, ast.Assert) for node in inside) and not starts_a_runner


def _module_under_test(
    trees: Mapping[str, ast.Module], installed: Set[str], name: str
) -> str | None:
    """The one module that the tests import and that is not there."""
    own = {part for path in trees for part in path.removesuffix(".py").split("/")}
    present = {*installed, *own, "pytest", "_pytest"}
    missing = sorted({each for tree in trees.values() for each in missing_modules(tree, present)})
    imported = {each for tree in trees.values() for each in imported_packages(tree)}
    known = [each for each in ("script", top_module(name)) if each in imported]
    others = [each for each in missing if each not in known]
    # What only a conftest.py imports is a package, unless the user gave the script that name.
    tests = (tree for path, tree in trees.items() if not path.endswith("conftest.py"))
    in_tests = {each for tree in tests for each in imported_modules(tree)}
    packages = [each for each in others if each not in in_tests]
    if packages or len(others) > (0 if known else 1):
        raise UsageError(
            f"the tests import {' and '.join(packages or others)}, which the sandbox lacks; "
            "name packages with --with, and your own modules with --input"
        )
    return next(iter(known + others), None)


def _starts_a_script(tree: ast.Module, names: Set[str]) -> bool:
    """By a path, or by its name as a module. A comment or a sentence doesn't count."""
    texts = (str(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant))
    starts = (word for text in texts for word in text.split()[: 1 + text.startswith("python")])
    return any(word.rpartition("/")[2] in names or word == "script" for word in starts)


def _with_import(source: str, tree: ast.Module) -> str:
    futures = [node for node in tree.body if getattr(node, "module", None) == "__future__"]
    end, lines = futures[-1].end_lineno if futures else 0, source.split("\n")
    return "\n".join([*lines[:end], "from script import *", *lines[end:]])
