"""Finds what the data shows to be wrong with a query that runs."""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlglot import exp

from agent.data.tables.database import Database
from agent.data.tables.profile import literal
from agent.machines.shared.queries.query import (
    RANKING,
    Origin,
    is_added,
    origin_of,
    own_nodes,
    sources_of,
    table_of,
    text_of,
)

NO_TABLE = "it reads no table"
TIE = "several rows tie for the last place; ask for them all, or say which comes first"
NOT_NUMBERS = "cannot be added up"


class Test(NamedTuple):
    """A query that finds a row if there is that fault."""

    sql: str
    fault: str


def plain_fault(tree: exp.Query, database: Database) -> str | None:
    """One that the profile shows."""
    if not any(table_of(each, database) for each in tree.find_all(exp.Table)):
        return NO_TABLE
    for count in tree.find_all(exp.Count):
        where = count.parent_select and count.parent_select.args.get("where")
        if where and isinstance(count.this, exp.Distinct) and not where.find(exp.Or):
            fixed = [
                each.left for each in where.find_all(exp.EQ) if isinstance(each.right, exp.Literal)
            ]
            if all(each in fixed for each in count.this.expressions):
                return f"{text_of(count)} is of one value, so it is never more than 1"
    for node in tree.find_all(exp.Column):
        if not (origin := origin_of(node, database)):
            continue
        column = origin.table.text_of(origin.column)
        if (
            column.kind == "text"
            and is_added(node)
            and (not column.twin or column.has_gaps_in_twin)
        ):
            cell = column.odd_cell or "it is empty"
            return f"{column.title!r} in {origin.table.grid.label} {NOT_NUMBERS}: {cell}"
        is_timed = node.find_ancestor(exp.TimeToStr, exp.Date) or _in_call(node, "julianday")
        is_ranked = isinstance(node.parent, RANKING)
        if (is_timed and column.kind != "date") or (is_ranked and column.has_dates):
            shown = literal(column.values[0]) if column.values else "empty"
            return f"{column.name} holds no whole dates, so it has no order in time: it is {shown}"
    return None


def _in_call(node: exp.Expr, name: str) -> bool:
    return isinstance(node.parent, exp.Anonymous) and node.parent.name.lower() == name


def tests_of(tree: exp.Query, database: Database) -> list[Test]:
    tests = [*_literals(tree, database), *_several_values(tree), *_repeated(tree, database)]
    for select in tree.find_all(exp.Select):
        tests += [*_multiplied(select, database), *_ungrouped(select, database)]
    return [*dict.fromkeys(tests), *_ties(tree)]


def _ties(tree: exp.Query) -> Iterator[Test]:
    """LIMIT keeps just any of the rows that tie."""
    if isinstance(tree, exp.Select) and tree.args.get("limit") and tree.args.get("order"):
        one, other = (
            text_of(tree.order_by(f"1 {way}", dialect="sqlite")) for way in ("ASC", "DESC")
        )
        yield Test(f"SELECT * FROM ({one}) EXCEPT SELECT * FROM ({other})", TIE)


def _literals(tree: exp.Query, database: Database) -> Iterator[Test]:
    for node in tree.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like):
        side = node.this.this if isinstance(node.this, exp.Lower | exp.Upper) else node.this
        if not (origin := origin_of(side, database)):
            continue
        for value in (each for each in node.iter_expressions() if isinstance(each, exp.Literal)):
            if value.is_string or origin.column.kind in ("text", "date"):
                name, shown = origin.column.name, text_of(value)
                held = f"{name} {'LIKE' if isinstance(node, exp.Like) else '='} {shown}"
                sql = f"SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM {origin.name} WHERE {held})"
                yield Test(
                    sql, f"{name} holds no {shown}; {_nearest(value.name, origin, database)}"
                )


def _nearest(value: str, origin: Origin, database: Database) -> str:
    wanted = value.strip("%").casefold()
    for table in database.tables:
        for column in (each for each in table.columns if each.kind == "text"):
            if any(wanted == each.casefold() for each in column.values):
                return f"{table.name}.{column.name} does"
    values = origin.column.values
    near = [each for each in values if wanted in each.casefold()][:3]
    near = near or difflib.get_close_matches(value, values[:2000], 3, 0.3) or values[:3]
    return f"it has {', '.join(map(literal, near)) or 'no values'}"


def _several_values(tree: exp.Query) -> Iterator[Test]:
    """SQLite compares with the first row of a subquery, and drops the others."""
    for node in tree.find_all(exp.Subquery):
        if isinstance(node.parent, exp.Binary):
            sql = _beside(tree, f"SELECT DISTINCT * FROM ({text_of(node.this)}) LIMIT 1 OFFSET 1")
            yield Test(sql, f"({text_of(node.this)}) gives several values, where one is needed")


