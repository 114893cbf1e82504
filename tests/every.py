"""Small models that the rules for every length should reach, and ways to put claims to that prover alone."""

import copy
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from unittest.mock import patch

from flint import fmpq

import small
import weights
from ahat import Claim, Regex, construction
from ahat.claims.claim import Instance, Statement
from ahat.errors import Undecided
from ahat.kernel.weights import Attention
from ahat.prove.bounded.prover import examples
from ahat.prove.every import facts, induction, invariants, matching
from ahat.prove.every.prover import prove_every
from ahat.transformer.file import from_json
from ahat_models.parity import parity

A, B, C = (f"count(i: Q_{x}(i))" for x in "abc")
DEPTH = "count(j: j <= i and Q_a(j)) - count(j: j <= i and Q_b(j))"
SUFFIX = "count(j: j >= i and Q_{}(j))"


@contextmanager
def hurry():
    """The solver gets few steps. False axioms give short proofs, and failing at full effort takes long."""
    with (
        patch.multiple(matching, QUICK=((1, 100_000), (2, 250_000)), PATIENT=((1, 30_000),)),
        patch.multiple(invariants, RESOURCES=300_000, BUDGET=2_000_000),
        patch.multiple(induction, GLANCE=50_000, STEADY=200_000, PATIENT=1_000_000),
        patch.multiple(facts, THOROUGH=8_000_000, BRIEF=500_000, SEPARATING=2_000_000),
        patch.object(facts.Facts, "suspect", lambda *_: 0),
    ):
        yield


def attempt(claim, filtered=True, hurried=False):
    """The verdict, or why there is none. Unless `filtered`, no sample can keep a false goal from the solver."""
    statement = Statement(claim.frozen(), *claim.sweep[0])
    with hurry() if hurried else nullcontext():
        try:
            samples = [word for n in (3, 4, 5, 8) if filtered for word in examples(Instance(statement, n, n), 4)]
            return "proved" if prove_every(statement, samples).unmet is None else "vacuous"
        except Undecided as stuck:
            return str(stuck)


def mutant(rng, model):
    """One weight, mask or tie rule is changed."""
    place, sublayer = rng.choice(list(model.sublayers.items()))

    def changed(forms):
        entries = [(name, x) for name, form in forms.items() for x in form]
        if not entries:
            return forms
        (name, x), forms = rng.choice(entries), {name: dict(form) for name, form in forms.items()}
        forms[name][x] *= rng.choice([0, -1, 2, fmpq(1, 2), fmpq(9, 10), fmpq(11, 10)])
        return forms

    if rng.random() < 0.3:
        sublayer = replace(sublayer, read=changed(sublayer.read))
    elif isinstance(sublayer, Attention):
        heads = list(sublayer.heads)
        head = heads[h := rng.randrange(len(heads))]
        changes = [{"mask": rng.choice(weights.MASKS)}, {"ties": rng.choice(weights.TIES[2:])}]
        changes += [{"write": changed(head.write)}, {"key": tuple(changed(dict(enumerate(head.key))).values())}]
        heads[h] = replace(head, **rng.choice(changes))
        sublayer = replace(sublayer, heads=tuple(heads))
    else:
        field = rng.choice(["hidden", "write"])
        sublayer = replace(sublayer, **{field: changed(getattr(sublayer, field))})
    return weights.with_sublayer(model, place, sublayer)


# Plain weights


def _hash(name, top):
    return {
        "name": name,
        "read": {"x": top, "y": {"share": 1}},
        "hidden": {"x": {"x": 1}, "y": {"y": 1}},
        "write": {f"{name}_x": {"x": 1}, f"{name}_y": {"y": 1}},
    }


def multiple_of(k):
    """The key nearest to the hash of the number of a's, among the hashes of k·j, equals it."""
    data = copy.deepcopy(small.data("counted-symbol"))
    sides = {"qx": {"target_x": 1}, "qy": {"target_y": 1}, "kx": {"place_x": 1}, "ky": {"place_y": 1}}
    head = {"query": [{"qx": 1}, {"qy": 1}], "key": [{"kx": 1}, {"ky": 1}], "write": {"nearest_x": {"kx": 1}}}
    data["setup"][1:] = [
        _hash("place", {"tokens": k}),
        _hash("target", {"as": 1}),
        {"name": "nearest", "read": sides, "heads": [head | {"write": {"near": {"kx": 1}}, "ties": "leftmost"}]},
        {
            "name": "compare",
            "read": {"d": {"near": 2, "target_x": -1}},
            "hidden": {"up": {"d": 1}, "down": {"d": -1}},
            "write": {"off": {"up": 1, "down": 1}},
        },
    ]
    # The read of two hashes has length √2.
    data["setup"][3]["square_length"] = 2
    data["setup"][4]["read"] = {"d": {"near": 1, "target_x": -1}}
    data["readout"] = {"0": {"off": 2}, "1": {"unit": 1}}
    return from_json(data, f"multiple-of-{k}")


def plurality():
    """More a's than b's and c's together."""
    data = small.data("majority")
    data["alphabet"], data["embedding"]["c"] = ["a", "b", "c"], data["embedding"]["b"]
    return from_json(data, "plurality")


# In the language


