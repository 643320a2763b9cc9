"""The time to list one page of waiting cases, as the store grows tenfold.

One case is really run to its question. The others are copies of its row, each followed by one
that has ended, since a listing reads nothing but those rows.
"""

import statistics
import time
from collections.abc import Callable

import peewee
import typer

from agent.core.events import discard
from agent.core.local_options import LocalOptions
from agent.core.settings import Settings
from agent.runtime.case_worker import CaseWorker
from agent.runtime.cases import ServedWorkflow
from agent.store import get_store
from agent.store.history import waiting_runs
from agent.store.tables import StoredRun
from benchmarks import busy_desk
from benchmarks.stores import each_store

TARGET = 2
PAGE = 50


def _fill(first: int, last: int) -> None:
    with get_store().transaction() as database:
        row = StoredRun.select().where(StoredRun.id == "desk:first").dicts().get(database)
        copies = (
            row | {"id": f"desk:{status}-{n}", "started": row["started"] + n, "status": status}
            for n in range(first, last)
            for status in ("waiting", "success")
        )
        for some in peewee.chunked(copies, 500):
            StoredRun.insert_many(some).execute(database)


def _pages(served: ServedWorkflow, waiting: int) -> dict[str, Callable[[], list]]:
    late = None
    for _ in range(waiting // PAGE - 1):
        late = served.page("waiting", late, PAGE)[1]
    return {
        "the route's first page": lambda: served.page("waiting", None, PAGE)[0],
        "the route's last page": lambda: served.page("waiting", late, PAGE)[0],
        "runs list --waiting": lambda: waiting_runs(PAGE),
    }


def _milliseconds(page: Callable[[], list], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        listed = page()
        times.append((time.perf_counter() - began) * 1000)
        if [each["status"] for each in listed] != ["waiting"] * PAGE:
            raise RuntimeError(f"the page is not {PAGE} waiting cases")
    return statistics.median(times)


def main(few: int = 1000, many: int = 10_000, rounds: int = 200) -> None:
    ratios = []
    for store in each_store():
        served = ServedWorkflow("desk", busy_desk.__file__, Settings(), LocalOptions())
        with CaseWorker([served], 1, discard).working():
            served.start("first", "Order 1042 is broken.")
            while served.is_under_way("first"):
                time.sleep(0.05)
        times = []
        for had, size in ((1, few), (few, many)):
            _fill(had, size)
            times.append(
                {n: _milliseconds(page, rounds) for n, page in _pages(served, size).items()}
            )
        for name, small in times[0].items():
            ratios.append((large := times[1][name]) / small)
            print(
                f"{store}, {name}: {small:.2f} ms of {few:,} and {large:.2f} ms of {many:,}, "
                f"{ratios[-1]:.2f} times",
                flush=True,
            )
    raise typer.Exit(max(ratios) > TARGET)


if __name__ == "__main__":
    typer.run(main)
