"""Corrects what the tables show to be a slip. Each mend says what it changed."""

import re
from collections.abc import Iterator

from sqlglot import exp

from agent.data.tables.columns import sql_name
from agent.data.tables.database import Database
from agent.data.tables.standalone.cells import first_number
from agent.machines.shared.queries.query import (
    COMPARING,
    RANKING,
    equalities,
    holders_of,
    is_added,
    origin_of,
    selects_around,
    sources_of,
    table_of,
    text_of,
)

_DATE_PARTS = {"YEAR": "%Y", "MONTH": "%m", "DAY": "%d"}
_CALCULATING = (exp.Sum, exp.Avg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Abs, exp.Median)


def mend(tree: exp.Query, database: Database) -> list[str]:
    """Changes `tree`."""
    mends = (
        _spelled_names,
        _aliases,
        _keys,
        _bare_values,
        _date_parts,
        _days,
        _twins,
        _division,
        _order,
    )
    return [*dict.fromkeys(said for each in mends for said in each(tree, database))]


def _spelled_names(tree: exp.Query, database: Database) -> Iterator[str]:
    """SQLite would take "Unit Price" for a string, since the column is Unit_Price."""
    by_letters = {_letters(name): name for name in database.names}
    aliases = (each.alias for each in tree.find_all(exp.Alias, exp.TableAlias))
    known = {name.lower() for name in (*database.names, *aliases)}
    for node in [*tree.find_all(exp.Column, exp.Table)]:
        if not isinstance(node.this, exp.Identifier) or node.name.lower() in known:
            continue
        is_compared = isinstance(node.parent, exp.Predicate) and node.arg_key != "this"
        if (name := by_letters.get(_letters(sql_name(node.name)))) and not (
            is_compared and node.this.quoted
        ):
            yield f"wrote {node.name} as {name}"
            if isinstance(node, exp.Table) and not node.alias:
                for column in tree.find_all(exp.Column):
                    if column.table.lower() == node.name.lower():
                        column.set("table", exp.to_identifier(name))
            node.set("this", exp.to_identifier(name))
        elif node.this.quoted and isinstance(node, exp.Column) and not node.table:
            if is_compared:
                node.replace(exp.Literal.string(node.name))
                yield "put a value in single quotes"
            else:  # so that SQLite reports it
                node.set("this", exp.to_identifier(sql_name(node.name)))
                yield "removed the quotes around a name"


def _letters(name: str) -> str:
    return name.lower().replace("_", "")


def _aliases(tree: exp.Query, database: Database) -> Iterator[str]:
    joined = {
        frozenset((each.alias, each.column.name) for each in sides)
        for _, *sides in equalities(tree, database)
    }
    for node in tree.find_all(exp.Column):
        if origin_of(node, database) or not (select := next(selects_around(node), None)):
            continue
        named = (s for around in selects_around(node) for s in sources_of(around))
        own = next((s for s in named if s.alias_or_name.lower() == node.table.lower()), None)
        if own and not table_of(own, database):
            continue  # a subquery's column
        holders = holders_of(node.name, select, database)
        is_one = len(holders) == 1 or frozenset((h.alias, h.column.name) for h in holders) in joined
        if not is_one or (not node.table and len(holders) == 1):
            continue
        other = (
            node.parent.args.get("expression" if node.arg_key == "this" else "this")
            if node.parent
            else None
        )
        if (facing := origin_of(other, database)) and facing == holders[0]:
            continue  # it would join a column to itself
        yield f"took {node.name} from {holders[0].name}"
        node.set("table", exp.to_identifier(holders[0].alias))


def _keys(tree: exp.Query, database: Database) -> Iterator[str]:
    """A join of a teacher's id with a course's is a slip, if just one key links the two tables."""
    keys = {c.references for table in database.tables for c in table.columns if c.references}
    for node, *sides in [*equalities(tree, database)]:
        meanings = {each.column.references or (each.name, each.column.name) for each in sides}
        links = [
            (exp.column(column.name, one.alias), exp.column(column.references[1], other.alias))
            for one, other in (sides, sides[::-1])
            for column in one.table.columns
            if column.references and column.references[0] == other.name
        ]
        if len(meanings) == 2 and meanings <= keys and len(links) == 1:
            joined = node.replace(exp.EQ(this=links[0][0], expression=links[0][1]))
            yield f"joined on {text_of(joined)}"


def _bare_values(tree: exp.Query, database: Database) -> Iterator[str]:
    """In `x = 'a' OR 'b'`, SQLite takes 'b' for false."""
    for node in reversed([*tree.find_all(exp.Or)]):
        before = node.left.right if isinstance(node.left, exp.Or) else node.left
        if isinstance(node.right, exp.Literal) and isinstance(before, exp.EQ | exp.Like):
            node.set("expression", type(before)(this=before.this.copy(), expression=node.right))
            yield "repeated the column after OR"


