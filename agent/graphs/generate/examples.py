"""Reads the examples that users give, as `ARGS => OUTPUT`, JSON or mappings."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, field_validator

from agent.core.errors import UsageError
from agent.core.text import one_line
from agent.graphs.generate.state import Example

MOST_EXAMPLES = 1000
_QUOTED_OR_ARROW = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(=>)""", re.DOTALL)
_SPACE = re.compile(r"\s*")


def check_file_names(names: list[str]) -> None:
    paths = [PurePosixPath(name) for name in names]
    taken = set(paths)
    for path in paths:
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in str(path):
            raise ValueError(f"{str(path)!r} must be a relative path inside the script's folder")
        if path.parts[0] == "script.py" or any(parent in taken for parent in path.parents):
            raise ValueError(f"{str(path)!r} clashes with the script or another file")


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    args: list[str] = []
    stdin: str = ""
    files: dict[str, str] = {}
    stdout: str | None = None
    exit_code: int | None = Field(None, ge=0, le=255)
    files_after: dict[str, StrictBool | str | None] = {}

    @field_validator("args", mode="before")
    @classmethod
    def _split_as_a_shell_would(cls, args: Any) -> Any:
        if "\\x00" in repr(args):
            raise ValueError("an argument cannot hold a NUL character")
        return shlex.split(args) if isinstance(args, str) else args

    @field_validator("files", "files_after")
    @classmethod
    def _stay_in_the_folder(cls, files: dict[str, Any]) -> dict[str, Any]:
        check_file_names(list(files))
        return files


def read_example(given: object, place: str) -> Example:
    if isinstance(given, str):
        place = f"--example {one_line(given, 60)!r}"
        given = _split_inline(given, place)
    if not isinstance(given, Mapping):
        raise UsageError(f'{place} is not an object; write {{"args": ["1"], "stdout": "2"}}')
    stated = {k: v for k, v in given.items() if v is not None or k not in _Fields.model_fields}
    try:
        fields = _Fields.model_validate(stated)
    except ValidationError as error:
        problem = error.errors()[0]
        key = problem["loc"][0] if problem["loc"] else "text"
        if problem["type"] == "extra_forbidden":
            known = ", ".join(_Fields.model_fields)
            raise UsageError(f"{place} has the unknown key {key!r}; use {known}") from None
        reason = problem["msg"].removeprefix("Value error, ")
        raise UsageError(f"{place} has a bad {key!r}: {reason}") from None
    if fields.stdout is None and fields.exit_code is None and not fields.files_after:
        raise UsageError(
            f"{place} expects nothing, so it cannot fail; give its stdout, exit_code or files_after"
        )
    example = Example(
        args=fields.args,
        stdin=fields.stdin,
        files={PurePosixPath(name).as_posix(): text for name, text in fields.files.items()},
        stdout=fields.stdout,
        exit_code=fields.exit_code or 0,
    )
    if fields.files_after:
        example["files_after"] = {
            PurePosixPath(name).as_posix(): False if text is None else text
            for name, text in fields.files_after.items()
        }
    return example


def _split_inline(text: str, place: str) -> dict[str, Any]:
    arrow = next((found for found in _QUOTED_OR_ARROW.finditer(text) if found[1]), None)
    if arrow is None:
        raise UsageError(f"{place} has no => outside quotes; write 'ARGS => OUTPUT'")
    return {"args": text[: arrow.start()], "stdout": text[arrow.end() :].strip() or None}


def read_examples_file(text: str, name: str) -> list[Example]:
    """JSON Lines, or a JSON array."""
    examples = [read_example(given, place) for given, place in _json_values(text, name)]
    if not examples:
        raise UsageError(f"{name} holds no examples; add one, as a JSON object on a line")
    return examples


def _json_values(text: str, name: str) -> Iterator[tuple[object, str]]:
    # Numbers stay as typed: an expected 1.50 is not 1.5.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)
    position, line = 0, 1
    while (start := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise UsageError(
                f"{name} line {error.lineno} is not JSON ({error.msg}); fix that line"
            ) from None
        except RecursionError:
            raise UsageError(f"{name} line {line} is nested too deeply; flatten it") from None
        if isinstance(value, list):
            yield from ((item, f"{name} item {n}") for n, item in enumerate(value, 1))
        elif isinstance(value, str):
            yield None, f"{name} line {line}"
        else:
            yield value, f"{name} line {line}"
        line += text.count("\n", start, position)
