"""Each rule of the derivation, where it fits and where it just does not: all channels and words, in both engines."""

from collections import deque
from dataclasses import replace
from math import inf

import numpy as np
import pytest
from flint import fmpq

import small
import weights
from ahat import Claim, Engine, Hint, Hints
from ahat.claims.claim import Instance, Statement
from ahat.derive import piecewise, transport
from ahat.derive.shared import shared_derivation
from ahat.kernel import reference
from ahat.kernel.exact import sign
from ahat.logic import build
from ahat.logic.evaluate import Evaluator
from ahat.logic.terms import Op, subterms
from ahat.prove.bounded.prover import _Proof
from ahat.prove.bounded.simulation import Simulation


def form(text):
    """From a text such as "a 2*b -1/2*one"."""
    return {name: weight or 1 for weight, _, name in (part.rpartition("*") for part in text.split())}


def head(query="", key="", mask="causal", ties="average", **write):
    """The sides are lists of forms, with commas between them."""
    sides = {"query": query.split(",") if query else [], "key": key.split(",") if key else []}
    read = {f"{side}{k}": form(text) for side, texts in sides.items() for k, text in enumerate(texts)}
    own = {side: [{f"{side}{k}": 1} for k in range(len(texts))] for side, texts in sides.items()}
    own |= {"write": {name: {name: 1} for name in write}, "mask": mask, "ties": ties}
    return {"read": read | {name: form(text) for name, text in write.items()}, "norm": "none", "heads": [own]}


def unit(**forms):
    hidden = {f"{name}{s}": {name: s} for name in forms for s in (1, -1)}
    write = {name: {f"{name}1": 1, f"{name}-1": -1} for name in forms}
    return {"read": {name: form(text) for name, text in forms.items()}, "hidden": hidden, "write": write}


def relu(**forms):
    same = {name: {name: 1} for name in forms}
    return {"read": {name: form(text) for name, text in forms.items()}, "norm": "none", "hidden": same, "write": same}


def model(*setup, position=None, **keys):
    """A, B and U are the numbers of a's, b's and start tokens so far, over i + 1."""
    embedding = {"$": form("one start 0*out"), "a": form("one a"), "b": form("one b"), "_": form("one")}
    counts, position = head(A="a", B="b", U="start"), {"j": "i", "jj": "i*i"} | (position or {})
    return small.raw(**{"embedding": embedding, "position": position, "setup": [counts, *setup]} | keys)


def derived(model, n, assume=()):
    """Compares, and gives the prover's final stream."""
    instance = Instance(Statement(Claim(model, model, assume=assume)), n, n)
    words = list(filter(instance.admits, weights.words("ab", n)))
    streams = [reference.run(model, word).stream for word in words]
    proof = _Proof(instance, [range(2)] * n, "sat", inf)
    assert proof.solver.assume(proof.assumption)
    (end,) = deque(proof._symbolic(model, instance.statement.hints).stages(), maxlen=1)
    letters = np.array([["ab".index(x) for x in word] for word in words], dtype=int).reshape(len(words), n)
    simulation = Simulation(proof.graph, len(words), letters.T.__getitem__)
    for channel in model.channels:
        for place, i in enumerate(instance.extent.positions):
            cases = end.frame.cases(piecewise.to_term(end.after[channel]), {"i": i})
            for k, stream in enumerate(streams):
                (got,) = (x for x, guard in cases.items() if simulation.bits(guard) >> k & 1)
                assert not sign(got - stream[place].get(channel, 0)), (channel, i, words[k])
    engine = Engine(model)
    for word, stream in list(zip(words, streams, strict=True))[1::5]:
        for got, wanted in zip(engine.stream(word), stream, strict=True):
            assert not any(sign(x - wanted.get(channel, 0)) for channel, x in got.items()), word
    return end.after


def operators(value):
    return {term.op for term in subterms([piecewise.to_term(value)])}


POSITION = unit(kx="j", ky="one")
AS, BS = unit(qx="A", qy="U"), unit(kx="B", ky="U")
SAME = unit(qx="B", qy="U")
BEFORE = head("j -1*one,one", "2*j,-1*jj", was="a")


def look(query="", key="", **options):
    return head(f"qx,qy{query}", f"kx,ky{key}", **{"out": "j", "letter": "a"} | options)


