"""Answers a question on tables with a query, and writes the script that repeats it."""

import math
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from agent.checks.agreement import consensus
from agent.checks.running import failure
from agent.core.checks import SCRIPT
from agent.core.errors import UsageError
from agent.core.protocols import SandboxJob
from agent.data.sources import Source
from agent.data.tables.database import Database
from agent.data.tables.layout import Layout, plain_layout
from agent.data.tables.script import arguments_of, write_script
from agent.data.tables.standalone.readers import sqlite_rows
from agent.machines.retry.arithmetic import UncomputableError
from agent.machines.retry.state import Answer, RetryContext, vote_of
from agent.machines.retry.unreliable import ToolError
from agent.machines.shared.queries.faults import NOT_NUMBERS, TIE
from agent.machines.shared.queries.query import forms_of, needs_of, parse
from agent.machines.shared.queries.report import report
from agent.machines.shared.queries.running import FIRST_ROWS, Result, run_queries
from agent.machines.shared.queries.sampling import Query, is_empty, sample_queries


def by_query(
    task: str, error: str | None, attempt: int, earlier: list[Answer], context: RetryContext
) -> list[Answer]:
    def enough(queries: list[Query]) -> bool:
        votes = [*map(vote_of, earlier), *(each.vote for each in queries if not each.fault)]
        return not context.checks and consensus(votes, context.lead(False)) is not None

    assert context.database
    context.sandbox.ensure_ready()
    # While answers await agreement, the next ones must not know of them.
    failed = None if earlier else error
    queries = sample_queries(
        context, context.database, task, batch=attempt, enough=enough, error=failed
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


def _result(sql: str, context: RetryContext) -> Result:
    assert context.database
    return run_queries(context.runs, context.database, [sql], most=None)[0]


def with_all_rows(answer: Answer, context: RetryContext) -> Answer:
    if answer["text"].count("\n") < FIRST_ROWS:
        return answer
    if (result := _result(sql := str(answer["program"]), context)).error:
        raise ToolError(f"the query failed: {result.error}")
    return {**answer, "text": _layout(sql, result).text(result.rows)}


def disclose(task: str, answer: Answer, context: RetryContext) -> dict[str, Any]:
    """Shows the work, and gives the keys that `--json` has for it."""
    database, tree = context.database, parse(sql := str(answer["program"]))
    assert database and tree
    report(task, sql, tree, database, context)
    details: dict[str, Any] = {"is_table": answer.get("is_table", False)}
    if context.wants_script:
        layout = _layout(sql, _result(sql, context))
        details["script"] = write_script(database, task, sql, needs_of(tree, database), layout)
        _check_script(details["script"], answer["text"], database, context)
    return details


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
