"""generate's --input, --with, --from and --allow-network, on every back end where it matters."""

import json
import os
import socket
import zipfile
from pathlib import Path

import pytest

import agent
from agent.machines.shared.scripts.header import with_dependencies
from agent.sandbox.backends import platform_backends
from agent.sandbox.selection import fault_of
from tests.scripted import DOUBLE, TRIPLE, Loopback, error, fenced, scripted

RENAME = """
import datetime, pathlib, sys
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    if path.suffix == ".jpg":
        day = datetime.datetime.fromtimestamp(path.stat().st_mtime, datetime.UTC).date()
        if not path.with_name(f"{day}.jpg").exists():
            path.rename(path.with_name(f"{day}.jpg"))
open(sys.argv[1] + "/notes.txt", "a").write("done\\r\\n")
"""
FETCH = "import sys, urllib.request\nprint(urllib.request.urlopen(sys.argv[1]).read().decode())"
OPENS_A_SOCKET = "import socket\nsocket.socket()"


@pytest.fixture(params=platform_backends())
def each_backend(request, monkeypatch):
    if fault := fault_of(request.param):
        assert request.param not in os.environ.get("AGENTSM_TEST_BACKENDS", ""), fault
        pytest.skip(fault)
    monkeypatch.setenv("AGENTSM_SANDBOX", request.param)


@pytest.fixture
def photos(tmp_path):
    Path("photos").mkdir()
    Path("photos/a.jpg").write_bytes(b"\xff\xd8\0")
    os.utime("photos/a.jpg", (86_400, 86_400))
    Path("photos/notes.txt").write_text("first line\n")
    Path("photos/.env").write_text("SECRET")
    Path("outside").write_text("SECRET")
    Path("photos/link").symlink_to(tmp_path / "outside")
    return {path: path.read_bytes() for path in Path("photos").iterdir()}


def test_input_is_copied_shown_and_its_changes_are_told(cli, server, photos):
    server.set(generator=fenced(RENAME))
    done = cli("generate", "Rename each picture by date.", "--input", "photos/")
    assert done.code == 0
    told = ["photos/a.jpg deleted", "photos/1970-01-02.jpg created", "photos/notes.txt changed"]
    assert [each for each in told if each not in done.err] == []
    prompt = server.prompts["generator"][0]
    assert "photos/notes.txt begins 'first line\\n'" in prompt
    assert "SECRET" not in prompt and "link" not in prompt
    assert {path: path.read_bytes() for path in Path("photos").iterdir()} == photos


@pytest.mark.parametrize(
    ("after", "fault"),
    [
        (
            {
                "photos/1970-01-02.jpg": True,
                "./photos/a.jpg": None,
                "photos/notes.txt": "first line\ndone",
            },
            None,
        ),
        ({"photos/1999.jpg": True}, "left no file photos/1999.jpg"),
        ({"photos/notes.txt": False}, "which should be gone"),
        ({"photos/notes.txt": "other"}, "left in photos/notes.txt 'first line\\ndone', expected"),
        ({"photos/a.jpg": True}, "an empty script passes"),
    ],
)
def test_an_example_states_the_files_afterwards(cli, photos, after, fault):
    Path("s.py").write_text(RENAME)
    Path("e.jsonl").write_text(json.dumps({"args": ["photos"], "files_after": after}))
    done = cli("verify", "s.py", "--input", "photos", "--examples", "e.jsonl")
    assert (done.code == 0) == (fault is None) and (fault or "1 of 1") in done.err


def test_a_script_that_repeats_the_preview_is_not_accepted(photos):
    model = scripted(generator=fenced("print('first line')"))
    outcome = agent.generate_script("Show it.", inputs="photos/notes.txt", model=model)
    assert "for every input" in outcome.error


@pytest.fixture
def wheels(monkeypatch, tmp_path):
    """The only index that pip sees."""
    with zipfile.ZipFile("twice-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("doubling.py", "def double(n):\n    return 2 * n\n")
        wheel.writestr(
            "twice-1.0.data/scripts/twice",
            "#!python\nimport doubling, sys\nsys.exit('import' not in open(sys.argv[1]).read())",
        )
        about = "twice-1.0.dist-info"
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: twice\nVersion: 1.0\n")
        wheel.writestr(
            f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{about}/RECORD", "doubling.py,,\n")
    with zipfile.ZipFile("unbuilt-1.0.zip", "w") as source:
        source.writestr("unbuilt-1.0/setup.py", f"open({str(tmp_path / 'built')!r}, 'w')")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))


