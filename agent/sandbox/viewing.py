"""Runs a job on a view of the user's files, built in the best way that works here."""

# ruff: noqa: PTH102, PTH123

import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil

from agent.core.budget import Budget
from agent.core.errors import NoSandboxError, UsageError
from agent.core.limits import MIB, Limits
from agent.core.protocols import Execution, SandboxJob, SandboxResources
from agent.data.trees.scanning import parent_of, parents_of, walk
from agent.data.trees.view import TEMPORARY, FolderView
from agent.sandbox.backends import platform_backends, unconfined
from agent.sandbox.execute import execute

# Python can run it only if it is lent its data. It is confined if it cannot see the folder above.
_TRIAL = """\
import os, sys
try:
    os.listdir(bytes.fromhex(sys.argv[1]))
except OSError:
    print("confined")
"""
_OWNERS_NAMES = (Path("/etc/passwd"), Path("/etc/group"))  # for tar, and Path.owner
_trials: dict[str, bool] = {}


def run_on_view(
    job: SandboxJob, name: str | None, may_switch: bool, extra: SandboxResources, budget: Budget
) -> Execution:
    """`name` is a back end that works, or None for no sandbox."""
    view = job.view
    assert view
    supervised = None
    if name and view.can_hold_stand_ins():
        # Only under bubblewrap does a script see its files at their own paths.
        names = ["bubblewrap", name] if may_switch else [name]
        supervised = next((each for each in names if _can_supervise(each, view.folder)), None)
    # The user's own script on all their data, so the caps only keep the computer usable.
    limits = Limits(
        seconds=float("inf"),
        memory=max(Limits.memory, psutil.virtual_memory().total // 2),
        processes=256,
        file_size=1 << 60,
        folder_entries=0,
        output=128 * MIB,
    )

    def poll() -> None:
        budget.seconds_left()
        if not view.has_room():
            raise UsageError(f"the script filled the disk of {view.folder}; make room there")

    return _run(job, supervised or name, bool(supervised), limits, extra, poll)


def _run(
    job: SandboxJob,
    name: str | None,
    is_supervised: bool,
    limits: Limits,
    extra: SandboxResources | None = None,
    poll: Callable[[], object] = lambda: None,
) -> Execution:
    view = job.view
    assert view
    view.build(stand_ins=is_supervised, is_root=is_supervised and name == "bubblewrap")
    temporary = dict.fromkeys(("TMPDIR", "SQLITE_TMPDIR", "XDG_CACHE_HOME"), TEMPORARY)
    folders = temporary | {"HOME": job.env.get("HOME", TEMPORARY)}
    job = replace(
        job,
        entry=view.prefix + job.entry,
        args=[*map(view.place, job.args)],
        readable=(*job.readable, *_OWNERS_NAMES),
        env={**job.env, **{key: view.prefix + path for key, path in folders.items()}},
    )
    if isinstance(given := job.stdin, int) and stat.S_ISREG(os.fstat(given).st_mode):
        # With the descriptor of a file, a script could change its mode.
        job = replace(job, stdin=partial(_rest_of, given))
    backend = platform_backends()[name] if name else unconfined
    return execute(job, backend, limits, extra, poll, is_supervised)


def _rest_of(file: int) -> Iterator[bytes]:
    """Its offset stays, since it may be the list of a shell's `while read` loop."""
    offset = os.lseek(file, 0, os.SEEK_CUR)
    while data := os.pread(file, 1 << 16, offset):
        offset += len(data)
        yield data


def _can_supervise(name: str, beside: str) -> bool:
    if name not in _trials:
        _trials[name] = sys.platform == "linux" and _passes_the_trial(name, parent_of(beside))
    return _trials[name]


def _passes_the_trial(name: str, inside: str) -> bool:
    """It takes Linux 5.14, and the right to read the job's memory, which some containers deny."""
    with tempfile.TemporaryDirectory(dir=inside) as top:
        os.mkdir(folder := f"{top}/view")
        os.mkdir(unseen := f"{top}/unseen")
        with open(script := f"{top}/trial.py", "w") as file:
            file.write(_TRIAL)
        paths = [*reversed([*parents_of(script)]), script]
        view = FolderView(folder, dict(next(walk(path)) for path in paths), [script])
        job = SandboxJob({}, [os.fsencode(unseen).hex()], entry=script, view=view, cwd=top)
        try:
            return _run(job, name, True, Limits()).stdout == "confined\n"
        except (OSError, NoSandboxError):
            return False
