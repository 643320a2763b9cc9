"""Runs the script on a private view, and says where that view may have misled it."""

# ruff: noqa: PTH102, PTH110, PTH111

import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from agent.checks.running import failure
from agent.core.context import Context
from agent.core.events import warning
from agent.core.paths import cache_folder
from agent.core.protocols import Execution, SandboxJob
from agent.data.changes.records import data_folder, one_at_a_time
from agent.data.changes.steps import Step
from agent.data.trees.copying import remove_tree
from agent.data.trees.scanning import Tree, is_within, parent_of, quoted, short
from agent.data.trees.view import FolderView
from agent.machines.apply import planning
from agent.machines.apply.describing import plan_of
from agent.machines.apply.naming import Scope
from agent.machines.apply.options import ApplyOptions, Plan

_PASSED_ON = ("TZ", "LANG", "LC_ALL", "LC_COLLATE", "LC_NUMERIC", "LC_TIME")
_MOST_NAMED = 3


@contextmanager
def private_view(scope: Scope, tree: Tree) -> Iterator[FolderView]:
    """It is beside the store, since the system's temporary folder may be in memory."""
    views = data_folder() / "views"
    with ExitStack() as cleanup:
        with one_at_a_time():
            views.mkdir(0o700, exist_ok=True)
            for other in views.iterdir():  # those of processes that were killed
                with suppress(OSError), _locked(str(other)):
                    remove_tree(str(other))
            cleanup.enter_context(_locked(top := tempfile.mkdtemp(prefix="view-", dir=views)))
        try:
            os.mkdir(f"{top}/files")
            view = FolderView(f"{top}/files", tree, sorted(scope.named), scope.absolute)
            view.shows_ctimes = scope.reads_ctimes
            yield view
        finally:
            with suppress(OSError):
                remove_tree(top)


@contextmanager
def cleared_meanwhile(view: FolderView, steps: list[Step]) -> Iterator[None]:
    """Removing a large view takes as long as the renames, which need nothing from it."""
    if any(step.source and step.new and step.new.kind != "folder" for step in steps):
        yield
        return
    command = ["/bin/rm", "-rf", view.folder]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        yield


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def rehearse(
    scope: Scope, view: FolderView, options: ApplyOptions, context: Context
) -> tuple[list[Step], Plan]:
    """The steps may be carried out only if the plan has no faults."""
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    job = SandboxJob(
        {},
        options.arguments,
        "" if options.stdin is None else options.stdin,
        scope.script,
        env=env | {"HOME": os.path.expanduser("~")},
        with_programs=True,
        view=view,
        cwd=scope.cwd,
    )
    execution = context.sandbox.run(job)
    for spot in _blind_spots(scope, view, execution.trace):
        context.emit(warning(spot))
    steps: list[Step] = []
    if fault := failure(execution):
        faults = [f"the script {fault}{_hint(execution)}"]
    if not execution.stopped:
        comparison = view.compared(execution.trace)
        steps = planning.without_stray_folders(planning.steps_of(view, comparison), scope)
        twice = {*comparison.written_twice} - {each.output for each in comparison.losses}
        if twice and not all(step.new for step in steps):
            names = _some(twice, scope)
            context.emit(warning(f"the script deletes files, and wrote more than once to {names}"))
        if not fault:
            faults = [each.described(scope.cwd) for each in comparison.losses]
            faults += planning.faults_of(steps, scope, view)
    printed = {"stdout": execution.stdout, "stderr": execution.stderr}
    if view.prefix:
        printed = {name: text.replace(view.prefix, "") for name, text in printed.items()}
    return steps, plan_of(steps, scope.cwd) | printed | {"faults": faults}


def _hint(execution: Execution) -> str:
    if execution.refused == "network":
        return "; a plan is made with no network"
    if "\nModuleNotFoundError: " in execution.stderr:
        return "; name its package with --with, or its file with --input"
    return "; pipe its answers in" if "\nEOFError: " in execution.stderr else ""


def _blind_spots(scope: Scope, view: FolderView, trace: Sequence[str]) -> Iterator[str]:
    """What the script would have found on the real files, and did not."""
    unseen, barred = set(), set()
    for kind, _, rest in (word.partition(":") for word in trace):
        with suppress(ValueError):
            sought = os.fsdecode(bytes.fromhex(rest)) if kind == "sought" else ""
            path = os.path.realpath(sought.removeprefix(view.prefix) or "/")
            if not sought or not os.path.exists(path) or _is_the_systems(path, view):
                continue
            if not is_within(path, scope.named):
                unseen.add(path)
            elif not sought.startswith(view.prefix):
                barred.add(path)
    if unseen:
        yield f"the script looked for {_some(unseen, scope)}, which you did not name; use --input"
    if barred:
        yield (
            f"the script has the path {_some(barred, scope)} in its code, which this sandbox "
            "cannot show it; pass the path as an argument, or install bubblewrap"
        )
    if links := scope.outward_links(view.tree):
        yield (
            f"the script cannot follow {_some({*links}, scope)} to what is outside the named "
            "paths; add that with --input if it needs to"
        )
    folders = (path for path, entry in view.tree.items() if entry.kind == "folder")
    if closed := {p for p in folders if not os.access(p, os.R_OK) and is_within(p, scope.named)}:
        yield f"you may not list {_some(closed, scope)}, so the script saw nothing there"


def _is_the_systems(path: str, view: FolderView) -> bool:
    """Python and its packages look for their own files too."""
    ours = ("/usr", "/etc", "/proc", "/sys", "/dev", "/lib", sys.base_prefix, str(cache_folder()))
    return is_within(path, (*ours, *view.mounted, parent_of(view.folder)))


def _some(paths: set[str], scope: Scope) -> str:
    names = [quoted(short(path, scope.cwd)) for path in sorted(paths)[:_MOST_NAMED]]
    more = len(paths) - len(names)
    return ", ".join(names) + (f" and {more:,} more" if more else "")
