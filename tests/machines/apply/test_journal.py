"""Whatever a change is, and wherever it is cut short, the files are all old or all new."""

import errno
import os
import pickle
import random
import shutil
import signal
import subprocess
import sys
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from agent.data.changes.journal import carry_out, recover
from agent.data.changes.records import Change, all_changes, one_at_a_time
from agent.data.changes.reversing import Reversal
from agent.data.trees.copying import remove_tree
from tests import ROOT
from tests.machines.apply.trees import change_of, grow, picture, planned, shuffle, undo_last

# What the interpreter announces just before each call that changes a file system.
CALLS = {"open", "os.rename", "os.mkdir", "os.rmdir", "os.remove", "os.link", "os.symlink"}
CALLS |= {"os.chmod", "os.utime", "os.chown"}


def work_on(tops, seed, wanted):
    def work(copy_of):
        chance = random.Random(seed)
        for top in tops:
            shuffle(copy_of(top), chance)
        if len(tops) > 1:  # from one file system to the other
            for n, path in enumerate(sorted(copy_of(tops[0]).iterdir())[:2]):
                path.rename(copy_of(tops[1]) / f"moved {n}")
        wanted.extend(picture(copy_of(top)) for top in tops)

    return work


def check_seed(tops, seed):
    for top in tops:
        grow(top, random.Random(f"{seed}{top.name}"))
    first, wanted = [*map(picture, tops)], []
    with planned(tops, work_on(tops, seed, wanted)) as steps:
        assert [*map(picture, tops)] == first
        change_of(steps)
    for expected in (wanted, first, wanted):  # the last is an undo of the undo
        assert [*map(picture, tops)] == expected, seed
        undo_last()
    for each in (*map(str, tops), *(str(change.folder) for change in all_changes())):
        remove_tree(each)


def test_applying_gives_the_scripts_tree_and_undoing_gives_the_first(tmp_path):
    for seed in range(80):
        check_seed([tmp_path / "tree"], seed)


def test_so_it_does_across_file_systems(tmp_path, other_disk):
    for seed in range(20):
        check_seed([tmp_path / "tree", other_disk / "other"], seed)


