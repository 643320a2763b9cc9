"""Finds the format that fits every example of one input."""

import csv
import re
from pathlib import PurePosixPath
from xml.etree import ElementTree

from agent.data.texts.formats import (
    NUMBER,
    AccessLog,
    Json,
    JsonLines,
    Lines,
    Log,
    PairLog,
    Table,
    Xml,
)

_LONGEST_DOCUMENT = 2_000_000  # characters of JSON or XML, which cannot be read in part
_LONGEST_HEAD = 20_000
_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")
_UNREADABLE = (ValueError, RecursionError, csv.Error, ElementTree.ParseError)


def detect(name: str, texts: list[str], words: set[str]) -> tuple[Lines, list[str]] | None:
    """The format, and as much of each text as is worth reading. None if it isn't text.

    `words` are those of the request, which may name a table's columns.
    """
    texts = [text.removeprefix("\ufeff") for text in texts]
    heads = [_head(text) for text in texts]
    if any(re.search("[\0\ud800-\udfff]", head) for head in heads):
        return None
    suffix = PurePosixPath(name).suffix.lower()
    start = "".join(heads).lstrip()[:1]
    if start in ("{", "[", "<"):
        document = Xml() if start == "<" else Json()
        if suffix not in (".jsonl", ".ndjson", ".html", ".htm"):
            if suffix in (".json", ".xml") and max(map(len, texts)) > _LONGEST_DOCUMENT:
                return None
            if max(map(len, texts)) <= _LONGEST_DOCUMENT and _reads(document, texts):
                return document, texts
        if start == "{" and _reads(JsonLines(), heads):
            return JsonLines(), heads
    return _table(suffix, heads, words) or _log(suffix, heads) or Lines(), heads


def _head(text: str) -> str:
    head = text[:_LONGEST_HEAD]
    return text if head == text else head[: head.rfind("\n") + 1] or head


def _reads(candidate: Lines, texts: list[str]) -> bool:
    try:
        for text in texts:
            candidate.parse(text)
    except _UNREADABLE:
        return False
    return True


def _table(suffix: str, texts: list[str], words: set[str]) -> Table | None:
    is_named = suffix in (".csv", ".tsv") or (not suffix and bool(words & {"csv", "tsv"}))
    if not is_named and suffix not in ("", ".txt", ".dat", ".tab"):
        return None
    for delimiter in "\t;,|":
        if not _reads(Table(delimiter), texts):
            return None
        tables = [rows for text in texts if (rows := Table(delimiter).cells(text))]
        if not tables or any(len(rows[0]) < 2 for rows in tables):
            continue
        is_even = all(len(row) == len(rows[0]) for rows in tables for row in rows)
        has_header = all(_may_be_header(rows[0]) for rows in tables)
        # Sentences have commas too, so a table that isn't named as one must show a header.
        if is_named or (is_even and has_header and _is_surely_header(tables, words)):
            return Table(delimiter, has_header)
    return Table() if is_named and suffix else None


def _may_be_header(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    return len(set(cells)) == len(cells) and not any(
        NUMBER.fullmatch(cell) or _TIME.match(cell) for cell in cells
    )


def _is_surely_header(tables: list[list[list[str]]], words: set[str]) -> bool:
    rows = tables[0]
    has_numbers = any(NUMBER.fullmatch(cell) for row in rows[1:] for cell in row)
    return has_numbers or any(cell.lower() in words for cell in rows[0] if len(cell) > 1)


def _log(suffix: str, texts: list[str]) -> Lines | None:
    lines = [line.strip() for text in texts for line in text.splitlines() if line.strip()]
    if not lines:
        return None
    if len(AccessLog().parse("\n".join(lines))) == len(lines):
        return AccessLog()
    if _reads(PairLog(), texts) and all(
        len(each) > 1 for each in PairLog().parse("\n".join(lines))
    ):
        return PairLog()
    is_log = suffix == ".log" or all(_TIME.search(line[:30]) for line in lines)
    for separator in ("\t", "|", ";") if is_log else ("\t", "|", ";", ",", None, ":"):
        counts = {len(line.split(separator)) for line in lines}
        if len(lines) > 3 and len(counts) == 1 and counts != {1}:
            return Log(separator)
    return Log() if is_log else None
