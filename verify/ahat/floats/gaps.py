"""Each head's smallest score gap, exactly. Floats only find the keys that could come first or second."""

from collections.abc import Iterator
from decimal import Context, Decimal
from functools import lru_cache
from math import log, log2
from typing import NamedTuple

import numpy as np

from ahat.derive.piecewise import to_term
from ahat.derive.walk import Stage
from ahat.execute.engine import Engine
from ahat.execute.frame import Frame
from ahat.execute.ranking import Side, dot_error
from ahat.floats.results import Gap, HeadGaps, Searched
from ahat.floats.search import VALUE, Clock, Inputs, Search, heads_of, ladder, text_of
from ahat.kernel.exact import Real, by_value, sign
from ahat.kernel.exact.order import QUICK_BITS, SLOW_BITS, ball
from ahat.kernel.exact.ranking import Indices, Scores, Vector
from ahat.kernel.weights import Head, Step, visible
from ahat.transformer.rounds import rounds_of

MOST_INPUTS = 12
SPREAD = 24  # queries of one input, beside those with an extreme coordinate
LEAK = 0.01
DIGITS = Context(prec=6, Emin=-(10**9), Emax=10**9)


class _Lead(NamedTuple):
    gap: Real
    bits: int


def study_gaps(
    engine: Engine, inputs: Inputs, clock: Clock, longest: int, notes: list[str]
) -> tuple[list[HeadGaps], Searched]:
    model = engine.model
    steps = map(Step, model.sublayers)
    heads = [own for step in steps for own in heads_of(model, step)]
    found = {own.place: HeadGaps(own.place, own.name, bool(own.head.query), []) for own in heads}

    def attempt(n: int) -> int:
        words, extent = inputs.at(n, most=MOST_INPUTS), model.extent(n)
        leads: dict[str, list[tuple[_Lead, int, int, Step | None]]] = {}
        for stage in engine.walk(words).steps() if extent.positions and len(words) else ():
            for own in heads_of(model, stage.step):
                for lead, word, index in _leads(engine, stage, own.head, clock):
                    leads.setdefault(own.place, []).append((lead, word, index, stage.step))
            clock.spend(VALUE * len(words) * stage.frame.size * len(stage.after))
        for place, own_leads in leads.items():
            smallest = min({lead.gap for lead, *_ in own_leads}, key=by_value)
            _, word, index, step = next(entry for entry in own_leads if entry[0].gap == smallest)
            gap, exact = _decimal(smallest), str(smallest)
            innermost, rounds = rounds_of(model, step)
            found[place].gaps.append(
                Gap(
                    n=n,
                    gap=gap,
                    exact=exact if len(exact) <= 80 and "…" not in exact else None,
                    bits=max(lead.bits for lead, *_ in own_leads),
                    temperature=DIGITS.divide(gap, Decimal(log(len(extent.positions) / LEAK))),
                    input=text_of(model, words[word]),
                    position=index + extent.first,
                    round=innermost,
                    rounds=rounds,
                )
            )
        return len(words)

    search = Search(attempt, notes)
    stopped = search.over(ladder(longest, 0)) if any(own.head.query for own in heads) else None
    return list(found.values()), search.record(stopped)


def _leads(engine: Engine, stage: Stage[Frame], head: Head, clock: Clock) -> Iterator[tuple[_Lead, int, int]]:
    """With the word and the index of the query."""
    if not head.query:
        return
    frame = stage.frame
    derivation = engine.derivation.at(frame.extent)
    z = derivation.read(stage.point.place, stage.before, frame.holds)
    query, key = (
        Side(frame.arrays, [frame.deferred(to_term(x)) for x in side], frame.size) for side in derivation.sides(head, z)
    )
    errors = dot_error(query.floats, [np.abs(part).max(axis=1, keepdims=True) for part in key.floats])
    for word, error in enumerate(errors):
        q, k = word % len(query.codes), word % len(key.codes)
        contenders = {}
        for i in _spread(query.floats[0][q]).tolist():
            seen = visible(head.view(frame.extent.n), i, frame.size)
            scores = key.floats[0][k, seen] @ query.floats[0][q, i]
            beaten = scores < scores.max(initial=-np.inf) - 2 * error[i]
            contenders[i] = np.flatnonzero(~(scores < scores[beaten].max(initial=-np.inf) - 2 * error[i])) + seen.start
        query_at, key_at = query.identify_at(q, list(contenders)), key.identify_at(k, np.hstack([*contenders.values()]))
        for i, js in contenders.items():
            clock.spend(frame.size)
            keys = tuple(key.vectors[code] for code in np.unique(key_at[k, js]).tolist())
            if len(keys) > 1 and (lead := _lead(query.vectors[query_at[q, i]], keys)):
                yield lead, word, i


def _spread(queries: np.ndarray) -> Indices:
    last = len(queries) - 1
    extremes = [[side.argmax(axis=0), last - side[::-1].argmax(axis=0)] for side in (queries, -queries)]
    return np.union1d(np.linspace(last, 0, SPREAD).astype(int), extremes)


@lru_cache(maxsize=1 << 12)
def _lead(query: Vector, keys: tuple[Vector, ...]) -> _Lead | None:
    scores = Scores([query], keys)
    best = scores.best(0, range(len(keys)))
    if not (second := scores.best(0, sorted(set(range(len(keys))).difference(best)))):
        return None
    high, low = scores.exact(0, best[0]), scores.exact(0, second[0])
    gap, size = high - low, high if sign(high + low) > 0 else -low
    bits = max(int((_decimal(size).adjusted() - _decimal(gap).adjusted() - 1) * log2(10)), 1)
    while sign(gap * 2**bits - size) < 0:
        bits += 1
    return _Lead(gap, bits)


def _decimal(x: Real) -> Decimal:
    """A gap may be far below the smallest float."""
    balls = (ball(x, bits) for bits in QUICK_BITS + SLOW_BITS)
    near = next(around for around in balls if around.rel_accuracy_bits() > 30)
    return DIGITS.normalize(Decimal(near.mid().str(9, radius=False)))