@construction(alphabet="ab")
def a_then_b(m):
    a, b = m.count(m.token == "a"), m.count(m.token == "b")
    return (a == b) & ~m.exists((m.token == "a") & (b > 0))


@construction(alphabet="abc")
def a_b_c(m):
    a, b, c = (m.count(m.token == x) for x in "abc")
    late = ((m.token == "a") & (b + c > 0)) | ((m.token == "b") & (c > 0))
    return (a == b) & (b == c) & ~m.exists(late)


@construction(alphabet="ab")
def shallow(m, most=1):
    depth = m.count(m.token == "a") - m.count(m.token == "b")
    return m.forall((depth >= 0) & (depth <= most)) & (depth == 0)


@construction(alphabet="ab")
def threefold(m):
    a = m.count(m.token == "a")
    return m.exists(query=a, key=3 * m.position) | (a == 0)


@construction(alphabet="abcd")
def shuffle(m):
    round_, square = (m.count(m.token == x) - m.count(m.token == y) for x, y in ("ab", "cd"))
    return m.forall((round_ >= 0) & (square >= 0)) & (round_ == 0) & (square == 0)


@construction(alphabet="ab", padding="n")
def padded_majority(m):
    return 2 * m.count(m.token == "a") > m.length


@construction(alphabet="ab")
def no_double(m):
    is_a = m.token == "a"
    return ~m.exists(is_a & m.at(m.position - 1, is_a))


@construction(alphabet="ab", readout_at="each")
def ahead(m):
    return m.count(m.token == "a") > m.count(m.token == "b")


@construction(alphabet="abc")
def last_is_a(m):
    return m.last(m.token == "a", among=m.token != "c", default=False)


@construction(alphabet="ab", mask="mixed")
def last_leads(m):
    return 2 * m.total(key=m.token) > m.length


@construction(alphabet="ab")
def three(m):
    return m.count(m.token == "a") >= 3


@construction(alphabet="ab")
def third_last(m):
    return m.at(m.position - 2, m.token == "a")


def _balanced(x, y):
    depth = DEPTH.replace("Q_a", f"Q_{x}").replace("Q_b", f"Q_{y}")
    return f"count(i: Q_{x}(i)) = count(i: Q_{y}(i)) and (forall i. {depth} >= 0)"


@cache
def true_claims():
    sorted_ = "(forall i, j. i < j -> letter(i) <= letter(j))"
    pairs = {name: (small.model(name), formula) for name, formula in small.FORMULAS.items()} | {
        "three letters": (plurality(), f"{A} > {B} + {C}"),
        "parity": (parity, "count(i: Q_1(i)) % 2 = 1"),
        "parity, regex": (parity, Regex("0*1(0|10*1)*")),
        "nearest key": (multiple_of(2), f"{A} % 2 = 0"),
        "nearest key, regex": (multiple_of(2), Regex("(b|ab*a)*")),
        "nearest of three": (multiple_of(3), f"{A} % 3 = 0"),
        "a^n b^n": (a_then_b, f"{A} = {B} and forall i, j. Q_a(i) and Q_b(j) -> i < j"),
        "a^n b^n, by halves": (a_then_b, "n % 2 = 0 and forall i. Q_a(i) <-> 2 * i <= n"),
        "a^n b^n c^n": (a_b_c, f"{A} = {B} and {B} = {C} and {sorted_}"),
        "(ab)*": (shallow, Regex("(ab)*")),
        "(ab)*, formula": (shallow, "n % 2 = 0 and forall i. Q_a(i) <-> i % 2 = 1"),
        "depth 3": (shallow.variant(most=3), Regex("(a(a(ab)*b)*b)*")),
        "modulo 3": (threefold, f"{A} % 3 = 0"),
        "modulo 3, regex": (threefold, Regex("(b|ab*ab*a)*")),
        "two counters": (shuffle, f"{_balanced('a', 'b')} and {_balanced('c', 'd')}"),
        "padding": (padded_majority, "most i. Q_a(i)"),
        "no aa": (no_double, "not exists i. Q_a(i) and Q_a(i + 1)"),
        "no aa, regex": (no_double, Regex("(b|ab)*a?")),
        "list": (ahead, f"{DEPTH} > 0"),
        "last": (last_is_a, "Q_a(last(i: not Q_c(i)))"),
        "last, regex": (last_is_a, Regex("(a|b|c)*ac*")),
        "unmasked": (last_leads, "most i. letter(i) = letter(n)"),
        "parity, by bit": (parity, "bit(count(i: Q_1(i)), 1)"),
        "pairs": (small.model("majority"), "most i, j. Q_a(i)"),
        "suffixes": (small.model("dyck"), f"{A} = {B} and forall i. {SUFFIX.format('b')} >= {SUFFIX.format('a')}"),
        "three in order": (three, "exists i. Q_a(i) and exists j. i < j and Q_a(j) and exists k. j < k and Q_a(k)"),
        "third from the end": (third_last, Regex("[ab]*a[ab][ab]")),
        "weights against language": (small.model("majority"), padded_majority),
    }
    claims = {name: Claim(*pair, n="all") for name, pair in pairs.items()}
    early_bs = "forall i, j. i < j and Q_a(i) -> Q_a(j)"
    return claims | {"assumed": Claim(small.model("counted-symbol"), f"0 < {A} and {A} <= {B}", assume=early_bs)}
