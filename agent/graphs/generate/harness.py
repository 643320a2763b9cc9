"""Runs a user's test file inside the sandbox, beside script.py. It imports nothing of ours.

It reads a token from stdin and echoes it only after the last test, so that no early exit,
even with code 0, looks like a pass.
"""

import inspect
import os
import re
import sys
import traceback
import types
import unittest
from pathlib import Path
from typing import Any, NoReturn

TEST_FILE = "test_script.py"


def _fail(reason: str) -> NoReturn:
    print(f"\n{' '.join(reason.split())}", file=sys.stderr, flush=True)
    os._exit(1)


def _describe(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.line for frame in frames if frame.filename.endswith(TEST_FILE)]
    what = "the script exited early" if isinstance(error, SystemExit) else repr(error)
    return f"`{lines[-1]}`: {what}" if lines else what


def _load(module: types.ModuleType, import_everything: bool) -> None:
    if import_everything:
        exec("from script import *", vars(module))
    try:
        exec(compile(Path(TEST_FILE).read_text("utf-8"), TEST_FILE, "exec"), vars(module))
    except SystemExit as ending:
        if ending.code or not _is_the_tests_own(ending):
            raise


def _is_the_tests_own(ending: SystemExit) -> bool:
    """The test file may end itself, with sys.exit() or unittest.main(). The script may not."""
    frames = traceback.extract_tb(ending.__traceback__)
    if any(re.search(r"\bscript\.py$|<string>|runpy", frame.filename) for frame in frames):
        return False
    lines = [frame.line or "" for frame in frames if frame.filename.endswith(TEST_FILE)]
    return bool(lines and re.search(r"\b(exit|quit|SystemExit|unittest\.main)\b", lines[-1]))


def _call(test: Any) -> None:
    returned = test()
    if inspect.iscoroutine(returned):
        import asyncio

        returned = asyncio.run(returned)
    if inspect.isgenerator(returned):
        list(returned)
    if returned is False:
        _fail(f"{test.__name__} returned False")


def _run_tests(module: types.ModuleType) -> None:
    for name, value in list(vars(module).items()):
        if getattr(value, "__module__", None) != module.__name__:
            continue
        if isinstance(value, type) and issubclass(value, unittest.TestCase):
            result = unittest.TestResult()
            unittest.defaultTestLoader.loadTestsFromTestCase(value).run(result)
            for case, report in result.errors + result.failures:
                _fail(f"{case}: {report[-300:]}")
        elif isinstance(value, type) and name.startswith("Test"):
            for method in filter(lambda each: each.startswith("test"), dir(value)):
                _call(getattr(value(), method))
        elif callable(value) and name.startswith("test_"):
            _call(value)


def main() -> None:
    token = sys.stdin.read()
    import_everything = sys.argv[1] == "import-everything"
    sys.argv = [TEST_FILE]
    os.environ["PATH"] = str(Path(sys.executable).parent)  # for subprocess.run(["python", …])
    harness = sys.modules["__main__"]
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = str(Path(TEST_FILE).resolve())
    try:
        _load(module, import_everything)
        _run_tests(module)
    except BaseException as error:
        _fail(_describe(error))
    sys.modules["__main__"] = harness
    os.write(2, f"\n{token}\n".encode())
    os._exit(0)


if __name__ == "__main__":
    main()
