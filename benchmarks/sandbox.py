"""What one sandboxed run costs, against a bare start of the same Python."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from agent.core.protocols import Job
from agent.sandbox.backends import platform_backends
from agent.sandbox.execute import execute
from agent.sandbox.interpreter import make_environment
from agent.sandbox.limits import Limits
from agent.sandbox.selection import fault_of
from benchmarks.startup import command, compare


def main():
    with tempfile.TemporaryDirectory() as folder:
        # An empty environment, so that no installed package's start-up hook pads the baseline.
        bare = command(make_environment(Path(folder)), "-c", "pass")
        job = Job({"script.py": "pass"})
        results = [
            compare(f"one run under {name}", partial(execute, job, backend, Limits()), bare, 3, 100)
            for name, backend in platform_backends().items()
            if fault_of(name) is None
        ]
    return 0 if results and results[0] else 1


if __name__ == "__main__":
    sys.exit(main())
