"""Runs queries inside the sandbox, where it stands beside a copy of writing.py.

Its stdin is JSON with the database's path, the queries, and their limits. It prints a line of JSON
for each query.
"""

import hashlib
import json
import sqlite3
import sys
import time
from pathlib import Path
from typing import Any

from writing import Median, ignore_case_in_any_language, written  # type: ignore[import-not-found]

_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}


def run(path: str, query: str, seconds: float, most: int | None) -> dict[str, Any]:
    db = sqlite3.connect(f"{Path(path).as_uri()}?immutable=1", uri=True)
    db.create_aggregate("median", 1, Median)
    if any(letter.lower() != letter.upper() for letter in query if not letter.isascii()):
        ignore_case_in_any_language(db)
    db.execute("SELECT * FROM json_each('[]')")  # its first use writes to the schema
    deadline = time.monotonic() + seconds
    db.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
    db.set_authorizer(lambda action, *_: 0 if action in _READING else sqlite3.SQLITE_DENY)
    rows, count, digest, ordered = [], 0, 0, hashlib.sha256()
    try:
        for count, row in enumerate(cursor := db.execute(query), 1):
            cells = [each.hex() if isinstance(each, bytes) else each for each in row]
            key = ascii(sorted(map(written, cells))).encode()
            ordered.update(key)
            digest += int.from_bytes(hashlib.sha256(key).digest()[:16])
            if most is None or count <= most:
                rows.append(cells)
    except (sqlite3.Error, ValueError) as error:
        is_late = time.monotonic() > deadline
        return {"error": f"it took over {seconds:.0f} s" if is_late else str(error)}
    finally:
        db.close()
    columns = [each[0] for each in cursor.description or ()]
    digests = {"digest": f"{digest:x}", "ordered_digest": ordered.hexdigest()}
    return {"columns": columns, "rows": rows, "count": count, **digests}


if __name__ == "__main__":
    job = json.load(sys.stdin)
    for each in job["queries"]:
        print(json.dumps(run(job["path"], each, job["seconds"], job["most"])), flush=True)
