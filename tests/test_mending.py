"""What code mends in a script, and what it leaves alone."""

import pytest

from agent import generate_script
from agent.graphs.generate.output_form import wrong_form
from agent.graphs.mending import mend
from tests.scripted import fenced, scripted


def generate(source, **options):
    model = scripted(generator=fenced(source))
    return generate_script("Do it.", model=model, max_attempts=1, **options)


@pytest.mark.parametrize(
    ("source", "example"),
    [
        ("print(Counter(sys.argv[1])['a'])", "banana => 3"),
        (
            "print(datetime.strptime(sys.argv[1], '%Y') + timedelta(1))",
            "2020 => 2020-01-02 00:00:00",
        ),
        ("print(datetime.date(int(sys.argv[1]), 1, 1))", "2020 => 2020-01-01"),
        ("print(urllib.parse.quote(sys.argv[1]))", "'a b' => a%20b"),
        ("import numpy as np\nprint(sys.argv[1] * 2)", "a => aa"),
        ("def twice(s): return s * 2\ndef main(): print(twice(sys.argv[1]))", "a => aa"),
        ("def main(): return sys.argv[1] * 2", "a => aa"),
        ("é = 'é'; print(input('Név: ') * 2)", {"stdin": "a\n", "stdout": "aa"}),
        ("print(open(sys.argv[1]).read().upper())", {"stdin": "a", "stdout": "A"}),
        ("print(f'Twice {sys.argv[1]}: {int(sys.argv[1]) * 2}')", "4 => 8"),
        ("print('Half:', int(sys.argv[1]) / 2)", "8 => 4"),
        ("print(int(sys.argv[1]) / 3)", "1 => 0.33"),
        ("print(sorted(sys.argv[1:]))", {"args": "b a", "stdout": "a\nb"}),
        ("print(sys.argv[1] + 'x')", "a => AX"),
        ("print(f'{len(sys.argv[1]):3}: {sys.argv[1]}')", "ab => 2: ab"),
    ],
)
def test_a_slip_is_mended_and_the_mended_script_is_delivered(source, example):
    mended = generate(source, examples=[example]).result
    assert mended.strip() != source
    assert generate(mended, examples=[example]).result == mended


def test_a_result_takes_the_type_that_the_test_expects():
    source = "def gaps(t):\n    return [b - a for a, b in zip(t, t[1:])]"
    assert "return tuple(" in generate(source, test="assert gaps((1, 4)) == (3,)").result


def test_a_models_own_wrong_assert_is_dropped():
    source = "def double(n):\n    return n * 2\nassert double(1) == 3"
    assert "assert" not in generate(source, test="assert double(4) == 8").result


@pytest.mark.parametrize(
    ("source", "example"),
    [
        ("import numpy\nprint(numpy.abs(int(sys.argv[1])))", "-4 => 4"),
        ("print(int(sys.argv[1]) / 2)", "9 => 4"),  # rounding would be a guess
        ("print(int(sys.argv[1]) * 3)", "4 => 8"),
    ],
)
def test_a_wrong_script_stays_wrong(source, example):
    assert generate(source, examples=[example]).status == "max_attempts"


@pytest.mark.parametrize(
    "source",
    [
        "def main(): print(1)\nmain()\n",
        "def a(): print(1)\ndef b(): print(2)\n",
        "date = 1\nprint(date)\n",
        "from cmath import *\nprint(sqrt(4))\n",
        "import numpy; print(1)\n",
    ],
)
def test_what_is_sound_or_ambiguous_is_left_alone(source):
    assert mend(source, runnable=True) == source


def test_a_prompt_that_the_examples_expect_is_kept():
    source = "print(input('Name: ') * 2)\n"
    assert generate(source, examples=[{"stdin": "a", "stdout": "Name: aa"}]).result == source


@pytest.mark.parametrize(
    ("printed", "inputs", "requirements", "is_wrong"),
    [
        ("b'YQ=='", "a", "Encode it in Base64.", True),
        ("b'a'", "a", "Print its bytes.", False),
        ("<map object at 0x7f00>", "1", "Double each.", True),
        ("['a', 'b']", "b a", "Sort the words.", True),
        ("['a', 'b']", "b a", "Sort the list of words, one per line.", True),
        ("[1, 2]", "2 1", "Print them as a JSON array.", False),
        ("[warn] disk [full]", "[warn] disk [full]\nok", "Print the first line.", False),
        ("2.5", "5", "Print half of it with two decimals.", True),
        ("2.50", "5", "Print half of it with 2 decimal places.", False),
        ("3", "1.25", "Read prices with two decimals. Print how many there are.", False),
        ("2.5", "5", "Print half of it, with at most two decimals.", False),
    ],
)
def test_faults_of_form(printed, inputs, requirements, is_wrong):
    assert bool(wrong_form(printed, inputs, requirements)) == is_wrong
