"""The files that `retry --each` names, and a line for each of them or for each of their mails."""

import glob
import gzip
import hashlib
import json
import os
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any, NamedTuple

from agent.batch.lines import Line, Mail, Setup
from agent.batch.results import files_of_results, holds_results
from agent.batch.spreadsheets.writing import is_a_spreadsheet, results_beside
from agent.core.errors import UsageError
from agent.data.destinations import refuse_destination
from agent.data.documents.readers.decoding import marked_encoding, start_of
from agent.data.documents.readers.mbox import is_mbox, mail_spans

_LOCKS = "~$"  # Office's, on a file that is open
_HIDDEN_ON_WINDOWS = ("thumbs.db", "desktop.ini")


class File(NamedTuple):
    path: Path
    error: str | None = None
    mail: Mail | None = None


def files_matching(patterns: list[str], output: Path | None) -> list[File]:
    """In order, and without the results of an earlier run."""
    ours = {os.path.realpath(each) for each in _files_written(output)} if output else set()
    files: list[File] = []
    for pattern in (os.path.expanduser(each) for each in patterns):  # noqa: PTH111
        found = [each for each in _matches(pattern) if os.path.realpath(each.path) not in ours]
        if not found:
            raise UsageError(f"--each {pattern} matches no file; name a folder, or 'mail/*.eml'")
        for each in found:
            refuse_destination(each.path, str(each.path))
        files += found
    return list({os.path.abspath(each.path): each for each in files}.values())  # noqa: PTH100


def _files_written(output: Path) -> list[Path]:
    """A spreadsheet with no results beside it is the user's own, and may be an input."""
    if not is_a_spreadsheet(output):
        return files_of_results(output)
    results = results_beside(output)
    return [output, *files_of_results(results)] if holds_results(results) else []


def _matches(pattern: str) -> list[File]:
    # Unlike Path's, these raise nothing for a name that cannot be looked at.
    if os.path.isdir(pattern):  # noqa: PTH112
        return sorted(_in_folder(Path(pattern)), key=lambda each: each.path)
    if os.path.isfile(pattern):  # noqa: PTH113
        return [File(Path(pattern))]
    # Path.glob takes no absolute pattern, and lists hidden files.
    paths = map(Path, sorted(glob.glob(pattern, recursive=True)))  # noqa: PTH207
    return [_file(p) for p in paths if not os.path.isdir(p) and not p.name.startswith(_LOCKS)]  # noqa: PTH112


def _in_folder(top: Path) -> Iterator[File]:
    errors: list[OSError] = []
    inside = top.resolve()
    for parent, folders, names in os.walk(top, onerror=errors.append):
        folders[:] = [name for name in folders if not name.startswith(".")]
        links = [name for name in folders if os.path.islink(Path(parent, name))]  # noqa: PTH114
        paths = [Path(parent, name) for name in names + links]
        written = {
            each for path in paths if is_a_spreadsheet(path) for each in _files_written(path)
        }
        for path in paths:
            is_hidden = (
                path.name.startswith((".", _LOCKS)) or path.name.lower() in _HIDDEN_ON_WINDOWS
            )
            if is_hidden or path in written:
                continue
            if not (real := Path(os.path.realpath(path))).is_relative_to(inside):
                yield File(path, f"it is a link that leads out of {top}; give it its own --each")
            elif path.name not in links:
                yield _file(path)
            elif any(name.startswith(".") for name in real.relative_to(inside).parts):
                yield File(path, "it is a link to a hidden folder; give it its own --each")
    yield from (File(Path(each.filename), f"cannot read it: {each.strerror}") for each in errors)


def _file(path: Path) -> File:
    """Opening a named pipe would wait for ever."""
    is_special = os.path.exists(path) and not os.path.isfile(path)  # noqa: PTH110, PTH113
    return File(path, "it is no regular file; move it away" if is_special else None)


def with_each_mail(files: list[File], stack: ExitStack) -> Iterator[File]:
    """An mbox stands for its mails. `stack` holds the plain copies of those that need one."""
    for file in files:
        try:
            mails = [] if file.error else [*_mails_in(file.path, stack)]
        except (OSError, EOFError, zlib.error, UnicodeError):
            mails = []  # its run says what is wrong with it
        yield from [file._replace(mail=each) for each in mails] or [file]


def _mails_in(path: Path, stack: ExitStack) -> Iterator[Mail]:
    with path.open("rb") as raw:
        file: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        start = file.read(4096)
        if path.suffix.lower() == ".eml" or not is_mbox(start_of(start)):
            return
        file.seek(0)
        if (encoding := marked_encoding(start)) or file is not raw:
            path = _plain_copy(file, encoding, stack)
    with path.open("rb") as file, path.open("rb") as again:
        for number, (begin, end) in enumerate(mail_spans(file), 1):
            again.seek(begin)
            yield Mail(number, path, begin, end, Mail.digest_of(Mail.bytes_in(again, end - begin)))


def _plain_copy(file: IO[bytes], encoding: str | None, stack: ExitStack) -> Path:
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="agentsm-")), "mbox")
    with copy.open("w", encoding="utf-8" if encoding else "latin-1", newline="") as plain:
        shutil.copyfileobj(TextIOWrapper(file, encoding or "latin-1", newline=""), plain)
    return copy


def lines_for_files(files: list[File], setup: Setup, fields: dict[str, Any]) -> Iterator[Line]:
    """The same request for each. A result is reused while its file, or its mail, is the same."""
    seen: Counter[tuple[Path, str]] = Counter()
    for number, (path, error, mail) in enumerate(files, 1):
        content = ""
        if mail:
            seen[path, mail.digest] += 1
            content = f"{mail.digest} {seen[path, mail.digest]}"
        elif not error:
            try:
                with path.open("rb") as file:
                    content = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError as cause:
                error = f"cannot read it: {cause.strerror}"
        if error:
            yield Line(number, error=error, file=path)
            continue
        described = (
            json.dumps([each, fields, str(path), content], sort_keys=True) for each in setup
        )
        key, work = (hashlib.sha256(each.encode()).hexdigest()[:20] for each in described)
        yield Line(number, None, key, fields, work=work, file=path, mail=mail)
