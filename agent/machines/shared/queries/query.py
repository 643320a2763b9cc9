"""A query's syntax tree, and the tables and columns that its names stand for."""

import logging
import re
from collections.abc import Iterator
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from agent.data.tables.columns import Column
from agent.data.tables.database import Database
from agent.data.tables.profile import literal, named_values
from agent.data.tables.script import Needs
from agent.data.tables.table import Table

logging.getLogger("sqlglot").setLevel(logging.CRITICAL)  # SQLite has the last word on a query

COMPARING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
RANKING = (*COMPARING, exp.Ordered, exp.Max, exp.Min)  # all that needs its values in an order
_CLAUSE = re.compile(
    r"""'[^']*'|"[^"]*"|--[^\n]*|[()]"""
    r"|(?i:\s+(?=(?:FROM|WHERE|GROUP BY|HAVING|ORDER BY|UNION|EXCEPT|INTERSECT|LEFT|INNER)\b)"
    r"|(?<!LEFT)(?<!INNER)(?<!OUTER)(?<!CROSS)\s+(?=JOIN\b))"
)


class Origin(NamedTuple):
    """What a column of a query is."""

    alias: str
    name: str  # of the table or the view
    table: Table
    column: Column


def parse(sql: str) -> exp.Query | None:
    """None unless it is one query."""
    try:
        trees = [each for each in sqlglot.parse(sql, "sqlite") if each]
        for tree in trees:  # or writing it out again would change what it means
            tree.sql("sqlite", unsupported_level=sqlglot.ErrorLevel.RAISE)
    except (SqlglotError, RecursionError, ValueError, IndexError):
        return None
    trees = [each for each in trees if not isinstance(each, exp.Semicolon)]
    return trees[0] if len(trees) == 1 and isinstance(trees[0], exp.Query) else None


def text_of(tree: exp.Expr) -> str:
    return tree.sql("sqlite", comments=False)


def in_lines(sql: str) -> str:
    """A long query gets a line for each clause."""
    depth = 0

    def with_break(found: re.Match[str]) -> str:
        nonlocal depth
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        return "\n" if found[0].isspace() and not depth else found[0]

    return _CLAUSE.sub(with_break, sql) if len(sql) > 80 and "\n" not in sql else sql


def sources_of(select: exp.Select) -> list[exp.Expr]:
    """Its tables and subqueries."""
    clauses = [select.args.get("from_"), *select.args.get("joins", ())]
    return [each.this for each in clauses if each]


def selects_around(node: exp.Expr) -> Iterator[exp.Select]:
    """The innermost first."""
    while select := node.find_ancestor(exp.Select):
        yield (node := select)


def table_of(source: exp.Expr, database: Database) -> Table | None:
    if not isinstance(source, exp.Table):
        return None
    own = {each.alias.lower() for each in source.root().find_all(exp.CTE)}
    return None if source.name.lower() in own else database.table(source.name)


def holders_of(name: str, select: exp.Select, database: Database) -> list[Origin]:
    """Each of its tables that has such a column."""
    found = []
    for source in sources_of(select):
        if (table := table_of(source, database)) and (column := table.column(name)):
            view = next((v for v in database.views if v.lower() == source.name.lower()), None)
            found.append(Origin(source.alias_or_name, view or table.name, table, column))
    return found


def origin_of(node: exp.Expr | None, database: Database) -> Origin | None:
    """None for anything but one table's column."""
    if not isinstance(node, exp.Column):
        return None
    for select in selects_around(node):
        holders = holders_of(node.name, select, database)
        if holders := [h for h in holders if node.table.lower() in ("", h.alias.lower())]:
            return holders[0] if len(holders) == 1 else None
    return None


def own_nodes(select: exp.Select, *kinds: type[exp.Expr]) -> list[exp.Expr]:
    """Those that are not in a subquery or a window."""
    nodes = select.find_all(*kinds)
    return [each for each in nodes if each.find_ancestor(exp.Select, exp.Window) is select]


def is_added(node: exp.Column) -> bool:
    """Whether a sum takes its whole value, as opposed to testing it or a part of it."""
    nearest = node.find_ancestor(exp.AggFunc, exp.Predicate, exp.Length, exp.Substring, exp.Select)
    is_tested = isinstance(node.parent, exp.Case) and node.arg_key == "this"
    return isinstance(nearest, exp.Sum | exp.Avg | exp.Median) and not is_tested


