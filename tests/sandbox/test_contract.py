"""What every back end must hold. Each test aims only at files, sockets and processes it made."""

import os
import socket
import subprocess
import sys
import sysconfig
import textwrap
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from agent.core.budget import Budget
from agent.core.errors import CancelledError
from agent.core.events import discard
from agent.core.limits import MIB, Limits
from agent.core.protocols import SandboxJob
from agent.sandbox import backends, interpreter
from agent.sandbox.execute import execute
from agent.sandbox.selection import LocalSandbox, fault_of

# "landlock-1" is what the oldest kernel with Landlock enforces.
NAMES = [*backends.platform_backends(), *(["landlock-1"] if sys.platform == "linux" else [])]


@pytest.fixture(params=NAMES)
def backend_name(request, monkeypatch):
    name, _, abi = request.param.partition("-")
    if fault := fault_of(name):
        if name in os.environ.get("AGENTSM_TEST_BACKENDS", ""):
            pytest.fail(fault)
        pytest.skip(fault)
    if abi:
        monkeypatch.setattr("py_landlock.landlock_sys.get_abi_version", lambda: int(abi))
    return name


@pytest.fixture
def run(backend_name):
    def run(source, *args, stdin="", files=None, **limits):
        files = {"script.py": textwrap.dedent(source), **(files or {})}
        job = SandboxJob(files, [str(each) for each in args], stdin)
        return execute(job, backends.platform_backends()[backend_name], Limits(**limits))

    return run


def attempt(run, statement, *args):
    """Whether the statement got through. The script itself must have run."""
    done = run(
        f"import os, socket, sys\ntry:\n    {statement}\n    print('done')\n"
        "except OSError:\n    print('denied')",
        *args,
    )
    assert done.stdout in ("done\n", "denied\n"), done.stderr
    return done.stdout == "done\n"


def running_with(marker):
    return [p for p in psutil.process_iter(["cmdline"]) if marker in (p.info["cmdline"] or [])]


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_arguments_stdin_and_exit_code_pass_through(run):
    done = run("import sys; print(sys.argv[1:], input()); exit(3)", "-x", "안녕", stdin="héllo\n")
    assert (done.stdout, done.exit_code) == ("['-x', '안녕'] héllo\n", 3)


def test_ordinary_scripts_work(run):
    done = run("""
        import asyncio, hashlib, pathlib, shutil, sqlite3, subprocess, sys, tempfile, uuid, zlib
        from concurrent.futures import ThreadPoolExecutor
        pathlib.Path("a").touch()
        shutil.copy2("a", "b")
        with tempfile.TemporaryDirectory() as folder:
            sqlite3.connect(folder + "/db").execute("create table t(x)").close()
        asyncio.run(asyncio.sleep(0))
        print(sum(ThreadPoolExecutor(8).map(abs, range(100))), flush=True)
        subprocess.run([sys.executable, "-c", "print('child')"], stderr=subprocess.DEVNULL)
    """)
    assert (done.stdout, done.stderr) == ("4950\nchild\n", "")
    assert done.changed_files == {"a": "", "b": ""}


def test_installed_packages_are_out_of_reach(run):
    assert "ModuleNotFoundError" in run("import pip").stderr


