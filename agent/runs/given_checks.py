"""The checks that the user gives for a script, as plain data, and the Checks made from them."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent.core.checks import SCRIPT, Check, Example
from agent.core.errors import UsageError
from agent.core.keys import with_keys
from agent.core.protocols import Equipment
from agent.runs.files import read_text

if TYPE_CHECKING:
    from agent.checks.tests import Tests

TestFiles = Mapping[str, str]
_TEST_FILE = "test_script.py"


@dataclass(frozen=True)
class GivenChecks:
    examples: Sequence[object] = ()
    tests: Sequence[TestFiles] = ()
    commands: Sequence[str] = ()
    name: str = SCRIPT  # what the user calls the script

    def read_examples(self) -> list[Example]:
        from agent.runs.examples import MOST_EXAMPLES, read_example

        if (count := len(self.examples)) > MOST_EXAMPLES:
            raise UsageError(f"{count:,} examples are too many; keep {MOST_EXAMPLES:,} at most")
        return [read_example(given, f"example {n}") for n, given in enumerate(self.examples, 1)]

    def others(self, equipment: Equipment) -> tuple[list[Check], str | None]:
        """The checks besides the examples, and the tests' source as the model is to read it."""
        from agent.checks.command import Command
        from agent.checks.tests import Tests

        check_commands(None, self.commands)
        tests = [Tests(files, equipment.modules, self.name) for files in self.tests]
        commands = [Command(each, self.name) for each in self.commands]
        return [*tests, *commands], "\n".join(map(_for_the_model, tests)) if tests else None

    def as_request(self, examples: list[Example]) -> dict[str, Any]:
        request = {"examples": examples, "check": [*self.commands], "name": self.name}
        if [list(files) for files in self.tests] == [[_TEST_FILE]]:
            return request | {"test": self.tests[0][_TEST_FILE]}
        return request | {"test": None, "tests": [dict(files) for files in self.tests]}


def _for_the_model(tests: "Tests") -> str:
    """The prompts and the probes know the script as `script`."""
    module = re.escape(tests.module or "script")
    pattern = rf"(?m)(^\s*(?:from|import) ){module}\b|\b{module}(?=\.\w+\()"
    return re.sub(pattern, lambda found: f"{found[1] or ''}script", tests.source)


def checks_of_request(request: Mapping[str, Any]) -> GivenChecks:
    tests = request.get("tests") or files_of_tests(as_list(request["test"]))
    commands = [*map(with_keys, request.get("check", ()))]
    return GivenChecks(request["examples"], tests, commands, request.get("name", SCRIPT))


def files_of_tests(tests: Sequence[str | Path]) -> list[TestFiles]:
    """Each is source text, a file or a folder."""
    return [{_TEST_FILE: each} if isinstance(each, str) else _read_tests(each) for each in tests]


def _read_tests(path: Path) -> TestFiles:
    from agent.runs.samples import read_samples

    if path.is_dir():
        files = {
            name: read_text(path / name.partition("/")[2]) if name.endswith(".py") else file.text
            for name, file in read_samples([path], "--test").items()
            if "__pycache__" not in name
        }
    else:
        is_usable = re.fullmatch(r"test_\w+\.py|\w+_test\.py", path.name)
        files = {path.name if is_usable else _TEST_FILE: read_text(path)}
    # pytest also reads the one beside a file or a folder.
    if (conftest := path.resolve().parent / "conftest.py").is_file():
        files["conftest.py"] = read_text(conftest)
    return files


def name_of_script(path: Path | None) -> str:
    """Its own name, if the script can be saved and imported under it."""
    is_usable = path and re.fullmatch(r"(?!test_|conftest\.)\w[\w.-]*\.py", path.name)
    return path.name if path and is_usable and path.stem not in sys.stdlib_module_names else SCRIPT


def as_list(given: Any) -> list[Any]:
    """For an argument that may be one value, or several."""
    if given is None:
        return []
    return [given] if isinstance(given, str | Path | Mapping) else list(given)


def check_commands(command: str | None, checks: Sequence[str]) -> None:
    for flag, given in (("--run", command), *(("--check", each) for each in checks)):
        if given is not None and not given.strip():
            raise UsageError(f"{flag} is empty, so it cannot fail; give it a command")
