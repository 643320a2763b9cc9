"""Gives a script a first step that stops it on data unlike its examples, before any wrong total."""

import ast
import inspect
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import regex

from agent.checks.running import behaviour, input_of, last_line, run_invocation
from agent.core.checks import Invocation, Verdict, run_checks
from agent.core.context import Context
from agent.core.source import parse
from agent.core.text import words_of
from agent.data.texts.detection import TIME
from agent.data.texts.formats import ACCESS_LOG, AccessLog, Lines, Log, Table
from agent.machines.generate.delivery import guard_code
from agent.machines.generate.drafting.mends import with_tidy_imports
from agent.machines.generate.probes.data import Data, Input, data_of
from agent.machines.generate.probes.on_values import PROBE_SECONDS
from agent.machines.generate.ranking.checks import all_checks
from agent.machines.generate.state import GenerateState, candidate_of
from agent.machines.shared.source_edits import after_imports

# A request that speaks of such data says what is to become of it.
_ABOUT_BAD_LINES = re.compile(
    r"(?i)malformed|invalid|ragged|corrupt|unpars|unmatched|(not|n't) (match|pars|fit)"
    r"|(bad|broken|short|incomplete|other|remaining) (\w+ )?(line|row|record|entr)|not in th"
    r"|wrong number|too (few|many)|(fewer|more|extra|missing) (cell|field|column)|\bclean up|잘못된"
)
_ABOUT_NO_ROWS = re.compile(r"(?i)\bno (data|rows|records)|only (a|the) header|empty (file|table)")
_PARSES = re.compile(r"\bre\.\w+\(|\.r?(split|partition)\(")


class _Call(NamedTuple):
    function: str
    arguments: list[str]

    def on(self, file: str, name: str) -> str:
        return f"{self.function}({', '.join([file, name, *self.arguments])})"


def guarded(chosen: Verdict, state: GenerateState, context: Context) -> tuple[str, str | None]:
    """The script with its guards, and why it then fails. A query's script has its own."""
    is_whole = not candidate_of(chosen.text, state).get("query")
    source = _with_guards(chosen.text, state, context) if is_whole else chosen.text
    if source == chosen.text:
        return source, None
    for given, before in chosen.runs:
        after = run_invocation(context.runs, source, given)
        if behaviour(after) != behaviour(before):
            fix = "correct that, or say in the request what to do with invalid lines"
            return source, f"{last_line(after.stderr) or 'its guards change its output'}; {fix}"
    faults = run_checks(all_checks(state, context), source, context.runs).faults
    return source, f"with the code that checks its data, {faults[0]}" if faults else None


