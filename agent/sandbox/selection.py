"""Finds a back end that works here, by trying it."""

import sys
import tempfile
from dataclasses import replace

from agent.core.budget import Budget
from agent.core.errors import NoSandboxError, UsageError
from agent.core.events import Emit, warning
from agent.core.limits import Limits
from agent.core.protocols import Execution, SandboxJob, SandboxResources
from agent.core.text import one_line

# Reaches for a file that is made for the purpose, so a back end that confines nothing is caught.
_TRIAL = """\
import sys
try:
    open(sys.argv[1]).close()
except OSError:
    print("confined")
"""
_working: set[str] = set()


def fault_of(name: str) -> str | None:
    """Why the back end is of no use here, or None if it works."""
    from agent.sandbox.backends import platform_backends
    from agent.sandbox.execute import execute

    if name in _working:
        return None
    if name not in platform_backends():
        return "not for this system"
    try:
        with tempfile.NamedTemporaryFile(prefix="agentsm-") as outside:
            job = SandboxJob({"script.py": _TRIAL}, [outside.name])
            trial = execute(job, platform_backends()[name], Limits())
    except Exception as error:  # each library has its own way to say "not on this kernel"
        return one_line(str(error), 120)
    if trial.stdout != "confined\n":
        return one_line(trial.stderr, 120) or "a trial script was not confined"
    _working.add(name)
    return None


def working_backend(preferred: str | None) -> str:
    from agent.sandbox.backends import platform_backends

    faults = []
    for name in [preferred] if preferred else platform_backends():
        if (fault := fault_of(name)) is None:
            return name
        faults.append(f"{name}: {fault}")
    raise NoSandboxError(
        f"no working sandbox ({'; '.join(faults)}); install bubblewrap and libseccomp, "
        "or pass --no-sandbox to run model-written code unconfined"
    )


class LocalSandbox:
    """The Sandbox that graphs are handed. It loads nothing until code must run."""

    def __init__(
        self, budget: Budget, emit: Emit, backend: str | None = None, *, unconfined: bool = False
    ) -> None:
        self._budget = budget
        self._emit = emit
        self._preferred = backend
        self._unconfined = unconfined
        self._name: str | None = None
        self.resources = SandboxResources()

    def ensure_ready(self) -> None:
        if self.resources.network and sys.platform == "darwin" and not self._unconfined:
            raise UsageError(
                "--allow-network is not supported by the sandbox on macOS; run this on Linux, "
                "or pass --no-sandbox to run model-written code unconfined"
            )
        if self._name is None and self._unconfined:
            self._name = "none"
            self._emit(warning("model-written code runs with no sandbox"))
        elif self._name is None:
            self._name = working_backend(self._preferred)

    def run(self, job: SandboxJob) -> Execution:
        from agent.sandbox.backends import platform_backends, unconfined
        from agent.sandbox.execute import execute

        self.ensure_ready()
        if job.view:
            from agent.sandbox.viewing import run_on_view

            name = None if self._unconfined else str(self._name)
            return run_on_view(job, name, not self._preferred, self.resources, self._budget)
        backend = unconfined if self._unconfined else platform_backends()[str(self._name)]
        self._budget.seconds_left()
        files = (file for path in job.readable for file in (path, *path.rglob("*")))
        size = sum(file.stat().st_size for file in files)
        limits = replace(Limits(), seconds=job.seconds).for_data(size)
        try:
            return execute(job, backend, limits, self.resources, self._budget.seconds_left)
        except OSError as error:
            raise NoSandboxError(
                f"cannot prepare the sandbox: {error.strerror}; "
                f"check the space in {tempfile.gettempdir()} and the size of the arguments"
            ) from error
