"""A rule that takes records out of a page. `select --save` writes it, so its form is a format."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from agent.data.tables.standalone.writing import spreadsheet_safe

Record = dict[str, str | None]
MAX_FIELDS = 100
_Selector = Annotated[str, Field(max_length=2000)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SeenValues(_Part):
    """A field's values on the page that the rule was made from. It holds none of them."""

    kinds: dict[str, PositiveInt] = Field(min_length=1, max_length=20)
    shortest: NonNegativeInt
    longest: NonNegativeInt
    is_single: bool = False  # no record had two
    top: str = ""  # the hashes of the words atop its column, which may be an unmarked heading
    hashes: str = Field(default="", max_length=1000)


class SeenRecords(_Part):
    """The records of the page that the rule was made from."""

    count: PositiveInt = Field(le=1 << 32)
    item: _Selector | None = None  # what held one record each
    inside: list[_Selector] = Field(default=[], max_length=20)  # they matched the records too
    beside: list[_Selector] = Field(default=[], max_length=20)  # each item had these


class Captioned(_Part):
    """Keeps only those matches of a selector that have this caption."""

    columns: list[str] = Field(default=[], max_length=100, description='Headings, or "2 of 5".')
    label: str | None = None


class FieldRule(Captioned):
    path: _Selector = Field(default="", description="CSS that follows the record's own.")
    attribute: str | None = None
    own_text: bool = False  # without that of the elements inside it
    prefix: str = ""  # text before the value, which is cut off
    suffix: str = ""
    required: bool = False  # whether every record had it when the rule was made
    seen: SeenValues | None = None


class Rule(Captioned):
    format: Literal[1, 2] = 2  # 1 has no captions, and nothing under `seen`
    record: _Selector = Field(description="CSS for a record, or for its first row.")
    fields: dict[str, FieldRule] = Field(min_length=1, max_length=MAX_FIELDS)
    seen: SeenRecords | None = None


def written(records: Sequence[Record], form: str) -> str:
    if form == "jsonl":
        return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records)
    rows: list[Iterable[str | None]] = [*records[:1], *(each.values() for each in records)]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([spreadsheet_safe(cell or "") for cell in row] for row in rows)
    return text.getvalue()
