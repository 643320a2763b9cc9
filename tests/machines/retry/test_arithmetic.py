from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.machines.retry.methods.expressions import (
    UncomputableError,
    compute,
    expression_in,
    to_text,
)


def value(task):
    return to_text(compute(expression_in(task)))


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("2+2", "4"),
        ("0.1+0.2", "0.3"),
        ("2^10", "1024"),
        ("-3+5", "2"),
        ("-2^2", "-4"),
        ("2^3^2", "512"),
        ("2*3^2", "18"),
        ("2**-2", "0.25"),
        ("10-2-3", "5"),
        ("100/10/5", "2"),
        ("1/3", "1/3"),
        ("1/3*3", "1"),
        ("7//2 + 7%2", "4"),
        ("1e3/8", "125"),
        ("1e-20", "0.00000000000000000001"),
        ("0.25^0.5", "0.5"),
        ("27^(2/3)", "9"),
        ("1^99999999999999", "1"),
        ("What is 6 × 7?", "42"),
        ("3 x 4 =", "12"),
        ("10x10", "100"),
        ("007+1", "8"),
        ("99999999999999999999+1", "100000000000000000000"),
        pytest.param("10^5000", "1" + "0" * 5000, id="past str()'s limit"),
        pytest.param("+".join(["1"] * 20000), "20000", id="long chain"),
    ],
)
def test_exact_results(task, expected):
    assert value(task) == expected


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("1/0", "division by zero"),
        ("0^-1", "division by zero"),
        ("5%0", "division by zero"),
        ("9**9**9", "digits"),
        ("0.5^(10^9)", "digits"),
        ("1e999999999", "digits"),
        ("2^0.5", "no exact value"),
        ("(-4)^0.5", "no exact value"),
        ("50% + 10", "percentage"),
        ("1,500*2", "comma"),
        ("2(3+4)", "unexpected"),
        ("1 000 + 1", "unexpected"),
        ("2+", "unexpected end"),
        pytest.param("(" * 5000 + "1" + ")" * 5000, "nests", id="deep"),
    ],
)
def test_refusals_name_the_cause(task, cause):
    with pytest.raises(UncomputableError, match=cause):
        value(task)


@pytest.mark.parametrize("task", ["__import__('os')", "15% of 80", "2²", "0x10", "5!", "()", ""])
def test_other_tasks_are_not_arithmetic(task):
    assert expression_in(task) is None


def _joined(parts):
    (left, a), sign, (right, b) = parts
    result = {"+": a + b, "-": a - b, "*": a * b, "/": a / b if b else None}[sign]
    return (f"({left} {sign} {right})", result) if result is not None else (left, a)


@given(
    st.recursive(
        st.decimals(-999, 999, places=2).map(lambda d: (f"{d:f}", Fraction(d))),
        lambda inner: st.tuples(inner, st.sampled_from("+-*/"), inner).map(_joined),
        max_leaves=12,
    )
)
def test_what_is_printed_is_the_exact_value(case):
    text, exact = case
    assert Fraction(value(text)) == exact
