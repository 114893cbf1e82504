"""Every gadget against plain Python: each named value, at every position."""

import itertools
import random
from fractions import Fraction

import pytest

from ahat.kernel import reference
from ahat.kernel.exact import approximate, sign
from ahat.language import Builder, Construction
from ahat.transformer.file import dumps, loads
from ahat_models import gadgets
from ahat_models.doubling import doubling
from ahat_models.dyck import dyck
from ahat_models.majority import majority
from ahat_models.palindrome import palindrome
from ahat_models.parity import parity
from ahat_models.reverse import reverse


def words(alphabet, longest):
    return ["".join(word) for n in range(longest + 1) for word in itertools.product(alphabet, repeat=n)]


def samples(alphabet, lengths):
    generator = random.Random(0)
    return ["".join(generator.choices(alphabet, k=n)) for n in lengths]


def decode(hint, cell):
    """Floats only guess the value; exact signs confirm it."""
    xs = [reference.apply(form, cell) for form in hint.forms]
    guesses = [round(approximate(x)) for x in xs]
    if hint.kind == "hash":
        guess = Fraction(approximate(xs[0]) / approximate(xs[1])).limit_denominator(1000)
        assert sign(xs[0] * guess.denominator - xs[1] * guess.numerator) == 0
        assert sign(xs[0] * xs[0] + xs[1] * xs[1] - 1) == 0 and sign(xs[1]) > 0
        return guess
    if hint.kind == "raw":
        return Fraction(approximate(xs[0])).limit_denominator(1000)
    assert all(sign(x - guess) == 0 for x, guess in zip(xs, guesses, strict=True))
    if hint.kind == "flag":
        return {1: True, -1: False}[guesses[0]]
    assert sorted(guesses) == [0] * (len(guesses) - 1) + [1]
    return hint.labels[guesses.index(1)]


def compare(model, expected, inputs):
    """`expected(s, i, seen)` gets the whole sequence, a position, and the part that the model's widest mask shows."""
    causal = all(head.mask == "causal" for head in model.heads.values())
    for word in inputs:
        s = "$" + word + "_" * model.extent(len(word)).padding
        for i, cell in enumerate(reference.run(model, tuple(word)).stream):
            for name, value in expected(s, i, s[: i + 1] if causal else s).items():
                assert decode(model.hints.values[name], cell) == value, (word, i, name)


def counted(mask, s, i):
    return s if mask == "none" else s[: i + 1]


def places(s, token):
    return [j for j, t in enumerate(s) if t == token]


def lookup(s, i, seen, mask):
    k, bs = s[: i + 1].count("a"), places(seen, "b")
    place = bs[k - 1] if 1 <= k <= len(bs) else 0
    return {"found": place > 0, "place": place, "before": s[place - 1] if place else "none"}


def lookup_pair(s, i, seen, mask):
    return {"place": i - 2 if i > 2 and s[i - 1] != s[i] else -1}


def run_of_bs(s, i, seen):
    return [j for j in places(seen, "b") if s[: j + 1].count("a") == s[: i + 1].count("a")]


def quantifiers(s, i, seen, mask):
    group = [s[j - 1] == "a" for j in places(seen, s[i]) if j]
    return {"some": any(group), "every": all(group), "most": 2 * sum(group) > len(group)}


def thresholds(s, i, seen, mask):
    lead = counted(mask, s, i).count("a") - counted(mask, s, i).count("b")
    return {"lead": lead, "ahead": lead > 0, "level": lead == 0, "far_ahead": lead >= 3}


def order(s, i, seen, mask):
    return {"less": s[: i + 1].count("a") < s.count("b"), "equal": s[: i + 1].count("a") == s.count("b")}


def connectives(s, i, seen, mask):
    now, before = s[i] == "a", s[max(i - 1, 0)] == "a"
    return {"both": now and before, "either": now or before, "one_of": now != before, "output": now == before}


def table(s, i, seen, mask):
    x, y = s[max(i - 1, 0)], s[i]
    return {"change": "same" if x == y else "up" if x < y else "down"}


def division(a, b):
    return dict(zip(("quotient", "remainder"), divmod(a, b), strict=True))


def multiply(s, i, seen, mask):
    return {"product": min(counted(mask, s, i).count("a") * counted(mask, s, i).count("b"), len(seen) - 1)}


ALL, MASKED = ("causal", "mixed", "none"), ("causal", "mixed")


def depth(s, i):
    return s[: i + 1].count("a") - s[: i + 1].count("b")


def prefix_sum(s, i, seen, mask):
    places = [j for j in range(i + 1) if s[j] == "b"]
    return {"weight": 3 * s[: i + 1].count("a") - len(places), "places": sum(places)}


def largest_here(s, i, seen, mask):
    a, b = map(s[: i + 1].count, "ab")
    return {"most": max(a, b), "least": min(a, b, 3), "leader": "ab"[b > a]}


