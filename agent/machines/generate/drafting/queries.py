"""For a job that reads tables and only prints: the model writes a query, and code the script."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agent.core.checks import Invocation
from agent.core.context import Context
from agent.core.errors import UsageError
from agent.core.text import clip, encode, words_of
from agent.data.reading import Reading
from agent.data.secrets import secrets_in_tables
from agent.data.sources import Source, source_of_text
from agent.data.tables.database import Database, NotATableError
from agent.data.tables.grids import SUFFIXES, suffix_of
from agent.data.tables.layout import Layout, fit_layout, plain_layout
from agent.data.tables.script import NoScriptError, write_script
from agent.data.tables.standalone.readers import csv_rows
from agent.machines.shared.queries.faults import NO_TABLE
from agent.machines.shared.queries.neighbours import neighbours
from agent.machines.shared.queries.query import (
    forms_of,
    in_lines,
    needs_of,
    parse,
    text_of,
    unused_values,
    with_columns,
)
from agent.machines.shared.queries.report import report
from agent.machines.shared.queries.route import kind_of
from agent.machines.shared.queries.running import Result, run_queries
from agent.machines.shared.queries.sampling import Query, is_empty, sample_queries, try_query
from agent.machines.shared.sampling import Candidate

_MAX_EXAMPLES = 8
_MAX_NEIGHBOURS = 150  # of each query
_SHOWN_LINES = 4
_PLAIN = ("utf-8-sig",)


@dataclass
class TableJob:
    requirements: str
    database: Database
    outputs: list[str]  # one for each example; none if there are only the user's files
    stdin: Source | None
    _layouts: dict[str, Layout] = field(default_factory=dict)  # by the rows that they print

    @staticmethod
    def of(
        requirements: str, runs: Sequence[Invocation], context: Context, reading: Reading
    ) -> "TableJob | None":
        """None unless each run is given nothing but tables, and is to do nothing but print."""
        given: Any = runs[:_MAX_EXAMPLES]
        beyond = ("files_after", "exit_code", "stdout_json", "env")
        if not given or any(run.get(key) for run in runs for key in beyond):
            return None
        sources = [_sources(run, context, reading.encoding) for run in given]
        outputs = [run["stdout"] for run in given if run.get("stdout") is not None]
        if not all(sources) or len(outputs) not in (0, len(given)):
            return None
        try:
            database = Database(
                sources, reading, words_of(requirements), context.budget.seconds_left
            )
        except UsageError as error:
            # An example may hold a broken row on purpose, and says what is to become of it.
            are_tables = all(suffix_of(each.name) in SUFFIXES for each in sources[0])
            if outputs or not are_tables or isinstance(error, NotATableError):
                return None
            if kind_of(requirements, context) != "question":  # it may ask to mend that very fault
                return None
            raise
        context.masks.add(secrets_in_tables(database))
        stdin = sources[0][-1] if given[0]["stdin"] else None
        if stdin and database.tables[-1].grid.reader is not csv_rows:
            return None
        return TableJob(requirements, database, outputs, stdin)

    @property
    def needs_its_reader(self) -> bool:
        """Whether a script that a model writes whole would misread the user's files."""
        grids = [] if self.outputs else [each.grid for each in self.database.tables]
        return any(g.header_line > 1 or g.options.get("encoding") not in _PLAIN for g in grids)

    def report(self, sql: str, context: Context) -> None:
        if tree := parse(sql):
            report(
                self.requirements, sql, tree, self.database, context, on_the_data=not self.outputs
            )

    def expected(self, batch: int) -> str | None:
        """Each batch shows the start of another example's output."""
        if not self.outputs:
            return None
        lines = self.outputs[(batch - 1) % len(self.outputs)].splitlines()
        return clip("\n".join(lines[:_SHOWN_LINES]), 400)

    def sample(
        self,
        context: Context,
        batch: int,
        error: str | None,
        enough: Callable[[list[Candidate]], bool],
    ) -> list[Candidate]:
        def candidates(queries: list[Query]) -> list[Candidate]:
            return [self.candidate(each, context) for each in queries]

        queries = sample_queries(
            context,
            self.database,
            self.requirements,
            batch=batch,
            enough=lambda some: not any(map(self._omits, some)) and enough(candidates(some)),
            expected=self.expected(batch),
            error=error,
        )
        is_whole = (self._fitting(each, context) and not self._omits(each) for each in queries)
        if self.outputs and not any(is_whole):
            fitting = [each for each in queries if self._fitting(each, context)]
            near = [new for each in fitting or queries for new in self._near(each, context)]
            queries += [each for each in near if not (fitting and self._omits(each))]
        if any(self._fitting(each, context) and not self._omits(each) for each in queries):
            queries = [each for each in queries if not self._omits(each)]
        return candidates(queries)

    def _omits(self, query: Query) -> bool:
        """Whether it leaves out a value of the request, which the examples may not exercise."""
        return bool(query.tree and unused_values(query.tree, self.database, self.requirements))

    def candidate(self, query: Query, context: Context) -> Candidate:
        # What the examples confirm is meant, even where the data alone would call it a fault.
        layout = self._fitting(query, context)
        fault = None if layout else query.fault
        if not (fault or self.outputs) and is_empty(query.result):
            fault = "it gives nothing or zero, which a wrong filter does too"
        if fault or not query.tree:
            return Candidate(source="", fault=replace(query, fault=fault).failure)
        sql, tree, mended, result = query.sql, query.tree, [*query.mended], query.result
        if not layout:
            layout = plain_layout(result.columns, result.count, forms_of(tree, len(result.columns)))
            layout = self._layouts.setdefault(query.vote + repr(result.rows[:1]), layout)
        elif narrowed := self._narrowed(query, layout):
            sql, tree = in_lines(text_of(narrowed)), narrowed
            mended.append("took the columns that the examples show")
        try:
            needs = needs_of(tree, self.database)
            source = write_script(self.database, self.requirements, sql, needs, layout, self.stdin)
        except NoScriptError as error:
            return Candidate(source="", fault=str(error))
        return Candidate(source=source, mended=mended, query=sql)

    def _narrowed(self, query: Query, layout: Layout) -> Any:
        is_whole = layout.places == tuple(range(len(query.result.columns)))
        return None if is_whole or not query.tree else with_columns(query.tree, layout.places)

    def _fitting(self, query: Query, context: Context) -> Layout | None:
        if not (self.outputs and query.tree) or query.fault == NO_TABLE:
            return None
        return self._layout(self._results([query.sql], context)[0])

    def _results(self, queries: list[str], context: Context) -> list[tuple[Result, ...]]:
        """Of each query, on each example."""
        examples = range(len(self.outputs))
        results = [run_queries(context.runs, self.database, queries, n) for n in examples]
        return [*zip(*results, strict=True)]

    def _layout(self, results: Sequence[Result]) -> Layout | None:
        if any(each.error for each in results):
            return None
        titles = " ".join(c.title for table in self.database.tables for c in table.columns)
        words = words_of(f"{self.requirements} {titles}")
        return fit_layout([each.rows for each in results], self.outputs, words)

    def _near(self, query: Query, context: Context) -> list[Query]:
        """The neighbours that give the examples' outputs."""
        tree = query.tree or parse(query.sql)
        edits = (
            dict([*neighbours(tree, self.database, self.requirements).items()][:_MAX_NEIGHBOURS])
            if tree
            else {}
        )
        near = []
        for sql, results in zip(
            edits, self._results([*edits], context) if edits else (), strict=True
        ):
            if self._layout(results):
                tried = try_query(sql, self.database, context)
                edit = f"made one edit to fit the examples: {edits[sql]}"
                near.append(replace(tried, mended=[*query.mended, *tried.mended, edit]))
        # An edit is only a guess, so it gets no benefit of the doubt.
        return [each for each in near if not each.fault]


def _sources(run: Invocation, context: Context, encoding: str | None) -> list[Source]:
    """Nothing if one of its arguments is neither a file nor a folder of tables."""
    files = {name: file.text for name, file in context.resources.data.items()} | run["files"]
    sources = []
    for path in map(posixpath.normpath, run["args"]):
        inside = sorted(name for name in files if name.startswith(f"{path}/"))
        if path not in files and not (inside and all(suffix_of(n) in SUFFIXES for n in inside)):
            return []
        folder = Path(path) if inside else None
        for name in inside or [path]:
            sources.append(
                Source(name, encode(files[name]), given_encoding=encoding, folder=folder)
            )
    return [*sources, source_of_text(run["stdin"])] if run["stdin"] else sources