def order(x, y):
    """Uses a pair as a hash would be used."""
    return unit(qx=x, qy=y), POSITION, unit(less="qx -1*kx"), unit(nearer="qy -1*ky"), look()


# With the operator that the rule spares the channel out, where the rule fits.
RULES = {
    "one length": (model(unit(out="a", y="b start")), Op.UNIT),
    "two lengths": (model(unit(out="a 2*b", y="start")), Op.UNIT),
    "a length that may be zero": (model(BEFORE, unit(out="a", y="was")), Op.UNIT),
    "a hash": (model(*order("A", "U")), Op.RANK),
    "a hash upside down": (model(*order("U", "A U")), Op.RANK),
    "a hash or zero": (model(*order("A -1*B", "A B")), None),
    "a denominator that may be zero": (model(*order("A", "B")), None),
    "a denominator that may be negative": (model(*order("A", "B -1*U")), None),
    "a denominator that is not one": (model(*order("A", "B U")), Op.RANK),
    "a denominator that is one or zero": (model(*order("A", "a")), None),
    "a hash against constants": (model(AS, unit(out="qx -3/5*one"), unit(y="qy -3/5*one"), unit(z="qx -1*one")), None),
    "unlike hashes": (
        model(AS, BS, unit(out="qx -2*kx"), unit(y="qx -1*ky"), unit(z="qx -1*kx one")),
        None,
    ),
    "hashes of negative numbers": (model(unit(qx="A -2*B", qy="U"), BS, unit(out="qy -1*ky")), Op.UNIT),
    "counts on two scales": (model(head(mask="none", T="b"), unit(out="A -1*T"), unit(x="A", y="T")), Op.QUOT),
    "a mean of means": (model(head(mask="none", T="b"), head(out="T a"), head(y="A"), unit(z="out -1/2*one")), None),
    "a mean of clipped means": (model(head(mask="none", T="b"), relu(r="T -1/2*a"), head(out="r")), None),
    "some mean is positive": (model(AS, head(m="qx"), relu(r="A -1*B"), unit(out="m r"), unit(y="m -1*r")), None),
    "the largest count": (model(unit(kx="A -1*B", ky="U"), head("a -1*b", "-2*kx one", out="j")), Op.UNIT),
    "the largest ratio": (model(unit(kx="A -1*B", ky="B U"), head("a -1*b", "kx", out="j")), None),
    "the count nearest to zero": (model(unit(kx="A -1*B", ky="U"), head("a -1*b", "ky", out="j")), None),
    "a missing key": (model(AS, BS, look()), None),
    "keys that agree": (model(SAME, BS, head("qx,qy", "kx,ky", out="kx")), Op.RANK),
    "keys that do not agree": (model(SAME, BS, look()), Op.RANK),
    "rising keys": (model(unit(qx="A -1*U", qy="U"), BS, look(",one", ",2*b 2*start")), Op.RANK),
    "a small bonus": (model(unit(qx="A -1*U", qy="U"), BS, look(",one", ",1/10*b")), None),
    "a bonus that a near key outweighs": (model(AS, POSITION, look(",one", ",1/10*start")), None),
    "a bonus that the farthest key outweighs": (
        model(unit(qx="9*A", qy="U"), unit(kx="9*j -9*one", ky="one"), look(",one", ",3/2*start")),
        None,
    ),
    "the length of a hash or zero": (model(unit(x="A -1*B", y="A B"), unit(out="x", u="y", v="one")), None),
    "a count beside a total": (
        model(AS, head(mask="none", T="b", V="start"), unit(tx="T", ty="V"), relu(out="qx -1/2*tx")),
        None,
    ),
    "a clipped pointer": (
        model(head("one", "a", ties="rightmost", p="j"), relu(r="p -1*one", s="j -1*p"), head(out="r", y="s")),
        None,
    ),
    "a last b": (model(head("one", "b start", ties="rightmost", out="j")), Op.RANK),
    "a count against fixed keys": (model(AS, unit(kx="p", ky="one"), look(), position={"p": "i // 2"}), None),
    "a bonus that depends on the query": (model(AS, POSITION, look(",a 1/20*one", ",2*start")), None),
    "a bonus that is a count": (model(AS, BS, look(",A", ",b")), None),
    "a position that must have a flag": (model(AS, POSITION, look(",one", ",3*b 3*start")), None),
    "a key among those with a flag": (model(SAME, BS, look(",one", ",3*b 3*start", mask="none")), Op.RANK),
    "a pair that is not whole": (model(AS, unit(kx="2*qx", ky="one"), look(), head("kx,ky", "qx,qy", y="j")), None),
    "a query that is not whole": (model(AS, head("3*qx,one", "2*j,-1*jj", out="j")), None),
    "three counts under one norm": (model(unit(qx="A", qy="U", z="B"), BS, look(), unit(y="qx -1*kx")), None),
    "a query in halves": (model(unit(qx="A", qy="2*U"), BS, look()), None),
    "rising numerators of falling keys": (
        model(unit(qx="j 9*one", qy="j one"), unit(kx="j 2*one", ky="j one"), look()),
        None,
    ),
    "keys that have one hash of two": (
        model(AS, BS, relu(x="qx -1*a", y="qy -1*a"), head("kx,ky,qx,qy,one", "kx,ky,x,y,a", "none", out="j")),
        None,
    ),
    "a tie that may be missing": (
        model(unit(qx="A U", qy="U"), BS, relu(x="kx -1*a", y="ky -1*a"), head("qx,qy,one", "x,y,a", out="j")),
        None,
    ),
    "positions shifted by a root": (
        model(head(mask="none", T="b", V="start"), unit(tx="T", ty="V"), AS, unit(kx="j tx", ky="one"), look()),
        None,
    ),
    "two hashes that may be missing": (
        model(AS, BS, head("qx,qy,kx,ky", "kx,ky,qx,qy", out="j"), head("qx,qy", "qx kx,qy ky", y="j")),
        None,
    ),
    "two keys that are positions": (
        model(AS, POSITION, unit(x="j", y="2*one"), unit(u="B", v="U"), look(",u,v", ",x,y")),
        None,
    ),
    "a flag that outweighs every hash": (
        model(AS, BS, relu(x="kx -1*a", y="ky -1*a"), head("qx,qy,one", "x,y,3*a", out="j")),
        None,
    ),
    "a penalty": (model(SAME, BS, look(",one", ",-2*a")), Op.RANK),
    "a parabola and more": (model(head("A,U,one", "2*j,-1*jj,p", out="j"), position={"p": "i % 2"}), None),
    "fixed keys ahead": (model(AS, unit(kx="p", ky="one"), look(mask="future"), position={"p": "2 * (i % 3)"}), None),
    "counts ahead": (model(head(mask="future", out="a"), head(mask="strict-future", y="b")), None),
    "the sign of three hashes": (model(AS, BS, unit(x="j", y="one"), unit(out="qx -1*kx -1*x")), None),
    "the sign of a clipped hash": (model(AS, relu(r="qx -2*qy", s="qx -2*qy one"), unit(out="r"), unit(y="s")), None),
    "several matches and the start": (
        model(
            *(head(mask="none", T="a", V="start"), unit(qx="T V", qy="V"), BS),
            *(relu(x="kx -1*start", y="ky -1*start"), head("qx,qy,one", "x,y,start", out="j", root="ky")),
        ),
        Op.RANK,
    ),
    "a gap between large scores": (model(head("one,one", "start 3*one,1/2*j", out="j")), None),
    "the sign of a clipped mean": (model(relu(r="A -1*B"), unit(out="r -1/3*one")), Op.QUOT),
    "ratios with one denominator in a loop": (model(loop=[head(out="a", y="b", z="out")], loops="3"), None),
    "counts in a loop": (model(loop=[head(m="a y"), unit(y="m -1/2*one"), head(m="-1*a")], loops="4"), None),
    "a mean of positions": (model(head(out="j"), head(mask="future", y="jj")), None),
    "a tie-breaker for some keys": (model(relu(r="j -9*b"), head("one,one", "a,1/9*r", out="j")), None),
    "keys that rise and fall": (model(AS, unit(kx="A -1*B", ky="U"), look()), None),
    "keys with gaps": (model(AS, unit(kx="2*B", ky="U"), look(mask="none")), None),
    "a query of two lengths": (model(AS, BS, head("qx a,qy,one", "kx,ky,1/2*a", out="j")), None),
    "a query that points down": (model(unit(qx="A", qy="B -1*U"), POSITION, look()), None),
    "flags that choose flags": (model(head("a,b", "a b,b start", out="j"), head("a,b", "b,a", y="j")), None),
    "positions out of sight": (model(unit(qx="2*A", qy="U"), POSITION, look(mask="strict-future")), Op.RANK),
    "halves between whole keys": (model(unit(qx="A", qy="2*U"), POSITION, look()), Op.RANK),
    "falling positions": (model(AS, unit(kx="3*one -1*j", ky="one"), look(mask="none")), None),
    "a parabola that opens upwards": (model(head("A,a -1*b", "2*j,-1*jj", out="j")), None),
    "a last flag": (model(head("one,one", "a start,1/5*j", out="j")), Op.RANK),
    "a first flag": (model(head("one,one", "a,-1/5*j", out="j", mask="none")), None),
    "a tie-breaker as large as the gap": (model(head("one,one", "start,1/4*j", out="j")), None),
    "a tie-breaker that stalls": (model(head("one,one", "a,1/9*p", out="j"), position={"p": "min(i, 2)"}), None),
    "a tie-breaker that turns": (model(head("one,one", "a,1/9*p", out="j"), position={"p": "i % 3"}), None),
    "a strict mean": (model(head(mask="strict", out="a"), head(mask="strict-future", y="out"), unit(z="y -1*A")), None),
    "a ratio or zero": (
        model(head(mask="strict", m="a"), head("a", "b", out="m", ties="leftmost")),
        None,
    ),
    "regions": (model(head(mask="future", out="one -1*a -1*b"), head(y="start"), eos="#", padding="2"), None),
    "a loop": (model(loop=[head(out="a out"), unit(y="out -1*one")], loops="3"), None),
}
# The query 2 is as near to 1 as to 7; and halfway between two positions a parabola has two winners.
for ties in ("average", "leftmost", "rightmost"):
    RULES[f"{ties} of two roots"] = model(AS, unit(kx="6*j one", ky="one"), look(ties=ties)), Op.RANK
    RULES[f"{ties} of two halves"] = model(head("A,2*U", "2*j,-1*jj", out="j", ties=ties)), Op.RANK
    # The start token ties with a perfect match, as in the language's lookups.
    RULES[f"{ties} of a match and the start"] = model(
        AS, unit(kx="B", ky="U"), relu(x="kx -1*a -1*start", y="ky -1*a -1*start"),
        head("qx,qy,one", "x,y,start", out="j", letter="start", root="qx", ties=ties),
    ), None  # fmt: skip


