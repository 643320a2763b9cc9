"""Seeded trees and moves, and a way to plan without the cost of a sandbox."""

import os
import shutil
import stat
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from agent.data.changes.journal import carry_out
from agent.data.changes.records import Change, all_changes, one_at_a_time
from agent.data.changes.reversing import Reversal
from agent.machines.apply.naming import Scope
from agent.machines.apply.planning import steps_of
from agent.machines.apply.rehearsing import private_view

NAMES = ["a", "A", "b", "c.txt", "d e", "f\ng", os.fsdecode(b"\xff"), "-h"]


def picture(top, times=True):
    """All that a user could notice, but for the times of folders and links."""
    found = {}
    for path in paths_in(top):
        status = path.lstat()
        mode, name = stat.filemode(status.st_mode), str(path.relative_to(top))
        if stat.S_ISREG(status.st_mode):
            found[name] = mode, path.read_bytes(), times and status.st_mtime_ns
        else:
            found[name] = mode, path.is_symlink() and os.readlink(path)  # noqa: PTH115
    return found


def paths_in(top):
    return sorted(Path(at, name) for at, inner, files in os.walk(top) for name in inner + files)


def _is_folder(path):
    return path.is_dir() and not path.is_symlink()


def _free_path(top, chance):
    folders = [top, *filter(_is_folder, paths_in(top))]
    path = chance.choice(folders) / chance.choice(NAMES)
    while os.path.lexists(path):
        path = path.with_name(path.name + chance.choice("xX"))
    return path


def _write(path, chance):
    path.write_bytes(chance.randbytes(chance.choice([0, 3, 3, 50])))
    os.utime(path, (time := chance.randrange(10**9), time))


def _add(top, chance):
    path, files = _free_path(top, chance), [p for p in paths_in(top) if not p.is_symlink()]
    files = [each for each in files if each.is_file()]
    kind = chance.random()
    if kind < 0.3:
        path.mkdir()
    elif kind < 0.4:
        path.symlink_to(chance.choice(NAMES))
    elif kind < 0.5 and files:
        shutil.copy2(chance.choice(files), path)
    else:
        _write(path, chance)


def grow(top, chance):
    top.mkdir()
    for _ in range(chance.randrange(6, 14)):
        _add(top, chance)


def shuffle(top, chance):
    """Swaps, cycles, changes of case, files that become folders, edits, and deletions."""
    for _ in range(chance.randrange(2, 9)):
        if len(paths := paths_in(top)) < 3:
            _add(top, chance)
            continue
        path, spare = chance.choice(paths), top / "spare"
        match chance.choice(["move", "move", "cycle", "case", "nest", "edit", "delete", "add"]):
            case "move":
                with suppress(OSError):  # into itself
                    path.rename(_free_path(top, chance))
            case "cycle":
                ring = chance.sample(paths, chance.choice([2, 3]))
                if not any(a in b.parents for a in ring for b in ring):
                    for old, new in zip([*ring, spare], [spare, *ring], strict=True):
                        old.rename(new)
            case "case" if not os.path.lexists(other := path.with_name(path.name.swapcase())):
                path.rename(other)
            case "nest":
                path.rename(spare)
                path.mkdir()
                spare.rename(path / path.name)
            case "edit" if not path.is_symlink():
                if path.is_file() and chance.random() < 0.7:
                    _write(path, chance)
                else:
                    path.chmod(chance.choice([0o700, 0o750]))
            case "delete":
                shutil.rmtree(path) if _is_folder(path) else path.unlink()
            case _:
                _add(top, chance)


@contextmanager
def planned(tops, work):
    """Gives the steps for what `work` does to a copy of the folders, whose root it gets."""
    scope = Scope("/", "")
    for top in tops:
        scope.add(str(top))
    with private_view(scope, scope.scan()) as view:
        view.build(stand_ins=False, is_root=True)
        work(lambda path: Path(view.folder + str(path)))
        yield steps_of(view, view.compared([]))


def change_of(steps, **about):
    change = Change(Path(tempfile.mktemp()).name, "", "apply", **about)
    with one_at_a_time():
        assert carry_out(change, steps) == []
    return change


def undo_last():
    reversal = Reversal((last := all_changes()[-1]).read().steps)
    assert not reversal.left, [(last.read().steps[n], why) for n, why in reversal.left.items()]
    return change_of([*reversal.steps.values()], undoes=last.id)
