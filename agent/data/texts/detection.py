"""Finds the format that fits every example of one input."""

import csv
import re
from pathlib import PurePosixPath
from xml.etree import ElementTree

from agent.data.tables.grids import delimiter_of, is_headerless
from agent.data.texts.formats import (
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
TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")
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
    delimiter = delimiter_of(max(texts, key=len), suffix, words)
    if not delimiter or not _reads(Table(delimiter), texts):
        return None
    tables = [rows for text in texts if (rows := Table(delimiter).cells(text))]
    return Table(delimiter, not any(is_headerless(first, others) for first, *others in tables))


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
    is_log = suffix == ".log" or all(TIME.search(line[:30]) for line in lines)
    for separator in ("\t", "|", ";") if is_log else ("\t", "|", ";", ",", None, ":"):
        counts = {len(line.split(separator)) for line in lines}
        if len(lines) > 3 and len(counts) == 1 and counts != {1}:
            return Log(separator)
    return Log() if is_log else None
