"""Random RASP programs over the tokens 0, 1 and 2."""

import operator

from ahat import rasp
from ahat.rasp import Aggregate, Comparison, Map, Select, SelectorWidth, SequenceMap, indices, tokens

VOCAB = (0, 1, 2)
ORDERS = [Comparison.EQ, Comparison.LT, Comparison.LEQ, Comparison.GT, Comparison.GEQ, Comparison.NEQ]


def finite(random, depth):
    if depth == 0:
        return tokens
    a, b = finite(random, depth - 1), whole(random, depth - 1)
    return random.choice(
        [
            lambda: tokens,
            lambda: Map(lambda x: (x * x + 1) % 3, a),
            lambda: SequenceMap(max, a, finite(random, depth - 1)),
            lambda: b % 2,
            lambda: SequenceMap(random.choice(ORDERS), b, number(random, depth - 1)),
            lambda: rasp.minimum(rasp.maximum(b, 0), 1) == a,
            lambda: Aggregate(selector(random, depth - 1), a, default=random.choice([None, 0])),
        ]
    )()


def whole(random, depth):
    if depth == 0:
        return random.choice([indices, indices, rasp.length, rasp.count(tokens == 1)])
    a, b = finite(random, depth - 1), whole(random, depth - 1)
    return random.choice(
        [
            lambda: b,
            lambda: b // 2,
            lambda: random.choice([operator.add, operator.sub])(b, whole(random, depth - 1)),
            lambda: rasp.where(a == 1, b, 1 - a),
            lambda: SelectorWidth(selector(random, depth - 1)),
            lambda: SelectorWidth(selector(random, depth - 1)),
            lambda: Aggregate(selector(random, depth - 1), b, default=random.choice([None, 0])),
        ]
    )()


def number(random, depth):
    if random.random() < 0.5:
        return whole(random, depth)
    lower = max(depth - 1, 0)
    return rasp.numerical(Aggregate(selector(random, lower), finite(random, lower), default=random.choice([None, 0])))


def selector(random, depth):
    shift = random.randint(-2, 2)
    order = random.choice(ORDERS)

    def simple():
        return random.choice(
            [
                lambda: Select(finite(random, depth), finite(random, depth), random.choice(ORDERS)),
                lambda: Select(indices, indices, random.choice(ORDERS)),
                lambda: Select(indices, whole(random, depth), lambda key, query: order(key, query + shift)),
                lambda: Select(whole(random, depth), number(random, depth), Comparison.EQ),
            ]
        )()

    return random.choice([simple, simple, lambda: simple() & simple(), lambda: simple() | ~simple()])()


def program(random, depth):
    return random.choice([finite, whole, number])(random, depth)
