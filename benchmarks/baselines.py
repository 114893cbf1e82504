"""What one would do without a prover: run every input, or write the weights into Z3's reals.

python benchmarks/baselines.py enumerate|z3 NAME prints each length as it is finished, until it is killed.
"""

import itertools
import sys
from pathlib import Path

import z3

import ahat
from ahat.kernel.weights import FeedForward
from ahat.prove.bounded.enumeration import all_words

WEIGHTS = Path(__file__).parent / "weights"


def enumerate_inputs(model, n):
    """With the fast exact engine, and without even comparing the outputs with the claim."""
    engine = ahat.Engine(model)
    for words in all_words([range(len(model.alphabet))] * n):
        engine.labels(words)


def _dot(form, vector):
    return z3.Sum([z3.RealVal(0), *(z3.RealVal(str(weight)) * vector.get(name, 0) for name, weight in form.items())])


def _normalised(solver, x):
    length, z = z3.FreshReal(), {name: z3.FreshReal() for name in x}
    solver.add(length >= 0, length * length == z3.Sum([entry * entry for entry in x.values()]))
    solver.add([z3.If(length == 0, z[name] == 0, z[name] * length == x[name]) for name in x])
    return z


def _head(head, zs, i):
    """Causal and averaging, as in all three models."""
    scores = [z3.Sum([_dot(q, zs[i]) * _dot(k, z) for q, k in zip(head.query, head.key, strict=True)]) for z in zs]
    wins = [z3.And([score >= other for other in scores[: i + 1]]) for score in scores[: i + 1]]
    winners = z3.Sum([z3.If(win, z3.RealVal(1), 0) for win in wins])
    return {
        channel: z3.simplify(z3.Sum([z3.If(win, _dot(form, z), 0) for win, z in zip(wins, zs, strict=False)]) / winners)
        for channel, form in head.write.items()
    }


def _claim(name, is_a):
    counts = [z3.Sum([z3.RealVal(0), *(z3.If(a, z3.RealVal(1), 0) for a in is_a[:i])]) for i in range(len(is_a) + 1)]
    return {
        "majority": 2 * counts[-1] > len(is_a),
        "dyck": z3.And(2 * counts[-1] == len(is_a), *(2 * count >= i for i, count in enumerate(counts))),
        "counted-symbol": z3.Or([z3.And(counts[-1] == i, z3.Not(a)) for i, a in enumerate(is_a, 1)]),
    }[name]


def solve_in_reals(model, n):
    solver, is_a = z3.Solver(), [z3.Bool(f"a{i}") for i in range(n)]
    start, a, b = ({c: z3.RealVal(str(model.embedding[t].get(c, 0))) for c in model.channels} for t in "$ab")
    stream = [start, *({c: z3.If(letter, a[c], b[c]) for c in start} for letter in is_a)]
    for sublayer in model.setup:
        zs = [_normalised(solver, {name: _dot(form, cell) for name, form in sublayer.read.items()}) for cell in stream]
        for i, cell in enumerate(stream):
            if isinstance(sublayer, FeedForward):
                units = {u: z3.If((x := _dot(form, zs[i])) > 0, x, 0) for u, form in sublayer.hidden.items()}
                outputs = [{channel: _dot(form, units) for channel, form in sublayer.write.items()}]
            else:
                outputs = [_head(head, zs, i) for head in sublayer.heads]
            for channel, x in (pair for output in outputs for pair in output.items()):
                cell[channel] += x
    lead = _dot(model.readout["1"], stream[-1]) - _dot(model.readout["0"], stream[-1])
    solver.add(z3.If(_claim(model.name, is_a), lead <= 0, lead >= 0))
    if (answer := solver.check()) != z3.unsat:
        sys.exit(f"Z3 answers {answer} at n = {n}")


if __name__ == "__main__":
    method = {"enumerate": enumerate_inputs, "z3": solve_in_reals}[sys.argv[1]]
    model = ahat.load(WEIGHTS / f"{sys.argv[2]}.ahat.json")
    for n in itertools.count(1):
        method(model, n)
        print(n, flush=True)
