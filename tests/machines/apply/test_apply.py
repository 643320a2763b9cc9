"""apply and undo as a user meets them, in each way that a view is built."""

# ruff: noqa: PTH102, PTH104, PTH110, PTH116, PTH121, PTH123, PTH208, PTH211

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from agent.core.paths import store_file
from agent.data.changes.records import one_at_a_time
from agent.machines.registry import served_machines, tool_machines
from agent.sandbox.selection import fault_of
from tests.machines.apply.trees import picture
from tests.scripted import agentsm

FILES = {"d/a": "one\n", "d/b": "two two\n", "d/sub/c": "three\n", "beside": "four\n"}
each_way = pytest.mark.parametrize("way", ["bubblewrap", "landlock", "copy"], indirect=True)


@pytest.fixture
def way(request, monkeypatch):
    if request.param == "copy":
        monkeypatch.setattr("agent.sandbox.viewing._can_supervise", lambda *_: False)
    elif fault := fault_of(request.param):
        assert request.param not in os.environ.get("AGENTSM_TEST_BACKENDS", ""), fault
        pytest.skip(fault)
    else:
        monkeypatch.setenv("AGENTSM_SANDBOX", request.param)
    return request.param


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir("work")
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
        os.utime(name, (86_400, 86_400))


def texts():
    found = picture(Path()).items()
    return {n: about[1].decode() for n, about in found if about[0][0] == "-" and n != "s.py"}


def script(source):
    start = "import os, shutil, subprocess, sys\nfrom pathlib import Path\n"
    Path("s.py").write_text(start + textwrap.dedent(source))
    os.utime("s.py", (0, 0))


@pytest.fixture
def apply(cli):
    def apply(source, *arguments, flags=("--yes",)):
        script(source)
        return cli("apply", *flags, "s.py", *(arguments or ["d"]))

    return apply


TIDY = """
    import sqlite3, tempfile
    os.chdir(sys.argv[1])
    print(sqlite3.connect("file:db?mode=ro", uri=True).execute("select * from t").fetchall())
    print(subprocess.check_output(["cat", "sub/c"], text=True), os.path.getsize("a"))
    subprocess.run(["cp", "a", "copy"], check=True)
    os.rename("sub", "moved")
    os.rename("a", "moved/A")
    with open("b", "r+") as file:
        file.write("TWO")
    os.chmod("b", 0o600)
    shutil.copy2("hard", "twin")
    os.remove("db")
    os.remove("pipe")
    os.rmdir("empty")
    os.symlink(os.path.abspath("b"), "link")
    Path("where").write_text(os.getcwd())
    Path(tempfile.gettempdir(), "left over").touch()
"""


@each_way
def test_the_result_is_the_scripts_own_and_undo_takes_it_back(way, apply, cli, tmp_path):
    with sqlite3.connect("d/db") as database:
        database.execute("create table t as select 42")
    os.link("d/b", "d/hard")
    os.link("d/b", "outside")
    os.mkfifo("d/pipe")
    os.mkdir("d/empty")
    script(TIDY)
    first = picture(Path())
    shown = apply(TIDY, flags=())
    assert (shown.code, picture(Path())) == (7, first), shown.err
    for line in ("| [(42,)]", "| three\n    |  4", "rename  d/sub/ -> d/moved/", "| +TWO two"):
        assert line in shown.out
    assert shown.out.endswith(
        "DELETE  d/empty/\nDELETE  d/pipe\n2 to rename, 4 to create, 2 to change, 3 to DELETE\n"
    )
    assert apply(TIDY, Path("d").absolute()).code == 0
    assert texts() == {
        **dict.fromkeys(["d/b", "d/hard", "d/twin"], "TWO two\n"),
        **{"d/moved/A": "one\n", "d/moved/c": "three\n", "d/copy": "one\n"},
        **{"d/where": str(Path("d").absolute()), "beside": "four\n", "outside": "two two\n"},
    }
    assert Path("d/link").readlink() == Path("d/b").absolute() and os.path.samefile("d/b", "d/hard")
    assert os.stat("d/moved/A").st_mtime == 86_400 and os.stat("d/twin").st_mode & 0o777 == 0o600
    assert cli("undo").code == 7 and cli("undo", "--yes").code == 0
    assert picture(Path()) == first and os.path.samefile("d/b", "outside")
    assert not [*store_file().parent.glob("views/*")]