def _with_guards(source: str, state: GenerateState, context: Context) -> str:
    """A test or the user's own script settles such things itself."""
    data = data_of(state, context.resources.data)
    if state["test"] is not None or state.get("start") or not data.inputs:
        return source
    guards = _Guards(source, data, state, context)
    steps = [step for each in data.inputs for step in guards.steps(each)]
    if not steps:
        return source
    main = "\n".join(['if __name__ == "__main__":', *(f"    {step}" for step in steps)])
    code = inspect.getsource(guard_code)
    nodes = parse(code).body
    imports = [ast.unparse(n) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
    functions = (n for n in nodes if isinstance(n, ast.FunctionDef) and f"{n.name}(" in main)
    parts = [str(ast.get_source_segment(code, each)) for each in functions]
    guarded = after_imports(source, "\n" + "\n\n\n".join([*parts, main]) + "\n")
    tidy = with_tidy_imports(after_imports(guarded, "\n".join(imports)))
    return tidy.replace(f"\n\n{parts[0]}", f"\n\n\n{parts[0]}", 1)


class _Guards:
    def __init__(self, source: str, data: Data, state: GenerateState, context: Context) -> None:
        self._source, self._data, self._context = source, data, context
        self._requirements, self._examples = state["requirements"], state["examples"]
        self._allows_bad_lines = bool(_ABOUT_BAD_LINES.search(self._requirements))
        nodes = ast.walk(parse(source))
        constants = (node.value for node in nodes if isinstance(node, ast.Constant))
        self._strings = [each for each in constants if isinstance(each, str)]

    def steps(self, given: Input) -> Iterator[str]:
        texts = [text for run in given.texts for text in run]
        if given.kind == "folder":
            pairs = zip(given.paths, self._data.runs, strict=True)
            texts = [run["files"][p] for paths, run in pairs for p in paths if p.endswith(".csv")]
        form = Table() if given.kind == "folder" else given.format
        # What an example shows is allowed, even if it expects a failure.
        shown = [
            text for each in self._examples if each["exit_code"] for text in _texts(given, each)
        ]
        shown += texts if self._examples else []
        if isinstance(form, Table) and texts:
            checks = self._for_a_table(given, form, texts, shown)
        else:
            checks = self._for_lines(form, texts, shown) if form else iter(())
        for check in checks:
            yield from _on_each_file(given, check, bool(re.search(r"rglob|walk\(", self._source)))

    def _for_a_table(
        self, given: Input, form: Table, texts: list[str], shown: list[str]
    ) -> Iterator[_Call]:
        if not re.search(r"\bcsv\.|_csv\(|Reader\(|\.split\(", self._source):
            return
        tables = [form.cells(text.removeprefix("\ufeff")) for text in shown]
        headers = [form.header(text.removeprefix("\ufeff")) for text in (*texts, *shown)]
        columns: dict[str, int | None] = {}
        for place, title in enumerate(headers[0]):
            if not all(title in header for header in headers):
                continue
            if title.strip().lower() in (each.strip().lower() for each in self._strings):
                columns[title.strip()] = None
            elif all(h.index(title) == place for h in headers) and self._is_read_by_place(
                given, title
            ):
                columns[title.strip()] = place + 1
        options = {
            "delimiter": form.delimiter != "," and form.delimiter,
            "may_be_ragged": self._allows_bad_lines
            or any(len({*map(len, rows)}) > 1 for rows in tables),
            "may_be_empty": not form.has_header
            or bool(_ABOUT_NO_ROWS.search(self._requirements))
            or any(len(rows) < 2 for rows in tables),
        }
        more = [f"{name}={_code(value)}" for name, value in options.items() if value]
        yield _Call("check_table", [_code(columns), *more])

    def _is_read_by_place(self, given: Input, title: str) -> bool:
        """The request names the column, and the script does the same if it has another name."""
        run, words = input_of(self._data.runs[0]), words_of(title)
        if not words or not words <= words_of(self._requirements) - words_of(" ".join(run["args"])):
            return False

        def renamed(text: str) -> str:
            return text.replace(title, "renamed", 1)

        paths = [p for p in given.paths[0] if given.kind != "folder" or p.endswith(".csv")]
        files = {path: renamed(run["files"][path]) for path in paths}
        stdin = renamed(run["stdin"]) if given.kind == "stdin" else run["stdin"]
        probe: Invocation = {**run, "files": run["files"] | files, "stdin": stdin}
        before, after = (
            run_invocation(self._context.runs, self._source, each, PROBE_SECONDS)
            for each in (run, probe)
        )
        return behaviour(before) == behaviour(after)

    def _for_lines(self, form: Lines, texts: list[str], shown: list[str]) -> Iterator[_Call]:
        lines, confirmed = (Log().parse("\n".join(some)) for some in (texts, shown))
        if self._allows_bad_lines or not lines or form.kind not in ("log", "text"):
            return
        shape = _shape(form, lines)
        fitting = [line for line in lines if not shape or re.search(shape, line)]
        # The script's own pattern parses the lines if it takes them all. Otherwise it filters.
        anchor = "^(?:{})" if re.search(r"\.(full)?match\b", self._source) else "{}"
        own = [anchor.format(each) for each in self._strings if "import re" in self._source]
        parsers = [each for each in own if _parses(each, fitting, 1 if shape else 2)]
        if shape and not parsers and _PARSES.search(self._source):
            parsers = [shape]
        for pattern in (each for each in parsers[:1] if _parses(each, confirmed, 0)):
            literal = f"r'{pattern}'" if re.fullmatch(r"[ -&(-~]*[^\\]", pattern) else repr(pattern)
            yield _Call("check_lines", [literal])


def _shape(form: Lines, lines: Sequence[str]) -> str | None:
    """What most of a log's lines have in common."""
    shapes = [f"^{ACCESS_LOG}", rf"^.{{0,20}}({TIME.pattern})"]
    if isinstance(form, Log) and form.separator:
        mark = re.escape(form.separator).replace("\\\t", r"\t")
        shapes.append(f"^([^{mark}]*{mark}){{{lines[0].count(form.separator)}}}")
    for shape in shapes[: 1 if isinstance(form, AccessLog) else None]:
        if 3 * sum(bool(re.search(shape, line[:2000])) for line in lines) >= 2 * len(lines):
            return shape
    return None


def _parses(pattern: str, lines: Sequence[str], fields: int) -> bool:
    """A model wrote the pattern, so it gets little time."""
    with suppress(re.error, regex.error, TimeoutError, RecursionError, OverflowError):
        has_fields = re.compile(pattern).groups >= fields
        return has_fields and all(regex.search(pattern, line, timeout=0.1) for line in lines[:200])
    return False


def _texts(given: Input, run: Invocation) -> list[str]:
    if given.kind == "stdin":
        return [run["stdin"]]
    names = run["args"][given.place - 1 :] if given.place else given.paths[0]
    if given.kind == "folder":
        names = [name for name in run["files"] if name.endswith(".csv")]
    wanted = names[:1] if given.kind == "file" else names
    return [run["files"][name] for name in wanted if name in run["files"]]


def _on_each_file(given: Input, check: _Call, is_deep: bool) -> Iterator[str]:
    """A path that is not there is left to the script, which has its own message for that."""
    place = given.place
    if given.kind == "stdin":
        yield check.on("read_stdin_again()", '"stdin"')
    elif given.kind == "folder":
        folder = f"*sys.argv[{place}:{place + 1}]" if place else ""
        yield f'for table_path in Path({folder}).{"rglob" if is_deep else "glob"}("*.csv"):'
        yield "    " + check.on("open_again(table_path)", "str(table_path)")
    elif not place:
        yield f"if Path({(name := _code(given.paths[0][0]))}).is_file():"
        yield "    " + check.on(f"open_again({name})", name)
    else:
        end = place + 1 if given.kind == "file" else ""
        yield f"for arg_place, arg_path in list(enumerate(sys.argv))[{place}:{end}]:"
        yield "    if Path(arg_path).is_file() or Path(arg_path).is_fifo():"
        yield "        sys.argv[arg_place] = as_a_file(arg_path)"
        yield "        " + check.on("open_again(sys.argv[arg_place])", "arg_path")


def _code(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_code(key)}: {each}' for key, each in value.items())}}}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)