@pytest.mark.parametrize("name", RULES)
def test_rules(name):
    own, spared = RULES[name]
    assert spared not in operators(derived(own, 4)["out"])


@pytest.mark.parametrize(("key", "terms"), [("j", 1), ("j -3*one", 1), ("6*j one", 3)])
def test_no_query_lies_halfway_between_neighbouring_whole_keys(key, terms):
    sides = unit(qx="2*A", qy="B U"), unit(kx=key, ky="one")
    assert len({derived(model(*sides, look(ties=ties)), 3)["out"] for ties in weights.TIES[1:]}) == terms


@pytest.mark.parametrize(("n", "shared"), [(3, True), (4, False)])
def test_groups_of_equal_size_share_a_denominator(n, shared):
    """Among four positions, two have the same parity and two the same half."""
    means = head("p", "p", "none", x="a"), head("q", "q", "none", y="one b")
    own = model(*means, unit(out="x", z="y"), position={"p": "(-1)**i", "q": "(-1)**(i // 2)"})
    assert (Op.MUL not in operators(derived(own, n)["out"])) == shared


def test_a_denominator_for_all_positions_leaves_the_sum():
    own = model(head(mask="none", T="b"), head(out="T j"))
    assert all(term.whole for term in subterms([piecewise.to_term(derived(own, 3)["out"])]) if term.op is Op.TOTAL)


