"""Random terms with every operator: each evaluator, and each rewriting, agrees with the plain definition."""

import random
from functools import cache
from itertools import product
from math import inf

import numpy as np
import pytest
from flint import fmpq

import small
from ahat.derive.layout import Layout
from ahat.execute.arrays import HOST
from ahat.execute.binders import Unsupported
from ahat.execute.columns import objects
from ahat.execute.frame import Frame
from ahat.kernel.exact import sign
from ahat.kernel.exact.rounding import Grid
from ahat.kernel.weights import MASKS
from ahat.logic import build
from ahat.logic.build import LAST, LENGTH, ONE, POSITION
from ahat.logic.evaluate import Evaluator
from ahat.logic.softmax import Softmax
from ahat.logic.terms import Op, subterms
from ahat.prove.bounded.encoder import Encoder
from ahat.prove.bounded.graph import Graph
from ahat.prove.bounded.simulation import Simulation
from ahat.prove.bounded.solver import Solver
from ahat.prove.bounded.tables import Tables
from ahat.prove.every.extent import OpenExtent
from ahat.prove.every.plain import Plain

N, SEEDS = 3, range(150)
VIEWS = [*MASKS, (-1, 0), (-1, 1), (1, 2), (0, -1)]
GRIDS = [None, None, Grid(0), Grid(2), Grid(2, floating=True)]
WORDS = np.array([*product(range(2), repeat=N)])
# With and without a position 0. The loop is there for its slot and its clock.
LOOPED = {
    "padding": "1",
    "loops": "2",
    "loop": [{"read": {}, "hidden": {}, "write": {}}],
    "position": {"f": "clog2(i + n)"},
    "embedding": {"a": {"out": 1}},
}
MODELS = [small.raw(**LOOPED), small.raw(**LOOPED, bos=None)]
(LOOP,) = MODELS[0].repeats
SLOT, CARRIED, ROUND = build.slot(LOOP, 0, True, 0, inf), build.add(build.letter(POSITION, 2), POSITION), 2


class Generator:
    """Terms in the position i. A sum or search also has a variable of its own."""

    def __init__(self, seed, model):
        self.rng, self.model, self.first = random.Random(seed), model, Layout(model).first

    def static(self, names):
        return self.rng.choice([*names, *names, LENGTH, LAST, build.const(self.rng.randint(-1, 3))])

    def flag(self, depth, names):
        test = self.rng.choice([build.less, build.equal])(self.real(depth - 1, names), self.whole(depth - 1, names))
        if depth > 1 and self.rng.random() < 0.3:
            return self.rng.choice([build.all_of, build.any_of])([test, self.flag(depth - 1, names)])
        return test

    def whole(self, depth, names=(POSITION,)):
        rng = self.rng
        if depth <= 0:
            letters = [build.letter(rng.choice(names), 2)] * 6
            return rng.choice([*letters, *(self.static(names) for _ in range(5)), SLOT])

        def part():
            return self.whole(rng.randrange(depth), names)

        def bound(make, body):
            x = build.var(f"x{depth}")
            return make(x.data[0], self.static(names), self.static(names), body(depth - 1, (*names, x)))

        options = [
            lambda: rng.choice([build.subtract, build.multiply, build.floor_divide, build.modulo])(part(), part()),
            lambda: rng.choice([build.relu, build.sign_of])(build.subtract(part(), part())),
            lambda: build.pointwise(Op.BIT, (part(), part())),
            lambda: build.add(part(), build.clock(LOOP)) if rng.random() < 0.3 else build.letter(part(), 2),
            lambda: self.flag(depth, names),
            lambda: build.choose(self.flag(depth, names), part(), part()),
            lambda: build.bind(self.whole(depth - 1, (*names, build.var("y"))), {"y": self.static(names)}),
            lambda: build.at(self.whole(depth - 1), build.minimum(build.maximum(part(), self.first), LAST)),
            lambda: bound(build.sum_over, self.whole),
            lambda: bound(lambda *args: build.find(*args, rng.random() < 0.5), self.flag),
            *[lambda: build.total_over(self.selector(depth), self.whole(depth - 1))] * 2,
            *[lambda: build.pick(self.selector(depth), rng.random() < 0.5)] * 2,
        ]
        return rng.choice(options)()

    def real(self, depth, names=(POSITION,)):
        rng, x = self.rng, self.whole(depth, names)
        options = [
            *[lambda: x] * 4,
            lambda: build.divide(x, self.whole(depth - 1, names)),
            lambda: rng.choice(build.unit((x, ONE), True)),
            lambda: build.relu(build.linear([(fmpq(1, 2), x), (-1, self.real(depth - 1, names))])),
            lambda: build.pointwise(Op.FEATURE, (POSITION, LAST, LENGTH), self.model.position["f"]),
            lambda: build.total_over(self.selector(depth), self.real(depth - 1)) if depth > 0 else x,
            lambda: build.rounded(self.real(depth - 1, names), rng.choice(GRIDS[2:])),
            lambda: self.softmax(depth) if depth > 1 else x,
        ]
        return rng.choice(options)()

    def softmax(self, depth):
        head = Softmax(self.rng.choice(VIEWS), self.rng.choice(GRIDS), fmpq(1, 2))
        return build.softmax(head, [self.whole(depth - 2)], [self.whole(depth - 2)], self.whole(depth - 2))

    def selector(self, depth):
        rng = self.rng
        mask, size = rng.choice(VIEWS), rng.randint(0, 2)
        if rng.random() < 0.5:
            return build.match(mask, [(self.whole(depth - 2), self.whole(depth - 1)) for _ in range(size)])
        query, key = ([self.real(depth - 2) for _ in range(size or 1)] for _ in "qk")
        return build.rank(mask, query, key, grid=rng.choice(GRIDS))


