"""Whatever text the project's own parsers get, they answer or refuse, and never crash."""

import json
from contextlib import suppress
from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from agent.batch.lines import read_lines
from agent.core.errors import UsageError
from agent.core.replies import extract_code
from agent.machines.retry.methods import expressions as arithmetic
from agent.machines.shared.scripts.examples import read_example, read_examples_file


def soup(*pieces):
    return st.lists(st.sampled_from(pieces) | st.characters(), max_size=25).map("".join)


@given(
    soup(
        "```", "```python", "```sh", "~~~", "\n", "\r\n", "<think>", "</think>", "f(", ")", "'", " "
    )
)
def test_extracted_code_comes_from_the_reply(reply):
    code = extract_code(reply)
    assert code is None or all(line.strip() in reply for line in code.split("\n"))


@given(soup("=>", " ", "'", '"', "\\", "a", "-1", "\n", "\0"))
def test_an_inline_example_expects_the_end_of_its_text(text):
    with suppress(UsageError):
        assert text.strip().endswith(read_example(text, "it")["stdout"])


@given(soup("{", "}", "[", "]", ",", ":", '"args"', '"stdout"', '"files_after"', "1", "null", "\n"))
def test_a_file_of_examples_or_jobs_is_read_or_refused_by_line(text):
    try:
        assert read_examples_file(text, "it")
    except UsageError as error:
        assert "\n" not in str(error)
    data = f"{text}\n{json.dumps({'machine': 'retry', 'input': '1'})}".encode(errors="replace")
    *bad, good = read_lines(data, ("", ""), {})
    assert good.key and all(f"line {line.number}" in line.error for line in bad)


@given(soup(*"0123456789.,+-*/^%() e×÷", "**", "//", "999"))
def test_arithmetic_is_exact_or_refused(text):
    with suppress(arithmetic.UncomputableError):
        if tokens := arithmetic.expression_in(text):
            value = arithmetic.compute(tokens)
            assert Fraction(arithmetic.to_text(value)) == value
