"""Lays results out as rows: one for each document, or for each item of its list."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agent.checks.schema import FitsSchema, field_of, name_of, of_field, value_at
from agent.core.text import readable_json

Result = dict[str, Any]
Field = tuple[str, ...]  # the names that lead to a value

_OURS = ("file", "mail", "page", "status", "evidence", "problem")


class Row(NamedTuple):
    cells: list[Any]
    needs_a_look: bool
    sources: list[list[Any]]  # of its values, each as SOURCE_TITLES has it


class Table(NamedTuple):
    titles: list[str]  # the last is `problem`
    rows: list[Row]


SOURCE_TITLES = ["field", "value", "page", "line", "text of the line"]


@dataclass
class _Shape:
    fields: dict[Field, None] = field(default_factory=dict)
    items: Field | None = None  # the list whose items get a row each


def table_of(results: list[Result], schema: FitsSchema | None) -> Table:
    """Those that were not accepted come first, and show none of their values."""
    shape = _shape_of(schema) if schema else _Shape({("result",): None})
    ordered = sorted(results, key=lambda each: each["status"] == "success")
    records = [(each, *record) for each in ordered for record in _records(each, shape, schema)]
    fields = [*shape.fields]
    fields += {n: None for _, values, _ in records for n in values if n not in shape.fields}
    front = ["file", *(["mail"] if any("mail" in each for each in results) else [])]
    titles = _titles(fields)
    named = dict(zip(fields, titles, strict=True))
    rows = []
    for result, values, spans in records:
        pages = dict.fromkeys(str(each["page"]) for each in spans if each.get("page"))
        cells = [*map(result.get, front), *(["; ".join(pages)] if schema else []), result["status"]]
        cells += [values.get(name) for name in fields]
        cells += [result.get("evidence"), result.get("error")]
        sources = [_source(each, named, result.get("data")) for each in spans]
        rows.append(Row(cells, result["status"] != "success", sources))
    front += ["page", "status"] if schema else ["status"]
    return Table([*front, *titles, "evidence", "problem"], rows)


def _shape_of(fits: FitsSchema) -> _Shape:
    def leaves(schemas: list[Any], at: Field, above: set[int]) -> Iterator[tuple[Field, list[Any]]]:
        """Each field that is no record, with the schemas of its items."""
        parts = [part for each in schemas for part in fits.parts(each)]
        names = dict.fromkeys(name for part in parts for name in part.get("properties", ()))
        if not names or not above.isdisjoint(map(id, parts)):
            yield at, [part["items"] for part in parts if "items" in part]
            return
        for name in names:
            yield from leaves(of_field(parts, name), (*at, name), above.union(map(id, parts)))

    top = dict(leaves([fits.schema], (), set()))
    inner = {
        at: [name for name, _ in leaves(items, at, set())] for at, items in top.items() if items
    }
    lists = [at for at, names in inner.items() if names != [at] or not at]
    items = lists[0] if len(lists) == 1 else None
    return _Shape(
        {name: None for at in top for name in (inner[at] if at == items else [at])}, items
    )


def _records(
    result: Result, shape: _Shape, schema: FitsSchema | None
) -> Iterator[tuple[dict[Field, Any], list[Any]]]:
    """The values of each of its rows, and where they were found."""
    if result["status"] != "success":
        yield {}, []
        return
    data, spans = (
        result.get("data") if schema else {"result": result["result"]},
        result.get("spans"),
    )
    items = None if shape.items is None else value_at(data, shape.items)
    if shape.items is None or not (items and isinstance(items, list)):
        yield dict(_flat(data, (), shape)), spans or []
        return
    depth = len(shape.items)
    by_item: dict[object, list[Any]] = defaultdict(list)
    for each in spans or ():
        is_inside = tuple(each["path"][:depth]) == shape.items and each["path"][depth:]
        by_item[each["path"][depth] if is_inside else None].append(each)
    shared = dict(_flat(data, (), shape))
    for number, item in enumerate(items):
        values = _flat(item, shape.items, _Shape(shape.fields))
        yield shared | dict(values), by_item[number] + by_item[None]


def _flat(value: Any, at: Field, shape: _Shape) -> Iterator[tuple[Field, Any]]:
    if value is None or (at == shape.items and isinstance(value, list)):
        return
    if isinstance(value, dict) and at not in shape.fields:
        for name, each in value.items():
            yield from _flat(each, (*at, name), shape)
    else:
        yield at, _cell(value)


def _cell(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(v, str) and ";" not in v for v in value):
        return "; ".join(value)
    return readable_json(value) if isinstance(value, list | dict | bool) else value


def _titles(fields: list[Field]) -> list[str]:
    """A spreadsheet takes `File` and `file` for the same title."""
    titles, taken = [], set(_OURS)
    for each in fields:
        title = ".".join(each) or "value"
        while title.casefold() in taken:
            title = f"data.{title}"
        titles.append(title)
        taken.add(title.casefold())
    return titles


def _source(span: dict[str, Any], titles: dict[Field, str], data: Any) -> list[Any]:
    path = span["path"]
    title = titles.get(field_of(path)) or name_of(path)
    quote = span.get("quote") or span.get("text")
    return [title, _cell(value_at(data, path)), span.get("page"), span.get("line"), quote]