@pytest.mark.parametrize("way", ["bubblewrap", "landlock"], indirect=True)
def test_a_file_that_is_read_and_renamed_is_not_copied(way, apply):
    Path("d/large").write_bytes(b"start" + bytes(4 << 20))
    inode = os.stat("d/large").st_ino
    source = """
        print(open("d/large", "rb").read(5))
        os.rename("d/large", "d/sub/large")
        print(os.stat("d/sub/large").st_blocks * 512 < 100_000)
    """
    assert "| b'start'\n    | True\n" in apply(source).out
    assert os.stat("d/sub/large").st_ino == inode


@each_way
def test_the_script_cannot_reach_the_originals(way, apply):
    source = f"""
        lent = os.open("d/a", os.O_RDONLY)
        for attempt in (
            lambda: os.write(lent, b"x"),
            lambda: os.fchmod(lent, 0o600),
            lambda: os.utime(lent, (1, 1)),
            lambda: open(f"/proc/self/fd/{{lent}}", "w").close(),
            lambda: open({str(Path("d/b").absolute())!r}, "w").close(),
            lambda: os.chmod({str(Path("d/b").absolute())!r}, 0o600),
            lambda: print(open({str(Path("beside").absolute())!r}).read()),
        ):
            try:
                attempt()
            except OSError:
                pass
        print("tried all")
    """
    script(source)
    first = picture(Path())
    done = apply(source, flags=())
    assert "| tried all" in done.out and "four" not in done.out and picture(Path()) == first


MOVE_BY_HAND = "Path({1!r}).write_bytes(Path({0!r}).read_bytes()); os.remove({0!r})"


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("os.rename('d/a', 'd/b')", "d/a lands on d/b and"),
        ("shutil.move('d/a', 'd/x'); shutil.move('d/b', 'd/x')", "d/b lands on d/a and"),
        ("shutil.copy('d/a', 'd/b'); os.remove('d/a')", "d/a lands on d/b and"),
        (
            f"{MOVE_BY_HAND.format('d/a', 'd/x')}; {MOVE_BY_HAND.format('d/b', 'd/x')}",
            "d/b lands on d/a and",
        ),
        ("open('d/a', 'a').write('x'); os.replace('d/a', 'd/b')", "d/a lands on d/b and"),
        ("os.system('mv d/a d/x; mv d/b d/x')", "d/a is gone"),
        ("os.remove('d/a'); 1 / 0", "crashed: ZeroDivisionError"),
        ("os.remove('d/a'); sys.exit(3)", "exited 3"),
        ("open('beside', 'a').write('x')", "makes beside, but did not see"),
        ("open('../far', 'w')", "far from what you named"),
        ("open('d/out', 'w').write('x')", "writes to new through a link"),
        ("os.rename('../work', '../other')", "which you did not name"),
    ],
)
def test_a_plan_that_would_lose_a_file_changes_nothing(apply, source, fault):
    Path("d/out").symlink_to("../new")
    done = apply(source)
    assert (done.code, texts()) == (1, FILES) and fault in done.err and fault in done.out


@pytest.mark.parametrize("way", ["copy"], indirect=True)
def test_so_it_is_on_a_copy(way, apply):
    done = apply("os.rename('d/a', 'd/x'); os.rename('d/b', 'd/x')")
    assert (done.code, texts()) == (1, FILES) and "d/b lands on d/a" in done.err


