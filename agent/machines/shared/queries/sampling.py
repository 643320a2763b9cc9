"""Asks a model for queries, and tries each on the tables."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from sqlglot import exp

from agent.core.context import Context
from agent.core.protocols import Message, Reply, Request
from agent.core.replies import without_thinking
from agent.core.structured_output import before_the_request
from agent.core.text import one_line
from agent.data.tables.database import Database
from agent.data.tables.linking import linked
from agent.data.tables.profile import mentions, profile
from agent.machines.shared.queries.faults import plain_fault, tests_of, with_nearest_names
from agent.machines.shared.queries.mends import mend
from agent.machines.shared.queries.query import in_lines, orders, parse, text_of
from agent.machines.shared.queries.running import Result, run_queries
from agent.machines.shared.sampling import CUT_OFF

_FENCED = re.compile(r"```(?:sql\w*)?\s*(.*?)(?:```|\Z)", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Query:
    sql: str
    fault: str | None = None
    tree: exp.Query | None = None  # only if it ran
    result: Result = field(default_factory=Result)
    mended: Sequence[str] = ()

    @property
    def failure(self) -> str:
        return f"`{one_line(self.sql, 600)}` failed: {self.fault}" if self.sql else str(self.fault)

    @property
    def vote(self) -> str:
        """Equal for queries that give the same rows. Order counts only where a query orders."""
        is_ordered = self.tree and orders(self.tree) and self.result.count > 1
        return self.result.ordered_digest if is_ordered else self.result.digest


def sample_queries(
    context: Context,
    database: Database,
    question: str,
    *,
    batch: int,
    enough: Callable[[list[Query]], bool],
    **values: Any,
) -> list[Query]:
    """`batch` counts a run's requests from 1. It varies the seed and the prompt."""

    tried = cache(partial(try_query, database=database, context=context))

    def read(reply: Reply) -> Query:
        return Query("", CUT_OFF) if reply.truncated else tried(sql_in(reply.text))

    messages = prompt_for(context, database, question, batch=batch, **values)
    request = Request(
        messages,
        samples=context.samples,
        temperature=context.model.profile.temperature,
        attempt=batch,
        stop="\n```",
        constant=before_the_request(messages),
    )
    replies = context.model.complete(request, lambda some: enough([*map(read, some)]))
    return [*map(read, replies)]


def prompt_for(context: Context, database: Database, question: str, **values: Any) -> list[Message]:
    """A small model's batches take turns at the tables that the question is about, and all."""
    tables, mentioned = profile(database), mentions(database, question)
    if context.model.profile.is_small and values["batch"] % 2 and not values.get("expected"):
        tables = linked(tables, question, (each.partition(".")[0] for each in mentioned))
    return context.prompts.render(
        "queries/query",
        question=question,
        tables=tables,
        mentions=mentioned,
        **{"error": None, "expected": None} | values,
    )


def sql_in(reply: str) -> str:
    answer = without_thinking(reply)
    blocks = [each for each in _FENCED.findall(answer) if each.strip()] or [answer]
    return str(blocks[-1]).strip().removesuffix(";").strip()


def try_query(sql: str, database: Database, context: Context) -> Query:
    tree = parse(sql)
    mended = mend(tree, database) if tree else []
    if tree and (mended or any(each.comments for each in tree.walk())):  # one may quote the data
        sql = text_of(tree)
        tree = parse(sql)
    sql, tests = in_lines(sql), tests_of(tree, database) if tree else []
    result, *found = run_queries(context.runs, database, [sql, *(each.sql for each in tests)])
    if result.error or not tree:
        error = one_line(result.error or "the reply held no query that only reads")
        return Query(sql, with_nearest_names(error, database))
    shown = (test.fault for test, rows in zip(tests, found, strict=True) if rows.count)
    return Query(sql, plain_fault(tree, database) or next(shown, None), tree, result, mended)


def is_empty(result: Result) -> bool:
    return not any(cell not in (None, 0, "") for row in result.rows for cell in row)
