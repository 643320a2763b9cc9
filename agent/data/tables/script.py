"""Writes the script that runs a query on next month's files. It guesses nothing."""

import ast
import inspect
import json
import keyword
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from agent.core.errors import UsageError
from agent.core.text import printable
from agent.data.sources import Source
from agent.data.tables.columns import Column, totals_for
from agent.data.tables.database import FILE_COLUMN, Database
from agent.data.tables.grids import Grid
from agent.data.tables.joins import joined_columns
from agent.data.tables.layout import Layout
from agent.data.tables.standalone import cells, loading, readers, writing
from agent.data.tables.table import Table

# By reader: the module that it imports, and that module's package.
_PACKAGES = {
    "sheet_rows": ("python_calamine", "python-calamine"),
    "parquet_rows": ("pyarrow", "pyarrow"),
}
_WIDTH = 96


class NoScriptError(UsageError):
    """One script cannot read these files."""


@dataclass(frozen=True)
class Needs:
    """What a query reads."""

    columns: Mapping[str, frozenset[str]]  # by table or view
    keys: frozenset[tuple[str, str]] = frozenset()  # a repeat in these would multiply a total


def reader_modules(database: Database) -> tuple[str, ...]:
    used = {table.grid.reader.__name__ for table in database.tables}
    return tuple(module for reader, (module, _) in _PACKAGES.items() if reader in used)


def arguments_of(sources: Sequence[Source]) -> list[Source | Path]:
    """The script's arguments are the files and folders that the user gave, in that order."""
    given = {id(each.folder or each): each.folder or each for each in sources}
    return [*given.values()]


def write_script(
    database: Database,
    request: str,
    query: str,
    needs: Needs,
    layout: Layout,
    stdin: Source | None = None,
) -> str:
    main = _Main(database, needs, stdin)
    body = [*main.lines(query), _printing(layout)]
    parameters = [*main.parameters.values()]
    typed = ", ".join(f"{each}: str" for each in parameters)
    usage = " ".join(p.upper() if p[0] != "*" else f"{p[1:].upper()}..." for p in parameters)
    usage = f"{usage} < FILE".strip() if stdin else usage
    has_more = any(each[0] == "*" for each in parameters)
    code = f"def main({typed}) -> None:\n{textwrap.indent(chr(10).join(body), '    ')}"
    ending = f"""if __name__ == "__main__":
    if len(sys.argv) {"<" if has_more else "!="} {len(parameters) + 1}:
        sys.exit(f"usage: {{sys.argv[0]}} {usage}")
    try:
        main(*sys.argv[1:])
    except (OSError, ValueError, EOFError, sqlite3.Error) as error:
        sys.exit(f"error: {{error}}")"""
    imports, helpers = _helpers_of(f"{code}\n{ending}")
    packages = [package for name, (_, package) in _PACKAGES.items() if f"{name}(" in code]
    top = [f"# /// script\n# dependencies = {json.dumps(packages)}\n# ///"] if packages else []
    about = textwrap.fill(printable(" ".join(request.split())), _WIDTH - 6)
    top += [_in_triple_quotes(f"{about}\n"), "\n".join(imports)]
    top.append("QUERY = " + _in_triple_quotes(f"\n{query.strip()}\n"))
    return "\n\n\n".join(["\n\n".join(top), code, *helpers, ending]) + "\n"


def _in_triple_quotes(text: str) -> str:
    escaped = re.sub(r'\\|"(?=")|^"', r"\\\g<0>", text).replace("\r", "\\r").replace("\0", "\\x00")
    return f'"""{escaped}"""'


def _code(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_code, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, list):
        return f"[{', '.join(map(_code, value))}]"
    return "gzip.open" if callable(value) else json.dumps(value, ensure_ascii=False)


def _call(function: str, *arguments: str, **options: Any) -> str:
    parts = [*arguments, *(f"{name}={_code(value)}" for name, value in options.items())]
    if len(flat := f"{function}({', '.join(parts)})") <= _WIDTH:
        return flat
    return f"{function}(\n" + textwrap.indent("".join(f"{p},\n" for p in parts), "    ") + ")"


def _printing(layout: Layout) -> str:
    rows, header, forms = "db.execute(QUERY)", _code([*layout.header]), _code([*layout.forms])
    if layout.kind == "value":
        return _call("print_value", rows, header, *(_code(form) for form in layout.forms if form))
    if layout.kind == "lines":
        return _call("print_lines", rows, _code(layout.line), forms)
    options = {"delimiter": layout.delimiter} if layout.delimiter != "," else {}
    return _call("print_csv", rows, header, forms, **options)