@pytest.mark.parametrize(
    ("source", "totals"),
    [
        ("os.remove('d/b'); os.rename('d/a', 'd/b')", (1, 0, 0, 1)),
        ("Path('d/t').write_text('new'); os.replace('d/t', 'd/a')", (0, 0, 1, 0)),
        (
            "Path('d/t').write_text('new'); os.replace('d/t', 'd/a'); os.rename('d/a', 'd/x')",
            (1, 0, 1, 0),
        ),
        ("shutil.copy('d/a', 'd/b')", (0, 0, 1, 0)),
        ("shutil.copy2('d/a', 'd/x'); os.remove('d/a')", (1, 0, 0, 0)),
        ("os.remove('d/a'); open('d/x', 'w').truncate(4)", (0, 1, 0, 1)),
        ("os.system('rm d/a; mv d/b d/x; sed -i s/t/T/ d/sub/c')", (1, 0, 1, 1)),
        ("shutil.copy('d/a', 'd/x'); os.rename('d/x', 'd/a')", (0, 0, 1, 0)),
    ],
)
def test_a_deliberate_deletion_or_rewrite_is_no_loss(apply, source, totals):
    shutil.copytree("d", "../direct/d")
    done = apply(source, flags=("--yes", "--json"))
    assert (done.code, (*json.loads(done.out)["totals"].values(),)) == (0, totals), done.err
    subprocess.run([sys.executable, Path("s.py").absolute()], cwd="../direct", check=True)
    assert picture(Path("d"), times=False) == picture(Path("../direct/d"), times=False)


CONVERT = "Path({1!r}).write_text(Path({0!r}).read_text().upper()); os.remove({0!r})"
READ_ALL_FIRST = "x.write_text(whole[:4]); x.write_text(text); os.remove('d/a'); os.remove('d/b')"
# It opens each output before the file that goes into it.
ZIPPING = """import zipfile
for p in ('d/a', 'd/b'):
    with zipfile.ZipFile({}, 'w', strict_timestamps=False) as archive:
        archive.write(p)
    os.remove(p)
"""


def converting(step, end="os.remove('d/a'); os.remove('d/b')"):
    loop = "for p in ('d/a', 'd/b'):\n    text = Path(p).read_text().upper()"
    return f"x, t, whole = Path('d/x'), Path('d/t'), ''\n{loop}\n    {step}\n{end}"


@pytest.mark.parametrize(
    ("way", "source"),
    [
        ("bubblewrap", converting("x.write_text(text); os.remove(p)", "")),
        ("landlock", converting("x.write_text(text)", "os.system('rm d/a d/b'); t.touch()")),
        ("copy", converting("t.write_text(text); t.replace(x)")),
        ("copy", converting("x.write_text(text); print(p, file=open('log', 'a'))")),
        ("copy", converting("x.write_text(text); x.read_text(); os.remove(p)", "")),
        ("copy", converting("whole += text", READ_ALL_FIRST)),
        ("bubblewrap", "os.system('for p in d/a d/b; do tr a-z A-Z < $p > d/x; rm $p; done')"),
        ("landlock", "for p in ('d/a', 'd/b'): os.system(f'tr o O < {p} > d/x'); os.remove(p)"),
        ("copy", ZIPPING.format("'d/x'")),
        ("copy", "log = open('log', 'w')\n" + ZIPPING.format("'d/x'")),
        ("copy", f"{CONVERT.format('d/a', 'd/x')}; os.rename('d/b', 'd/x')"),
        ("copy", f"os.rename('d/a', 'd/x'); {CONVERT.format('d/b', 'd/x')}"),
    ],
    indirect=["way"],
)
def test_two_files_that_are_converted_to_one_name_are_refused(way, apply, source):
    done = apply(source)
    assert (done.code, texts()) == (1, FILES) and "d/a and d/b are both written to d/x" in done.err


@pytest.mark.parametrize(
    "source", [CONVERT.format("d/a", "d/b"), ZIPPING.replace("'d/b')", ")").format("'d/b'")]
)
def test_a_file_that_is_converted_onto_another_is_refused(apply, source):
    done = apply(source)
    assert (done.code, texts()) == (1, FILES) and "d/a lands on d/b" in done.err


