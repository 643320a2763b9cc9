"""The queries that are one edit from a given one. Only examples can tell which is right."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, product

from sqlglot import exp

from agent.data.tables.database import Database
from agent.machines.shared.queries.query import (
    origin_of,
    sources_of,
    table_of,
    text_of,
    unused_values,
)

_COMPARISONS = (exp.GT, exp.GTE, exp.LT, exp.LTE)
_TOTALS = (exp.Sum, exp.Avg, exp.Max, exp.Min, exp.Count)
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DATE_FORMS = ("%Y-%m", "%Y", "%m", "%Y-%m-%d")

# A node, what takes its place, and what that is called. None removes the node.
Edit = tuple[exp.Expr, exp.Expr | None, str]


def neighbours(tree: exp.Query, database: Database, request: str) -> dict[str, str]:
    """Each with the name of its edit."""
    found: dict[str, str] = {}
    places = {id(node): place for place, node in enumerate(tree.walk())}
    kinds: list[Callable[[exp.Query, Database], Iterator[Edit]]] = [
        *(_totals, _joins, _conditions, _order, _columns)
    ]
    edits = (edit for kind in kinds for edit in kind(tree, database))
    for node, new, name in chain(
        _filters(tree, database, request), _thresholds(tree, request), edits
    ):
        if node is tree and new:
            found.setdefault(text_of(new), name)
            continue
        # An expression is often repeated in GROUP BY and ORDER BY, and must change there too.
        repeats = [places[id(each)] for each in tree.walk() if each == node]
        for some in dict.fromkeys([(*repeats,), (places[id(node)],)]):
            nodes = [*(copy := tree.copy()).walk()]
            for place in some:
                nodes[place].replace(new and new.copy())
            found.setdefault(text_of(copy), name)
    found.pop(text_of(tree), None)
    return found


def _swap(node: exp.Expr, new: exp.Expr) -> Edit:
    return node, new, f"{text_of(node)} became {text_of(new)}"


def _filters(tree: exp.Query, database: Database, request: str) -> Iterator[Edit]:
    """A value of the request that the query lacks may belong in a condition."""
    if not isinstance(tree, exp.Select):
        return
    for alias, column, value in unused_values(tree, database, request):
        for sign in ("=", "<>"):
            condition = f"{alias}.{column} {sign} {value}"
            yield tree, tree.where(condition, dialect="sqlite"), f"added {condition}"
            for join in (each for each in tree.args.get("joins") or () if each.side):
                yield join, join.on(condition, dialect="sqlite"), f"added {condition} to the join"


def _thresholds(tree: exp.Query, request: str) -> Iterator[Edit]:
    """A number of the request that the query lacks may be a limit on its groups."""
    if not isinstance(tree, exp.Select) or not tree.args.get("group"):
        return
    words = re.findall(r"\d+(?:\.\d+)?|[a-z]+(?![a-z]| decimal)", request.lower())
    stated = [str(_NUMBERS.index(w) + 1) if w in _NUMBERS else w for w in words]
    used = {each.name for each in tree.find_all(exp.Literal)}
    numbers = [each for each in dict.fromkeys(stated) if each[0].isdigit() and each not in used]
    totals = [text_of(each.unalias()) for each in tree.selects if each.find(exp.AggFunc)]
    for number, total, sign in product(numbers[:2], totals[:2], (">=", ">", "<", "<=")):
        limit = f"{total} {sign} {number}"
        yield tree, tree.having(limit, dialect="sqlite"), f"added HAVING {limit}"


def _totals(tree: exp.Query, database: Database) -> Iterator[Edit]:
    for total in tree.find_all(*_TOTALS):
        yield _swap(total, exp.func("COALESCE", total.copy(), exp.Literal.number(0)))
        if not isinstance(total.this, exp.Star | exp.Distinct):
            for kind in (each for each in _TOTALS if not isinstance(total, each)):
                yield _swap(total, kind(this=total.this.copy()))
            yield _swap(total, exp.Count(this=exp.Distinct(expressions=[total.this.copy()])))
        if isinstance(total, exp.Count):
            yield _swap(total, exp.Count(this=exp.Star()))
        # The whole product is added up, and not one of its factors.
        if isinstance(product := total.parent, exp.Mul) and isinstance(total, exp.Sum):
            other = product.right if total is product.left else product.left
            yield _swap(
                product, exp.Sum(this=exp.Mul(this=total.this.copy(), expression=other.copy()))
            )
    for select in (each for each in tree.find_all(exp.Select) if each.args.get("group")):
        for value in (each.unalias() for each in select.selects if not each.find(exp.AggFunc)):
            for kind in (exp.Sum, exp.Max, exp.Min):
                yield _swap(value, kind(this=value.copy()))
    if isinstance(tree, exp.Select) and not tree.args.get("group") and len(tree.selects) > 1:
        keys = [each.unalias().copy() for each in tree.selects if not each.find(exp.AggFunc)]
        if keys and len(keys) < len(tree.selects):
            yield tree, tree.group_by(*keys), "added GROUP BY"
    if isinstance(tree, exp.Select):
        yield tree, tree.distinct(distinct=not tree.args.get("distinct")), "changed DISTINCT"


def _joins(tree: exp.Query, database: Database) -> Iterator[Edit]:
    for join in tree.find_all(exp.Join):
        other = join.copy()
        other.set("kind", None)
        other.set("side", None if join.side else "LEFT")
        yield join, other, f"made the join of {join.this.name} {'inner' if join.side else 'left'}"
        yield join, None, f"dropped the join of {join.this.name}"
    if not isinstance(tree, exp.Select) or len(tree.args.get("joins") or ()) != 1:
        return
    # To keep rows with no match takes a left join, a zero, and the filter moved into ON.
    for is_swapped in (False, True):
        kept = tree.copy()
        first, join = kept.args["from_"], kept.args["joins"][0]
        if is_swapped:
            tables = first.this, join.this
            first.set("this", tables[1])
            join.set("this", tables[0])
        join.set("kind", None)
        join.set("side", "LEFT")
        if (where := kept.args.get("where")) and join.args.get("on"):
            join.on(where.pop().this, copy=False)
        for total in [
            each for each in kept.find_all(exp.Sum) if not each.find_ancestor(exp.Coalesce)
        ]:
            total.replace(exp.func("COALESCE", total.copy(), exp.Literal.number(0)))
        yield tree, kept, f"kept the rows of {first.this.name} that have no match"


def _conditions(tree: exp.Query, database: Database) -> Iterator[Edit]:
    for node in tree.find_all(*_COMPARISONS):
        for kind in (each for each in _COMPARISONS if not isinstance(node, each)):
            yield _swap(node, kind(this=node.left.copy(), expression=node.right.copy()))
    for both in tree.find_all(exp.And):
        yield both, both.left.copy(), f"dropped {text_of(both.right)}"
        yield both, both.right.copy(), f"dropped {text_of(both.left)}"
    for clause in tree.find_all(exp.Where, exp.Having, exp.Limit):
        yield clause, None, f"dropped {text_of(clause).strip()}"
    for column in tree.find_all(exp.Column):
        if (origin := origin_of(column, database)) and origin.column.kind == "date":
            whole = column.find_ancestor(exp.Cast) or column.find_ancestor(exp.TimeToStr) or column
            for form in _DATE_FORMS:
                yield _swap(
                    whole, exp.TimeToStr(this=column.copy(), format=exp.Literal.string(form))
                )


def _order(tree: exp.Query, database: Database) -> Iterator[Edit]:
    for collation in tree.find_all(exp.Collate):
        yield _swap(collation.expression, exp.var("NOCASE"))
    for node in tree.find_all(exp.Ordered):
        is_down = not node.args.get("desc")
        yield _swap(node, exp.Ordered(this=node.this.copy(), desc=is_down, nulls_first=not is_down))
    for column in tree.selects if isinstance(tree, exp.Select) and not tree.is_star else ():
        name = column.alias or text_of(column)
        for key in (name, f"{name} DESC"):
            if tree.args.get("order"):
                yield tree, tree.order_by(key, dialect="sqlite"), f"ordered ties by {key}"
            yield tree, tree.order_by(key, append=False, dialect="sqlite"), f"ordered by {key}"


def _columns(tree: exp.Query, database: Database) -> Iterator[Edit]:
    for node in tree.find_all(exp.Column):
        origin, select = origin_of(node, database), node.find_ancestor(exp.Select)
        if not (origin and select) or node.find_ancestor(exp.Join):
            continue
        for source in sources_of(select):
            for column in table.columns if (table := table_of(source, database)) else ():
                is_its_name = (
                    origin.column.references and origin.column.references[0] == source.name
                )
                if column.kind == origin.column.kind or is_its_name:
                    yield _swap(node, exp.column(column.name, source.alias_or_name))
