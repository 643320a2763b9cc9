"""Runs the user's tests inside the sandbox. It imports nothing of ours.

The arguments are "program", "pytest" or "every", then a token, and test files. "every" is pytest
that goes on after a failure. The report follows the token on the last line of stderr, so a run that
ends early, even with code 0, has none.
"""

import json
import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

EXITED = "the script exited early"
_PYTEST_OPTIONS = (
    *("-c", os.devnull, "--rootdir=.", "--confcutdir=.", "--basetemp=.tmp"),
    *("--tb=no", "-p", "no:cacheprovider", "-p", "no:faulthandler", "-p", "no:junitxml"),
    # Such a warning means that a test was left out.
    *("-W", "error::pytest.PytestCollectionWarning"),
)


def _describe(error: BaseException, files: list[str]) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.line for frame in frames if os.path.relpath(frame.filename) in files]
    what = f"{type(error).__name__}: {error}".removesuffix(": ")
    what = EXITED if isinstance(error, SystemExit) else what
    return f"`{lines[-1]}`: {what}" if lines else what


def run_program(file: str) -> dict[str, Any]:
    """A file of bare asserts is one test."""
    sys.path.insert(0, str(Path(file).resolve().parent))
    try:
        runpy.run_path(file, run_name="__main__")
    except BaseException as error:
        if not (isinstance(error, SystemExit) and _is_the_tests_own(error, file)):
            return {"ran": 1, "failure": _describe(error, [file])}
    return {"ran": 1}


def _is_the_tests_own(ending: SystemExit, file: str) -> bool:
    """A test file may end itself with a call of exit(). The script may not."""
    frames = traceback.extract_tb(ending.__traceback__)
    last = [frame for frame in frames if "sitebuiltins" not in frame.filename][-1]
    is_an_exit = any(word in (last.line or "") for word in ("exit", "quit", "SystemExit"))
    return not ending.code and last.filename == file and is_an_exit


def run_pytest(files: list[str], to_the_end: bool) -> dict[str, Any]:
    import inspect
    import unittest

    import pytest

    report: dict[str, Any] = {"ran": 0}
    unfinished: set[str] = set()

    class Plugin:
        def pytest_pycollect_makeitem(self, obj: object) -> list[Any] | None:
            # `from script import *` may bring functions that are named like tests.
            module = sys.modules.get(getattr(obj, "__module__", ""))
            return [] if module and module is sys.modules.get("script") else None

        def pytest_collection_finish(self, session: Any) -> None:
            unfinished.update(item.nodeid for item in session.items)

        @pytest.hookimpl(wrapper=True, trylast=True)
        def pytest_pyfunc_call(self, pyfuncitem: Any) -> Any:
            test = pyfuncitem.obj

            def call(**fixtures: Any) -> None:
                returned = test(**fixtures)
                if inspect.iscoroutine(returned):
                    returned = __import__("asyncio").run(returned)
                assert returned is not False, "it returned False"

            pyfuncitem.obj = call
            return (yield)

        def pytest_runtest_logreport(self, report: Any) -> None:
            on_report(report)

        def pytest_collectreport(self, report: Any) -> None:
            on_skip(report)

        def pytest_exception_interact(self, node: Any, call: Any) -> None:
            error = call.excinfo.value
            cause = error.__cause__ if isinstance(error, pytest.Collector.CollectError) else None
            report.setdefault("failure", f"{node.name}: {_describe(cause or error, files)}")
            if isinstance(error, pytest.FixtureLookupError):
                report["unusable"] = f"{node.name} needs the fixture {error.argname}"
            elif isinstance(error, pytest.PytestCollectionWarning):
                report["unusable"] = str(error)

    def on_skip(result: Any) -> None:
        if result.skipped and not hasattr(result, "wasxfail"):
            reason = str(result.longrepr[2]).removeprefix("Skipped: ")
            report.setdefault("skipped", f"{result.nodeid.rpartition('::')[2]} ({reason})")

    def on_report(result: Any) -> None:
        on_skip(result)
        report["ran"] += result.when == "call" and not result.skipped
        if result.when == "teardown":
            unfinished.discard(result.nodeid)

    vars(unittest)["main"] = lambda *_, **__: None  # pytest finds the cases itself
    ending = "--continue-on-collection-errors" if to_the_end else "--exitfirst"
    code = pytest.main([*_PYTEST_OPTIONS, ending, *files], plugins=[Plugin()])
    if code == pytest.ExitCode.INTERNAL_ERROR:
        report["unusable"] = "pytest itself broke down on them"
    if code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED) or unfinished:
        report.setdefault("failure", None)  # pytest's own output says why
    return report


def main() -> None:
    kind, token, *files = sys.argv[1:]
    sys.argv = files[:1]
    report = run_program(files[0]) if kind == "program" else run_pytest(files, kind == "every")
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()
    os.write(2, f"\n{token}{json.dumps(report)}\n".encode())
    os._exit(0)


if __name__ == "__main__":
    main()