@pytest.mark.parametrize(
    "source",
    [
        converting("x.write_text(text)", ""),
        converting("Path(p + '.up').write_text(text); Path('d/sub/c').write_text(p)"),
        converting("for n in '12': Path(p + '.up').write_text(n + text)"),
        converting("os.remove(p)", "Path('d/sub/c').write_text('a report')"),
        "log = open('d/sub/c', 'w')\n" + ZIPPING.format("p + '.zip'"),
        ZIPPING.format("p + '.zip'") + "    Path('d/x').write_text(p)",
        converting("x.open('a').write(text)"),
        converting("whole += text; x.write_text(whole)"),
        converting("x.write_text(text + (x.read_text() if x.exists() else ''))"),
        converting("Path(p + '.up').write_text(text); x.write_text(p)"),
        converting("t.write_text(text); os.system('cat d/t >> d/x')", "os.system('rm d/[abt]')"),
    ],
)
def test_a_merge_or_a_note_of_progress_is_no_loss(apply, source):
    done = apply(source)
    assert done.code == 0, done.err


def test_a_second_write_whose_source_was_not_seen_is_warned_of(apply):
    done = apply("for p in ('d/a', 'd/b'): Path('d/x').write_text(p); os.remove(p)", flags=())
    assert "wrote more than once to d/x" in done.err and done.out.count("DELETE  ") == 2


@each_way
def test_arguments_name_what_the_script_sees(way, apply):
    os.mkdir("../other")
    Path("../other/e").write_text("five")
    Path("linked").symlink_to("d/sub")
    Path("helper.py").write_text("import package.inner\nWORD = package.inner.WORD")
    os.mkdir("package")
    Path("package/inner.py").write_text("WORD = 'imported'")
    source = """
        import helper
        single, above, flag, linked, out, *texts = sys.argv[1:]
        os.rename(single, single + ".old")
        Path(single + ".new").write_text(Path(above, "e").read_text() + helper.WORD)
        os.remove(flag.partition("=")[2])
        os.makedirs(os.path.dirname(out))
        shutil.copy(f"{linked}/c", out)
        print(texts, os.path.getctime(linked + "/c"), next(os.scandir(linked)).stat().st_ctime)
    """
    here, ctime = Path.cwd(), os.stat("d/sub/c").st_ctime
    arguments = ["d/a", "../other/", f"--in={here}/beside", "linked", f"{here}/new/out", "/", "-y"]
    done = apply(source, *arguments, "/api/v1")
    assert f"| ['/', '-y', '/api/v1'] {ctime} {ctime}\n" in done.out, done.err
    assert {k: v for k, v in texts().items() if not k.endswith(".py")} == {
        **{"d/a.old": "one\n", "d/a.new": "fiveimported", "new/out": "three\n"},
        **{"d/b": "two two\n", "d/sub/c": "three\n"},
    }


def test_with_no_path_it_gets_the_current_folder_and_input_adds_others(apply):
    assert apply("os.rename('beside', sys.argv[1])", "renamed").code == 0
    assert texts()["renamed"] == "four\n"
    source = "print(sorted(os.listdir())); Path('renamed').exists() and print(*open('renamed'))"
    assert "the script looked for ., which you did not name" in apply(source).err
    assert "| four" in apply(source, flags=("--input", "renamed")).out


@pytest.mark.parametrize("way", ["bubblewrap", "landlock"], indirect=True)
def test_a_path_in_the_code_works_or_is_named(way, apply):
    done = apply(f"for at, *_ in os.walk({str(Path('d').absolute())!r}): Path(at, 'x').touch()")
    assert Path("d/sub/x").exists() if way == "bubblewrap" else "has the path d in" in done.err


def test_stdin_is_the_scripts():
    script("for name in sys.stdin: os.remove(name.strip())")
    done = agentsm("apply", "--yes", "s.py", "d", input="d/a\nd/b\n")
    assert done.returncode == 0 and [*texts()] == ["beside", "d/sub/c"]


def test_a_file_on_stdin_is_left_for_the_next_command():
    script("print(input())")
    with open("d/b", "rb", 0) as given:
        given.seek(4)
        done = agentsm("apply", "s.py", "d", stdin=given)
        assert "| two\n" in done.stdout and given.tell() == 4


