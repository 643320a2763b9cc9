"""`--save-examples`: keeps what the user gave or confirmed. A model's own outputs are not kept."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from agent.checks.running import command_line, input_of
from agent.cli.ui import output
from agent.cli.ui.display import Display
from agent.core.checks import Example
from agent.core.errors import UsageError
from agent.core.events import Event
from agent.core.text import one_line, readable_json
from agent.data.files import as_text
from agent.machines.shared.scripts.examples import read_examples_file

_DEFAULTS: dict[str, object] = {
    "args": [],
    "stdin": "",
    "files": {},
    "env": {},
    "stdout": None,
    "stdout_json": None,
    "exit_code": 0,
    "files_after": {},
}


class ExamplesFile:
    """Adds to what the file holds, at once, so that no answer is lost to a failed run."""

    def __init__(self, path: Path, result_file: Path | None, display: Display) -> None:
        if str(path) == "-" or output.is_stream(path):
            raise UsageError("--save-examples needs a regular file; name one")
        output.check_second_destination(path, "--save-examples", result_file)
        self._path = path
        self._display = display
        self.count = len(self._read())  # a file that holds something else is refused now

    def add(self, examples: Iterable[Example]) -> None:
        before = {_input_of(each): each for each in self._read()}
        after = before | {_input_of(each): each for each in examples}
        if after == before:
            return
        for key, old in before.items():
            if _expectation(old) != _expectation(after[key]):
                was = f"{old['stdout']!r}, exit {old['exit_code']}"
                self._display.warn(
                    f"in {self._path}, `{command_line(old)}` no longer expects {one_line(was)}"
                )
        try:
            output.write_result(self._path, "".join(map(_line, after.values())), executable=False)
        except OSError as error:
            self._display.warn(f"{output.cannot_write(self._path, error)}; the examples were:")
            self._display.say("".join(map(_line, after.values())).rstrip(), always=True)
        else:
            self.count = len(after)

    def listen(self, happened: Event) -> None:
        if happened["type"] == "example":
            self.add([happened["example"]])

    def _read(self) -> list[Example]:
        try:  # not by read_text, which refuses a file that is to be written
            text = as_text(self._path.read_bytes(), str(self._path)) if self._path.exists() else ""
        except OSError as error:
            raise UsageError(f"cannot read {self._path}: {error.strerror}; check it") from None
        return read_examples_file(text, str(self._path)) if text.strip() else []


def _input_of(example: Example) -> str:
    return json.dumps(input_of(example), sort_keys=True)


def _expectation(example: Example) -> object:
    printed = example["stdout"] and example["stdout"].rstrip()
    return printed, example["exit_code"], example.get("files_after"), example.get("stdout_json")


def _line(example: Mapping[str, Any]) -> str:
    fields = {
        key: example[key]
        for key, default in _DEFAULTS.items()
        if example.get(key, default) != default
    }
    if example["stdout"] is None:
        fields["exit_code"] = example["exit_code"]
    return readable_json(fields) + "\n"
