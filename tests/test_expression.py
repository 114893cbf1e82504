import ast
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq
from hypothesis import given, settings
from hypothesis import strategies as st

from ahat.errors import InputError
from ahat.expressions.intervals import doubtful
from ahat.kernel.expression import Expression

texts = st.recursive(
    st.sampled_from(["i", "i", "N", "0", "1", "2", "3", "100"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "/", "//", "%"]), inner),
        st.builds("({})**{}".format, inner, st.sampled_from(["2", "3", "-1", "0", "(i % 3 - 1)", "(i % 4 / 2)"])),
        st.builds("{}({})".format, st.sampled_from(["-", "+", "isqrt", "clog2"]), inner),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
    ),
    max_leaves=7,
)


def position(text):
    return Expression(text, ("i", "N"), "position.p")


def whole(x):
    if x.denominator != 1:
        raise ValueError
    return int(x)


def by_fractions(node, variables):
    """The same semantics through the standard library."""
    match node:
        case ast.Constant(number):
            return Fraction(number)
        case ast.Name(name):
            return Fraction(variables[name])
        case ast.UnaryOp(sign, operand):
            return by_fractions(operand, variables) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, symbol, right):
            x, y = by_fractions(left, variables), by_fractions(right, variables)
            if isinstance(symbol, ast.Pow):
                return x ** whole(y)
            name = {"Mult": "mul", "Div": "truediv"}.get(type(symbol).__name__, type(symbol).__name__.lower())
            return Fraction(getattr(x, f"__{name}__")(y))
    functions = {
        "min": min,
        "max": max,
        "isqrt": lambda x: math.isqrt(whole(x)),
        "clog2": lambda x: next(k for k in range(10**5) if 2**k >= x),
    }
    return Fraction(functions[node.func.id](*(by_fractions(operand, variables) for operand in node.args)))


def outcome(expression, **variables):
    try:
        return str(expression.value(**variables))
    except InputError:
        return None


@settings(derandomize=True, max_examples=200, deadline=None)
@given(texts)
def test_values_agree_with_fractions(text):
    expression = position(text)
    for i in range(6):
        try:
            expected = str(by_fractions(expression.tree, {"i": i, "N": 5}))
        except (ValueError, ZeroDivisionError):
            expected = None
        assert outcome(expression, i=i, N=5) == expected


@settings(derandomize=True, max_examples=150, deadline=None)
@given(texts)
def test_intervals_skip_no_failure(text):
    expression = position(text)
    skipped = set(range(300)) - set(doubtful(expression, "i", range(300), N=299))
    assert all(outcome(expression, i=i, N=299) is not None for i in skipped)


@pytest.mark.parametrize("text", ["i/N", "1/(i+1)", "(-1)**i", "i**3", "1/(i**2+1)", "isqrt(i) % 7", "(i/N)**2"])
def test_common_embeddings_need_no_evaluation(text):
    assert list(doubtful(position(text), "i", range(2**24), N=2**24)) == []


@pytest.mark.parametrize(
    ("text", "i", "expected"),
    [
        ("2**-i", 5000, fmpq(1, 2**5000)),
        ("(-1)**i", 10**30 + 1, -1),
        ("-2**2 + 0**0", 0, -3),
        ("(-7/2) // 1 + (-7/2) % 2", 0, fmpq(-7, 2)),
        ("clog2(0) + clog2(1) + clog2(9/2)", 0, 3),
        (" max(1, i, 2)\n", 3, 3),
        ("i**5", np.int64(2**20), 2**100),
    ],
    ids=range(7),
)
def test_values(text, i, expected):
    assert position(text).value(i=i, N=0) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("9**9**9", "limit of 131072 bits"),
        ("i + 9**9**9", "limit of 131072 bits"),
        ("2**100000 * 2**100000", "limit of 131072 bits"),
        ("-" * 1500 + "1", "limit of 100"),
        ("(" * 900 + "1" + ")" * 900, "nested"),
        ("9" * 5000, "2000 characters"),
        ("n", "the variables here are i and N"),
        ("i^2", r"write \*\*"),
        ("0.5", "fraction"),
        ("isqr(i)", "did you mean 'isqrt'"),
        ("min(i)", "two or more"),
        ("isqrt(i, 2)", "one argument"),
        ("True", "not allowed"),
        ("max(*i, 2)", "not allowed"),
        ("i.real", "not allowed"),
        ("__import__('os')", "unknown function"),
        ("", "use whole numbers"),
        ("i\0", "use whole numbers"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=f"^position.p: .*{message}"):
        position(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1/(n-3)", "division by zero"),
        ("1 % 0", "division by zero"),
        ("(n-3)**-1", "division by zero"),
        ("n/2", "3/2 is not a whole number"),
        ("n-4", "-1 is negative"),
        ("4**(n/2)", "an exponent must be whole"),
        ("isqrt(-n)", "isqrt of the negative"),
        ("9**9**n**n", "a number exceeds"),
    ],
)
def test_errors_name_the_place_and_n(text, message):
    with pytest.raises(InputError, match=f"^padding: .* at n = 3: {message}"):
        Expression(text, ("n",), "padding").whole(n=3)


def test_it_is_a_value():
    expression = position("i / N")
    copy = pickle.loads(pickle.dumps(expression))
    assert copy == expression == Expression("i / N", ("i", "N"), "elsewhere") != position("i/N")
    assert hash(copy) == hash(expression)
    assert (copy.place, copy.value(i=1, N=3)) == ("position.p", fmpq(1, 3))
    with pytest.raises(AttributeError):
        expression.text = "0"