@each_way
def test_the_script_sees_when_files_were_last_read_and_whose_they_are(way, apply):
    os.utime("d/a", (1000, 86_400))
    done = apply("print(os.path.getatime('d/a'), Path('d/a').owner())")
    assert f"| 1000.0 {Path('d/a').owner()}\n" in done.out


@pytest.mark.parametrize("way", ["bubblewrap"], indirect=True)
def test_a_pool_of_processes_works_under_bubblewrap(way, apply):
    source = """
        import multiprocessing
        if __name__ == "__main__":
            with multiprocessing.Pool(1) as pool:
                pool.map(os.remove, ["d/a"])
    """
    assert apply(source).out.endswith("DELETE  d/a (4 bytes)\n1 to DELETE\n")


@pytest.mark.parametrize("way", ["bubblewrap", "landlock"], indirect=True)
def test_archives_keep_modes_and_times(way, apply):
    source = """
        subprocess.run("cp -p d/a d/x && tar cf d/b d/x", shell=True, check=True)
        shutil.unpack_archive("d/b", "d/out", "tar")
    """
    assert apply(source).code == 0 and os.stat("d/out/d/x").st_mtime == 86_400


def test_a_database_comes_with_its_journal(apply):
    crash = """import os, sqlite3
database = sqlite3.connect("db")
database.executescript("create table t(n); pragma journal_mode=wal; insert into t values (1)")
os._exit(0)"""
    subprocess.run([sys.executable, "-c", crash], check=True)
    source = "import sqlite3; sqlite3.connect('db').executescript('insert into t values (2)')"
    assert apply(source, "db").code == 0
    with closing(sqlite3.connect("db")) as database:
        assert database.execute("select * from t").fetchall() == [(1,), (2,)]


def test_a_link_that_only_looks_broken_is_not_deleted(apply):
    links = {"d/good": "../beside", "d/broken": "../nothing", "d/sub/good": "../../beside"}
    for link, end in links.items():
        os.symlink(end, link)
    source = "shutil.rmtree('d/sub')\nfor p in Path('d').iterdir(): p.exists() or p.unlink()"
    assert "d/good, which looked broken; add beside with --input" in apply(source).err
    assert apply(source, flags=("--yes", "--input", "beside")).code == 0
    assert [*filter(os.path.lexists, links)] == ["d/good"]


def test_no_name_or_text_can_forge_a_line(apply):
    source = r"""
        os.rename("d/a", b"d/x\nDELETE  y\x1b[2J\xff")
        os.rename("d/b", "d/p -> q\u202e")
        Path("d/sub/c").write_text("\rDELETE  z\u2028DELETE  z\n")
        print("\x1b[1A\nDELETE  w\rDELETE  w")
    """
    done = apply(source)
    assert all(line.isprintable() for line in done.out.split("\n"))
    assert "\nDELETE" not in done.out and "d/b -> 'd/p -> q\\u202e'\n" in done.out
    assert done.code == 0 and os.path.exists(b"d/x\nDELETE  y\x1b[2J\xff")


def test_a_long_plan_is_cut_but_json_has_it_all(apply):
    source = "for n in range(40): Path(f'd/{n}').write_text('x\\n' * 100)"
    assert "create  … and 10 more\n40 to create\n" in apply(source, flags=()).out
    plan = json.loads(apply(source, flags=["--json"]).out)
    assert (plan["status"], len(plan["changes"])) == ("not_applied", 40)
    assert plan["changes"][-1]["diff"].count("+x\n") == 100


@pytest.mark.parametrize(
    ("answer", "meanwhile", "code"),
    [
        ("y", lambda: None, 0),
        ("", lambda: None, 7),
        ("y", lambda: Path("d/late").touch(), 1),
        ("y", lambda: (Path("d/a").write_text("ONE\n"), os.utime("d/a", (86_400, 86_400))), 1),
    ],
)
def test_it_asks_and_stops_if_the_files_have_changed(apply, monkeypatch, answer, meanwhile, code):
    monkeypatch.setattr("agent.cli.ui.plan._can_ask", lambda: True)
    monkeypatch.setattr("agent.cli.ui.plan._answer", lambda _: (meanwhile(), answer)[1])
    done = apply("os.remove('d/a')", flags=())
    assert (done.code, Path("d/a").exists()) == (code, code != 0)
    assert ("changed after the plan was made" in done.err) == (code == 1)


