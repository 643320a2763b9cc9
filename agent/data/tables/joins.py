"""Finds the columns that refer to another table's key: as declared, or by names and values."""

import re
from collections.abc import Sequence

from agent.data.tables.columns import MAX_VALUES, Column
from agent.data.tables.table import Table


def find_joins(tables: Sequence[Table]) -> None:
    """Sets each column's `references`."""
    folded = {id(c): {value.casefold() for value in c.values} for t in tables for c in t.columns}

    def strength(column: Column, other: Table, key: Column) -> tuple[float, ...] | None:
        ours, theirs = folded[id(column)], folded[id(key)]
        if not (shared := len(ours & theirs)) and MAX_VALUES not in map(len, (ours, theirs)):
            return None
        share, is_named = shared / max(1, len(ours)), _names_match(column, other, key)
        # Small numbers are in every id column, so they show nothing without a name.
        is_shown = column.kind == key.kind == "text" and key.is_unique and share >= 0.5
        is_key = key.is_unique or (key is other.columns[0] and not column.is_unique)
        if column.kind == "date" or column.has_decimals or not ((is_named and is_key) or is_shown):
            return None
        return is_named, key.is_unique, key is other.columns[0], share

    for table in tables:
        others = [each for each in tables if not _are_alike(each, table)]
        for column in table.own_columns:
            column.references = _declared(table, column, tables)
            if not any(t.grid.references for t in tables if t.grid.source is table.grid.source):
                found = [
                    (rank, other.name, key.name)
                    for other in others
                    for key in other.own_columns
                    if (rank := strength(column, other, key))
                ]
                column.references = max(found)[1:] if found else None
    _keep_one_direction(tables)


def _are_alike(one: Table, other: Table) -> bool:
    return set(one.grid.titles) == set(other.grid.titles)


def _declared(table: Table, column: Column, tables: Sequence[Table]) -> tuple[str, str] | None:
    name, to = table.grid.references.get(column.title, ("", None))
    for other in tables:
        if other.grid.source is table.grid.source and other.grid.name.lower() == name.lower():
            title = (to or "".join(other.grid.primary_key)).lower()
            return next(
                ((other.name, c.name) for c in other.columns if c.title.lower() == title), None
            )
    return None


def _names_match(column: Column, other: Table, key: Column) -> bool:
    """As customer_id or customer matches customers.id, and sku matches products.sku."""
    ours, theirs, table = (re.sub("_", "", each.name.lower()) for each in (column, key, other))
    if ours == theirs:
        return ours not in ("id", "name")
    stem = ours.removesuffix(theirs)
    is_identifier = stem != ours or key is other.columns[0]
    return len(stem) > 2 and is_identifier and (stem[:-1] in table or theirs.startswith(stem))


def _keep_one_direction(tables: Sequence[Table]) -> None:
    """Where two unique columns refer to each other, the one nearer its table's start is the key."""
    places = {(t.name, c.name): (n, c) for t in tables for n, c in enumerate(t.columns)}
    for here, (place, column) in places.items():
        if column.references and column.references != here:
            other_place, other = places[column.references]
            if other.references == here and place <= other_place:
                column.references = None


def joined_columns(tables: Sequence[Table]) -> list[list[tuple[Table, Column]]]:
    """Each text column, in one group with those that it joins. A key comes first."""
    by_name = {(t.name, c.name): (t, c) for t in tables for c in t.columns if c.kind == "text"}
    groups: dict[tuple[str, str], list[tuple[Table, Column]]] = {}
    for name, pair in by_name.items():
        path = [name]
        while (to := by_name[path[-1]][1].references) and to in by_name and to not in path:
            path.append(to)
        group = groups.setdefault(path[-1], [])
        group.insert(0 if len(path) == 1 else len(group), pair)
    return list(groups.values())
