"""Reading and printing expressions. Python's own parser is the independent answer for how operators group."""

import ast
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scipm_asp.errors import InputError, Location
from scipm_asp.expressions.parse import MAX_DEPTH, parse_expression
from scipm_asp.expressions.text import ATOM, PLAIN, Form, to_text
from scipm_asp.expressions.tree import COMPARISONS, apply, number, symbol

QUICK = settings(derandomize=True, max_examples=150, deadline=None, database=None)
PYTHON = {"Add": "add", "Sub": "sub", "Mult": "mul", "Div": "div", "Pow": "pow", "USub": "neg", "Not": "not"}
PYTHON |= {"Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge", "Eq": "eq", "NotEq": "ne", "And": "and", "Or": "or"}


def by_python(node):
    match node:
        case str():
            return by_python(ast.parse(node.replace("^", "**"), mode="eval").body)
        case ast.Constant(value):
            return number(value)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return apply(PYTHON[type(op).__name__], by_python(left), by_python(right))
        case ast.UnaryOp(op, operand):
            return apply(PYTHON[type(op).__name__], by_python(operand))
        case ast.BoolOp(op, [*first, last]):
            left = ast.BoolOp(op, first) if len(first) > 1 else first[0]
            return apply(PYTHON[type(op).__name__], by_python(left), by_python(last))
        case ast.Call(function, arguments):
            return apply(function.id, *map(by_python, arguments))
    return symbol(ast.unparse(node))


def operations(ops, *arguments):
    return st.builds(apply, st.sampled_from(ops), *arguments)


formulas = st.recursive(
    st.sampled_from(["x", "P.c", "t", "é"]).map(symbol) | st.floats(0, 1e300).map(number),
    lambda inner: (
        operations(["add", "sub", "mul", "div", "pow", "min"], inner, inner) | operations(["neg", "exp"], inner)
    ),
    max_leaves=10,
)
conditions = st.recursive(
    operations(COMPARISONS, formulas, formulas),
    lambda inner: operations(["and", "or"], inner, inner) | operations(["not"], inner),
    max_leaves=4,
)


@QUICK
@given(formulas | conditions)
def test_printed_text_reads_back_here_and_in_python(tree):
    text = to_text(tree)
    assert parse_expression(text) is tree
    assert by_python(text) is tree


@QUICK
@given(st.lists(st.sampled_from([*"+-*/^(),<= x2.", "min(", "not ", " and ", "e", "P.c"]), max_size=12).map("".join))
def test_any_text_gives_a_tree_or_a_located_error(text):
    try:
        tree = parse_expression(text, Location("f", 3))
    except InputError as error:
        assert error.where == ("f", 3)
    else:
        assert parse_expression(to_text(tree)) is tree


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("((a)) + (b * c)", "a + b * c"),
        ("a - (b - c)", "a - (b - c)"),
        ("(a / b) / c", "a / b / c"),
        ("-(x ** 2)", "-x^2"),
        ("(-x)^2", "(-x)^2"),
        ("pow(a, b^c)", "a^b^c"),
        ("2^-x * y", "2^(-x) * y"),
        ("a * -b + +c", "a * -b + c"),
        ("max(a, b, c)", "max(max(a, b), c)"),
        ("0 < x <= y < 1", "0 < x and x <= y and y < 1"),
        ("not(a<b)or(c>d)", "not a < b or c > d"),
        ("1.0e3 + 010 + .5 + 2. + 1E-7", "1000 + 10 + 0.5 + 2 + 1e-07"),
        ("lambda * NO * E * if * exp * notable", "lambda * NO * E * if * exp * notable"),
        ("−a × b·c", "-a * b * c"),
    ],
)
def test_spellings(written, printed):
    assert to_text(parse_expression(written)) == printed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "missing"),
        ("2 x", r"write '\*'"),
        ("r(1 - x)", r"write 'r \* \('"),
        ("ln(x)", "is 'log'"),
        ("sqr(x)", "Did you mean 'sqrt'"),
        ("(a + b", "never closed"),
        ("a + b)", r"unexpected '\)'"),
        ("0,5 * x", "decimals with a point"),
        ("exp(a, b)", "one argument"),
        ("min(a)", "two or more"),
        ("1e999", "too large"),
        ("x = 0", "=="),
        ("k * (x > 0)", "'when'"),
        ("(a < b) < c", "comparison is used as a number"),
        ("x and y", "applied to a number"),
        ("__import__('os')", "unknown function"),
        pytest.param("-" * 5000 + "x", str(MAX_DEPTH), id="deep"),
    ],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_expression(text)


def test_the_deepest_expression_can_be_sent_to_a_worker():
    tree = parse_expression("(" * 5000 + " + ".join(["x"] * (MAX_DEPTH + 1)) + ")" * 5000)
    assert pickle.loads(pickle.dumps(tree)) is tree


def test_nodes_that_only_programs_build():
    x = symbol("x")
    assert to_text(apply("pow", number(-2), number(-1))) == "(-2)^(-1)"
    assert to_text(apply("mul", x, apply("if", apply("gt", x, number(0)), x, number(1)))) == "x * (x if x > 0 else 1)"


def test_another_dialect_is_a_table():
    forms = {**PLAIN.forms, "div": Form(r"\frac{{{}}}{{{}}}"), "pow": Form("{}^{{{}}}", ATOM - 1, (ATOM, 0))}
    latex = PLAIN._replace(forms=forms, brackets=r"\left({}\right)")
    text = to_text(parse_expression("(a + b)^(n + 1) / (a - b)"), str.upper, latex)
    assert text == r"\frac{\left(A + B\right)^{N + 1}}{A - B}"
