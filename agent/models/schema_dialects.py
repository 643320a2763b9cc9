"""The parts of JSON Schema that the providers' decoders take."""

from typing import Any

_STRICT_KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "anyOf", "enum"),
    *("const", "title", "description", "$defs", "$ref", "format", "pattern", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems"),
}
_STRICT_FORMATS = {
    *(None, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
}
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


def for_openai(schema: Any) -> Any:
    """The same schema without our own keywords, and with the type that strict mode wants of
    each list of choices."""
    if not isinstance(schema, dict):
        return schema
    plain = {key: value for key, value in schema.items() if not key.startswith("x-")}
    for key in {"properties", "$defs"} & plain.keys():
        plain[key] = {name: for_openai(each) for name, each in plain[key].items()}
    for key in {"items", "additionalProperties"} & plain.keys():
        plain[key] = for_openai(plain[key])
    if "anyOf" in plain:
        plain["anyOf"] = [for_openai(each) for each in plain["anyOf"]]
    types = list(dict.fromkeys(_TYPES.get(type(each)) for each in plain.get("enum", ())))
    if types and all(types):
        plain.setdefault("type", types if len(types) > 1 else types[0])
    return plain


def can_be_strict(schema: Any, is_root: bool = True) -> bool:
    if not isinstance(schema, dict) or not schema.keys() <= _STRICT_KEYWORDS:
        return False
    if schema.get("format") not in _STRICT_FORMATS:
        return False
    properties = schema.get("properties", {})
    if is_root or properties or "object" in schema.get("type", ()):
        is_closed = schema.get("additionalProperties") is False and "anyOf" not in schema
        if not is_closed or {*schema.get("required", ())} != properties.keys():
            return False
    inner = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    inner += [schema.get("items")] if "array" in schema.get("type", ()) else []
    is_typed = bool({"type", "anyOf", "$ref"} & schema.keys())
    return is_typed and all(can_be_strict(each, is_root=False) for each in inner)


def count_maps(value: Any) -> int:
    """Objects whose keys the model chooses, at any depth of a schema or of options around one."""
    if not isinstance(value, dict):
        return sum(map(count_maps, value)) if isinstance(value, list) else 0
    others = value.get("additionalProperties", "properties" not in value)
    kind = value.get("type")
    is_map = "object" in (kind if isinstance(kind, list) else [kind]) and others is not False
    return int(is_map) + count_maps(list(value.values()))