def test_with_installs_declares_and_caches_only_what_the_user_named(
    cli, server, wheels, each_backend
):
    uses = "import sys, doubling\nprint(doubling.double(int(sys.argv[1])))\n"
    made_up = '# /// script\n# dependencies = ["made-up"]\n# ///\n'
    spoils = "import doubling, sys\nopen(doubling.__file__, 'w')\nprint(4, sys.argv[9:] or '')"
    server.set(generator=fenced("import made_up\nmade_up.go(input())", spoils, made_up + uses))
    command = ["generate", "Double it.", "--example", "2 => 4", "--with", "twice>=1"]
    done = cli(*command, "--debug")
    assert done.out == '# /// script\n# dependencies = ["twice>=1"]\n# ///\n\n' + uses
    assert "made_up is not in the standard library" in done.err and "attempt 2 failed" in done.err
    Path("twice-1.0-py3-none-any.whl").unlink()
    assert cli(*command).out == done.out
    assert "pass --with twice" in cli("verify", "-", *command[2:4], stdin=done.out).err
    assert cli("verify", "-", *command[2:], stdin=done.out).code == 0


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("unbuilt", "cannot install a wheel"),
        ("--index-url=x", "no package name"),
        ("twice @ file:///nowhere", "no package name"),
        ("./local", "no package name"),
        ("unbuilt-1.0.zip", "no package name"),
    ],
)
def test_with_takes_only_the_name_of_a_wheel(cli, wheels, name, message):
    done = cli("generate", "Double it.", f"--with={name}")
    assert done.code == 2 and message in done.err and not Path("built").exists()


def test_a_models_own_header_never_reaches_the_user():
    header = '# /// script\n# dependencies = [\n#   "made-up",\n# ]\n# ///\n'
    assert (
        with_dependencies(f"#!/bin/python\n{header}\nx = 1\n{header}", ())
        == "#!/bin/python\nx = 1\n"
    )
    assert with_dependencies("#!/bin/python\nx = 1\n", ["a"]).startswith(
        "#!/bin/python\n# /// script"
    )


def test_with_supplies_a_checks_program_which_the_script_does_not_depend_on(wheels, each_backend):
    model = scripted(generator=fenced("print(2 * int(input()))", DOUBLE))
    options = {"check": "twice script.py", "packages": "twice"}
    outcome = agent.generate_script("x", model=model, **options)
    assert (outcome.result, outcome.attempts) == (DOUBLE, 2)


def test_a_header_in_a_string_is_left_alone_and_the_users_own_is_kept():
    header = '# /// script\n# requires-python = ">=3.9"\n# dependencies = [\n#   "A",\n# ]\n# ///\n'
    quoted = f"text = '''\n{header}'''\n"
    assert with_dependencies(quoted, ()) == quoted
    assert with_dependencies("x = 1\n", ["a"], header) == f"{header}\nx = 1\n"
    assert '["b", \n#   "A",' in with_dependencies("x = 1\n", ["a", "b"], header)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_utf16_data_is_named(cli, encoding):
    Path("app.log").write_text("ERROR one\n", encoding)
    done = cli("generate", "Count the errors.", "--input", "app.log")
    assert done.code == 2 and "app.log is UTF-16" in done.err


WORDS = "import sys, helper\nwords = helper.words(sys.argv[1])\nprint(*words)\n"
TOP = WORDS.replace("*words", "*words[: int(sys.argv[3]) if sys.argv[2:] else LIMIT]")
KEEPS, SHORTENS = TOP.replace("LIMIT", "None"), TOP.replace("LIMIT", "2")


