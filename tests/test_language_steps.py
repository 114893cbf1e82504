"""Sums, extrema and ordered searches, against plain Python at every position."""

import operator
from itertools import product
from random import Random

import numpy as np
import pytest

from ahat import Builder, Claim, Engine, Equals, InputError, classify, construction, verify
from ahat.kernel.exact import approximate
from ahat.kernel.meaning import decode
from ahat.kernel.reference import run
from command import call

ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SEES = {
    "causal": operator.le,
    "strict": operator.lt,
    "future": operator.ge,
    "strict-future": operator.gt,
    "none": lambda j, i: True,
}
WORDS = ["", "a", "c", "ba", "abca", "ccbab", "aabcbb"]


def prefix(word, i, token):
    return word[:i].count(token)


# Each with its value at position i of a word.
NUMBERS = {
    "depth": (
        lambda m: m.count(m.token == "a") - m.count(m.token == "b"),
        lambda w, i: prefix(w, i, "a") - prefix(w, i, "b"),
    ),
    "strides": (
        lambda m: 2 * m.count(m.token == "a") - 3 * m.count(m.token == "c") + 1,
        lambda w, i: 2 * prefix(w, i, "a") - 3 * prefix(w, i, "c") + 1,
    ),
    "digit": (
        lambda m: m.at(m.position - 1, m.case(m.token, {"a": 7, "b": -2}, default=1)),
        lambda w, i: {"a": 7, "b": -2}.get(("$$" + w)[i], 1),
    ),
    "alike": (lambda m: m.count(key=m.token), lambda w, i: prefix(w, i, w[i - 1]) if i else 0),
    "mixture": (
        lambda m: m.select(m.token == "b", 5, -m.position),
        lambda w, i: 5 if w[i - 1 : i] == "b" and i else -i,
    ),
    "weight": (
        lambda m: m.case(m.token, {"a": 3, "$": 2}, default=-1),
        lambda w, i: {"a": 3, "$": 2}.get(("$" + w)[i], -1),
    ),
}


def agrees(make, expected, mask="mixed"):
    """The kernel runs the weights on a grid and exactly, and the engine runs their terms."""
    for bits in ("5*clog2(n)+12", None):
        m = Builder("abc", mask=mask, bits=bits, name_variables=False)
        make(m).named("x")
        model = m.build(True)
        for word in WORDS if bits is None else WORDS[-1:]:
            stream = run(model, tuple(word)).stream
            got = [decode(model.hints.values["x"], cell) for cell in stream]
            wanted = [expected(word, i) for i in range(len(word) + 1)]
            assert got == wanted if bits is None else all(abs(x - y) * 8 < 1 for x, y in zip(got, wanted, strict=True))
    exact = [[approximate(cell.get(name, 0)) for name in model.channels] for cell in stream]
    assert np.allclose(Engine(model).float_stream(word), exact)
    return model


def members(word, i, mask, test=lambda j: True):
    return [j for j in range(1, len(word) + 1) if SEES[mask](j, i) and test(j)]


@pytest.mark.parametrize("mask", ["causal", "mixed"])
@pytest.mark.parametrize(("a", "b"), [("depth", "alike"), ("strides", "digit"), ("mixture", "weight")])
def test_any_numbers_add(a, b, mask):
    (x, f), (y, g) = NUMBERS[a], NUMBERS[b]
    agrees(lambda m: x(m) - 2 * y(m) + x(m), lambda w, i: 2 * f(w, i) - 2 * g(w, i), mask)


def test_a_sum_can_be_moved_and_added_again_without_masks():
    def make(m):
        both = m.position + m.total(key=m.token)
        return m.at(1, both) / 2 + both

    agrees(
        lambda m: make(m) * 2,
        lambda w, i: (1 + w.count(w[0]) + (2 * (i + w.count(w[i - 1])) if i else 0)) if w else 0,
        "none",
    )


def test_states_add():
    def make(m):
        x = m.state(0)
        with m.loop("2") as t:
            x.set(m.bounded(x, 0, "2*T + 1") + m.bounded(t, 1, 2) + m.position)
        return x

    agrees(make, lambda w, i: 2 * i + 3, "causal")


