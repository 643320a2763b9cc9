"""Checks that each string, number and date of a JSON answer stands in the document."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from agent.checks.lists import list_faults
from agent.checks.placing import Leaf, Path, placed
from agent.checks.schema import MAX_FAULTS, FitsSchema, Schema, loads, name_of, of_field
from agent.core.checks import Check, Verdict
from agent.core.protocols import Sandbox
from agent.core.text import one_line, readable_json
from agent.data.documents.document import Document
from agent.data.documents.values import Place, Values

INFERRED = "x-inferred"
_SEARCHED_FOR_HINTS = 50_000  # characters
_ZONE = re.compile(r"(?<=:\d\d)(?:\.\d+)? ?(?:[-+]\d\d:?\d\d)?")


@dataclass(frozen=True)
class Grounded(Check):
    """`run` is for an answer that fits the schema."""

    fits: FitsSchema
    document: Document
    values: Values
    _last: dict[str, list[Leaf]] = field(default_factory=dict)

    def run(self, text: str, sandbox: Sandbox) -> Verdict:
        leaves = self.leaves_of(text)
        absent = [each for each in leaves if not each.place][:MAX_FAULTS]
        faults = [*map(self._absence, absent)] or list_faults(leaves, self.values)
        return Verdict.of("; ".join(faults[:MAX_FAULTS]) or None)

    def leaves_of(self, text: str) -> list[Leaf]:
        """Of a whole answer, which each step of its verification asks for."""
        if text not in self._last:
            self._last.clear()
            self._last[text] = self.leaves(loads(text))
        return self._last[text]

    def leaves(self, answer: Any, within: Place | None = None) -> list[Leaf]:
        """The values that must be found, each with its place."""
        leaves = []
        for path, value, parts in self.fields(answer):
            if value is None or isinstance(value, bool):
                continue
            places = self.places(path, value, parts)
            if within:
                first, last = (bisect_left(places, (at,)) for at in within[:2])
                places = places[first:last]
            leaves.append(Leaf(path, value, places))
        return placed(leaves, self.values)

    def places(self, path: Path, value: Any, parts: list[Schema]) -> list[Place]:
        places = self.values.find(value)
        if isinstance(value, str):
            is_no_date = is_a_date(path) and not self._may_be_a_date(value, places)
            return [] if is_no_date else places
        is_a_size = any(
            max(p.get("minimum", -1), p.get("exclusiveMinimum", -1)) >= 0 for p in parts
        )
        return places or (self.values.find(-value) if is_a_size else [])

    def fields(
        self, value: Any, schemas: list[Any] | None = None, path: Path = ()
    ) -> Iterator[tuple[Path, Any, list[Schema]]]:
        """Those that the document must state, nulls too, each with the schemas that it fits."""
        schemas = [self.fits.schema] if schemas is None else schemas
        parts = [part for each in schemas for part in self.fits.parts(each, value)]
        # An answer for one part of the document, or for some of the fields, may fit none.
        parts = parts or [part for each in schemas for part in self.fits.parts(each)]
        if any(part.get(INFERRED) or {"enum", "const"} & part.keys() for part in parts):
            return
        if isinstance(value, dict):
            for key, each in value.items():
                inner = of_field(parts, key)
                if not inner:  # the model chose this key, so it is a value too
                    yield (*path, key), key, []
                    inner = [part.get("additionalProperties") for part in parts]
                yield from self.fields(each, inner, (*path, key))
        elif isinstance(value, list):
            for place, each in enumerate(value):
                inner = [_item_schema(part, place) for part in parts]
                yield from self.fields(each, inner, (*path, place))
        else:
            yield path, value, parts

    def _may_be_a_date(self, text: str, places: list[Place]) -> bool:
        """Words such as "next Friday" may be one. A bare year is, where there is no fuller date."""
        if any(map(self.values.dates_at, places)):  # and no other number comes with it
            own = Values(_ZONE.sub("", text), self.values.locale)
            return all(own.dates_at(Place(each.start, each.end)) for each in own.numbers)
        is_a_year = not self.values.dates and re.search(r"\b(19|20)\d\d\b", text)
        return bool(is_a_year) or not re.search(r"\d", text)

    def _absence(self, leaf: Leaf) -> str:
        said = f"{name_of(leaf.path)}: {one_line(readable_json(leaf.value), 100)}"
        if not isinstance(leaf.value, str):
            other_sign = f", which has {-leaf.value}" if self.values.find(-leaf.value) else ""
            return f"{said} is not in the document{other_sign}"
        if self.values.find(leaf.value):
            return f"{said} is not a date"
        # A model that has mixed two lines repeats itself, unless it is shown them.
        cells = re.split(r"\n|  +| \| | \(", self.values.text[:_SEARCHED_FOR_HINTS])
        near = get_close_matches(leaf.value[:200], [*dict.fromkeys(cells)], 2, 0.7)
        hint = f", which has {' and '.join(map(readable_json, near))}" if near else ""
        return f"{said} is not in the document{hint}"


def is_a_date(path: Path) -> bool:
    """A field that is named `date`, `due_date` or `dueDate` holds one, in whatever spelling."""
    name = next((step for step in path[::-1] if isinstance(step, str)), "")
    return bool(re.search(r"(?i:(?<![a-z])date)$|[a-z]Date$", name))


def _item_schema(schema: dict[str, Any], place: int) -> Any:
    items = schema.get("items")
    fixed = schema.get("prefixItems", items if isinstance(items, list) else [])
    return fixed[place] if place < len(fixed) else items
