"""Random programs whose numeric states are selected, compared and added to over the rounds."""

import random

import numpy as np

from ahat import Engine, construction
from ahat.derive import piecewise
from ahat.kernel.exact.surd import has_atoms
from ahat.logic.terms import Op, subterms


@construction(alphabet="ab", readout_at="each", mask=lambda mask: mask)
def program(m, seed=0, mask="causal", rounds="n"):
    rng = random.Random(seed)
    is_a = m.token == "a"
    fixed = [m.position, m.count(is_a), m.count(is_a) - m.count(m.token == "b")]
    states = [
        m.state(rng.choice([m.constant(0), m.constant(0), m.constant(2), *fixed])) for _ in range(rng.randint(1, 3))
    ]

    def number(depth):
        if depth <= 0:
            return rng.choice([*states, *states, *fixed])

        def part():
            return number(rng.randrange(depth))

        def larger(x, y):
            return m.select(x > y, x, y)

        return rng.choice(
            [
                lambda: part() + rng.choice([1, 1, 2, -1]),
                lambda: m.select(flag(depth - 1), part(), rng.choice([part(), 0])),
                lambda: larger(part(), part()),
                lambda: m.at(m.position - rng.randint(1, 2), part()),
                lambda: m.lookup(part(), query=m.position - 1, default=0),
                lambda: m.lookup(part(), query=part(), default=1),
                lambda: m.last(part(), among=flag(depth - 1) & m.is_input, default=0),
                lambda: m.last(part(), key=part(), among=is_a, default=0),
                lambda: m.count(flag(depth - 1)),
            ]
        )()

    def flag(depth):
        x, y = number(depth), rng.choice([number(depth - 1), rng.randint(0, 3)])
        return rng.choice([lambda: is_a, lambda: x > y, lambda: x <= y, lambda: x == y, lambda: is_a & (x != y)])()

    with m.loop(rounds):
        for state in states:
            state.set(number(rng.randint(1, 3)), when=rng.choice([True, m.is_input, is_a]))
    return states[0] >= 2


def drawn(seed):
    return program.variant(seed=seed, mask=random.Random(-seed).choice(["causal", "causal", "mixed"]))


def off_the_route(model, n, words=24):
    """The first sublayer whose terms are not those of whole numbers and their hashes, if there is one."""
    letters, seen = np.random.default_rng(n).integers(2, size=(words, n)), set()
    for stage in Engine(model).walk(letters).steps():
        values = [value for value in stage.after.values() if value not in seen]
        seen.update(values)
        for term in subterms(map(piecewise.to_term, values)):
            nested = term.op is Op.CONST and has_atoms(term.data)
            ranked = term.op is Op.RANK and any(arg.mentions(Op.UNIT) for arg in term.args)
            if nested or ranked or (term.op is Op.UNIT and not term.data[1]):
                return stage.point, term
    return None