def equalities(tree: exp.Expr, database: Database) -> Iterator[tuple[exp.EQ, Origin, Origin]]:
    """The conditions that join two tables."""
    for each in tree.find_all(exp.EQ):
        left, right = origin_of(each.left, database), origin_of(each.right, database)
        if left and right and left.alias.lower() != right.alias.lower():
            yield each, left, right


def unused_values(tree: exp.Query, database: Database, request: str) -> list[tuple[str, str, str]]:
    """Values of its tables that the request names, where the query never tests their column.

    Each is an alias, a column and a literal. The match is only of words, so it rejects nothing.
    """
    tested = {
        each.name.lower()
        for test in tree.find_all(exp.Predicate, exp.Case)
        for each in test.find_all(exp.Column)
        if test.find(exp.Literal)
    }
    texts = " ".join(each.name.casefold() for each in tree.find_all(exp.Literal))
    return [
        (source.alias_or_name, column, literal(value))
        for name, column, value in named_values(database, request, whole=True)
        if column.lower() not in tested and value.casefold() not in texts
        for source in tree.find_all(exp.Table)
        if (table := table_of(source, database)) and table.name == name
    ]


def orders(tree: exp.Query) -> bool:
    return bool(tree.args.get("order"))


def forms_of(tree: exp.Query, width: int) -> list[str]:
    """ROUND(x, 2) is printed with both its decimals."""
    places = [
        each.args.get("decimals") if isinstance(each := column.unalias(), exp.Round) else None
        for column in tree.selects
    ]
    forms = [f".{n.name}f" if n and re.fullmatch(r"\d", n.name) else "" for n in places]
    return forms if len(forms) == width else [""] * width


def needs_of(tree: exp.Query, database: Database) -> Needs:
    names = {each.name.lower() for each in tree.find_all(exp.Identifier)}
    stars = [each for each in tree.find_all(exp.Star) if not isinstance(each.parent, exp.Count)]
    takes_all = stars or any(each.method == "NATURAL" for each in tree.find_all(exp.Join))
    found = {
        (o.name, o.column.name) for c in tree.find_all(exp.Column) if (o := origin_of(c, database))
    }
    unplaced = names - {name.lower() for _, name in found}
    unplaced |= {c.name.lower() for c in tree.find_all(exp.Column) if not origin_of(c, database)}
    unplaced |= {
        each.name.lower() for j in tree.find_all(exp.Join) for each in j.args.get("using", ())
    }
    columns = {}
    for source in tree.find_all(exp.Table):
        if table := table_of(source, database):
            name = next((v for v in database.views if v.lower() == source.name.lower()), table.name)
            columns[name] = frozenset(
                each.name
                for each in table.columns
                if takes_all or (name, each.name) in found or each.name.lower() in unplaced
            )
    keys = frozenset(
        (key.name, key.column.name)
        for _, *sides in equalities(tree, database)
        for key, other in (sides, sides[::-1])
        if key.column.is_unique and other.column.references == (key.name, key.column.name)
    )
    return Needs(columns, keys)


def with_columns(tree: exp.Query, places: tuple[int, ...]) -> exp.Query | None:
    """The query with only those of its columns, in that order."""
    if not isinstance(tree, exp.Select) or tree.is_star or tree.args.get("distinct"):
        return None
    tree = tree.copy()
    columns = tree.selects
    gone = {
        c.alias.lower(): c.unalias() for n, c in enumerate(columns) if n not in places and c.alias
    }
    for clause in filter(None, map(tree.args.get, ("group", "having", "order"))):
        for node in [*clause.find_all(exp.Column, exp.Literal)]:
            is_key = isinstance(node.parent, exp.Group | exp.Ordered)
            if is_key and node.is_int and 0 < int(node.name) <= len(columns):
                node.replace(columns[int(node.name) - 1].unalias().copy())
            elif isinstance(node, exp.Column) and not node.table and node.name.lower() in gone:
                node.replace(gone[node.name.lower()].copy())
    tree.set("expressions", [columns[n] for n in places])
    return tree