class _Main:
    """The statements that load what the query needs."""

    def __init__(self, database: Database, needs: Needs, stdin: Source | None) -> None:
        self._database, self._needs, self._stdin = database, needs, stdin
        self.parameters: dict[int, str] = {}  # by the id of a file or a folder
        for given in arguments_of(database.sources):
            if given is not stdin:
                name = re.sub(r"[^a-z0-9]+", "_", PurePath(given.name).stem.lower()).strip("_")
                name = f"{name if re.match('[a-z]', name) else 'data'}_path"
                while name in self.parameters.values() or keyword.iskeyword(name):
                    name = f"other_{name}"
                self.parameters[id(given)] = name

    def lines(self, query: str) -> Iterator[str]:
        yield 'db = sqlite3.connect("")  # a temporary file, so that large data fits'
        if any(letter.lower() != letter.upper() for letter in query if not letter.isascii()):
            yield "ignore_case_in_any_language(db)"
        if re.search(r"(?i)\bmedian\s*\(", query):
            yield 'db.create_aggregate("median", 1, Median)'
        loaded: dict[tuple[str, str], str] = {}  # by table and column: where it is in the script
        for name, wanted in self._needs.columns.items():
            parts = self._database.views.get(name) or [
                each for each in self._database.tables if each.name == name
            ]
            columns = self._columns(parts, wanted)
            loaded |= {(t.name, c.name): f"{name}.{c.name}" for t in parts for c in columns}
            if name in self._database.views:
                yield from self._load_alike(name, parts, columns)
            else:
                yield self._create(name, columns)
                yield from self._load(name, parts[0], columns, self._path(parts[0].grid.source))
        groups = (
            [at for t, c in group if not c.keeps_case and (at := loaded.get((t.name, c.name)))]
            for group in joined_columns(self._database.tables)
        )
        for names in filter(None, dict.fromkeys(map(tuple, groups))):
            yield _call("merge_spellings", "db", *map(_code, dict.fromkeys(names)))

    def _columns(self, parts: list[Table], wanted: frozenset[str]) -> list[Column]:
        columns = [each for each in parts[0].columns if each.name in wanted]
        return [
            replace(each, has_decimals=any(c.has_decimals for c in _same(parts, each)))
            for each in columns or parts[0].columns[:1]
        ]

    def _create(self, name: str, columns: Sequence[Column], *more: str) -> str:
        parts = [
            each.definition + (" UNIQUE" if (name, each.name) in self._needs.keys else "")
            for each in columns
        ]
        statement = f"CREATE TABLE {name} ({', '.join([*parts, *more])})"
        lines = textwrap.wrap(statement, _WIDTH - 8, drop_whitespace=False, break_long_words=False)
        return _call("db.execute", "\n".join(map(_code, lines)))

    def _path(self, source: Source) -> str:
        if source is self._stdin:
            return "0"
        if not source.folder:
            return self.parameters[id(source)]
        inside = Path(source.name).relative_to(source.folder).as_posix()
        return f"str(Path({self.parameters[id(source.folder)]}, {_code(inside)}))"

    def _load(
        self, name: str, table: Table, columns: Sequence[Column], path: str, *place: str
    ) -> Iterator[str]:
        grid = table.grid
        options = _options(grid, without="sheet" if place else "")
        rows = _call(grid.reader.__name__, path, *place, **options)
        if not grid.has_own_titles:
            rows = _call("with_header", rows, _code([*grid.titles]), str(grid.header_line))
        pairs = [f"({_code(each.title)}, {_reader(each)})" for each in columns]
        listed = f"[{', '.join(pairs)}]"
        if len(listed) > _WIDTH - 12:
            listed = "[\n" + "".join(f"    {pair},\n" for pair in pairs) + "]"
        totals = totals_for(grid, self._database.reading)
        arguments = ["db", _code(name), rows, listed]
        if totals != "stop":
            arguments.append(_code(totals))
        if grid.reader is readers.sqlite_rows or self._database.has_an_empty_file:
            arguments.append("may_be_empty=True")
        yield _call("load", *arguments)

    def _load_alike(self, name: str, parts: list[Table], columns: list[Column]) -> Iterator[str]:
        """However many files or sheets there are next time."""
        first, sources = parts[0].grid, [each.grid.source for each in parts]
        is_a_book = all(each is first.source for each in sources)
        without = "sheet" if is_a_book else ""
        ways = {
            repr((_options(t.grid, without), [_same([t], c)[0].options for c in columns]))
            for t in parts
        }
        if len(ways) > 1:
            raise NoScriptError("the files are not all written the same way; save them alike")
        others = [each.grid for each in self._database.tables if each not in parts]
        yield self._create(name, columns, f"{FILE_COLUMN} TEXT COLLATE NOCASE")
        yield self._create("part", columns)
        if is_a_book:
            path, place, label = self._path(first.source), ["sheet"], "sheet"
            skipped = [each.name for each in others if each.source is first.source]
            yield f"for sheet in sheet_names({path}):"
            skipping = f"sheet in {_code(skipped)}"
        else:
            path, place, label = "path", [], "Path(path).stem"
            skipped = [Path(g.source.name).name for g in others if g.source.folder]
            pattern = f"*{PurePath(first.source.name).suffix}"
            yield f"for path in files_in({self._paths(sources)}, {_code(pattern)}):"
            skipping = f"Path(path).name in {_code(skipped)}"
        body = [f"if {skipping}:\n    continue"] if skipped else []
        body += self._load("part", parts[0], columns, path, *place)
        body.append(f'db.execute("INSERT INTO {name} SELECT *, ? FROM part", [{label}])')
        yield textwrap.indent("\n".join([*body, 'db.execute("DELETE FROM part")']), "    ")

    def _paths(self, sources: list[Source]) -> str:
        given = [*map(id, arguments_of(sources))]
        if not all(each in self.parameters for each in given):
            raise NoScriptError("stdin and a file hold the same columns; pass both as files")
        are_last = given == [*self.parameters][-len(given) :]
        is_read_alone = any(
            table.name in self._needs.columns and table.grid.source in sources
            for table in self._database.tables
        )
        if len(given) == 1 or not are_last or is_read_alone:
            return f"[{', '.join(self.parameters[each] for each in given)}]"
        for each in given[1:]:
            del self.parameters[each]
        self.parameters[given[0]] = "*paths"
        return "paths"


