"""Checks that each string, number and date of a JSON answer stands in the document."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from agent.checks.schema import MAX_FAULTS, FitsSchema, loads, name_of, of_field
from agent.checks.spellings import Document, Found
from agent.core.checks import Check, Verdict
from agent.core.protocols import Sandbox
from agent.core.text import one_line

INFERRED = "x-inferred"
Path = tuple[str | int, ...]


class Value(NamedTuple):
    path: Path
    value: Any
    found: Found | None


@dataclass(frozen=True)
class Grounded(Check):
    """For an answer that fits the schema."""

    fits: FitsSchema
    document: Document

    def run(self, text: str, sandbox: Sandbox) -> Verdict:
        absent = [each for each in self.values(text) if not each.found][:MAX_FAULTS]
        shown = (one_line(json.dumps(each.value, ensure_ascii=False), 100) for each in absent)
        faults = (
            f"{name_of(each.path)}: {value} is not in the document"
            for each, value in zip(absent, shown, strict=True)
        )
        return Verdict.of("; ".join(faults) or None)

    def values(self, answer: str) -> list[Value]:
        """Those that must be found, each with its place."""
        checked = self._checked(loads(answer), [self.fits.schema], ())
        return [Value(path, value, self.document.find(value)) for path, value in checked]

    def _checked(self, value: Any, schemas: list[Any], path: Path) -> Iterator[tuple[Path, Any]]:
        parts = [part for each in schemas for part in self.fits.parts(each, value)]
        if any(part.get(INFERRED) or {"enum", "const"} & part.keys() for part in parts):
            return
        if isinstance(value, dict):
            for key, each in value.items():
                inner = of_field(parts, key)
                if not inner:  # the model chose this key, so it is a value too
                    yield (*path, key), key
                    inner = [part.get("additionalProperties") for part in parts]
                yield from self._checked(each, inner, (*path, key))
        elif isinstance(value, list):
            for place, each in enumerate(value):
                inner = [_item_schema(part, place) for part in parts]
                yield from self._checked(each, inner, (*path, place))
        elif value is not None and not isinstance(value, bool):
            yield path, value


def _item_schema(schema: dict[str, Any], place: int) -> Any:
    items = schema.get("items")
    fixed = schema.get("prefixItems", items if isinstance(items, list) else [])
    return fixed[place] if place < len(fixed) else items
