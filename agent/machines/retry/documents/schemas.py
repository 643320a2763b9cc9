"""The short form of a schema, and the plainer schema that a model's decoding is held to."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from agent.checks.grounding import INFERRED
from agent.checks.schema import FitsSchema, Schema, of_field
from agent.core.errors import UsageError
from agent.core.structured_output import closed_object
from agent.core.text import one_line, readable_json
from agent.machines.shared.documents import parse_json

_TYPES: dict[str, Schema] = {
    **{name: {"type": "string"} for name in ("str", "string", "text")},
    **{name: {"type": "integer"} for name in ("int", "integer")},
    **{name: {"type": "number"} for name in ("float", "number")},
    **{name: {"type": "boolean"} for name in ("bool", "boolean")},
    "date": {"type": "string", "format": "date"},
}
_FIELD = re.compile(
    r"([^\s:!?\[\]]+)([!?]?)(?: +(?!inferred\b)(\w+)(\[\])?([!?]?))?(?: +(inferred|unsigned))?"
)
_EXAMPLE = "'order int, customer, mood: happy|angry'"


def check_of_schema(
    given: str | Mapping[str, Any], validate: Callable[[str], object] | None = None
) -> FitsSchema:
    """`given` is a JSON Schema, its text, or the short form."""
    if isinstance(given, str):
        is_json = given.lstrip().startswith("{")
        given = parse_json(given, "the schema") if is_json else _from_short_form(given.strip())
    return FitsSchema(dict(given), validate)


def _from_short_form(text: str) -> Schema:
    if text.startswith("[") and text.endswith("]"):
        return {"type": "array", "items": _from_short_form(text[1:-1].strip())}
    fields: Schema = {}
    for part in filter(None, map(str.strip, text.split("\n" if "\n" in text else ","))):
        head, _, about = map(str.strip, part.removesuffix(",").partition(":"))
        found = _FIELD.fullmatch(head)
        if not found or (found[3] or "str") not in _TYPES:
            raise UsageError(
                f"the schema's field {one_line(part, 60)!r} is unclear; write a one-word name, "
                f"then int, float, bool, date or str, as in {_EXAMPLE}"
            )
        if found[1] in fields:
            raise UsageError(f"the schema has the field {found[1]!r} twice; keep one")
        field = dict(_TYPES[found[3] or "str"])
        if "|" in about and field["type"] == "string":
            field["enum"] = list(dict.fromkeys(filter(None, map(str.strip, about.split("|")))))
        elif about:
            field["description"] = about
        if found[6] == "unsigned":
            field["minimum"] = 0
        if found[4]:
            field = {"type": "array", "items": field}
        elif "!" not in (found[2], found[5]):
            field = {"anyOf": [field, {"type": "null"}]}
        fields[found[1]] = field | ({INFERRED: True} if found[6] == "inferred" else {})
    if not fields:
        raise UsageError(f"the schema is empty; name its fields, as in {_EXAMPLE}")
    return closed_object(fields)


def for_decoding(
    fits: FitsSchema, schemas: list[Any], above: frozenset[int] = frozenset()
) -> Schema:
    """Only what every server's decoder knows. Any field may be null, or it would be made up."""
    parts = [part for each in schemas for part in fits.parts(each)]
    if not above.isdisjoint(map(id, parts)):
        return {}  # a schema that holds itself is written out once
    inside = above.union(map(id, parts))
    # A part with choices is written as those. Another branch may still take any value of a type.
    kinds = [part["type"] for part in parts if "type" in part and not _choices(fits.parts(part))]
    types = [each for kind in kinds for each in ([kind] if isinstance(kind, str) else kind)]
    types += ["object" for part in parts if "properties" in part]
    types += ["array" for part in parts if "items" in part]
    choices = _choices(parts)
    options: list[Schema] = []
    for kind in dict.fromkeys(types):
        if kind == "object":
            names = dict.fromkeys(name for part in parts for name in part.get("properties", ()))
            inner = {name: of_field(parts, name) for name in names}
            fields = {name: for_decoding(fits, each, inside) for name, each in inner.items()}
            option = closed_object(fields) if fields else {"type": kind}
            others = [part.get("additionalProperties") for part in parts]
            if fields and any(isinstance(each, dict) for each in others):
                option["additionalProperties"] = for_decoding(fits, others, inside)
            options.append(option)
        elif kind == "array":
            items = for_decoding(fits, [part.get("items") for part in parts], inside)
            filled = [each for each in items.get("anyOf", ()) if each != {"type": "null"}]
            options.append({"type": kind, "items": {"anyOf": filled} if filled else {}})
        elif kind != "null":
            formats = [p["format"] for p in parts if p.get("format") == "date" and kind == "string"]
            options.append({"type": kind} | ({"format": "date"} if formats else {}))
    options += [{"enum": choices}] if choices else []
    about = {key: p[key] for p in parts[::-1] for key in ("description", INFERRED) if key in p}
    if not above:
        return {"anyOf": options} if len(options) > 1 else options[0] if options else {}
    return ({"anyOf": [*options, {"type": "null"}]} if options else {}) | about


def _choices(parts: Iterable[Schema]) -> list[Any]:
    listed = (each for part in parts for each in part.get("enum", [part.get("const")]))
    return [each for each in listed if each is not None]


def without_absent_fields(fits: FitsSchema, schemas: list[Any], value: Any) -> Any:
    """An optional field that cannot be null is left out instead, as is an item with only nulls."""
    parts = [part for each in schemas for part in fits.parts(each)]
    if isinstance(value, list):
        items = [part.get("items") for part in parts]
        return [without_absent_fields(fits, items, each) for each in value if not _is_blank(each)]
    if not isinstance(value, dict):
        return value
    required = {name for part in parts for name in part.get("required", ())}
    return {
        name: without_absent_fields(fits, inner, each)
        for name, each in value.items()
        for inner in [of_field(parts, name)]
        if each is not None or name in required or any(fits.allows(s, None) for s in inner)
    }


def _is_blank(item: Any) -> bool:
    return isinstance(item, dict) and bool(item) and all(each is None for each in item.values())


def outline(schema: Schema) -> Any:
    """A decoding schema as the answer's own shape, which a small model reads more easily."""
    options = [each for each in schema.get("anyOf", [schema]) if each != {"type": "null"}]
    shapes = list(map(_shape, options))
    if len(shapes) == 1 and not isinstance(shapes[0], str):
        return shapes[0]
    kind = " or ".join(each if isinstance(each, str) else readable_json(each) for each in shapes)
    notes = schema.get("description"), "work it out" if schema.get(INFERRED) else None
    return ", ".join(filter(None, (kind, *notes)))


def _shape(option: Schema) -> Any:
    if "properties" in option:
        others = option["additionalProperties"]
        fields = option["properties"] | ({} if others is False else {"<any other key>": others})
        return {name: outline(each) for name, each in fields.items()}
    if "items" in option:
        return [outline(option["items"])]
    if "enum" in option:
        return f"one of {' | '.join(map(str, option['enum']))}"
    kinds = {"string": "text", "integer": "whole number", "boolean": "true or false"}
    kind = option.get("type", "any value")
    return "date as YYYY-MM-DD" if "format" in option else kinds.get(kind, kind)
