"""What can be undone: copies of the files that -o and --save replaced, and how long all is kept."""

import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agent.core.errors import StoreError, UsageError
from agent.core.paths import store_file
from agent.data.changes.records import Body, Change, all_changes, one_at_a_time
from agent.data.changes.steps import Step
from agent.data.trees.copying import digest_of
from agent.data.trees.scanning import entry_at


def _folder() -> Path:
    return store_file().with_name("replaced")


def keep_copy(path: Path) -> Path:
    """Each copy has a folder of its own, which only its owner can open."""
    _folder().mkdir(0o700, parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=_folder())
    return Path(shutil.copy2(path, folder))


def offer_to_undo(path: Path, copy: Path, run_id: str | None = None) -> None:
    """Call it once `path` is written. All that one run replaces is one change."""
    place = str(path.resolve())
    with suppress(OSError), one_at_a_time():  # the result is delivered, and the copy is named
        old, new = entry_at(str(copy)), entry_at(place)
        step = Step(place, old, place, new, place, digest_of(place), kept=str(copy))
        change, steps = Change(run_id or secrets.token_hex(8), f"wrote {place}", "output"), []
        if change.stage:
            steps = change.read().steps
            change.title = f"wrote {steps[0].new_path} and {place}"
        if any(each.new_path == place for each in steps):
            change, steps = Change(secrets.token_hex(8), f"wrote {place}", "output"), []
        change.write("finished", Body([*steps, step]))


@contextmanager
def making_final(before: float | None) -> Iterator[list[Change]]:
    """Around the pruning of runs. The list is then filled with what can no longer be undone.

    A change goes with its run. One that has no run, and any replaced file, goes if it is from
    before that time.
    """
    with one_at_a_time():
        changes = all_changes()
        with_runs = {c.id for c in changes if c.made_by != "output" and _is_recorded(c.id)}
        final: list[Change] = []
        yield final
        undone = {change.undoes for change in changes if change.undoes_all}
        for change in (each for each in changes if each.stage == "finished"):
            is_old = before is not None and change.time < before
            if not _is_recorded(change.id) if change.id in with_runs else is_old:
                change.remove()
                # Or what it undid would seem not to have been undone.
                for earlier in changes if change.undoes_all else ():
                    if earlier.id == change.undoes:
                        earlier.remove()
                final += [] if change.goes_back or change.id in undone else [change]
        offered = (c for c in all_changes() if c.made_by == "output")
        in_use = {Path(step.kept).parent for change in offered for step in change.read().steps}
        for folder in _folder().glob("*") if before is not None else ():
            if folder not in in_use and folder.stat().st_mtime < (before or 0):
                shutil.rmtree(folder)


def _is_recorded(run_id: str) -> bool:
    from agent.store.history import full_id

    try:
        return full_id(run_id) == run_id
    except StoreError:
        raise
    except UsageError:
        return False