def _same(tables: Sequence[Table], column: Column) -> list[Column]:
    return [each for table in tables if (each := table.column(column.name))]


def _options(grid: Grid, without: str = "") -> dict[str, Any]:
    """Those that are not its reader's defaults."""
    defaults = inspect.signature(grid.reader).parameters
    options = {name: v for name, v in grid.options.items() if v != defaults[name].default}
    return {name: value for name, value in options.items() if name != without}


def _reader(column: Column) -> str:
    return "str.strip" if column.kind == "text" else _call(column.kind, **column.options)


@cache
def _library() -> tuple[dict[str, str], dict[str, tuple[str, ast.stmt]]]:
    """By name: the module that standalone/ imports it from, and the source of what it defines."""
    imports = {"gzip": ""}
    definitions: dict[str, tuple[str, ast.stmt]] = {}
    for module in (readers, cells, loading, writing):
        source = inspect.getsource(module)
        for node in ast.parse(source).body:
            text = ast.get_source_segment(source, node) or ""
            if isinstance(node, ast.Import | ast.ImportFrom):
                origin = getattr(node, "module", "")
                if not origin.startswith("agent."):
                    imports |= {each.name: origin for each in node.names}
            elif isinstance(node, ast.Assign):
                definitions[ast.unparse(node.targets[0])] = text, node
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                definitions[node.name] = text, node
    return imports, definitions


def _helpers_of(code: str) -> tuple[list[str], list[str]]:
    """The imports and definitions that `code` needs, and those that they need in turn."""
    imports, definitions = _library()
    needed: set[str] = set()
    waiting: list[ast.AST] = [ast.parse(code)]
    while waiting:
        nodes = [*ast.walk(waiting.pop())]
        own = {node.arg for node in nodes if isinstance(node, ast.arg)}
        names = [node for node in nodes if isinstance(node, ast.Name)]
        own |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
        for name in {node.id for node in names} - own - needed:
            needed.add(name)
            waiting += [definitions[name][1]] if name in definitions else []
    modules = sorted((origin, name) for name, origin in imports.items() if name in needed)
    lines = [f"import {name}" for origin, name in modules if not origin]
    for origin in dict.fromkeys(origin for origin, _ in modules if origin):
        lines.append(f"from {origin} import {', '.join(n for o, n in modules if o == origin)}")
    used = [each for name, each in definitions.items() if name in needed]
    constants = "\n".join(text for text, node in used if isinstance(node, ast.Assign))
    functions = [text for text, node in used if not isinstance(node, ast.Assign)]
    return lines, [constants, *functions]
