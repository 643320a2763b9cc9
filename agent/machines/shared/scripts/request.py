"""The checks that the user gives for a script, as plain data, and the Checks made from them."""

import ast
import glob
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from agent.checks.command import Command
from agent.checks.tests import TEST_FILE, Tests
from agent.core.checks import SCRIPT, Check, Example, check_file_names
from agent.core.errors import UsageError
from agent.core.machine import MachineInput, Run, RunSpec
from agent.core.source import parse
from agent.core.text import sha256_of
from agent.data.files import read_text
from agent.data.folders import files_in
from agent.data.input_files import read_input_files
from agent.data.reading import Reading
from agent.data.secrets import SEARCHED, secrets_in
from agent.machines.shared.arguments import check_commands
from agent.machines.shared.scripts.examples import MAX_EXAMPLES, read_example
from agent.machines.shared.scripts.options import ScriptOptions
from agent.machines.shared.scripts.resources import sandbox_resources, with_files


class CheckedRequest(MachineInput):
    examples: list[str | dict[str, Any]] = Field(
        default=[],
        description="Runs that it must match: 'ARGS => OUTPUT', or objects with args, stdin, files,"
        " stdout, exit_code and files_after.",
    )
    test: str | None = Field(
        default=None, description="The source of a test file. It imports `script`."
    )
    tests: list[dict[str, str]] = Field(
        default=[], description="Further tests, each as files by name."
    )
    name: str = Field(
        default=SCRIPT, description="The file name that the tests know the script by."
    )

    @field_validator("tests")
    @classmethod
    def _stay_in_the_folder(cls, tests: list[dict[str, str]]) -> list[dict[str, str]]:
        for files in tests:
            check_file_names(list(files))
        return tests


class UserChecks(NamedTuple):
    examples: list[Example]
    others: list[Check]
    test: str | None  # the tests' source, as the model is to read it
    spec: RunSpec  # how to record them


def prepare_checks(
    request: CheckedRequest, script: str, options: ScriptOptions, run: Run
) -> UserChecks:
    """It also equips the sandbox. `script` is the user's own, if there is one."""
    if (count := len(request.examples)) > MAX_EXAMPLES:
        raise UsageError(f"{count:,} examples are too many; keep {MAX_EXAMPLES:,} at most")
    check_commands(None, options.script_check)
    examples = [read_example(each, f"example {n}") for n, each in enumerate(request.examples, 1)]
    resources = sandbox_resources(options, script, run.emit)
    if isinstance(request, Reading):
        resources = with_files(resources, request)
    run.equip(resources)
    name = Path(request.name).name
    name = name if _can_be_imported(name) else SCRIPT
    given = request.tests if request.test is None else [{TEST_FILE: request.test}, *request.tests]
    tests = [Tests(files, resources.modules, name) for files in given]
    stored = {
        "examples": examples,
        "script_check": [*options.script_check],
        "inputs": [str(each.absolute()) for each in options.inputs],
        "packages": [*options.packages],
        "network": options.network,
    }
    checks: list[Check] = [*tests, *(Command(each, name) for each in options.script_check)]
    source = "\n".join(map(_for_the_model, tests)) if tests else None
    in_examples = _data_of(examples)
    in_tests = {n: text for files in given for n, text in files.items() if not n.endswith(".py")}
    data = {n: file.text for n, file in resources.input_files.items()} | in_examples | in_tests
    for name, text in data.items():
        run.masks.add(secrets_in(text[:SEARCHED], is_code=name.endswith(".py")))
    for each in examples:
        variables = (f"{name}={value}" for name, value in each.get("env", {}).items())
        if text := "\n".join(filter(re.compile("[:=]").search, [*each["args"], *variables])):
            run.masks.add(secrets_in(text))
    if script or tests:
        run.masks.add(secrets_in(f"{script}\n{source}", is_code=True))
    holders = {"files": True, "examples": in_examples, "tests": in_tests}
    bulk = tuple(key for key, holds_data in holders.items() if holds_data)
    hashes = {name: sha256_of(text) for name, text in data.items()}
    return UserChecks(
        examples, checks, source, RunSpec("", request=stored, bulk=bulk, hashes=hashes)
    )


def _data_of(examples: Sequence[Example]) -> dict[str, str]:
    return {
        f"{name} of example {number}": text
        for number, each in enumerate(examples, 1)
        for name, text in {"stdin": each["stdin"], **each["files"]}.items()
        if text
    }


def _can_be_imported(name: str) -> bool:
    found = re.fullmatch(r"(?!test_|conftest\.)(\w[\w.-]*)\.py", name)
    return bool(found and found[1] not in sys.stdlib_module_names)


def _for_the_model(tests: Tests) -> str:
    """The prompts and the probes know the script as `script`."""
    module = re.escape(tests.module or "script")
    pattern = rf"(?m)(^\s*(?:from|import) ){module}\b|\b{module}(?=\.\w+\()"
    return re.sub(pattern, lambda found: f"{found[1] or ''}script", tests.source)


def read_tests(given: Sequence[str | Path]) -> dict[str, Any]:
    """The request's `test` or `tests`. Each that is given is source text, a file or a folder."""
    tests = [{TEST_FILE: each} if isinstance(each, str) else _files_of(each) for each in given]
    is_plain = [list(files) for files in tests] == [[TEST_FILE]]
    return {"test": tests[0][TEST_FILE]} if is_plain else {"tests": tests}


def _files_of(path: Path) -> dict[str, str]:
    if path.is_dir():
        files = {
            name: read_text(path / name.partition("/")[2]) if name.endswith(".py") else file.text
            for name, file in read_input_files([path], "--test").items()
            if "__pycache__" not in name
        }
    else:
        is_usable = re.fullmatch(r"test_\w+\.py|\w+_test\.py", path.name)
        files = {path.name if is_usable else TEST_FILE: read_text(path)}
    # pytest also reads the one beside a file or a folder.
    if (conftest := path.resolve().parent / "conftest.py").is_file():
        files["conftest.py"] = read_text(conftest)
    named = (_named_files(files[name], path) for name in files if name.endswith(".py"))
    return {name: text for some in named for name, text in some.items()} | files


def _named_files(source: str, test: Path) -> dict[str, str]:
    """The data beside a test that its source names, from its own folder or from the working one."""
    folder, files = test.resolve().parent, dict[str, str]()
    for pattern, start in product(_path_patterns(source), (folder, Path.cwd())):
        for path in (start / each for each in glob.glob(pattern, root_dir=start)):  # noqa: PTH207
            # A bare word is more often a test's value than a folder.
            is_meant = path.is_file() or (
                any(files_in(path)) and ("/" in pattern or "__file__" in source)
            )
            if is_meant and path.suffix != ".py" and folder in path.resolve().parents:
                place = path.relative_to(start).parent
                for name, file in read_input_files([path], f"{path.name}, beside the test").items():
                    files |= {} if name.endswith(".py") else {(place / name).as_posix(): file.text}
    return files


def _path_patterns(source: str) -> set[str]:
    """Each string that could name a file below a folder. An f-string's fields match anything."""
    texts = set()
    with suppress(SyntaxError):
        for node in ast.walk(parse(source)):
            parts = node.values if isinstance(node, ast.JoinedStr) else [node]
            texts.add("".join(str(p.value) if isinstance(p, ast.Constant) else "*" for p in parts))
    return {each for each in texts if re.fullmatch(r"(?!/|.*\.\.)(?=.*\w)[^\0\n]{1,200}", each)}
