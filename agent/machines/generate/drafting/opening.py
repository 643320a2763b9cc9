"""Writes a script's first lines: they read its data, and their comments show what it holds."""

import json
import keyword
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from agent.core.text import printable, words_of
from agent.data.texts.formats import Table
from agent.data.texts.previews import preview
from agent.machines.generate.probes.data import Data, Input

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_MAX_FILES = 8
_LONGEST_RESTATED = 800  # characters
_MAX_OUTPUT_LINES = 8


def write_opening(data: Data, requirements: str, shown: int = 0) -> str:
    """`shown` picks the run whose values appear. What the script leaves unused is dropped later."""
    shown %= len(data.runs)
    run: Mapping[str, Any] = data.runs[shown]
    imports = {"import sys"}
    lines: list[str] = []
    for each, prefix in zip(data.inputs, _prefixes(data.inputs), strict=True):
        imports.update(each.format.imports if each.format else ["from pathlib import Path"])
        if each.kind == "folder":
            lines += _folder(each, prefix, run["files"], shown)
        else:
            lines += _reading(each, prefix, shown)
    lines += _argument_notes(data, shown)
    if writer := _table_writer(data, requirements):
        imports.add("import csv")
    lines += [*_expectation_notes(run), *writer]
    ordered = sorted(imports, key=lambda line: (line.startswith("from"), line))
    # Without the blank line, a model goes on with the last comment, and invents more output.
    return "\n".join([*ordered, "", *lines]) + "\n\n"


def write_steps(requirements: str) -> str:
    """The request's clauses as comments, just where the model begins to write."""
    if len(requirements) > _LONGEST_RESTATED:
        return ""
    clauses = re.split(
        r"(?<=[.;]) |, (?=then |and (?:then|print) )", " ".join(requirements.split())
    )
    steps = (f"# {n}. {printable(clause)}\n" for n, clause in enumerate(clauses, 1))
    return f"# Do all of this:\n{''.join(steps)}\n"


def _prefixes(inputs: list[Input]) -> list[str]:
    """Several inputs are told apart by their files' names, or else by their order."""
    kinds = [each.format.variable if each.format else each.kind for each in inputs]
    if len(set(kinds)) == len(kinds):
        return [""] * len(inputs)
    stems = [{PurePosixPath(path).stem for run in each.paths for path in run} for each in inputs]
    names = [re.sub(r"\W", "_", min(some)).lower() if len(some) == 1 else "" for some in stems]
    is_plain = all(re.fullmatch("[a-z][a-z0-9_]{1,19}", name) for name in names)
    if not is_plain or len(set(names)) < len(names) or any(map(keyword.iskeyword, names)):
        names = list(_ORDINALS[: len(inputs)])
    return [f"{name}_" for name in names]


def _reading(source: Input, prefix: str, shown: int) -> Iterator[str]:
    paths, form = source.paths[shown], source.format
    path = f"sys.argv[{source.place}]" if source.place else repr(next(iter(paths), ""))
    if not form:
        if source.kind == "files":
            yield f"{prefix}paths = [Path(name) for name in sys.argv[{source.place}:]]"
        else:
            yield f"{prefix}path = Path({path})"
        yield f"# such as {preview(paths)}"
        return
    name = prefix + form.variable
    texts = [text for run in (source.texts[shown], *source.texts) for text in run]
    if source.kind == "stdin":
        yield from form.code(name, "sys.stdin")
    elif source.kind == "file":
        yield f"with open({path}{form.open_options}) as file:"
        yield from (f"    {line}" for line in form.code(name, "file"))
    else:
        yield f"{name}_by_file = {{}}"
        yield f"for path in sys.argv[{source.place}:]:"
        yield f"    with open(path{form.open_options}) as file:"
        yield from (f"        {line}" for line in form.code(f"{name}_by_file[path]", "file"))
        yield f"# {name}_by_file has the keys {preview(paths)}"
    if isinstance(form, Table) and form.has_header:
        yield f"{prefix}header = reader.fieldnames"
    if source.kind == "files":
        yield from (f"# {note}" for note in form.notes(f"{name}_by_file[{paths[0]!r}]", texts))
        if isinstance(form.parse(texts[0]), list):
            yield f"all_{name} = [each for some in {name}_by_file.values() for each in some]"
    else:
        yield from (f"# {note}" for note in form.notes(name, texts))