@cache
def case(seed):
    model = MODELS[seed % 2]
    term = Generator(seed, model).real(3)
    return model, model.extent(N), term, defined(model, term)


def defined(model, term, sizes=()):
    """For each word and position."""
    extent = model.extent(N)

    def row(word):
        def given(leaf, assignment):
            return ROUND if leaf.op is Op.CLOCK else own.value(CARRIED, assignment)

        own = Evaluator(word, extent.last, extent.first, given)
        own.sizes.update(sizes)
        return [own.value(term, {"i": i}) for i in extent.positions]

    return [row(word) for word in WORDS.tolist()]


def assert_same(got, wanted, seed):
    rows = np.broadcast_to(np.array(got, dtype=object), np.shape(wanted))
    assert not any(sign(x - y) for x, y in zip(rows.flat, np.array(wanted, dtype=object).flat, strict=True)), seed


def test_the_random_terms_have_every_operator():
    met = {term.op for term in subterms(case(seed)[2] for seed in SEEDS)}
    assert set(Op) - met == {Op.STATE, Op.PROBE}  # these two come from claims, whose own tests have them


@pytest.mark.parametrize("bound", [False, True])
def test_arrays(bound):
    done = 0
    for seed in SEEDS:
        _, extent, term, wanted = case(seed)
        frame = Frame(extent, HOST).with_words(WORDS).next_round(LOOP, ROUND, {SLOT: CARRIED})
        try:
            column = (frame.over("i", extent.first, extent.last) if bound else frame).column(term)
        except Unsupported:
            assert term.mentions(Op.CLOCK), seed
            continue
        assert_same(objects(HOST, column), wanted, seed)
        done += 1
    assert done > len(SEEDS) * 0.8


def test_guards():
    for seed in SEEDS:
        _, extent, term, wanted = case(seed)
        graph = Graph()
        letters = [{k: graph.is_(p, 1 << k) for k in range(2)} for p in [graph.new_input(2) for _ in range(N)]]
        encoder = Encoder(Tables(Solver(graph, "sat"), inf), letters, extent).next_round(LOOP, ROUND, {SLOT: CARRIED})
        encoder.tables.most_counts = inf  # so that every softmax is exact
        columns = [encoder.cases(term, {"i": i}) for i in extent.positions]
        simulation = Simulation(graph, len(WORDS), WORDS.T.__getitem__)

        def value(cases, word, simulation=simulation):
            (x,) = (x for x, guard in cases.items() if simulation.bits(guard) >> word & 1)
            return x

        assert_same([[value(cases, word) for cases in columns] for word in range(len(WORDS))], wanted, seed)


def test_attention_as_counts_and_searches():
    for seed in SEEDS:
        model, _, term, wanted = case(seed)
        if any(own.op is Op.SOFTMAX or (own.op is Op.RANK and own.data) for own in subterms([term])):
            continue  # such a model is not derived for every length
        sizes = OpenExtent(model, "")
        plain = Plain(Layout(model), sizes).term(term)
        assert not plain.attends
        assert_same(defined(model, plain, sizes.at(N) | {sizes.clocks[LOOP].data: ROUND}), wanted, seed)


def test_rebuilding_with_a_part_replaced():
    for seed in SEEDS:
        model, _, term, wanted = case(seed)
        new = {SLOT: CARRIED, build.clock(LOOP): build.const(ROUND), LENGTH: build.const(N)}
        for part in subterms([term]):
            new.setdefault(part, build.rebuild(part, [new[arg] for arg in part.args]))
        assert not new[term].stateful
        assert_same(defined(model, new[term]), wanted, seed)


def test_a_walk_meets_each_term_once_after_its_arguments():
    a = build.letter(POSITION, 2)
    deep = a
    for _ in range(5000):
        deep = build.floor_divide(deep, a)
    met = [*subterms([deep, a])]
    assert met[:2] == [POSITION, a] and met[-1] is deep and len(met) == 5002


@pytest.mark.parametrize(
    ("mask", "winners"),
    [
        ("causal", [[0], [1], [1], [1, 3]]),
        ("strict", [[], [0], [1], [1]]),
        ("future", [[1, 3], [1, 3], [3], [3]]),
        ("strict-future", [[1, 3], [3], [3], []]),
        ("none", [[1, 3]] * 4),
    ],
)
def test_what_attention_means(mask, winners):
    own, best = Evaluator([1, 0, 1], 3, 0), build.rank(mask, [ONE], [build.letter(POSITION, 2)])
    for i, js in enumerate(winners):
        terms = best, build.total_over(best, POSITION), build.pick(best), build.pick(best, True)
        assert [own.value(x, {"i": i}) for x in terms] == [js, sum(js), min(js, default=3), max(js, default=3)]
