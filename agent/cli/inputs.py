"""Stdin is read only for `-` or a missing argument, and prompts appear only on a terminal."""

import getpass
import glob
import io
import os
import stat
import sys
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import typer

from agent.core.errors import UsageError
from agent.core.text import printable
from agent.data.destinations import refuse_destination
from agent.data.files import as_text, read_bytes, read_stream

T = TypeVar("T")


def on_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def ask_line(prompt: str) -> str:
    """Unlike `input`, it prompts on stderr, and gives an empty line at the end of stdin."""
    print(printable(prompt), end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().rstrip("\r\n")


def main_text(given: str | None, question: str, example: str) -> str:
    if given is None and on_terminal():
        if answer := ask_line(f"{question}\nFor example: {example}\n> ").strip():
            return answer
        raise typer.Exit
    return read_source(Path("-")).strip() if given in (None, "-") else str(given)


def read_source(path: Path) -> str:
    return as_text(read_source_bytes(path), "stdin" if str(path) == "-" else str(path))


def read_source_bytes(path: Path) -> bytes:
    return read_stream(stdin(), "stdin") if str(path) == "-" else read_bytes(path)


def stdin() -> BinaryIO:
    return sys.stdin.buffer if sys.stdin else io.BytesIO()


def read_checks(
    inline: list[str] | None,
    files: list[Path] | None,
    tests: list[Path] | None,
    script: Path | None,
) -> dict[str, Any]:
    """The fields of a CheckedRequest, from --example, --examples and --test."""
    from agent.machines.shared.scripts.examples import read_example, read_examples_file
    from agent.machines.shared.scripts.request import read_tests

    cases = [read_example(given, "--example", Path()) for given in inline or ()]
    for path in files or ():
        cases += read_examples_file(read_source(path), str(path))
    sources = [read_source(path) if str(path) == "-" else path for path in tests or ()]
    return {"examples": cases, **read_tests(sources)} | ({"name": str(script)} if script else {})


def files_matching(patterns: list[str], output: Path | None) -> list[Path]:
    """In order, and without the results of an earlier run."""
    from agent.batch.results import files_of_results

    ours = {each.resolve() for each in files_of_results(output)} if output else set()
    files: list[Path] = []
    for pattern in (os.path.expanduser(each) for each in patterns):  # noqa: PTH111
        # Path.glob takes no absolute pattern, and lists hidden files.
        names = [pattern] if Path(pattern).is_file() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        paths = [p for p in map(Path, sorted(names)) if p.is_file() and p.resolve() not in ours]
        if not paths:
            raise UsageError(f"--each {pattern} matches no file; write a pattern like 'mail/*.eml'")
        for path in paths:
            refuse_destination(path, str(path))
        files += paths
    return list(dict.fromkeys(files))


def only_one(given: list[T] | None, flag: str, fix: str) -> T | None:
    """Click would keep the last of a repeated flag, and say nothing."""
    if given and len(given) > 1:
        raise UsageError(f"{flag} is given {len(given)} times; {fix}")
    return given[0] if given else None


def run_command(given: list[str] | None) -> str | None:
    return only_one(given, "--run", "join the commands with &&")


def one_reader_of_stdin(text: str | None, *paths: Path | None) -> None:
    from_stdin = text == "-" or (text is None and not on_terminal())
    if from_stdin + sum(str(path) == "-" for path in paths) > 1:
        raise UsageError("two inputs would both read stdin; give the text as an argument")


def stdin_holds_data() -> bool:
    """Looks at what stdin is, and reads none of it."""
    try:
        mode = os.fstat(sys.stdin.fileno()).st_mode
    except (OSError, AttributeError):
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def ask_key(variable: str) -> str:
    if not on_terminal():
        return ""
    try:
        return getpass.getpass(f"{variable} is not set. Paste a key (hidden, not stored): ")
    except EOFError:
        return ""