@pytest.mark.parametrize("name", NUMBERS)
def test_sums_over_groups(name):
    x, f = NUMBERS[name]
    agrees(lambda m: m.sum(x(m)), lambda w, i: sum(f(w, j) for j in range(1, i + 1)), "causal")
    agrees(
        lambda m: m.sum(x(m), key=m.token == "a", among=m.token != "c", mask="none"),
        lambda w, i: sum(f(w, j) for j in members(w, i, "none") if w[j - 1] == "ba"[("$" + w)[i] == "a"]),
    )


def test_extrema_at_a_position():
    names = ["depth", "digit", "alike"]

    def values(w, i):
        return [NUMBERS[name][1](w, i) for name in names]

    def index(m, which):
        return m.case(which({k: NUMBERS[name][0](m) for k, name in enumerate(names)}), {0: 0, 1: 1, 2: 2})

    agrees(lambda m: m.max(*(NUMBERS[name][0](m) for name in names), 2), lambda w, i: max(*values(w, i), 2))
    agrees(lambda m: index(m, m.argmin), lambda w, i: values(w, i).index(min(values(w, i))))


def grouping(m, kind):
    run_ = m.count(m.token == "c")
    return {
        "plain": {},
        "among": {"among": m.token != "b"},
        "label": {"key": m.token},
        "hash": {"key": run_, "among": m.token != "c"},
        "match": {"key": m.token, "match": lambda asked, key: key > asked},
    }[kind]


def in_group(kind, w, i, j):
    own, other = ("$" + w)[i], w[j - 1]
    same_run = prefix(w, i, "c") == prefix(w, j, "c") and other != "c"
    return {"plain": True, "among": other != "b", "label": own == other, "hash": same_run, "match": other > own}[kind]


KINDS = ["plain", "among", "label", "hash", "match"]


@pytest.mark.parametrize(("kind", "mask"), list(product(KINDS, ["strict", "future", "strict-future"])))
def test_first_and_last_under_every_mask(kind, mask):
    for gadget, end in (("first", min), ("last", max)):
        model = agrees(
            lambda m: getattr(m, gadget)(m.position, default=-1, mask=mask, **grouping(m, kind)),  # noqa: B023
            lambda w, i: end(members(w, i, mask, lambda j: in_group(kind, w, i, j)), default=-1),  # noqa: B023
        )
        assert classify(model).family or (kind, gadget) == ("match", "first")


@pytest.mark.parametrize(("kind", "mask"), [*product(KINDS, ["causal", "none"]), ("among", "strict-future")])
def test_extrema_over_groups(kind, mask):
    x, f = NUMBERS["depth"]

    def group(w, i):
        return members(w, i, mask, lambda j: in_group(kind, w, i, j))

    agrees(
        lambda m: m.min(x(m), default=9, mask=mask, **grouping(m, kind)),
        lambda w, i: min((f(w, j) for j in group(w, i)), default=9),
    )
    agrees(
        lambda m: m.argmax(x(m), mask=mask, **grouping(m, kind)),
        lambda w, i: max(group(w, i), key=lambda j: f(w, j), default=0),
    )


def ordered_cases():
    random = Random(0)
    for name, mask, gadget in product(["depth", "strides", "digit", "alike"], SEES, ["first", "last", "count"]):
        if name == "depth" or (name, gadget) == ("alike", "count") or random.random() < 0.4:
            yield name, mask, gadget, random.choice(list(ORDERS))


@pytest.mark.parametrize(("name", "mask", "gadget", "order"), list(ordered_cases()))
def test_order_in_a_match(name, mask, gadget, order):
    x, f = NUMBERS[name]

    def make(m):
        where = {"key": x(m), "order": order, "mask": mask}
        return m.count(**where) if gadget == "count" else getattr(m, gadget)(m.position, default=0, **where)

    def expected(w, i):
        found = members(w, i, mask, lambda j: ORDERS[order](f(w, j), f(w, i)))
        return len(found) if gadget == "count" else {"first": min, "last": max}[gadget](found, default=0)

    model = agrees(make, expected)
    if name == "depth" and gadget != "count":
        assert classify(model).family


