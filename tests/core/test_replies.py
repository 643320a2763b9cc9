import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.core.context import Context
from agent.core.replies import extract_code
from agent.core.settings import Settings
from agent.machines.retry.state import vote_of
from agent.machines.shared.choosing import commonest, have_agreed
from agent.runtime.runner import Runner

BACKTICKS = 'HELP = """\n```\nexample\n```\n"""\nprint(HELP, "```")\n'


@pytest.mark.parametrize(
    ("reply", "script"),
    [
        (f"Here:\n```python\n{BACKTICKS}```\nRun:\n```bash\npython s.py\n```", BACKTICKS),
        (BACKTICKS, BACKTICKS),
        ("<think>\n```python\nprint('a long draft')\n```\n</think>\n```py\nf()\n```", "f()\n"),
        ("```python\nprint('a long draft')\n```\n</think>\n```py\nf()\n```", "f()\n"),
        ("```python\nprint('</think>')\n```", "print('</think>')\n"),
        ("```sh\npip install a-very-long-name\n```\n```\nf()\n```", "f()\n"),
        ("1. Save:\r\n   ```Python\r\n   if a:\r\n       f()\r\n   ```", "if a:\n    f()\n"),
        ("```python\nf(\n```", "f(\n"),
        ("<think>\n```python\nf()\n```", None),
        ("I can't help with that.", None),
        ("42", None),
        ("", None),
    ],
)
def test_extracts_the_whole_script_and_only_it(reply, script):
    assert extract_code(reply) == script


@given(st.lists(st.sampled_from(["```", "```python", "~~~", "````", " text", "", "<think>"])))
def test_no_string_content_ends_the_block(lines):
    script = 'print("""\n' + "\n".join(lines) + '\n""")\n'
    assert extract_code(f"```python\n{script}```\n```sh\nls\n```") == script


@pytest.mark.parametrize(("a", "b"), [("8.0\n", "8"), ("0.30000000000000004", "0.3")])
def test_float_noise_is_no_disagreement(a, b):
    assert vote_of({"text": a}) == vote_of({"text": b})


@pytest.mark.parametrize(
    ("a", "b"),
    [("80", "8"), ("3.14", "3.141"), ("1.2.10", "1.2.1"), (f"{10**20}", f"{10**20 + 1}")],
)
def test_different_numbers_stay_different(a, b):
    assert vote_of({"text": a}) != vote_of({"text": b})


@pytest.mark.parametrize(
    ("votes", "winner"), [("", None), ("a", None), ("aabb", None), ("aba", "a")]
)
def test_consensus_needs_two_and_no_tie(votes, winner):
    context = Runner(Settings(profile="strong")).context(Context)
    assert (commonest(votes) if have_agreed(votes, context) else None) == winner