def _date_parts(tree: exp.Query, database: Database) -> Iterator[str]:
    for node in [*tree.find_all(exp.Year, exp.Month, exp.Day, exp.Extract)]:
        part, date = (node.name, node.expression) if node.expression else (node.key, node.this)
        if (form := _DATE_PARTS.get(part.upper())) and (column := date.find(exp.Column)):
            strftime = exp.Anonymous(
                this="strftime", expressions=[exp.Literal.string(form), column]
            )
            node.replace(exp.cast(strftime, "INTEGER"))
            yield f"wrote {part.upper()} with strftime"
    for call in tree.find_all(exp.Anonymous):
        if call.name.upper() == "DATE_FORMAT":
            call.set("this", "strftime")
            call.set("expressions", call.expressions[::-1])
            yield "wrote DATE_FORMAT with strftime"
    # strftime gives text, which is never equal to a number.
    for node in tree.find_all(exp.TimeToStr):
        if isinstance(node.parent, exp.Predicate):
            for number in [each for each in node.parent.iter_expressions() if each.is_int]:
                number.replace(exp.Literal.string(number.name.zfill(2)))
                yield "compared strftime with text"


def _days(tree: exp.Query, database: Database) -> Iterator[str]:
    """`<= '2025-03-31'` would leave out that day, if the column has times."""
    for node in [*tree.find_all(exp.EQ, exp.NEQ, exp.In, *COMPARING)]:
        origin = origin_of(node.this, database)
        if origin and origin.column.kind == "date" and any(":" in v for v in origin.column.values):
            values = [each.name for each in node.iter_expressions() if each.is_string]
            if values and all(re.fullmatch(r"\d{4}-\d\d-\d\d", each) for each in values):
                node.set("this", exp.Anonymous(this="date", expressions=[node.this]))
                yield f"compared {origin.column.name} by its day"


def _twins(tree: exp.Query, database: Database) -> Iterator[str]:
    """As text, 9 comes after 10, and `1,200 (est.)` adds up as 1."""
    for node in [*tree.find_all(exp.Column)]:
        if not (origin := origin_of(node, database)) or not origin.column.twin:
            continue
        whole = node.parent if isinstance(node.parent, exp.Cast) else node
        parent = whole.parent
        has_number = parent and any(each.is_number for each in parent.iter_expressions())
        is_ranked = isinstance(parent, RANKING)
        is_compared = has_number and isinstance(parent, exp.Predicate)
        is_calculated = isinstance(parent, _CALCULATING) or whole is not node or is_added(node)
        if is_ranked or is_compared or is_calculated:
            if isinstance(parent, COMPARING):
                for each in [each for each in parent.iter_expressions() if each.is_string]:
                    each.replace(_as_number(each))
            whole.replace(exp.column(origin.column.twin, node.table or None))
            yield f"used the number in each cell of {origin.column.name}"


def _as_number(literal: exp.Expr) -> exp.Expr:
    number = first_number()(literal.name)
    return exp.Literal.number(number) if number else literal


def _order(tree: exp.Query, database: Database) -> Iterator[str]:
    """Text ignores case here so that it matches, but sorts as it does in SQLite and Python."""
    order = tree.args.get("order")
    named = {each.alias.lower(): each.unalias() for each in tree.selects if each.alias}
    named |= {str(place): each.unalias() for place, each in enumerate(tree.selects, 1)}
    for key in order.expressions if order else ():
        is_bare = isinstance(key.this, exp.Column | exp.Literal) and not key.this.args.get("table")
        origin = origin_of(
            named.get(key.this.name.lower(), key.this) if is_bare else key.this, database
        )
        if origin and origin.column.kind == "text" and not origin.column.has_dates:
            key.set("this", exp.Collate(this=key.this, expression=exp.var("BINARY")))
            yield "sorted capitals before small letters"


def _division(tree: exp.Query, database: Database) -> Iterator[str]:
    """In SQLite 7 / 2 is 3, and next month's prices may all be whole."""
    for node in [*tree.find_all(exp.Div)]:
        above = node.parent.parent if isinstance(node.parent, exp.Paren) else node.parent
        rounds_down = isinstance(above, exp.Cast | exp.Floor) or (
            isinstance(above, exp.Mul) and above.right == node.right
        )
        if not rounds_down and not re.search(r"(?i)\d\.\d|\bREAL\b|AVG\(|julianday", text_of(node)):
            node.set("this", exp.Mul(this=node.this, expression=exp.Literal.number("1.0")))
            yield "kept the decimals of a division"
