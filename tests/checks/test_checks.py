"""The user's examples, tests and commands, in the real sandbox."""

import json
from pathlib import Path

import pytest

from agent import AgentError, generate_script
from tests.scripted import DOUBLE, fenced, scripted

RIGHT = "def double(n):\n    return n * 2\nif __name__ == '__main__':\n    print(double(2))"
WRONG = RIGHT.replace("* 2", "* 3")


def check(source, **checks):
    return generate_script("x", model=scripted(generator=fenced(source)), max_attempts=1, **checks)


@pytest.mark.parametrize(
    ("source", "example", "passes"),
    [
        ("print('a  \\n')", {"stdout": "a"}, True),
        ("print(4)", {"args": ["2"], "stdout": "4"}, False),
        ("print(os.environ['A'] * 2)", {"env": {"A": "é"}, "stdout": "éé"}, True),
        ("print(time.ctime(0)[11:13])", {"env": {"TZ": "KST-9"}, "stdout": "09"}, True),
        ("""print('{"b":[1.0],"a":null}')""", {"stdout_json": {"a": None, "b": [1]}}, True),
        ("print('[true]')", {"stdout_json": [1]}, False),
        ("print('[1, 2]')", {"stdout_json": "[2, 1]"}, False),
        ("""print('["1"]')""", {"stdout_json": [1]}, False),
        ("print([None])", {"stdout_json": [None]}, False),
        ("print(' a', end='')", {"stdout": "a"}, False),
        ("print('1.0')", {"stdout": "1"}, False),
        ("print('a'); exit(1)", {"stdout": "a"}, False),
        ("exit(2)", {"exit_code": 2}, True),
        ("print('a')", {"exit_code": 2}, False),
        ("f()", {"exit_code": 1}, False),
        (
            "print(input(), open('d/f').read())",
            {"stdin": "a", "files": {"d/f": "b"}, "stdout": "a b"},
            True,
        ),
        (r"import os; os.write(1, b'\xff')", {"stdout": "\ufffd"}, False),
    ],
)
def test_examples(source, example, passes):
    assert (check(source, examples=[example]).status == "success") == passes


TESTS = {
    "plain asserts": "import script\nassert script.double(2) == 4",
    "no import": "# tests the script\nassert double(2) == 4",
    "functions": "from script import *\ndef test_a(): pass\ndef test_b(): assert double(2) == 4",
    "async": "import script\nasync def test_a(): assert script.double(2) == 4",
    "returns": "import script\ndef test_a(): return script.double(2) == 4",
    "class": "import script\nclass TestA:\n    def test_a(self): assert script.double(2) == 4",
    "main guard": "import script\nif __name__ == '__main__': assert script.double(2) == 4",
    "unittest": (
        "import script, unittest\nclass A(unittest.TestCase):\n"
        "    def test_a(self): self.assertEqual(script.double(2), 4)\nunittest.main()"
    ),
    "camel case": "from script import double\ndef testDouble(): assert double(2) == 4",
    "own exit": "import script, sys\nsys.exit(script.double(2) != 4)",
    "pytest": (
        "import pytest\nfrom twice import double\n@pytest.mark.parametrize('n', [0, 3])\n"
        "def test_a(n, tmp_path, capsys):\n    (tmp_path / 'f').write_text('x')\n"
        "    assert double(n) == pytest.approx(n + n)"
    ),
    "subprocess": (
        "import subprocess\nassert subprocess.check_output(['python', 'script.py']) == b'4\\n'"
    ),
}


@pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)
def test_each_style_of_test_tells_right_from_wrong(test):
    model = scripted(generator=fenced(WRONG, RIGHT))
    outcome = generate_script("x", model=model, test=test)
    assert (outcome.evidence, outcome.attempts) == ("examples", 2)
    assert "the test failed" in model.script.prompts["rewriter"][0]


def test_the_failure_quotes_the_assert():
    assert "assert script.double(2) == 4" in check(WRONG, test=TESTS["plain asserts"]).error


@pytest.mark.parametrize(
    "source",
    [
        "exit()",
        "import sys; sys.exit(0)",
        "import os; os._exit(0)",
        "def double(n): exit(0)",
        "import functools, sys\ndouble = functools.partial(next, map(sys.exit, [0]))",
        "import sys\ndef double(n): return 4\ndouble = lambda n: sys.exit()",
    ],
)
@pytest.mark.parametrize("style", ["no import", "functions"])
def test_exiting_early_is_no_pass(source, style):
    assert check(source + "\nprint()", test=TESTS[style]).status == "max_attempts"


