"""Answers a question on tables with a query, and writes the script that repeats it."""

import math
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from agent.checks.running import failure
from agent.core.checks import SCRIPT
from agent.core.errors import UsageError
from agent.core.protocols import SandboxJob
from agent.data.sources import Source
from agent.data.tables.database import Database
from agent.data.tables.layout import Layout, plain_layout
from agent.data.tables.script import arguments_of, write_script
from agent.data.tables.standalone.readers import sqlite_rows
from agent.machines.retry.methods.expressions import UncomputableError
from agent.machines.retry.methods.method import Finding, Method
from agent.machines.retry.methods.text import material
from agent.machines.retry.state import Answer, RetryContext, vote_of
from agent.machines.retry.unreliable import ToolError
from agent.machines.shared.choosing import have_agreed
from agent.machines.shared.queries.faults import NOT_NUMBERS, TIE
from agent.machines.shared.queries.query import forms_of, needs_of, parse
from agent.machines.shared.queries.report import report
from agent.machines.shared.queries.running import FIRST_ROWS, Result, run_queries
from agent.machines.shared.queries.sampling import Query, is_empty, sample_queries


class ByQuery(Method):
    @property
    def database(self) -> Database:
        assert self.context.database
        return self.context.database

    def solve(self) -> list[Answer]:
        context, earlier = self.context, self.state["unconfirmed"]

        def enough(queries: list[Query]) -> bool:
            votes = [*map(vote_of, earlier), *(each.vote for each in queries if not each.fault)]
            return not context.checks and have_agreed(votes, context)

        context.sandbox.ensure_ready()
        # While answers await agreement, the next ones must not know of them.
        error = None if earlier else self.state["error"]
        queries = sample_queries(
            context, self.database, self.task, batch=self.attempt, enough=enough, error=error
        )
        [(fault, count)] = Counter(each.fault or "" for each in queries).most_common(1)
        # These are faults of the data or the question, which another query could only hide.
        if NOT_NUMBERS in fault and 2 * count > len(queries):
            raise UsageError(f"{fault}; correct that cell")
        if fault == TIE and 2 * count > len(queries):
            raise UncomputableError(fault)
        if answers := [_answer(each) for each in queries if not each.fault]:
            return answers
        raise ToolError(next(each for each in queries if each.fault == fault).failure)

    def without_checks(self, answers: list[Answer]) -> Finding:
        """A query that few samples come to is seldom right, however many more are drawn."""
        pool = self.commonest_first(self.state["unconfirmed"] + answers)
        drawn, most = self.attempt * self.context.samples, max(Counter(map(vote_of, pool)).values())
        if not self.context.wants_agreement or 2 * most >= drawn:
            return self.by_votes()
        error = f"only {most} of {drawn} queries gave the same answer"
        if is_hopeless := self.attempt > 1 and 8 * most < 3 * drawn:
            error += "; ask in the words of the columns, or use a stronger --model"
        return Finding(pool[0], error=error, unconfirmed=pool, is_hopeless=is_hopeless)

    def shown_data(self) -> str | None:
        return material(self.context)

    def preference(self, answer: Answer) -> tuple[int, ...]:
        return len(answer.get("mended", ())), len(answer["program"] or "")

    def is_empty(self, answer: Answer) -> bool:
        return answer.get("is_empty", False)

    def completed(self, answer: Answer) -> Answer:
        if answer["text"].count("\n") < FIRST_ROWS:
            return answer
        sql = str(answer["program"])
        [result] = run_queries(self.context.runs, self.database, [sql], most=None)
        if result.error:
            raise ToolError(f"the query failed: {result.error}")
        return {**answer, "text": _layout(sql, result).text(result.rows)}

    def details(self, answer: Answer) -> dict[str, Any]:
        database, tree = self.database, parse(sql := str(answer["program"]))
        assert tree
        report(self.task, sql, tree, database, self.context)
        details: dict[str, Any] = {"program": sql, "is_table": answer.get("is_table", False)}
        if self.context.wants_script:
            layout = _layout(sql, run_queries(self.context.runs, database, [sql])[0])
            script = write_script(database, self.task, sql, needs_of(tree, database), layout)
            _check_script(script, answer["text"], database, self.context)
            details["script"] = script
        return details


def _answer(query: Query) -> Answer:
    layout = _layout(query.sql, query.result)
    return Answer(
        text=layout.text(query.result.rows),
        is_table=layout.kind == "csv",
        program=query.sql,
        mended=[*query.mended],
        vote=query.vote,
        is_empty=is_empty(query.result),
    )


def _layout(sql: str, result: Result) -> Layout:
    tree = parse(sql)
    assert tree
    return plain_layout(result.columns, result.count, forms_of(tree, len(result.columns)))


def _check_script(script: str, answer: str, database: Database, context: RetryContext) -> None:
    """On copies, since reading a SQLite file may mean writing beside it."""
    folder, arguments = database.folder / "copies", []
    for place, given in enumerate(arguments_of(database.sources)):
        arguments.append(folder / str(place) / Path(given.name).name)
        for source in (s for s in database.sources if given is s or given is s.folder):
            inside = Path(source.path).relative_to(source.folder) if source.folder else Path()
            _copy(source, arguments[-1] / inside, database)
    job = SandboxJob({SCRIPT: script}, [*map(str, arguments)], seconds=math.inf, readable=[folder])
    execution = context.sandbox.run(job)
    fault = failure(execution)
    if fault or execution.stdout.rstrip() != answer.rstrip():
        said = re.sub(rf"{re.escape(str(folder))}/\d+/", "", fault or "gave another answer")
        raise UsageError(f"the script for this query {said}; ask again without --save")


def _copy(source: Source, path: Path, database: Database) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    grid = next(each.grid for each in database.tables if each.grid.source is source)
    if grid.reader is not sqlite_rows:
        shutil.copyfile(grid.path, path)
        return
    with (
        closing(sqlite3.connect(f"{grid.path.absolute().as_uri()}?mode=ro", uri=True)) as theirs,
        closing(sqlite3.connect(path)) as ours,
    ):
        theirs.backup(ours)
        ours.execute("PRAGMA journal_mode = DELETE")