def in_a_child(work, at=0, fault=None):
    """Does `fault` before call number `at`. Returns the child's exit code."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    calls = 0

    def on_event(name, arguments):
        nonlocal calls
        calls += name in CALLS
        if fault and name in CALLS and calls >= at:
            fault(name, arguments)

    try:
        sys.addaudithook(on_event)
        work()
        os._exit(min(calls, 255))
    except OSError as error:
        os._exit(0 if error.errno == errno.ENOSPC else 1)
    finally:
        traceback.print_exc()
        os._exit(1)


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def be_full(name, arguments):
    """As a full disk may, it refuses renames too. Nothing refuses a deletion."""
    if name not in ("os.remove", "os.rmdir") and (name != "open" or arguments[2] & os.O_CREAT):
        raise OSError(errno.ENOSPC, "No space left on device")


def settle():
    assert [result for _, result in recover() if result] == []


def cut_short(tops, seed, fault, stages):
    """One apply, or for an odd seed its undo. Recovery is then cut short too."""
    chance, wanted = random.Random(seed), []
    for top in tops:
        grow(top, chance)
    first = [*map(picture, tops)]
    with planned(tops, work_on(tops, seed, wanted)) as steps:
        done = change_of(steps) if seed % 2 else None
        change = Change("cut", "", "apply", undoes=done and done.id)
        if done:
            steps, first, wanted = [*Reversal(done.read().steps).steps.values()], wanted, first
        calls = 25 * len(tops) + 7 * len(steps)  # about as many as it makes
        ending = in_a_child(lambda: carry_out(change, steps), chance.randrange(1, calls), fault)
    assert ending != 1, seed
    stage = change.stage
    stages[stage] += ending in (-signal.SIGKILL, 0)
    in_a_child(lambda: [*recover()], chance.randrange(1, calls // 2), fault)
    settle()
    is_done = stage in ("committed", "finished")
    assert [*map(picture, tops)] == (wanted if is_done else first), seed
    if is_done or seed % 2:  # what was kept is still whole
        undo_last()
        assert [*map(picture, tops)] == (first if is_done else wanted), seed
    for each in (*map(str, tops), *(str(change.folder) for change in all_changes())):
        remove_tree(each)


def cut_many(count, fault, folders):
    stages, seed = Counter(), 0
    while stages.total() < count:
        tops = [Path(each, f"tree{n}") for n, each in enumerate(folders)]
        cut_short(tops if seed % 6 < 2 else tops[:1], seed, fault, stages)
        seed += 1
    return {stage for stage, times in stages.items() if times}


@pytest.mark.parametrize(("fault", "count"), [(die, 200), (be_full, 50)])
def test_a_change_that_is_cut_short_is_finished_or_rolled_back(
    tmp_path, other_disk, monkeypatch, fault, count
):
    """Mostly in memory, and in a process that has imported little and so forks quickly."""
    monkeypatch.setenv("XDG_DATA_HOME", str(other_disk / "data"))
    program = (
        "import os, pickle, sys; os.fsync = os.sync = lambda *_: None\n"
        "work, *arguments = pickle.load(sys.stdin.buffer); print(*filter(None, work(*arguments)))"
    )
    job = pickle.dumps((cut_many, count, fault, [other_disk, tmp_path]))
    done = subprocess.run([sys.executable, "-c", program], input=job, capture_output=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr.decode()
    assert {*done.stdout.split()} >= {b"preparing", b"moving-out", b"moving-in", b"committed"}


@pytest.fixture
def crashed(tmp_path):
    """A change that was killed just before it would have been committed."""
    (top := tmp_path / "tree").mkdir()
    for name in ("a", "b", "gone", "edited"):
        (top / name).write_text(name)

    def work(copy_of):
        at = copy_of(top)
        (at / "new").mkdir()
        (at / "a").rename(at / "new/a")
        (at / "b").rename(at / "c")
        (at / "gone").unlink()
        (at / "edited").write_text("by the script")

    def at_the_end(name, arguments):
        if name == "os.rename" and str(arguments[1]).endswith("committed"):
            die()

    with planned([top], work) as steps:
        assert in_a_child(lambda: carry_out(Change("cut", "", "apply"), steps), 0, at_the_end) < 0
    return top


def texts_in(top):
    return {name: about[1].decode() for name, about in picture(top).items() if about[1]}


def test_what_the_user_does_after_a_crash_is_not_lost(crashed):
    (crashed / "edited").write_text("by the user")
    (crashed / "gone").write_text("a new one")
    (crashed / "new/mine").write_text("mine")
    (crashed / "c").write_text("b, edited")
    ((_, remarks),) = recover()
    assert texts_in(crashed) == {
        "a": "a",
        "b": "b, edited",
        "edited": "by the user",
        "restored-1-edited": "edited",
        "gone": "a new one",
        "restored-1-gone": "gone",
        "new/mine": "mine",
    }
    assert len(remarks) == 4


def test_a_change_waits_while_its_drive_is_away(crashed, cli):
    crashed.rename("away")
    crashed.mkdir()  # as a mount point stays
    done = cli("undo", "--yes")
    assert done.code == 1 and "connect its drive" in done.err
    crashed.rmdir()
    Path("away").rename(crashed)
    done = cli("undo")
    assert done.code == 0 and "is now rolled back" in done.err
    assert texts_in(crashed) == {name: name for name in ("a", "b", "gone", "edited")}


def test_the_next_apply_rolls_back_first(crashed, cli):
    Path("s.py").write_text("import os; print(*sorted(os.listdir('tree')))")
    done = cli("apply", "s.py", "tree")
    assert "| a b edited gone\n" in done.out and "is now rolled back" in done.err


def test_nothing_is_ever_put_onto_a_file_that_has_just_come(tmp_path):
    (top := tmp_path / "tree").mkdir()
    (top / "a").write_text("a")
    with planned([top], lambda at: (at(top) / "a").rename(at(top) / "b")) as steps:
        (top / "b").write_text("b")
        with pytest.raises(FileExistsError):
            change_of(steps)
    settle()
    assert texts_in(top) == {"a": "a", "b": "b"}


def test_an_ordinary_user_can_change_read_only_folders(monkeypatch, other_disk):
    """For root, no folder is read-only."""
    monkeypatch.setenv("XDG_DATA_HOME", str(other_disk / "data"))
    top = other_disk / "tree"

    def work(copy_of):
        at = copy_of(top)
        for name in ("one", "two", "three"):
            (at / name).chmod(0o755)
        (at / "one/file").rename(at / "two/moved")
        (at / "two").rename(at / "one/two")
        shutil.rmtree(at / "three")
        for name in ("one/two", "one"):
            (at / name).chmod(0o555)
        wanted.append(picture(at))

    def as_a_user():
        with suppress(PermissionError):
            os.chown(other_disk, 65534, 65534)
            os.setgid(65534)
            os.setuid(65534)
        for name in ("one", "two", "three"):
            (top / name).mkdir(parents=True)
            (top / name / "file").write_text(name)
            (top / name).chmod(0o555)
        first = picture(top)
        with planned([top], work) as steps:
            change_of(steps)
        assert [picture(top)] == wanted
        undo_last()
        assert picture(top) == first

    wanted = []
    with one_at_a_time():  # which imports what a user may not be able to read
        pass
    shutil.rmtree(other_disk / "data")
    assert in_a_child(as_a_user) > 1