def _multiplied(select: exp.Select, database: Database) -> Iterator[Test]:
    sources = sources_of(select)
    for total in own_nodes(select, exp.Sum, exp.Avg, exp.Median) if len(sources) > 1 else ():
        origins = [_holder(each, select, database) for each in total.find_all(exp.Column)]
        known = dict(filter(None, origins))
        if not known or None in origins or total.find(exp.Distinct):
            continue
        rows = [f"{alias}.rowid" for alias in known]
        repeats = f"count(*) > 1 AND {' AND '.join(f'{each} NOT NULL' for each in rows)}"
        test = _by_row(select, known, database).having(repeats, dialect="sqlite")
        yield Test(
            _beside(select, text_of(test.limit(1))),
            f"the join repeats rows of {' and '.join(known.values())}, "
            f"so {text_of(total)} counts them more than once",
        )


def _holder(node: exp.Column, select: exp.Select, database: Database) -> tuple[str, str] | None:
    """The alias and the name of its table, which may be a subquery or one of the WITH clause."""
    if origin := origin_of(node, database):
        return origin.alias, origin.name
    common = {each.alias.lower(): each.this for each in select.root().find_all(exp.CTE)}
    for source in sources_of(select):
        inner = source.this if isinstance(source, exp.Subquery) else common.get(source.name.lower())
        alias = source.alias_or_name
        if inner and alias and node.table.lower() in ("", alias.lower()):
            names = [each.lower() for each in inner.named_selects]
            if node.table or node.name.lower() in names or "*" in names:
                return alias, alias
    return None


def _repeated(tree: exp.Query, database: Database) -> Iterator[Test]:
    """A table that is joined, and used for nothing, still repeats the rows of a list."""
    if not isinstance(tree, exp.Select) or tree.is_star or own_nodes(tree, exp.AggFunc, exp.Group):
        return
    columns = (each for each in own_nodes(tree, exp.Column) if not each.find_ancestor(exp.Join))
    used = {origin.alias for each in columns if (origin := origin_of(each, database))}
    idle = [each.name for each in sources_of(tree) if each.alias_or_name not in used]
    if used and idle and not tree.args.get("distinct") and not tree.args.get("limit"):
        test = _by_row(tree, sorted(used), database)
        sql = _beside(tree, text_of(test.having("count(*) > 1").limit(1)))
        yield Test(sql, f"the join of {' and '.join(idle)} only repeats rows")


def _ungrouped(select: exp.Select, database: Database) -> Iterator[Test]:
    """SQLite fills a column that is neither grouped nor added up from just any row."""
    totals = own_nodes(select, exp.AggFunc)
    picks_a_row = len(set(totals)) == 1 and isinstance(totals[0], exp.Max | exp.Min)
    if picks_a_row or not (totals or select.args.get("group")):
        return
    order, having = select.args.get("order"), select.args.get("having")
    aliases = {each.alias.lower() for each in select.selects}
    keys = [each.this for each in order.expressions] if order else []
    keys += [each.this for each in having.find_all(exp.Predicate)] if having else []
    keys = [
        each
        for each in keys
        if not isinstance(each, exp.Column) or each.name.lower() not in aliases
    ]
    for node in (each.unalias() for each in [*select.selects, *keys]):
        if node.find(exp.Column) and not node.find(exp.AggFunc, exp.Select, exp.Star, exp.Window):
            test = _bare(select).select("count(*)")
            test = test.having(f"count(DISTINCT {text_of(node)}) > 1", dialect="sqlite")
            yield Test(
                _beside(select, text_of(test.limit(1))),
                f"{text_of(node)} has several values in a group; group by it, or aggregate it",
            )


def _by_row(select: exp.Select, aliases: Iterable[str], database: Database) -> exp.Select:
    """With a group for each row of those tables. All but a real table need a rowid first."""
    test = _bare(select)
    for source in sources_of(test):
        if not table_of(source, database) or source.name.lower() in database.views:
            numbered = exp.select("*", "row_number() OVER () AS rowid").from_(source.copy())
            source.replace(numbered.subquery(source.alias_or_name or None))
    return test.group_by(*(f"{alias}.rowid" for alias in aliases), dialect="sqlite")


def _bare(select: exp.Select) -> exp.Select:
    bare = select.copy()
    for clause in ("having", "order", "limit", "offset", "with_"):
        bare.set(clause, None)
    return bare


def _beside(node: exp.Expr, sql: str) -> str:
    """With the query's WITH clause, which a part of it may need."""
    common = node.root().args.get("with_")
    return f"{text_of(common)} {sql}" if common else sql


def with_nearest_names(error: str, database: Database) -> str:
    """SQLite's error, and the real names that the model may have meant."""
    if not (found := re.fullmatch(r"no such (column|table): (?:.*\.)?(.*)", error)):
        return error
    names = [(table.name, table.name) for table in database.tables]
    if found[1] == "column":
        names = [(c.name, f"{t.name}.{c.name}") for t in database.tables for c in t.own_columns]
    ranked = sorted(
        names,
        key=lambda each: -difflib.SequenceMatcher(None, each[0].lower(), found[2].lower()).ratio(),
    )
    return f"{error}; the nearest are {', '.join(whole for _, whole in ranked[:3])}"
