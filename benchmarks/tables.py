"""Times a grouped sum on a large CSV file, in a saved script and in a whole run."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import psutil
import typer

from agent.core.context import Context
from agent.core.protocols import SandboxJob
from agent.core.settings import Settings
from agent.runtime.runner import Runner

QUERY = "SELECT region, SUM(amount) AS total FROM sales GROUP BY region ORDER BY region"
_REGIONS = ("North", "South", "East", "West", "Centre", "Islands")
# All that a run does apart from asking the model: it loads, profiles, and tries four queries.
_RUN = """
import sys
from pathlib import Path
from benchmarks.tables import work
work(Path(sys.argv[1]))
"""


def work(path: Path) -> None:
    from agent.core.events import discard
    from agent.data.folders import sources_of
    from agent.data.reading import Reading
    from agent.data.tables.database import Database
    from agent.data.tables.layout import plain_layout
    from agent.data.tables.script import write_script
    from agent.machines.shared.queries.query import needs_of
    from agent.machines.shared.queries.sampling import prompt_for, try_query

    context, began = Runner(Settings(timeout=3600)).context(Context), time.perf_counter()
    database = Database([sources_of([path], None, discard)], Reading(), set())
    prompt_for(context, database, "the total amount of each region", batch=1)
    loaded = time.perf_counter()
    queries = [try_query(QUERY.replace("total", name), database, context) for name in "abcd"]
    seconds = {"load": loaded - began, "query": (time.perf_counter() - loaded) / len(queries)}
    assert queries[0].tree and not any(each.fault for each in queries)
    layout = plain_layout(["region", "total"], len(_REGIONS), ["", ".2f"])
    script = write_script(database, "Sum.", QUERY, needs_of(queries[0].tree, database), layout)
    print(json.dumps(seconds | {"script": script}))


def _write(path: Path, megabytes: int) -> int:
    chance, rows = random.Random(0), 0
    with path.open("w") as file:
        size = file.write("order_id,day,region,customer,units,amount\n")
        while size < megabytes * 1e6:
            rows += 1
            day = f"2025-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
            customer, amount = chance.randrange(50_000), chance.randrange(500_000) / 100
            size += file.write(
                f"{rows},{day},{chance.choice(_REGIONS)},Customer {customer},"
                f"{chance.randint(1, 40)},{amount:.2f}\n"
            )
    return rows


def _whole_run(path: Path) -> tuple[dict[str, object], float, float]:
    """What it printed, its seconds, and the most megabytes that its processes held together."""
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as printed:
        process = psutil.Popen([sys.executable, "-c", _RUN, str(path)], stdout=printed)
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            except psutil.Error:  # one has just ended
                continue
            time.sleep(0.05)
        printed.seek(0)
        return json.load(printed), time.perf_counter() - began, peak / 1e6


def main(megabytes: Annotated[int, typer.Option(min=10, help="Of the larger file.")] = 100) -> None:
    if not shutil.which("sqlite3"):
        sys.exit("error: the baseline is the sqlite3 shell; install it")
    with tempfile.TemporaryDirectory() as folder:
        path, seconds = Path(folder, "sales.csv").resolve(), []
        for size in (megabytes // 10, megabytes):
            rows = _write(path, size)
            told, took, peak = _whole_run(path)
            seconds.append(took)
            print(
                f"{size} MB, {rows:,} rows: {took:.1f} s and {peak:.0f} MB; "
                f"loading {told['load']:.1f} s, each query {told['query']:.1f} s"
            )
        print(f"ten times the rows: {seconds[1] / seconds[0]:.1f}× the time (target: 12 at most)")
        began = time.perf_counter()
        shell = ["sqlite3", "-csv", ":memory:", f".import '{path}' sales", QUERY]
        theirs = subprocess.check_output(shell, text=True)
        baseline = time.perf_counter() - began
        sandbox = Runner(Settings(timeout=3600)).context(Context).sandbox
        sandbox.ensure_ready()
        began = time.perf_counter()
        files = {"script.py": str(told["script"])}
        ours = sandbox.run(SandboxJob(files, [str(path)], seconds=3600, readable=[path])).stdout
        took = time.perf_counter() - began
    totals = [f"{float(line.split(',')[1]):.2f}" for line in theirs.splitlines()]
    assert totals == [line.split(",")[1] for line in ours.splitlines()[1:]], "the totals differ"
    print(
        f"the saved script: {took:.1f} s, {took / baseline:.1f}× the sqlite3 shell's "
        f"{baseline:.1f} s (target: 3 at most)"
    )


if __name__ == "__main__":
    typer.run(main)