@pytest.mark.parametrize("n", [0, 1, 2, 3])
def test_tests_that_the_length_decides_are_pruned(n):
    """The sign of n/(n + 1) - 3/5 passes through a head, and only its own case comes out."""
    signs = head(mask="none", size="one -1*start"), unit(long="size -3/5*one")
    stream = derived(model(*signs, head(out="long"), head(y="long a")), n)
    assert stream["out"] is build.const(1 if n > 1 else -1) and piecewise.scrutinees(stream["long"])


def test_large_tables_are_condensed():
    """Whether eleven positions hold a's, each in a test of its own, and then all in one table."""
    letters = [head(f"{k}*one,one", "2*j,-1*jj", "none", **{f"at{k}": "a"}) for k in range(1, 12)]
    total = " ".join(f"{k * k % 13}*at{k}" for k in range(1, 12))
    own = model(*letters, relu(r=f"{total} -30*one"), relu(out="r -9*one"))
    stream = derived(own, 11, "count(i: Q_a(i)) > 9 or count(i: Q_a(i)) < 2")
    assert len(piecewise.scrutinees(stream["r"])) == 1


@pytest.mark.parametrize("few", [1, transport.FEW_CASES])
def test_tables_of_hashes_are_moved(few, monkeypatch):
    """One pair is a hash, one points down, and one is too long."""
    monkeypatch.setattr(transport, "FEW_CASES", few)
    pairs = unit(x="a 2*b", y="one"), unit(u="a 2*b", v="one -3*a")
    moved = {"out": "x", "p": "y", "q": "u", "r": "v", "s": "a 2*b", "w": "one a"}
    stream = derived(model(*pairs, head("j -1*one,one", "2*j,-1*jj", **moved), unit(z="r -1*p")), 3)
    assert [Op.UNIT in operators(stream[name]) for name in ("out", "w")] == [few == 1, False]