def test_from_shows_or_refuses_a_change_that_no_example_asks_for(cli, server):
    Path("s.py").write_text(WORDS)
    Path("helper.py").write_text("def words(text): return sorted(text.split())")
    command = ["generate", "Add --top N.", "--from", "s.py", "--input", "helper.py", "--json"]
    command += ["--example", "'c b a' --top 1 => a"]

    def run(*flags, sources):
        server.set(generator=fenced(*sources))
        done = cli(*command, *flags)
        return json.loads(done.out), done.err

    told, err = run(sources=[SHORTENS])
    change = {"input": "`python script.py 'c b a'`", "before": "printed 'a b c'"}
    assert told["differences"][0] == change | {"after": "printed 'a b'"}
    assert "no example asks for this change" in err and "\n-print(*words)\n" in err
    told, _ = run("--keep-behaviour", sources=[SHORTENS, KEEPS])
    assert (told["result"], told["attempts"], told["differences"]) == (KEEPS, 2, [])
    assert run("--profile", "small", sources=[*[SHORTENS] * 3, KEEPS])[0]["result"] == KEEPS


def test_keep_behaviour_compares_a_tests_functions_too():
    old = "def f(n):\n    return n * 2\n"
    model = scripted(generator=fenced("def f(n):\n    return n ** 2\ng = 1", f"{old}g = 1"))
    options = {"start_from": old, "test": "assert f(2) == 4 and g", "keep_behaviour": True}
    assert agent.generate_script("Add g.", model=model, **options).attempts == 2


def test_from_shows_the_script_and_its_failure_and_leaves_it_until_one_passes(cli, server):
    Path("s.py").write_text(TRIPLE)
    command = ["generate", "Fix it.", "--from", "s.py", "--example", "2 => 4", "-o", "s.py"]
    server.set(generator=error(401, "no"))
    assert (cli(*command).code, Path("s.py").read_text()) == (3, TRIPLE)
    server.set(generator=fenced(DOUBLE))
    assert cli("resume", "-o", "s.py").code == 0 and Path("s.py").read_text().endswith(DOUBLE)
    prompt = server.prompts["generator"][-1]
    assert TRIPLE in prompt and "printed '6', expected '4'" in prompt
    assert not server.prompts["evaluator"]


def test_from_does_not_accept_the_script_unchanged():
    model = scripted(generator=fenced(DOUBLE.replace("\n", "\n\n")))
    outcome = agent.generate_script(
        "Add --help.", start_from=DOUBLE, examples="2 => 4", model=model
    )
    assert outcome.result is None and "unchanged" in outcome.error


@pytest.mark.parametrize(
    ("source", "flags", "ways"),
    [
        (OPENS_A_SOCKET, [], ["needs the network", "--allow-network", "--require reviewed"]),
        (
            "import socket, sys\ntry: socket.socket()\nexcept OSError: print(sys.argv[1], 0)",
            [],
            ["--allow-network"],
        ),
        ("import curses\ncurses.wrapper(print)", [], ["full-screen", "use --require reviewed"]),
        (
            "import socket, sys\nsocket.socket()\nsys.argv",
            ["--example", "1 => 2"],
            ["--allow-network"],
        ),
    ],
)
def test_a_script_that_cannot_be_checked_says_so_at_once(cli, server, source, flags, ways):
    server.set(generator=fenced(source))
    done = cli("generate", "Do the job.", *flags)
    assert (done.code, done.out, len(server.prompts["generator"])) == (1, "", 1)
    assert all(way in done.err.splitlines()[-1] for way in ways)


def test_scripts_that_dodge_the_network_do_not_outvote_those_that_need_it():
    model = scripted(generator=fenced(OPENS_A_SOCKET, DOUBLE, OPENS_A_SOCKET, DOUBLE))
    outcome = agent.generate_script("Fetch it.", model=model, profile="small", max_attempts=1)
    assert outcome.result is None and "needs the network" in outcome.error


class Hello(Loopback):
    def respond(self, handler):
        self.send(handler, 200, b"hello", {})


def test_allow_network_opens_the_network_and_nothing_else(cli, each_backend, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    with Hello() as site, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()

        def passes(source, argument, *flags):
            example = ["--example", f"{argument} => hello"]
            return cli("verify", "-", *example, *flags, stdin=source).code == 0

        url = site.origin.replace("127.0.0.1", "localhost")
        assert passes(FETCH, url, "--allow-network") and not passes(FETCH, site.origin)
        unix = (
            "import socket, sys\nsocket.socket(socket.AF_UNIX).connect(sys.argv[1])\nprint('hello')"
        )
        assert not passes(unix, path, "--allow-network")
        Path("outside").write_text("hello")
        reads = "import sys\nprint(open(sys.argv[1]).read())"
        assert not passes(reads, Path("outside").resolve(), "--allow-network")
