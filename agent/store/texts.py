"""Keeps a large input once, however many runs have it."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import peewee

from agent.core.errors import StoreError
from agent.store.tables import StoredText, StoredTextUse

LARGE = 10_000  # characters
_KEY = "stored_texts"  # in a request: the digest of each field that is kept apart


def put_apart(
    database: peewee.Database, run_id: str, request: dict[str, Any], names: Iterable[str]
) -> dict[str, Any]:
    digests = {}
    for name in (name for name in names if len(str(request.get(name) or "")) > LARGE):
        text = json.dumps(request[name])
        digests[name] = digest = hashlib.sha256(text.encode()).hexdigest()
        StoredText.insert(digest=digest, text=text).on_conflict_ignore().execute(database)
        StoredTextUse.insert(run=run_id, digest=digest).execute(database)
    return request | dict.fromkeys(digests) | ({_KEY: digests} if digests else {})


def has_some_apart(request: dict[str, Any]) -> bool:
    return _KEY in request


def put_back(database: peewee.Database, request: dict[str, Any]) -> dict[str, Any]:
    for name, digest in request.pop(_KEY, {}).items():
        if (row := StoredText.select().where(StoredText.digest == digest).first(database)) is None:
            raise StoreError("the run's input has been pruned; start it again")
        request[name] = json.loads(row.text)
    return request


def release(database: peewee.Database, run_ids: Any) -> None:
    """`run_ids` is a list or a query."""
    if StoredTextUse.delete().where(StoredTextUse.run.in_(run_ids)).execute(database):
        used = StoredTextUse.select(StoredTextUse.digest)
        StoredText.delete().where(StoredText.digest.not_in(used)).execute(database)
