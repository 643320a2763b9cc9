"""What code mends in a script, and what it leaves alone."""

import pytest

from agent import generate_script
from agent.machines.shared.autofix import autofix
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
    ],
)
def test_a_slip_is_mended_and_disclosed(source, example):
    events = []
    outcome = generate(source, examples=[example], on_event=events.append)
    said = f"mended: {'; '.join(outcome.details['mended'])}"
    assert "missing import" in said and said in [each.get("message") for each in events]
    again = generate(outcome.result, examples=[example])
    assert (again.result, again.details["mended"]) == (outcome.result, [])


@pytest.mark.parametrize(
    ("source", "example"),
    [
        ("import numpy\nprint(numpy.abs(int(sys.argv[1])))", "-4 => 4"),
        ("print(int(sys.argv[1]) / 2)", "8 => 4"),  # for "half, rounded down"
        ("print(int(sys.argv[1]) // 1024)", "2048 => 2.0"),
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
    assert autofix(source, runnable=True) == (source, [])
