"""A rule that takes records out of a page. `select --save` writes it, so its form is a format."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from agent.core.errors import UsageError
from agent.data.tables.standalone.writing import spreadsheet_safe
from agent.machines.select.page import Node, Page, ids, lineage

Record = dict[str, str | None]
MAX_FIELDS = 100
_MAX_ROWS = 50  # that one record spans


class FieldRule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str = Field(default="", max_length=2000, description="CSS that follows the record's own.")
    attribute: str | None = None
    own_text: bool = False  # without that of the elements inside it
    prefix: str = ""  # text before the value, which is cut off
    suffix: str = ""
    required: bool = False  # whether every record had it when the rule was made


class Rule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    record: str = Field(max_length=2000, description="CSS for a record, or for its first row.")
    fields: dict[str, FieldRule] = Field(min_length=1, max_length=MAX_FIELDS)


def records_of(page: Page, rule: Rule) -> list[Record]:
    """One that has none of the fields is left out: it is a heading or a gap."""
    columns = {name: values_of(page, rule.record, each) for name, each in rule.fields.items()}
    records = (
        {name: next(iter(values.get(start.mem_id, ())), None) for name, values in columns.items()}
        for start in _match(page, rule.record)
    )
    return [record for record in records if any(record.values())]


def values_of(page: Page, record: str, field: FieldRule) -> dict[int, list[str]]:
    """By the first element of each record that has any."""
    starts, selector = ids(_match(page, record)), f":is({record}){field.path}"
    in_a_later_row = field.path.lstrip().startswith(("+", "~"))
    nodes = _match(page, selector)
    if field.attribute:
        texts = [each.attributes.get(field.attribute) or "" for each in nodes]
    else:
        texts = [each.text(deep=False) if field.own_text else page.text(each) for each in nodes]
    values: dict[int, list[str]] = {}
    for node, text in zip(nodes, (" ".join(each.split()) for each in texts), strict=True):
        # The record itself matches a path that is empty, and never one that leads into it.
        line = lineage(node)[1:] if field.path and not in_a_later_row else lineage(node)
        around = _rows_before(line, starts) if in_a_later_row else (each.mem_id for each in line)
        owner = next((each for each in around if each in starts), None)
        fits = text.startswith(field.prefix) and text.endswith(field.suffix)
        value = text.removeprefix(field.prefix).removesuffix(field.suffix).strip()
        if owner is not None and fits and value:
            values.setdefault(owner, []).append(value)
    return values


def _rows_before(line: list[Node], starts: set[int]) -> Iterator[int]:
    for node in line:
        if node.mem_id in starts:
            return  # it is in the next record, since this one lacks a row
        row, count = node.prev, 0
        while row is not None and (count := count + row.is_element_node) < _MAX_ROWS:
            yield row.mem_id
            row = row.prev


def _match(page: Page, selector: str) -> list[Node]:
    try:
        return page.match_given(selector)
    except ValueError as error:
        raise UsageError(f"the rule has a wrong selector: {error} Or save it again") from None


def fault_in(records: list[Record], rule: Rule) -> str | None:
    """Why the page is not one that the rule was made for."""
    if not records:
        return "the rule finds no record"
    required = (name for name, each in rule.fields.items() if each.required)
    gone = [name for name in required if not any(record[name] for record in records)]
    return f"no record has {' or '.join(gone)}, which every record had" if gone else None


def written(records: Sequence[Record], form: str) -> str:
    if form == "jsonl":
        return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records)
    rows: list[Iterable[str | None]] = [*records[:1], *(each.values() for each in records)]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([spreadsheet_safe(cell or "") for cell in row] for row in rows)
    return text.getvalue()