@pytest.mark.parametrize("order", ORDERS)
def test_ranks_take_no_loop(order):
    x, f = NUMBERS["alike"]
    model = agrees(
        lambda m: m.total(m.token != "c", query=2 * m.position - 3, key=x(m), order=order),
        lambda w, i: len(members(w, i, "none", lambda j: w[j - 1] != "c" and ORDERS[order](f(w, j), 2 * i - 3))),
    )
    assert not model.repeats


def test_a_scan_begins_afresh_in_each_round_of_a_loop():
    def make(m):
        x = m.state(m.count(key=m.token))
        with m.loop("2"):
            x.set(m.count(key=x, order="<"))
        return x

    def expected(w, i):
        xs = [NUMBERS["alike"][1](w, j) for j in range(len(w) + 1)]
        for _ in range(2):
            xs = [sum(other < x for other in xs[1 : j + 1]) for j, x in enumerate(xs)]
        return xs[i]

    agrees(make, expected, "causal")


def test_a_scan_reaches_the_end_token_the_padding_and_what_is_generated():
    m = Builder("ab", eos="#", padding="n", generates="x", steps="3")
    fewer = m.count(key=m.position, order="<")
    model = m.build(m.select(fewer >= 7, "done", "x"))
    assert run(model, tuple("ab")).generated == ("x",) * 3
    assert run(model, tuple("ab")).output == "done"


@construction(alphabet="abc", mask="mixed", readout_at="each")
def everything(m):
    depth = m.count(m.token == "a") - m.count(m.token == "b")
    deepest = m.max(depth, default=0, mask="causal")
    return m.sum(depth + m.total(key=m.token)) > 3 * deepest


def test_the_terms_are_whole():
    definitions = [
        "d(i) := count(j: j <= i and Q_a(j)) - count(j: j <= i and Q_b(j))",
        "top(0) := d(1)",
        "top(i+1) := max(top(i), d(i + 1))",
    ]
    formula = "sum(j in 1..i: d(j) + count(k: letter(k) = letter(j))) > 3 * top(i)"
    claim = Claim(everything, formula, definitions=definitions, n=6)
    (length,) = verify([claim], jobs=1, cache=False).to_json()["claims"][0]["lengths"]
    assert (length["verdict"], length["method"].split(",")[0]) == ("proved", "terms")


@pytest.mark.parametrize(("gap", "verdict"), [(2, "proved"), (1, "refuted")])
def test_a_flag_outranks_a_number_only_by_a_gap_of_two(gap, verdict):
    m = Builder("ab")
    is_b = m.token == "b"
    depth = m.count(m.token == "a") - 3 * m.count(is_b)
    m.head(is_b, query=[gap, 1], key=[is_b, depth.coordinates[0]]).named("share")
    claim = Claim(m.build(True), Equals("share", "1", where="exists j. j <= i and Q_b(j)"), n=5)
    assert verify([claim], jobs=1, cache=False).to_json()["claims"][0]["verdict"] == verdict


def test_info_names_the_lines_that_cost(capsys):
    status, printed = call(capsys, "info", f"{__file__}:everything")
    assert status == 0
    assert "adding a number takes 2 heads without a norm" in printed
    assert "a sum over positions takes a head without a norm" in printed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m.ratio(x, x + 1) + y", "may be any ratio"),
        ("m.sum(x) + y", "can exceed every position"),
        ("m.select(x > 1, 100 * x, y) + x", "the limits are"),
        ("m.bounded(x, 0, 'T*T')", "a bound is a whole number"),
        ("m.max(x)", "needs default="),
        ("m.max(x, y, among=x > 1)", "several numbers"),
        ("m.argmax((x, y))", "give a dict"),
        ("m.lookup(x, key=x, order='<', default=0)", "order= goes with"),
        ("m.sum(x, key=x, order='<')", "order= goes with"),
        ("m.count(key=m.token, order='<')", "compares a hash"),
        ("m.count(key=x, order='less')", "no order 'less'"),
        ("m.count(key=x, order='<', window=3)", "window= does not go"),
        ("m.count(key=y, order='<'); m.padding = 'n'", "assign the padding before"),
    ],
)
def test_what_cannot_be_had_is_refused(text, message):
    m = Builder("ab")
    with pytest.raises(InputError, match=message):
        exec(text, {"m": m, "x": m.count(m.token == "a"), "y": m.count(key=m.token)})