def _folder(source: Input, prefix: str, files: Mapping[str, str], shown: int) -> Iterator[str]:
    name, paths = f"{prefix}folder", source.paths[shown]
    yield f"{name} = Path({f'sys.argv[{source.place}]' if source.place else ''})"
    listing = ", ".join(
        f"{path!r} holds {preview(files[path][:60])}" for path in paths[:_MAX_FILES]
    )
    yield f"# {listing}{', ...' if len(paths) > _MAX_FILES else ''}"
    yield f"{prefix}files_in_folder = sorted(p for p in {name}.iterdir() if p.is_file())"
    yield f'{prefix}files_at_any_depth = sorted(p for p in {name}.rglob("*") if p.is_file())'


def _argument_notes(data: Data, shown: int) -> Iterator[str]:
    taken = {each.place for each in data.inputs}
    rest = min((each.place or 0 for each in data.inputs if each.kind == "files"), default=99)
    for place, value in enumerate(data.runs[shown]["args"][: min(rest - 1, 10)], 1):
        if place not in taken:
            yield f"# sys.argv[{place}] = {preview(value)}"


def _expectation_notes(run: Mapping[str, Any]) -> Iterator[str]:
    if lines := (run.get("stdout") or "").rstrip().splitlines():
        yield "# For this data, it must print:"
        # Text that repr changes, such as a tab, is easier to copy from its repr.
        is_plain = all(line.isprintable() and line == line.strip() != "" for line in lines)
        for line in lines[:_MAX_OUTPUT_LINES]:
            yield f"#   {line[:200] if is_plain else preview(line)}"
        if len(lines) > _MAX_OUTPUT_LINES:
            yield "#   ..."
    before = run["files"]
    for name, after in list(run.get("files_after", {}).items())[:_MAX_FILES]:
        if after is False:
            yield f"# Afterwards, {name!r} is gone."
        elif after is True:
            yield f"# Afterwards, {name!r} exists."
        elif after == before.get(name):
            yield f"# Afterwards, {name!r} is unchanged."
        else:
            yield f"# Afterwards, {name!r} holds {after[:300]!r}."


def _table_writer(data: Data, requirements: str) -> list[str]:
    """Where every expected output begins with a header, the lines that print it."""
    outputs = [str(run.get("stdout") or "") for run in data.runs]
    tables = [
        (prefix, each, each.format)
        for prefix, each in zip(_prefixes(data.inputs), data.inputs, strict=True)
        if isinstance(each.format, Table) and each.format.has_header
    ]
    words = words_of(requirements)
    for written in (Table(","), Table("\t"), Table(";")):
        headers = [written.header(output[:2000]) for output in outputs]
        if any(len(header) < 2 for header in headers):
            continue
        options = f'{written.dialect}, lineterminator="\\n"'
        for prefix, source, form in tables:
            pairs = list(zip(headers, (form.header(run[0]) for run in source.texts), strict=True))
            added = {tuple(ours[len(theirs) :]) for ours, theirs in pairs}
            if len(added) == 1 and all(ours[: len(theirs)] == theirs for ours, theirs in pairs):
                extra = list(added.pop())
                if words_of(" ".join(extra)) <= words:
                    columns = f"{prefix}header" + (f" + {_literal(extra)}" if extra else "")
                    return [
                        f"writer = csv.DictWriter(sys.stdout, {columns}{options})",
                        "writer.writeheader()",
                    ]
        named = words_of(" ".join(headers[0]))
        if named and named <= words and all(header == headers[0] for header in headers):
            return [
                f"writer = csv.writer(sys.stdout{options})",
                f"writer.writerow({_literal(headers[0])})",
            ]
    return []


def _literal(names: list[str]) -> str:
    return json.dumps(names, ensure_ascii=False)
