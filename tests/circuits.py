"""Circuits by plain recursion, which shares nothing with the rounds of the serialisation or of the claims."""

from functools import cache
from itertools import product

from ahat import InputError
from ahat_models.serialisation import ALPHABET, Circuit, Gate, generate, parse


def recursive(circuit, bits, strict=False):
    """Each gate's value and depth. Both are None on or above a cycle."""
    numbers = [k for k, gate in enumerate(circuit.gates, 1) if gate.kind == "X"]
    known = {k: (bool(bit), 0) for k, bit in zip(numbers, bits, strict=True)}

    def visit(k):
        if k not in known:
            known[k] = None, None  # what a cycle finds
            kind, arguments = circuit.gates[k - 1]
            values, depths = zip(*map(visit, arguments), strict=True)
            if None not in values:
                lead = values.count(True) - values.count(False)
                rules = {"AND": all(values), "OR": any(values), "NOT": not values[0], "MAJ": lead > 0}
                known[k] = rules[kind] or (kind == "MAJ" and lead == 0 and not strict), 1 + max(depths)
        return known[k]

    return [visit(k) for k in range(1, len(circuit.gates) + 1)]


def cyclic(rng, size):
    """A random circuit in which some pointers lead anywhere."""
    gates = generate(rng, size).gates
    moved = [[rng.randint(1, size) if rng.random() < 0.2 else k for k in gate.arguments] for gate in gates]
    return Circuit(tuple(Gate(gate.kind, tuple(own)) for gate, own in zip(gates, moved, strict=True)))


def all_words(size):
    return product(ALPHABET, repeat=size)


@cache
def parses(word):
    try:
        parse(word)
    except InputError:
        return False
    return True