def largest_in_group(s, i, seen, mask):
    depths = {j: depth(s, j) for j in range(1, len(seen))}
    lowest = min((x for j, x in depths.items() if s[j] == "a"), default=0)
    return {
        "deepest": max(depths.values(), default=0),
        "lowest": lowest,
        "peak": max(depths, key=depths.get, default=0),
    }


def other_masks(s, i, seen, mask):
    found = {
        "before": s.rfind(s[i], 1, i),
        "after": s.find(s[i], i + 1),
        "next_b": s.find("b", i),
        "final_b": s.rfind("b", i),
    }
    return {name: max(j, 0) for name, j in found.items()}


def smaller_depth(s, i, seen, mask):
    lower = [j for j in range(1, len(s)) if depth(s, j) < depth(s, i)]
    return {"before": max((j for j in lower if j < i), default=0), "after": min((j for j in lower if j > i), default=0)}


def fewer_as(s, i):
    return max(s.rfind("a", 0, i + 1) - 1, 0)


PAST_THE_NORM = ("any_sum", "prefix_sum", "ranks")
GADGETS = {
    "layer_norm_hash": (ALL, lambda s, i, seen, mask: {"a_count": seen.count("a")}),
    "position": (ALL, lambda s, i, seen, mask: {"index": i, "previous": s[max(i - 1, 0)]}),
    "length": (ALL, lambda s, i, seen, mask: {"size": len(seen.strip("$_")), "final": seen.rstrip("_")[-1]}),
    "counts": (
        ALL,
        lambda s, i, seen, mask: {"mixture": 2 * counted(mask, s, i).count("a") - counted(mask, s, i).count("b") + 1},
    ),
    "thresholds": (ALL, thresholds),
    "order": ((None,), order),
    "connectives": (ALL, connectives),
    "table": (ALL, table),
    "select": (ALL, lambda s, i, seen, mask: {"own_count": counted(mask, s, i).count("a" if s[i] == "a" else "b")}),
    "fetch": (ALL, lambda s, i, seen, mask: {"index": (k := counted(mask, s, i).count("a")), "token": s[k]}),
    "lookup": (MASKED, lookup),
    "lookup_pair": (MASKED, lookup_pair),
    "first_and_last": (
        ALL,
        lambda s, i, seen, mask: {"first_b": max(seen.find("b"), 0), "last_b": max(seen.rfind("b"), 0)},
    ),
    "first_and_last_match": (
        MASKED,
        lambda s, i, seen, mask: {
            "run_start": min(run_of_bs(s, i, seen), default=0),
            "run_end": max(run_of_bs(s, i, seen), default=0),
        },
    ),
    "quantifiers": (ALL, quantifiers),
    "group_size": (MASKED, lambda s, i, seen, mask: {"size": len(run_of_bs(s, i, s[: i + 1]))}),
    "divide_by_constant": (ALL, lambda s, i, seen, mask: division(counted(mask, s, i).count("a"), 3)),
    "divide": ((None,), lambda s, i, seen, mask: division(s[: i + 1].count("a"), s.count("b") + 1)),
    "divide_on_padding": ((None,), lambda s, i, seen, mask: division(seen.count("_"), seen.count("b") + 1)),
    "add": (
        ALL,
        lambda s, i, seen, mask: {"total": min(max(seen.find("a"), 0) + max(seen.find("b"), 0), len(seen) - 1)},
    ),
    "subtract": (ALL, lambda s, i, seen, mask: {"difference": max(seen.rfind("a") - max(seen.rfind("b"), 0), 0)}),
    "multiply": (ALL, multiply),
    "any_sum": (
        ALL,
        lambda s, i, seen, mask: {
            "mixture": counted(mask, s, i).count("a") + i - 2 * (seen.rfind("b") if "b" in seen else -2)
        },
    ),
    "prefix_sum": (MASKED, prefix_sum),
    "largest_here": (MASKED, largest_here),
    "largest_in_group": (MASKED, largest_in_group),
    "other_masks": ((None,), other_masks),
    "smaller_depth": ((None,), smaller_depth),
    "ranks": (
        (None,),
        lambda s, i, seen, mask: {"by_digit": s.count("b") * (s[i] == "a"), "by_count": fewer_as(s, i)},
    ),
    "scan": ((None,), lambda s, i, seen, mask: {"fewer": fewer_as(s, i)}),
    "overwrite": ((None,), lambda s, i, seen, mask: {"b_count": seen.count("b"), "x": 0, "y": 0}),
    "state": ((None,), lambda s, i, seen, mask: {"counter": seen.count("a"), "letter": "$"}),
}


def test_every_bundled_gadget_has_a_check():
    assert {name for name, x in vars(gadgets).items() if isinstance(x, Construction)} == set(GADGETS)


@pytest.mark.parametrize(("name", "mask"), [(name, mask) for name, (masks, _) in GADGETS.items() for mask in masks])
def test_gadget(name, mask):
    construction = getattr(gadgets, name)
    model = (construction.variant(mask=mask) if mask else construction).build()
    assert loads(dumps(model)) == model
    assert all(sublayer.source for sublayer in model.sublayers.values())
    assert all(sublayer.norm == "unit" for sublayer in model.sublayers.values()) == (name not in PAST_THE_NORM)
    assert all(head.ties == "average" and head.mask in ("causal", "none") for head in model.heads.values())
    expected = GADGETS[name][1]
    compare(model, lambda s, i, seen: expected(s, i, seen, mask), words("ab", 3) + samples("ab", [5, 8]))


