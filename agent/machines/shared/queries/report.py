"""Says what a chosen query read, and what it left out."""

from collections.abc import Iterator

from sqlglot import exp

from agent.core.context import Context
from agent.core.events import note, warning
from agent.data.tables.database import Database
from agent.data.tables.profile import literal
from agent.machines.shared.queries.query import equalities, origin_of, table_of, unused_values


def report(
    request: str,
    sql: str,
    tree: exp.Query,
    database: Database,
    context: Context,
    on_the_data: bool = True,
) -> None:
    """`on_the_data` is False if the tables are only examples."""
    context.emit(note(f"query: {sql}".replace("\n", "\n       ")))
    for _, column, value in unused_values(tree, database, request)[:1]:
        context.emit(warning(f"the request names {value}, but the query does not test {column}"))
    if not on_the_data:
        return
    for message in dict.fromkeys(_unmatched(tree, database)):
        context.emit(note(message))
    origins = (origin_of(each, database) for each in tree.find_all(exp.Column))
    for origin in filter(None, origins):
        if (
            text := origin.table.text_of(origin.column)
        ) is not origin.column and text.has_gaps_in_twin:
            context.emit(warning(f"cells of {text.title!r} that hold no number were left out"))
            break
    read = {each.name.lower() for each in tree.find_all(exp.Table) if table_of(each, database)}
    for view, tables in database.views.items():
        left = [each.name for each in tables if each.name.lower() not in read]
        if view not in read and 0 < len(left) < len(tables):
            context.emit(warning(f"the query leaves out {', '.join(left)}, of the same columns"))


def _unmatched(tree: exp.Query, database: Database) -> Iterator[str]:
    with database.connect() as db:
        for _, *sides in equalities(tree, database):
            for one, other in (sides, sides[::-1]):
                ours, theirs = one.column.name, other.column.name
                [(count, first)] = db.execute(
                    f"SELECT count(*), min({ours}) FROM {one.name} WHERE {ours} IS NULL "
                    f"OR {ours} NOT IN (SELECT {theirs} FROM {other.name} WHERE {theirs} NOT NULL)"
                )
                if count:
                    rows = f"{count:,} rows of {one.name} have" if count > 1 else ""
                    value = f"{ours} {literal(first)}" if first is not None else f"no {ours}"
                    rows = rows or f"1 row of {one.name} has"
                    yield f"{rows} no match in {other.name}, such as one with {value}"
