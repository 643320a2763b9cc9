"""What a sandboxed run and a test cost, and how memory grows with the data of `retry`."""

import gzip
import os
import subprocess
import sys
import tempfile
import venv
from functools import partial
from pathlib import Path

from agent.checks.tests import TEST_FILE, Tests
from agent.core.budget import Budget
from agent.core.events import discard
from agent.core.limits import Limits
from agent.core.protocols import SandboxJob
from agent.sandbox.backends import platform_backends
from agent.sandbox.execute import execute
from agent.sandbox.selection import LocalSandbox, fault_of
from benchmarks.startup import AGENTSM, command, compare, report
from tests.scripted import ScriptedServer, fenced

SCRIPT = "def double(n):\n    return 2 * n\n"
ASSERT = "from script import double\nassert double(2) == 4\n"
TEST = "from script import double\ndef test_double():\n    assert double(2) == 4\n"
MEGABYTE = (b"ERROR " + b"x" * 93 + b"\n") * 10_000
COUNT = "import sys\nprint(sum(line.startswith('ERROR') for line in sys.stdin))"


def _runs(folder: Path) -> bool:
    # An empty environment, so that no installed package's start-up hook pads the baseline.
    venv.create(folder / "bare", symlinks=True)
    bare = command(folder / "bare/bin/python", "-c", "pass")
    job = SandboxJob({"script.py": "pass"})
    results = [
        compare(f"one run under {name}", partial(execute, job, backend, Limits()), bare, 3, 50)
        for name, backend in platform_backends().items()
        if fault_of(name) is None
    ]
    return bool(results) and results[0]


def _tests(folder: Path) -> bool:
    (folder / "script.py").write_text(SCRIPT)
    (folder / TEST_FILE).write_text(TEST)
    options = ["-c", os.devnull, "--rootdir", folder, "-p", "no:cacheprovider"]
    plain = command(sys.executable, "-m", "pytest", *options, folder / TEST_FILE)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # our own plugins would pad the baseline
    sandbox = LocalSandbox(Budget(600), discard)
    results = [
        compare(name, partial(Tests({TEST_FILE: test}).run, SCRIPT, sandbox), plain, 1.5, 7)
        for name, test in (("a pytest file", TEST), ("a file of asserts", ASSERT))
    ]
    return all(results)


def _peak_memory(folder: Path, megabytes: int) -> int:
    """Of the largest process of a `retry` on a gzipped log."""
    log = folder / "log.gz"
    log.write_bytes(gzip.compress(MEGABYTE) * megabytes)
    with ScriptedServer() as server:
        server.set(program=fenced(COUNT))
        options = ["--base-url", server.url, "--model", "scripted", "--no-log", "-q"]
        arguments = [AGENTSM, "retry", "count", "--input", log, *options]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
            printed = process.stdout.read()
            usage = os.wait4(process.pid, 0)[2]
    if printed != b"%d\n" % (megabytes * 10_000):
        sys.exit(f"retry printed {printed!r} for {megabytes} MB")
    return usage.ru_maxrss


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        results = [_runs(folder), _tests(folder)]
        ratio = _peak_memory(folder, 1000) / _peak_memory(folder, 1)
        results.append(report("memory on 1 GB against 1 MB", f"{ratio:.2f}x", ratio <= 1.5))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
