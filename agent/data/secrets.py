"""Finds the keys and passwords in a user's data. detect-secrets knows their names and forms."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from agent.core.context import C
from agent.core.masks import Masks
from agent.core.protocols import Execution, Sandbox, SandboxJob

if TYPE_CHECKING:
    from agent.data.tables.database import Database

SEARCHED = 200_000  # characters at the start of a sample; a prompt shows far fewer
_PRINTED = 8_000
_MAX_CELLS = 100_000  # of a column of secrets
_NO_SECRET = re.compile(r"(?i)true|false|null|none|\$\{.*|<.*>|[\[{|>].*|\*+")
_IN_A_URL = re.compile(r"://[^\s/:@]*:([^\s/]{1,200})@")
_KEY_BLOCK = re.compile(r"PRIVATE KEY(?: BLOCK)?-----((?:(?!-----).)*)", re.DOTALL)


@cache
def _name() -> str:
    from detect_secrets.plugins.keyword import DENYLIST

    names = "|".join([*DENYLIST, "access_?key", "token", "passphrase"]).replace("_?", "[-_. ]?")
    return rf"(?i:(?:{names})(?:[-_.]?(?:key|hash|value|prod|dev|test|\d+))*)"


@cache
def _named_value() -> re.Pattern[str]:
    """The library's own patterns miss a value that starts with a sign, and a line's second."""
    quoted = r""""((?:\\.|[^"\n])+)"|'([^'\n]+)'"""
    given = rf"""["'\]]{{0,2}}[ \t]*(?:=>|:=|[:=])[ \t]*(?:{quoted}|(?=([^\r\n]{{1,500}})))"""
    return re.compile(rf"{_name()}(?:{given}|>([^<\n]+)</)|(?i:bearer|basic) ([\w.~+/=-]{{20,}})")


@cache
def _providers_forms() -> list[re.Pattern[str]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    # An IP address is no secret. The other two match only a part of one, so we have our own.
    others = ("Public IP (ipv4)", "Private Key", "Basic Auth Credentials")
    detectors: dict[str, type] = get_mapping_from_secret_type_to_class()
    kinds = (kind for name, kind in detectors.items() if name not in others)
    return [pattern for kind in kinds for pattern in getattr(kind, "denylist", ())]


def secrets_in(text: str, is_code: bool = False) -> Iterator[str]:
    """In code, only a quoted value can be one."""
    for found in _named_value().finditer(text):
        value = str(found[found.lastindex or 0]).strip()
        if found.lastindex != 3:
            values = [value]
        else:  # with no quotes, it ends at a comment, at the next pair, or at the line's end
            whole = re.split(r"\s+#|[\s&;,]+[\w.-]+[=:]", value)[0]
            first_word = whole.split()[:1] if re.search(r"\d", whole) else []
            values = [] if is_code else [whole, *first_word]
        yield from (each for each in values if not _NO_SECRET.fullmatch(each))
    yield from _IN_A_URL.findall(text)
    for block in _KEY_BLOCK.findall(text):
        yield from re.findall(r"[A-Za-z0-9+/=]{8,}", block.replace("\\n", "\n"))
    short = re.sub(r"\S{1000}[\w.-]{0,500}", "\\g<0>\n", text)  # some are slow on a long word
    for found in (each for pattern in _providers_forms() for each in pattern.finditer(short)):
        part = max(found.groups(""), key=len, default="")
        yield part if len(part) >= 16 else found[0].strip(" \t\r\n=:\"'")
    if not is_code:
        yield from _in_columns(text)


def _is_a_secrets_name(title: str) -> bool:
    return len(title) < 60 and bool(re.search(rf"{_name()}$", title.strip()))


def _in_columns(text: str) -> Iterator[str]:
    lines = text.splitlines()
    for delimiter in ",;\t|":
        for top, line in enumerate(lines[:5]):  # a title may stand above the header
            titles = [cell.strip('"') for cell in line.split(delimiter)]
            places = [n for n, title in enumerate(titles) if _is_a_secrets_name(title)]
            with suppress(csv.Error):
                for row in csv.reader(lines[top + 1 :], delimiter=delimiter) if places else ():
                    yield from (row[n].strip() for n in places if len(row) == len(titles) > 1)


def secrets_in_tables(database: "Database") -> Iterator[str]:
    for table in database.tables:
        for column in table.own_columns:
            yield from secrets_in("\n".join(column.values)[:SEARCHED])
            for run in range(len(database.paths)) if _is_a_secrets_name(column.title) else ():
                cells = f"SELECT DISTINCT {column.name} FROM {table.name} LIMIT {_MAX_CELLS}"
                with database.connect(run) as db:
                    yield from (cell for (cell,) in db.execute(cells) if isinstance(cell, str))


class SearchingSandbox:
    """What a program prints may come from further down than was searched, and reach a prompt."""

    def __init__(self, sandbox: Sandbox, masks: Masks) -> None:
        self._sandbox, self._masks = sandbox, masks

    def ensure_ready(self) -> None:
        self._sandbox.ensure_ready()

    def run(self, job: SandboxJob) -> Execution:
        done = self._sandbox.run(job)
        written = [text[:_PRINTED] for text in done.changed_files.values() if text][:20]
        self._masks.add(secrets_in("\n".join([done.stdout[:_PRINTED], *written])))
        self._masks.add(secrets_in(done.stderr[-_PRINTED:], is_code=True))  # a traceback has code
        return done


def searching(context: C) -> C:
    """For a run on the user's data."""
    return replace(context, sandbox=SearchingSandbox(context.sandbox, context.masks))
