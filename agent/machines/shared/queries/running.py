"""Runs a model's queries in the sandbox, on the run's one database."""

import inspect
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent.checks.running import failure
from agent.core.checks import SCRIPT
from agent.core.protocols import Sandbox, SandboxJob
from agent.data.tables.database import Database
from agent.data.tables.standalone import writing

FIRST_ROWS = 500  # of each result, until one is chosen
_SECONDS, _BYTES_PER_SECOND = 10, 2 << 20


@dataclass(frozen=True)
class Result:
    error: str | None = None
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    count: int = 0  # of all its rows
    digest: str = ""  # of the same, whatever their order and that of the columns
    ordered_digest: str = ""


def run_queries(
    sandbox: Sandbox,
    database: Database,
    queries: Sequence[str],
    example: int = 0,
    most: int | None = FIRST_ROWS,
) -> list[Result]:
    path = database.paths[example]
    seconds = seconds_for(database)
    files = {
        SCRIPT: Path(__file__).with_name("harness.py").read_text("utf-8"),
        "writing.py": inspect.getsource(writing),
    }
    asked = json.dumps({"path": str(path), "queries": queries, "seconds": seconds, "most": most})
    job = SandboxJob(files, stdin=asked, seconds=3 * seconds, readable=[path])
    execution = sandbox.run(job)
    results = [Result(**json.loads(line)) for line in execution.stdout.split("\n")[:-1]]
    return results + [Result(f"it {failure(execution)}")] * (len(queries) - len(results))


def seconds_for(database: Database) -> int:
    return _SECONDS + database.paths[0].stat().st_size // _BYTES_PER_SECOND