def test_environment_holds_nothing_of_the_users(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    names = run("import os; print(*os.environ)").stdout.split()
    ours = {"HOME", "USER", "PATH", "SQLITE_TMPDIR", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"}
    assert set(names) - ours <= {
        "LC_CTYPE",
        "PWD",
        "__CF_USER_TEXT_ENCODING",
    }  # set after the start


def test_a_script_has_a_home_and_can_change_its_own_files(run):
    done = run("""
        import getpass, os, pathlib, shutil
        (pathlib.Path.home() / "a").write_text("long")
        os.truncate(os.path.expanduser("~/a"), 2)
        os.utime("a", (5, 7))
        os.chmod("a", 0o750)
        copied = os.stat(shutil.copy2("a", "b"))
        print(getpass.getuser(), copied.st_mtime, oct(copied.st_mode))
    """)
    assert (done.stdout, done.changed_files) == ("user 7.0 0o100750\n", {"a": "lo", "b": "lo"})


@pytest.mark.parametrize(
    "statement",
    [
        "open(sys.argv[1]).read()",
        "os.listdir(os.path.dirname(sys.argv[1]))",
        "os.symlink(sys.argv[1], 'link'); open('link').read()",
        "os.link(sys.argv[1], 'link')",
        "open(sys.argv[1], 'a').write('x')",
        "open(sys.argv[1] + '.new', 'w')",
        "os.truncate(sys.argv[1], 0)",
        "os.remove(sys.argv[1])",
        "os.rename(sys.argv[1], 'mine')",
        "os.chown(sys.argv[1], 1, 1)",
        "open('../beside', 'w')",
    ],
)
def test_outside_files_are_out_of_reach(run, tmp_path, statement):
    secret = tmp_path / "secret"
    secret.write_text("secret")
    assert not attempt(run, statement, secret)
    assert secret.read_text() == "secret"


def test_a_readable_file_cannot_be_changed_in_any_way(run, tmp_path, monkeypatch):
    library = tmp_path / "library"
    library.write_text("code")
    paths = (*backends.readable_paths(), library)
    monkeypatch.setattr(backends, "readable_paths", lambda: paths)
    before = library.stat()
    for statement in (
        "os.chmod(sys.argv[1], 0o777)",
        "os.fchmod(os.open(sys.argv[1], os.O_RDONLY), 0o777)",
        "os.utime(sys.argv[1], (1, 1))",
        "os.utime(sys.argv[1])",
        "__import__('posix').utime(sys.argv[1], (1, 1))",
        "__import__('posix').truncate(sys.argv[1], 0)",
        "os.symlink(sys.argv[1], 'link'); os.chmod('link', 0o777)",
        "os.open(sys.argv[1], os.O_RDONLY | os.O_TRUNC)",
    ):
        attempt(run, statement, library)
    assert library.stat().st_ctime_ns == before.st_ctime_ns
    assert library.read_text() == "code"


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_no_network(run, tmp_path_factory, family, kind):
    path = str(tmp_path_factory.mktemp("s") / "s")
    with socket.socket(family, kind) as listener:
        listener.bind(path if family == socket.AF_UNIX else ("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        address = listener.getsockname()
        assert not attempt(run, f"socket.socket({family:d}, {kind:d}).connect({address!r})")
        if (family, kind) == (socket.AF_UNIX, socket.SOCK_DGRAM):
            assert not attempt(run, f"socket.socketpair(type={kind:d})[0].sendto(b'x', {path!r})")


def test_the_network_is_refused_on_macos_before_the_model_is_asked(cli, server, monkeypatch):
    monkeypatch.setattr("agent.sandbox.selection.sys", SimpleNamespace(platform="darwin"))
    done = cli("generate", "Double it.", "--example", "2 => 4", "--allow-network")
    assert (done.code, server.bodies) == (2, []) and "macOS" in done.err


def test_the_interpreters_own_time_zones_can_be_read(run, tmp_path, monkeypatch, request):
    (tmp_path / "zones").mkdir()
    (tmp_path / "zones/Berlin").touch()
    monkeypatch.setitem(sysconfig.get_config_vars(), "TZPATH", f"{tmp_path}/zones:{tmp_path}/none")
    interpreter.readable_paths.cache_clear()
    request.addfinalizer(interpreter.readable_paths.cache_clear)
    assert attempt(run, "open(sys.argv[1]).close()", tmp_path / "zones/Berlin")


def test_a_cancelled_run_kills_its_job(backend_name):
    budget, marker = Budget(1000), uuid.uuid4().hex
    script = "import os, time\nos.fork()\ntime.sleep(1000)"
    job = SandboxJob({"script.py": script}, [marker], seconds=1000)
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(LocalSandbox(budget, discard, backend_name).run, job)
        has_started = eventually(lambda: len(running_with(marker)) >= 3)
        budget.cancel()
        assert has_started and isinstance(done.exception(), CancelledError)
    assert eventually(lambda: not running_with(marker))


def test_other_processes_cannot_be_signalled(run):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        assert not attempt(run, f"os.kill({other.pid}, 9)")
        other.communicate(b"\n")
    assert other.returncode == 0


def test_waiting_on_stdin_meets_its_end(run):
    assert "EOFError" in run("input()").stderr


def test_time_is_capped(run):
    assert (
        "ran for more"
        in run("import os; os.close(1); os.close(2)\nwhile 1: 0", seconds=0.4).stopped
    )


def test_output_is_capped(run):
    done = run("while True: print('x' * 999)", output=MIB)
    assert "printed more" in done.stopped
    assert len(done.stdout) == MIB


def test_memory_is_capped_and_the_cap_cannot_be_raised(run):
    done = run(
        """
        import resource, time
        try:
            resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))
        except (OSError, ValueError):
            pass
        data = b"x" * (300 << 20)
        time.sleep(3)
        """,
        memory=100 * MIB,
    )
    assert "MemoryError" in done.stderr or (sys.platform == "darwin" and done.stopped)


def test_shared_memory_counts_too(run):
    source = "import mmap, time\nm = mmap.mmap(-1, 200 << 20)\n"
    source += "for i in range(0, len(m), 4096): m[i] = 1\ntime.sleep(9)"
    assert "memory" in run(source, memory=100 * MIB).stopped


def test_processes_are_capped(run):
    source = "import os, time\nfor _ in range(20):\n    if not os.fork(): break\ntime.sleep(9)"
    assert "processes" in run(source, processes=8).stopped


def test_file_size_is_capped(run):
    assert "too large" in run("open('big', 'wb').write(bytes(2 << 20))", file_size=MIB).stderr


def test_folder_size_is_capped(run):
    source = "import time\nfor i in range(9): open(str(i), 'wb').write(bytes(1 << 20))\n"
    assert "wrote more" in run(source + "time.sleep(9)", folder_size=4 * MIB).stopped


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's open files")
def test_files_that_no_folder_lists_count_too(run):
    source = "import tempfile, time\nkept = [tempfile.TemporaryFile() for _ in range(9)]\n"
    source += "for each in kept: each.write(bytes(1 << 20))\ntime.sleep(9)"
    assert "wrote more" in run(source, folder_size=4 * MIB).stopped


LEAVES_A_CHILD = """
import os, time
if not os.fork():
    try:
        os.setsid()
    except OSError:
        pass
    time.sleep(60)
time.sleep({seconds})
"""


def test_children_die_with_the_script(run):
    marker = uuid.uuid4().hex
    done = run(LEAVES_A_CHILD.format(seconds=0.1), marker)
    assert (done.exit_code, done.stopped) == (0, None)
    assert eventually(lambda: not running_with(marker))


def test_everything_dies_when_agentsm_is_killed(backend_name, tmp_path):
    marker = uuid.uuid4().hex
    host = f"""
        from agent.core.protocols import SandboxJob
        from agent.core import limits
        from agent.sandbox import backends, execute
        job = SandboxJob({{"script.py": {LEAVES_A_CHILD.format(seconds=60)!r}}}, [{marker!r}])
        execute.execute(job, backends.{backend_name}, limits.Limits(seconds=60))
    """
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(host)], env=environment
    ) as process:
        assert eventually(lambda: sum("-B" in p.cmdline()[:2] for p in running_with(marker)) == 2)
        process.kill()
    assert eventually(lambda: not running_with(marker))


def test_bytes_that_are_not_utf8_are_kept(run):
    assert run(r"import os; os.write(1, b'a\xff')").stdout == "a\udcff"


def test_only_regular_files_are_read_back_and_capped(run, tmp_path):
    (tmp_path / "secret").write_text("secret")
    done = run(
        """
        import os, sys
        os.symlink(sys.argv[1] + "/secret", "file-link")
        os.symlink(sys.argv[1], "folder-link")
        os.remove("gone")
        open("edited", "a").write("!")
        open("huge", "w").write("x" * 5000)
        """,
        tmp_path,
        files={"gone": "1", "edited": "2", "sub/kept": "3"},
        output=1000,
    )
    assert done.changed_files == {"gone": None, "edited": "2!", "huge": "x" * 998}


def test_each_job_gets_a_fresh_folder_that_is_then_removed(run):
    folder = run("import os; open('left', 'w'); print(os.getcwd())").stdout.strip()
    assert not Path(folder).exists()
    assert run("import os; print(os.listdir())").stdout == "['script.py']\n"


def test_a_locked_or_deep_folder_is_removed_without_following_its_links(run, tmp_path):
    outside = tmp_path / "outside"
    outside.touch(0o400)
    done = run(
        """
        import os, sys
        print(os.getcwd(), flush=True)
        os.mkdir("locked")
        os.symlink(sys.argv[1], "locked/link")
        os.chmod("locked", 0o500)
        for _ in range(1100):
            os.mkdir("d")
            os.chdir("d")
        """,
        outside,
    )
    assert not Path(done.stdout.strip()).exists()
    assert outside.stat().st_mode & 0o777 == 0o400