def test_of_two_applies_at_once_the_second_stops():
    script("os.rename('d/a', f'd/{os.urandom(4).hex()}')")
    command = [sys.executable, "-m", "agent", "apply", "s.py", "d"]
    terminals, both = [os.openpty() for _ in range(2)], []
    for _, inner in terminals:
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        both.append(subprocess.Popen(command, stdin=inner, **pipes))
    for each in both:
        shown = b""
        while b"[y/N]" not in shown:
            shown += (more := each.stderr.read1())
            assert more, shown
    with one_at_a_time():
        for (outer, _), each in zip(terminals, both, strict=True):
            os.write(outer, b"y\n")
            assert b"waiting for another" in each.stderr.readline()
    assert sorted(each.wait(60) for each in both) == [0, 1]
    assert sorted(texts().values()) == sorted(FILES.values())


@pytest.mark.parametrize("way", ["copy"], indirect=True)
def test_a_copy_that_has_no_room_is_refused_with_both_sizes(way, apply, monkeypatch):
    monkeypatch.setattr("agent.data.trees.view.clone", lambda *_: False)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=30e9))
    with open("d/film", "w") as file:
        file.truncate(50 * 10**9)
    done = apply("")
    assert done.code == 2 and "needs 50.0 GB" in done.err and "30.0 GB free" in done.err


def test_undo_leaves_alone_what_was_edited_and_tries_again(apply, cli):
    apply("os.rename('d/a', 'd/x'); os.rename('d/b', 'd/a'); open('d/sub/c', 'w').write('new')")
    apply("os.mkdir('d/new'); os.rename('beside', 'd/new/e')", "d", "beside")
    Path("d/new/mine").write_text("mine")
    done = cli("undo", "--yes")
    assert done.code == 1 and "leave   d/new: it holds other files" in done.out
    shutil.rmtree("d/new")
    assert cli("undo", "--yes").code == 0
    time = os.stat("d/sub/c").st_mtime_ns
    Path("d/sub/c").write_text("NEW")
    os.utime("d/sub/c", ns=(time, time))
    Path("d/a").write_text("edited")
    done = cli("undo", "--yes", "--json")
    left = {each["path"]: each for each in json.loads(done.out)["left_alone"]}
    assert done.code == 1 and left["d/x"]["reason"] == "its old place is taken"
    assert texts() == {"beside": "four\n", "d/a": "edited", "d/x": "one\n", "d/sub/c": "NEW"}
    assert Path(left["d/sub/c"]["kept"]).read_text() == "three\n"
    Path("d/a").rename("d/b")
    assert cli("undo", "--yes").code == 1 and texts()["d/a"] == "one\n"


def test_an_edited_file_is_named_where_it_is_and_restored_once_it_is_moved_away(apply, cli):
    apply("os.rename('d/sub', 'd/new'); open('d/new/c', 'w').write('new')")
    Path("d/new/c").write_text("edited")
    assert "d/sub/c (it was edited since); move it away" in cli("undo", "-y").err
    assert "d/sub/c (its old place is taken)" in cli("undo", "-y").err
    os.rename("d/sub/c", "mine")
    assert cli("undo", "-y").code == 0 and texts() == FILES | {"mine": "edited"}


def test_an_empty_id_undoes_nothing(apply, cli):
    apply("os.remove('d/a')")
    assert cli("undo", "-y", "").code == 2 and "d/a" not in texts()


def test_the_plan_may_be_printed_to_a_file_in_the_named_folder():
    script("os.remove('d/a')")
    with open("d/log", "w") as log:
        command = [sys.executable, "-m", "agent", "apply", "-y", "s.py", "d"]
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, check=True)
    assert "d/a" not in texts() and "DELETE  d/a" in texts()["d/log"]


