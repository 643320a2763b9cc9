"""Checks that an answer is JSON that fits the user's JSON Schema. No reference is ever fetched."""

import json
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import islice
from typing import Any, ClassVar

import pydantic
import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from agent.checks.formats import FORMATS
from agent.core.checks import Check, Verdict
from agent.core.errors import UsageError
from agent.core.outcome import Evidence
from agent.core.protocols import Sandbox
from agent.core.text import one_line
from agent.core.validation import first_problem

Schema = dict[str, Any]
MAX_CHARACTERS = 200_000
MAX_PARTS = 5000  # with every reference written out, which can multiply a small schema
MAX_FAULTS = 5
_BRANCHES = ("allOf", "anyOf", "oneOf")


class FitsSchema(Check):
    evidence: ClassVar[Evidence] = "reviewed"  # the right shape says next to nothing of the values

    def __init__(self, schema: Schema, validate: Callable[[str], object] | None = None) -> None:
        """`validate` is a pydantic model's, whose own rules a JSON Schema cannot hold."""
        self._validate = validate
        kind = validators.validator_for(schema, Draft202012Validator)
        # With that key, jsonschema would go back to its own rules wherever it meets the top.
        self.schema = {key: value for key, value in schema.items() if key != "$schema"}
        self._root = DRAFT202012.create_resource(self.schema)
        try:
            if len(str(schema)) > MAX_CHARACTERS:
                raise UsageError(f"the schema has over {MAX_CHARACTERS:,} characters; shorten it")
            kind.check_schema(schema)
            self._refuse_what_is_unsafe(self.schema, (), [0])
            rules = {"pattern": _pattern, "multipleOf": _multiple_of}
            self._validator = validators.extend(kind, rules)(  # type: ignore[no-untyped-call]
                self.schema, registry=Registry(), format_checker=FORMATS
            )
            takes_anything = all(map(self._validator.is_valid, (None, {}, [], "", 0)))
        except SchemaError as error:
            place = error.json_path.removeprefix("$").lstrip(".") or "its top"
            raise UsageError(f"the schema is wrong at {place}: {one_line(error.message)}") from None
        except RecursionError:
            raise UsageError("the schema is too deep, or refers to itself; flatten it") from None
        if takes_anything and not any("properties" in each for each in self.parts(schema)):
            raise UsageError('the schema allows anything; give it a "type" and "properties"')

    def run(self, text: str, sandbox: Sandbox) -> Verdict:
        try:
            errors = list(islice(self._validator.iter_errors(loads(text)), MAX_FAULTS))
        except (ValueError, RecursionError):
            return Verdict.of(f"{one_line(text, 80)!r} is not JSON")
        found = (best_match([each]) for each in errors)
        faults = [f"{name_of(e.absolute_path)}: {one_line(e.message, 150)}" for e in found]
        if self._validate and not faults:
            try:
                self._validate(text)
            except pydantic.ValidationError as error:
                faults = [first_problem(error.errors())]
        return Verdict.of("; ".join(faults) or None)

    def allows(self, schema: Any, value: Any) -> bool:
        return bool(self._validator.evolve(schema=schema).is_valid(value))

    def parts(self, schema: Any, *value: Any) -> Iterator[Schema]:
        """The schema, and all that it refers or branches to. With a value, those that fit it."""
        if isinstance(schema, dict) and all(self.allows(schema, each) for each in value):
            yield schema
            inner = [each for key in _BRANCHES for each in schema.get(key, ())]
            for each in [*inner, self._resolved(schema)]:
                yield from self.parts(each, *value)

    def _resolved(self, schema: Schema) -> Any:
        if not isinstance(reference := schema.get("$ref"), str):
            return None
        try:
            return Registry().resolver_with_root(self._root).lookup(reference).contents
        except (Unresolvable, ValueError, TypeError):
            raise UsageError(
                f"the schema refers to {one_line(reference, 100)}, which is not in it, and nothing "
                "is fetched; copy that part into its $defs"
            ) from None

    def _refuse_what_is_unsafe(self, schema: Any, above: tuple[int, ...], count: list[int]) -> None:
        if not isinstance(schema, dict) or id(schema) in above:
            return
        count[0] += len(list(islice(self.parts(schema), MAX_PARTS + 1)))  # a circle overflows
        if count[0] > MAX_PARTS:
            raise UsageError(f"the schema has over {MAX_PARTS:,} parts; pass a smaller one")
        # jsonschema would run their patterns with no time limit, or look elsewhere for a part.
        if keys := {"patternProperties", "$dynamicRef", "$recursiveRef"} & schema.keys():
            raise UsageError(
                f"the schema uses {min(keys)}, which is not supported; name the fields"
            )
        if above and ("$schema" in schema or "$id" in schema):
            raise UsageError("the schema has $id or $schema below its top; remove them there")
        items = schema.get("items")
        inner = [*items] if isinstance(items, list) else [items]
        inner += DRAFT202012.subresources_of({k: v for k, v in schema.items() if k != "items"})
        for each in [*inner, self._resolved(schema)]:
            self._refuse_what_is_unsafe(each, (*above, id(schema)), count)


def _pattern(_: object, pattern: str, value: Any, __: object) -> Iterator[ValidationError]:
    """With a time limit, since a stranger's pattern could stall the server."""
    try:
        if isinstance(value, str) and not regex.search(pattern, value, timeout=1):
            yield ValidationError(f"{value!r} does not match {pattern!r}")
    except TimeoutError:
        raise UsageError(f"the schema's pattern {pattern!r} is too slow; simplify it") from None


def _multiple_of(_: object, step: float, value: Any, __: object) -> Iterator[ValidationError]:
    """In the decimals that were written: as floats, 19.99 is no multiple of 0.01."""
    if type(value) in (int, float) and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def of_field(parts: list[Schema], name: str) -> list[Any]:
    return [part["properties"][name] for part in parts if name in part.get("properties", ())]


def loads(text: str) -> Any:
    """Raises ValueError for NaN, Infinity and 1e999 too, which are no JSON."""
    value = json.loads(text)
    json.dumps(value, allow_nan=False)
    return value


def value_at(value: Any, path: Iterable[str | int], missing: Any = None) -> Any:
    for step in path:
        if isinstance(value, dict):
            value = value.get(step, missing)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return missing
    return value


def field_of(path: Iterable[str | int]) -> tuple[str, ...]:
    """Without its places in lists, so the same for every item."""
    return tuple(step for step in path if isinstance(step, str))


def name_of(path: Any) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return one_line("".join(steps).removeprefix("."), 100) or "the answer"