@pytest.mark.parametrize(
    ("checks", "cause"),
    [
        ({"examples": ["5 =>"]}, "cannot fail"),
        ({"examples": ["5"]}, "no =>"),
        ({"examples": [{"stdout": ""}, {"exit_code": 0}]}, "empty script passes"),
        ({"test": ""}, "empty script passes"),
        ({"test": "import script\ndef check(): assert script.f()"}, "empty script passes"),
        ({"test": "from script import f\nf(1)\ndef check(): assert f(2)"}, "no test ran"),
        ({"test": "from script import f\nclass A:\n  def test_a(self): assert f()"}, "no test ran"),
        ({"test": "import pytest\n@pytest.mark.skip\ndef test_a(): assert f()"}, "skips test_a"),
        (
            {"test": "def test_a(): f()\nclass TestB:\n  def __init__(s): 0\n  def test_b(s): 0"},
            "cannot collect",
        ),
        ({"test": "import numpy, script"}, "import numpy"),
        ({"test": "def test_a(db): assert f()"}, "fixture db"),
        ({"check": "true"}, "passes an empty and a broken script"),
        ({"check": "no-such-linter script.py"}, "--with"),
        ({"check": ["false", " "]}, "is empty"),
        ({"examples": [{"stdin": "", "stdin_file": "f", "stdout": "1"}]}, "keep one"),
        ({"examples": ["< absent.csv => 4"]}, "cannot read absent.csv"),
        ({"test": "assert ("}, "syntax error"),
    ],
)
def test_a_useless_check_is_refused_before_any_model_call(checks, cause):
    model = scripted()
    with pytest.raises(AgentError, match=cause):
        generate_script("x", model=model, **checks)
    assert not any(model.script.prompts.values())


def write(**files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(text.encode())


def test_a_folder_of_tests_runs_with_its_conftest_and_data_and_every_flag_counts(cli):
    write(
        **{
            "twice.py": RIGHT,
            "tests/conftest.py": "import pytest\n@pytest.fixture\ndef two(): return 2",
            "tests/want.txt": "4",
            "tests/test_a.py": "import twice\ndef test_a(two):\n"
            "    assert str(twice.double(two)) == open('tests/want.txt').read()",
            "more.py": "from twice import double\ndef test_b(): assert double(1) == 3",
        }
    )
    assert cli("verify", "twice.py", "--test", "tests").code == 0
    done = cli("verify", "twice.py", "--test", "more.py", "--test", "tests")
    assert done.code == 1 and "1 of 2" in done.err and "assert 2 == 3" in done.err


def test_a_conftest_that_cannot_load_is_left_out_unless_a_test_takes_fixtures(cli):
    write(**{"s.py": RIGHT, "conftest.py": "import django", "t.py": TESTS["functions"]})
    assert cli("verify", "s.py", "--test", "t.py").code == 0
    write(**{"t.py": "import script\ndef test_a(db): assert script.double(2) == 4"})
    assert "import django" in cli("verify", "s.py", "--test", "t.py").err


def test_a_function_that_prints_may_always_return_the_same():
    test = "def test_a(capsys):\n    greet('Al')\n    assert capsys.readouterr().out == 'Hi Al\\n'"
    assert check("def greet(name): print('Hi', name)", test=test).evidence == "examples"


def test_a_command_runs_confined_beside_the_script_and_every_one_must_pass(cli):
    write(**{"s.py": DOUBLE, "secret": "8"})
    runs = 'test "$(python s.py 4 | tr -d x)" = 8'
    assert cli("verify", "s.py", "--check", runs).code == 0
    done = cli("verify", "s.py", "--check", "grep -q main script.py", "--check", runs)
    assert done.code == 1 and "`grep -q main script.py` exited 1" in done.err
    assert cli("verify", "s.py", "--check", f"cat {Path('secret').resolve()}").code == 1


def test_a_linter_rejects_but_is_no_evidence_of_what_a_script_does():
    linter = "python -m py_compile script.py && ! grep -n eval script.py"
    model = scripted(generator=fenced("print(eval(sys.argv[1]) * 2)", "1 / 0", DOUBLE))
    outcome = generate_script("x", model=model, check=linter)
    assert (outcome.result, outcome.evidence) == (DOUBLE, "judged")
    assert linter in model.script.prompts["generator"][0]
    assert check(DOUBLE, check="python script.py 4 | grep -x 8").evidence == "examples"


def test_an_example_can_name_files_beside_it_but_not_over_http(cli):
    example = {"stdin_file": "in.csv", "stdout_file": "golden"}
    write(**{"d/in.csv": "a\r\nb\n", "d/golden": "\ufeff5\n", "d/e.jsonl": json.dumps(example)})
    size = "import sys\nprint(*sys.argv[1:], len(sys.stdin.buffer.read()))"
    inline = ["--example", "x < d/in.csv y => x y 5", "--example", "3 < 5 => 3 < 5 0"]
    assert cli("verify", "-", "--examples", "d/e.jsonl", *inline, stdin=size).code == 0
    for given in (example, "< d/in.csv => 5"):
        line = json.dumps({"machine": "generate", "input": "x", "examples": [given]})
        assert "cannot name a file" in cli("batch", "-", stdin=line).out


@pytest.mark.parametrize(
    ("then", "fault"),
    [
        ("", None),
        ("os.renames('b', 'kept/b')", "deleted or moved b"),
        ("open('b', 'a').write('more')", "changed b"),
        ("os.remove('b')", "deleted or moved b, which files_after does not name"),
        ("open('b', 'w')", "changed b"),
        ("os.rename('b', 'c')", "deleted or moved b"),
        ("open('big', 'w').write('x' * (5 << 20)); open('z', 'w').write('x')", "left in z 'x'"),
    ],
)
def test_files_are_compared_whole_and_unnamed_ones_must_survive(cli, then, fault):
    files = {"a": "same", "b": "same", "c": "same", "z": ""}
    write(e=json.dumps({"files": files, "files_after": {"a": False, "z": ""}}))
    done = cli("verify", "-", "--examples", "e", stdin=f"import os\nos.remove('a')\n{then}")
    assert (done.code == 0) == (fault is None) and (fault or "1 of 1") in done.err
