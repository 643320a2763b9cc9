"""Reads the examples that users give, as `ARGS => OUTPUT`, JSON or mappings."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator

from agent.core.checks import Example, check_file_names
from agent.core.errors import UsageError
from agent.core.limits import MIB, Limits
from agent.core.text import one_line
from agent.core.validation import validated
from agent.data.files import as_text, read_bytes

MAX_EXAMPLES = 1000
_QUOTED_OR_MARK = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(=>)|(?<!\S)(<)""", re.DOTALL)
_SPACE = re.compile(r"\s*")


class _Number(str):
    """A JSON number as it was typed: an expected 1.50 is not 1.5."""


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    args: list[str] = []
    stdin: str = ""
    stdin_file: str | None = None
    files: dict[str, str] = {}
    env: dict[str, str] = {}
    stdout: str | None = None
    stdout_file: str | None = None
    stdout_json: Any = None
    exit_code: int | None = Field(None, ge=0, le=255)
    files_after: dict[str, StrictBool | str | None] = {}

    @field_validator("args", mode="before")
    @classmethod
    def _split_as_a_shell_would(cls, args: Any) -> Any:
        if any("\0" in str(each) for each in (args if isinstance(args, list | tuple) else [args])):
            raise ValueError("an argument cannot hold a NUL character")
        return shlex.split(args) if isinstance(args, str) else args

    @field_validator("files", "files_after")
    @classmethod
    def _stay_in_the_folder(cls, files: dict[str, Any]) -> dict[str, Any]:
        check_file_names(list(files))
        return files

    @field_validator("env")
    @classmethod
    def _can_be_set(cls, env: dict[str, str]) -> dict[str, str]:
        for name, text in env.items():
            if not name or "=" in name or "\0" in name + text:
                raise ValueError(f"{name!r} cannot be a variable's name, or has a NUL character")
        return env

    @field_validator("stdout_json")
    @classmethod
    def _as_json_text(cls, value: Any) -> str:
        if isinstance(value, str):
            with suppress(ValueError):
                json.loads(value, parse_constant=int)
                return str(value)
        try:
            return _json_text(value)
        except (TypeError, RecursionError) as error:
            raise ValueError(str(error)) from None


def _json_text(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{_json_text(str(key))}: {_json_text(each)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_json_text, value))}]"
    if isinstance(value, _Number):
        return value
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def read_example(given: object, place: str, folder: Path | None = None) -> Example:
    """The files that it names are in `folder`. With none, it may name no file."""
    if isinstance(given, str):
        place = f"--example {one_line(given, 60)!r}"
        given = _split_inline(given, place, folder)
    if not isinstance(given, Mapping):
        raise UsageError(f'{place} is not an object; write {{"args": ["1"], "stdout": "2"}}')
    stated = {k: v for k, v in given.items() if v is not None or k not in _Fields.model_fields}
    fields = validated(_Fields, stated, place)
    _read_named_files(fields, place, folder)
    expects = fields.stdout, fields.stdout_json, fields.exit_code, fields.files_after or None
    if expects == (None,) * len(expects):
        raise UsageError(
            f"{place} expects nothing, so it cannot fail; give its stdout, exit_code or files_after"
        )
    if len(fields.stdout or "") > Limits.output:
        raise UsageError(
            f"{place} expects over {Limits.output // MIB} MiB of output; use a smaller input"
        )
    example = Example(
        args=fields.args,
        stdin=fields.stdin,
        files={PurePosixPath(name).as_posix(): text for name, text in fields.files.items()},
        stdout=fields.stdout,
        exit_code=fields.exit_code or 0,
    )
    if fields.env:
        example["env"] = fields.env
    if fields.stdout_json is not None:
        example["stdout_json"] = fields.stdout_json
    if fields.files_after:
        example["files_after"] = {
            PurePosixPath(name).as_posix(): False if text is None else text
            for name, text in fields.files_after.items()
        }
    return example


def _read_named_files(fields: _Fields, place: str, folder: Path | None) -> None:
    for key, name in (("stdin", fields.stdin_file), ("stdout", fields.stdout_file)):
        if name is None:
            continue
        if key in fields.model_fields_set:
            raise UsageError(f"{place} has both {key} and {key}_file; keep one")
        if folder is None or "\0" in name:
            raise UsageError(f"{place} cannot name a file here; give its text as {key}")
        content = read_bytes(path := folder / name)
        text = as_text(content, str(path), newline="")
        # The script will meet such a file as it is, so stdin keeps its byte-order mark.
        setattr(fields, key, content.decode() if key == "stdin" else text)


def _split_inline(text: str, place: str, folder: Path | None) -> dict[str, Any]:
    marks = list(_QUOTED_OR_MARK.finditer(text))
    arrow = next((found for found in marks if found[1]), None)
    if arrow is None:
        raise UsageError(f"{place} has no => outside quotes; write 'ARGS => OUTPUT'")
    args = text[: arrow.start()]
    fields = {"args": args, "stdout": text[arrow.end() :].strip() or None}
    for mark in (found for found in marks if found[2] and found.end() <= arrow.start()):
        with suppress(ValueError, OSError):
            name, *rest = shlex.split(args[mark.end() :])
            # In '3 < 5 => yes', it is an argument.
            looks_like_a_file = args[mark.end()].isspace() and Path(name).suffix[1:].isalpha()
            if looks_like_a_file or (folder and (folder / name).is_file()):
                others = f"{args[: mark.start()]} {shlex.join(rest)}"
                return fields | {"args": others, "stdin_file": name}
    return fields


def read_examples_file(text: str, name: str) -> list[Example]:
    """JSON Lines, or a JSON array. The files that it names are beside it."""
    folder = Path(name).parent if Path(name).is_file() else Path()
    values = list(islice(_json_values(text, name), MAX_EXAMPLES + 1))
    if len(values) > MAX_EXAMPLES:
        raise UsageError(f"{name} has over {MAX_EXAMPLES:,} examples; pass fewer, or use --test")
    examples = [read_example(given, place, folder) for given, place in values]
    if not examples:
        raise UsageError(f"{name} holds no examples; add one, as a JSON object on a line")
    return examples


def _json_values(text: str, name: str) -> Iterator[tuple[object, str]]:
    decoder = json.JSONDecoder(parse_float=_Number, parse_int=_Number)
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
