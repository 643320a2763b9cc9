"""The user's examples and test files, in the real sandbox."""

import pytest

from agent import AgentError, generate_script
from tests.scripted import fenced, scripted

RIGHT = "def double(n):\n    return n * 2\nif __name__ == '__main__':\n    print(double(2))"
WRONG = RIGHT.replace("* 2", "* 3")


def check(source, **checks):
    return generate_script("x", model=scripted(generator=fenced(source)), max_attempts=1, **checks)


@pytest.mark.parametrize(
    ("source", "example", "passes"),
    [
        ("print('a  \\n')", {"stdout": "a"}, True),
        ("print(4)", {"args": ["2"], "stdout": "4"}, False),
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
    "subprocess": (
        "import subprocess\nassert subprocess.check_output(['python', 'script.py']) == b'4\\n'"
    ),
}


@pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)
def test_each_style_of_test_tells_right_from_wrong(test):
    assert check(RIGHT, test=test).evidence == "examples"
    assert "the test failed" in check(WRONG, test=test).error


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
@pytest.mark.parametrize("style", ["plain asserts", "no import", "functions", "unittest"])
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
        ({"test": "import pytest, script"}, "imports pytest"),
        ({"test": "def test_a(tmp_path): pass"}, "fixtures"),
        ({"test": "assert ("}, "syntax error"),
    ],
)
def test_a_useless_check_is_refused_before_any_model_call(checks, cause):
    model = scripted()
    with pytest.raises(AgentError, match=cause):
        generate_script("x", model=model, **checks)
    assert not any(model.script.prompts.values())