def test_undo_never_writes_through_a_link(apply, cli):
    apply("os.remove('d/sub/c')")
    os.rename("d/sub", "elsewhere")
    os.symlink("../elsewhere", "d/sub")
    assert cli("undo", "--yes").code == 1 and not os.listdir("elsewhere")


def test_undo_goes_back_in_order_or_by_id_and_can_be_undone(apply, cli, monkeypatch, other_disk):
    monkeypatch.setenv("XDG_DATA_HOME", str(other_disk))
    sources = ["os.rename('d/a', 'd/x')", "os.remove('d/x')", "os.remove('d/b')"]
    first, _, third = (json.loads(apply(s, flags=["-y", "--json"]).out)["run_id"] for s in sources)
    assert "d/x (it is gone)" in cli("undo", "-y", first[:6]).err
    undone = json.loads(cli("undo", "-y", "--json").out)
    assert undone["undoes"] == third and "undone already" in cli("undo", "-y", third).err
    assert cli("undo", "-y", undone["run_id"]).code == 0 and "d/b" not in texts()
    assert [cli("undo", "-y").code for _ in range(4)] == [0, 0, 0, 2]
    assert texts() == FILES and os.stat("d/a").st_mtime == 86_400
    assert {"apply", "undo"} == {line.split()[3] for line in cli("runs", "list").out.splitlines()}


def test_what_is_kept_is_private_and_not_in_the_history(apply):
    apply("open('d/sub/c', 'w').write('a secret')")
    (kept,) = store_file().parent.glob("changes/*/kept/*")
    assert kept.read_text() == "three\n" and kept.parent.stat().st_mode & 0o077 == 0
    assert not any(b"a secret" in each.read_bytes() for each in store_file().parent.glob("store*"))


def test_undo_restores_what_an_output_replaced(cli):
    assert cli("retry", "2+2", "-o", "beside").code == 0 and texts()["beside"] == "4\n"
    for number in (1, 2):
        line = json.dumps({"machine": "retry", "input": str(number)})
        assert cli("batch", "-", "-o", "out.jsonl", stdin=line).code == 0
    assert cli("undo", "-y").code == 0 and json.loads(texts()["out.jsonl"])["result"] == "1"
    run_id = json.loads(cli("runs", "list", "--json").out)[-1]["run_id"]
    assert cli("undo", "-y", run_id).code == 0 and texts()["beside"] == "four\n"
    assert os.stat("beside").st_mtime == 86_400


def test_a_change_is_final_once_its_run_is_pruned(apply, cli):
    from agent.store import history
    from agent.store.replaced import making_final

    apply("os.remove('d/a')", flags=["-y", "--no-log"])
    apply("os.remove('d/b')")
    apply("os.remove('d/sub/c')", "d/sub")
    with making_final(None) as final:
        history.prune(time.time(), keep=1)
    assert [each.title for each in final] == ["s.py d"]
    kept = store_file().parent.glob("changes/*/kept/*")
    assert sorted(each.read_text() for each in kept) == ["one\n", "three\n"]
    with making_final(time.time()) as final:
        pass
    assert len(final) == 1 and [cli("undo", "-y").code for _ in range(2)] == [0, 2]


def test_prune_says_which_changes_it_makes_final(apply, cli):
    run_id = json.loads(apply("os.remove('d/a')", flags=["-y", "--json"]).out)["run_id"]
    assert f"can no longer be undone: {run_id}  s.py d\n" in cli("runs", "prune", "--all").out
    assert cli("undo", "-y").code == 2


def test_only_a_command_can_start_them(cli):
    assert {"apply", "undo"}.isdisjoint([*served_machines(), *tool_machines()])
    done = cli("batch", "-", stdin='{"machine": "apply"}\n{"machine": "undo"}')
    assert [json.loads(row)["status"] for row in done.out.splitlines()] == ["usage_error"] * 2


def test_the_history_shows_the_totals(apply, cli):
    apply("os.rename('d/a', 'd/x'); os.remove('d/b')")
    shown = cli("runs", "show").out
    assert "plan      1 renamed, 1 deleted\n" in shown and "attempts" not in shown
