"""PEtab's formulas mean what they mean to the `petab` package."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from petab.v1.math import sympify_petab

from scipm_asp.errors import InputError, Location
from scipm_asp.exchange.formulas import parse_formula
from scipm_asp.exchange.network import TIME
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.parse import parse_expression
from scipm_asp.expressions.text import LIBRARY_TEXT, to_text

WHERE = Location("observables.tsv", 3)
VALUES = {"a": 1.3, "b": 0.7, "pi": 2.1, "lambda": 0.4, "t": 1.9}


def ours(text):
    return float(evaluate([parse_formula(text, WHERE)], VALUES | {TIME.name: 5.0})[0])


def theirs(text):
    formula = sympify_petab(text)
    return float(formula.subs({own: (VALUES | {"time": 5.0})[own.name] for own in formula.free_symbols}))


ONE_ARGUMENT = "exp log ln log2 log10 sqrt abs sign sin cos tan cot sec csc sinh cosh tanh coth sech csch"


@pytest.mark.parametrize(
    "text",
    [
        *("a^b^pi", "-a^2", "a^-b", "a - b - pi", "a / b / pi", "a / b * pi", "+a - -b", "time * t", "1.5e-1 * lambda"),
        *("log(a, b)", "log(a, 10)", "pow(a, b)", "min(a, b) + max(a, b)", "1 + true", "sign(b - a)"),
        *("piecewise(1, a < b, 2, a > b, 3)", "piecewise(1, a > b || a > 9 && a > 9, 0)", "piecewise(1, !(a > b), 0)"),
        *("arcsinh(-a)", "arccosh(a)", "arctanh(b)", "arccoth(a)", "arcsech(b)", "arccsch(-b)"),
        *(f"{name}(b)" for name in ONE_ARGUMENT.split()),
    ],
)
def test_formulas_agree_with_the_petab_package(text):
    assert ours(text) == pytest.approx(theirs(text), rel=1e-12)


OPERANDS = st.recursive(
    st.sampled_from(["a", "b", "pi", "2", "0.5"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*/"), inner)
        | st.builds("{}^{}".format, st.sampled_from("ab"), inner)
        | st.builds("({})".format, inner)
        | st.builds("-{}".format, inner)
    ),
    max_leaves=6,
)


@settings(max_examples=60)
@given(OPERANDS)
def test_operators_group_as_in_the_petab_package(text):
    if math.isfinite(value := ours(text)) and abs(value) < 1e9:
        assert value == pytest.approx(theirs(text), rel=1e-9, abs=1e-12)


def test_conditions_count_as_numbers_and_python_powers_are_read():
    assert [ours(text) for text in ("2 * (a > b)", "piecewise(3, a - a, 4)", "a**2")] == [2, 4, 1.3**2]


def test_a_long_sum_stays_within_the_nesting_of_a_library():
    text = to_text(parse_formula(" + ".join(["a"] * 5000), WHERE), dialect=LIBRARY_TEXT)
    assert evaluate([parse_expression(text)], VALUES) == [pytest.approx(6500)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a +", "missing at the end"),
        ("(a", "missing at the end"),
        ("a b", "unexpected 'b'"),
        ("a; b", "unexpected ';'"),
        ("gamma(a)", "the function 'gamma' with 1 argument is not supported"),
        ("exp(a, b)", "'exp' with 2 arguments"),
        ("a * inf", "the number inf"),
        ("(" * 2000 + "a" + ")" * 2000, "more than 150 operations"),
    ],
)
def test_bad_formulas_are_refused_at_their_line(text, cause):
    with pytest.raises(InputError, match=cause) as error:
        parse_formula(text, WHERE)
    assert error.value.where == WHERE