def balanced(word):
    depths = list(itertools.accumulate((1 if t == "(" else -1 for t in word), initial=0))
    return min(depths) == depths[-1] == 0


@pytest.mark.parametrize(
    ("construction", "expected"),
    [
        (majority, lambda word: word.count("a") > word.count("b")),
        (dyck, balanced),
        (palindrome, lambda word: word == word[::-1]),
        (parity, lambda word: word.count("1") % 2 == 1),
        (doubling, lambda word: word.count("1") % 2 == 1),
        (reverse, lambda word: list(word[::-1])),
    ],
)
def test_bundled_model(construction, expected):
    model = construction.build()
    assert loads(dumps(model)) == model
    for word in words(model.alphabet, 4) + samples(model.alphabet, [7, 8, 9, 17]):
        answer = expected(word)
        assert reference.run(model, tuple(word)).output == (answer if model.outputs_list else str(int(answer))), word


@pytest.mark.parametrize("mask", ALL)
def test_arithmetic_on_fetched_indices(mask):
    m = Builder("ab", mask=mask, padding=12)
    _count = m.total if mask == "none" else m.count
    # A fetched number is on a scale of its own.
    a, b = (m.at(_count(m.token == token), m.position) for token in "ab")
    model = m.build(
        (m.add(a, b).named("sum") > m.subtract(a, b).named("difference")) | (m.multiply(a, b).named("product") > 0)
    )
    for x, y in [(0, 0), (0, 5), (1, 1), (4, 0), (4, 1), (2, 3), (5, 4), (3, 3)]:
        cell = reference.run(model, ("a",) * x + ("b",) * y).stream[-1]
        got = [decode(model.hints.values[name], cell) for name in ("sum", "difference", "product")]
        assert got == [x + y, max(x - y, 0), min(x * y, x + y + 12)]


@pytest.mark.parametrize("mask", ALL)
def test_position_divided_by_length(mask):
    m = Builder("a", mask=mask, padding="2 * n + 1")
    quotient, remainder = divmod(m.position, m.length)
    model = m.build(quotient == remainder)
    compare(model, lambda s, i, seen: division(i, max(seen.count("a"), 1)), words("a", 3))


def test_a_relation_on_symbols_sorts():
    m = Builder("abc", mask="mixed", readout_at="each")
    smaller = m.total(key=m.token, match=lambda query, key: key < query)
    rank = m.add(smaller, m.count(key=m.token))
    model = m.build(m.lookup(m.token, query=m.position, key=rank, default="?"))
    for word in ["", "ba", "cab", "bcab", "ccaba"]:
        assert reference.run(model, tuple(word)).output == sorted(word)


def test_defaults_can_be_values():
    m = Builder("ab")
    flag, number, symbol = m.lookup(
        (m.token == "a", m.position, m.token),
        query=m.position - 2,
        default=(m.token == "b", m.position + 10, m.token),
    )
    model = m.build(flag & (number > 0) & (symbol == "a"))

    def expected(s, i, seen):
        if i > 2:
            return {"flag": s[i - 2] == "a", "number": i - 2, "symbol": s[i - 2]}
        return {"flag": s[i] == "b", "number": i + 10, "symbol": s[i]}

    compare(model, expected, words("ab", 4))


def test_last_match_of_a_symbol_is_an_induction_head():
    m = Builder("ABCD", readout_at="each")
    previous = m.at(m.position - 1, m.token)
    model = m.build(m.last(m.token, query=m.token, key=previous, default=m.token))
    assert "".join(reference.run(model, tuple("ACABDACDCA")).output) == "ACCBDBAADC"


def test_case_and_a_flag_that_holds_at_the_start_token():
    m = Builder("abc")
    weight = m.case(m.token, {"a": 2, "b": -1}, default=0)
    chosen = m.case(m.token, {"a": m.position, "b": 7}, default=weight)
    others = m.count(m.at(m.position - 1, m.token != "a"))
    model = m.build(chosen > others)
    compare(
        model,
        lambda s, i, seen: {
            "weight": {"a": 2, "b": -1}.get(s[i], 0),
            "chosen": {"a": i, "b": 7}.get(s[i], 0),
            "others": sum(t != "a" for t in s[:i]),
        },
        words("abc", 3),
    )


def test_a_long_chain_of_connectives_stays_small():
    m = Builder("ab")
    _odd = m.constant(False)
    for k in range(12):
        _odd ^= m.at(m.position - k, m.token == "a")
    model = m.build(_odd)
    assert sum(len(getattr(sublayer, "hidden", ())) for sublayer in model.setup) < 120
    for word in samples("ab", [3, 12, 15]):
        assert reference.run(model, tuple(word)).output == str(word[-12:].count("a") % 2)