def test_a_rule_is_asked_again_for_other_words():
    """The tie-breaker fits up to four tokens, and the key is always there only under the assumption."""
    own = model(head("one,one", "start,1/5*j", out="j"), AS, BS, head("qx,qy", "kx,ky", y="j"))
    for n, assume in ((3, "forall i. Q_b(i)"), (3, ()), (5, "Q_a(1) and Q_b(2)"), (2, ())):
        derived(own, n, assume)


@pytest.mark.parametrize(
    "change",
    [{"alphabet": ("b", "a")}, {"bos": None}, {"eos": "#"}, {"pad": None}, {"readout_at": "first"}, {"setup": ()}],
    ids=str,
)
def test_other_weights_have_another_derivation(change):
    own = model()
    assert shared_derivation(own) is shared_derivation(replace(own, name="renamed"))
    assert shared_derivation(own) is not shared_derivation(replace(own, **change))


def test_position_features():
    features = ["(i + 1)**-1", "(i/2)**2", "4**(i//2)", "(-1)**i", "(-2)**i", "(-1/2)**i", "i**0", "i**(2/2)"]
    features += ["1/(2*i - 5)", "(i/2) % (2/3)", "(i/3) // (-1/2)", "i/2 - N/3", "-i + +N"]
    features += ["min(i/2, 2/3, N)", "max(1/(i + 1), i/7)"]
    derived(small.raw(position={f"p{k}": text for k, text in enumerate(features)}), 3)


def test_cases_of_a_sum_of_two_tests():
    a, b = (build.letter(build.const(p), 2) for p in (1, 2))
    value = piecewise.to_term(piecewise.cases(build.add(a, b), lambda x: build.const(10 * x)))
    assert [Evaluator(word, 2).value(value, {}) for word in weights.words((0, 1), 2)] == [0, 10, 10, 20]


def test_a_query_on_another_scale_is_not_clamped():
    derived(model(unit(qx="9*one", qy="2*one"), BS, look(mask="none")), 3, "count(i: Q_b(i)) = 2")


def test_a_hint_in_a_loop_that_undoes_nothing():
    hint = Hint(kind="raw", forms=({"out": fmpq(1)},), after="loop[0]", means="t * (if Q_a(i) then 1 else 0)")
    own = model(loop=[relu(out="a"), relu(y="out -1*one")], loops="3")
    assert Op.CLOCK in operators(derived(replace(own, hints=Hints(values={"rounds": hint})), 2)["out"])


def test_keys_without_a_hash_are_not_matched_by_it():
    masked = relu(x="kx -1*a -1*start", y="ky -1*a -1*start")
    derived(model(SAME, BS, masked, head("qx,qy,one", "x,y,3*a 3*start", "none", out="j")), 4, "Q_a(2) and Q_a(4)")
