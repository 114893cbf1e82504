"""Appendix B apart from Lemma 7: its examples, the reductions of Lemmas 5 and 6, and Corollary 7.1's loop count."""

from collections.abc import Callable, Sequence
from itertools import product, takewhile
from typing import Any

from hypothesis import strategies as st

from ahat import Claim, Family, classify, weights
from ahat_models.causal import to_causal
from ahat_models.causal.encoders import with_loops
from ahat_models.circuit import circuit
from ahat_models.families import CircuitFamily, addition, comparison, negations, parity, reduction, widened
from ahat_models.serialisation import FIRST_EXAMPLE, SECOND_EXAMPLE, Circuit, Gate
from ahat_specs.ledger import Defect, Entry

Language = Callable[[Sequence[int]], bool]
LOGARITHMIC = "clog2(n)"


def halves(bits: Sequence[int]) -> tuple[int, int]:
    return divmod(int("".join(map(str, bits)), 2), 1 << len(bits) // 2)


def odd(bits: Sequence[int]) -> bool:
    return sum(bits) % 2 == 1


def greater(bits: Sequence[int]) -> bool:
    x, y = halves(bits)
    return x > y


def top_bit_of_sum(bits: Sequence[int]) -> bool:
    return bool(sum(halves(bits)) >> len(bits) // 2 - 1 & 1)


def example_formula(bits: Sequence[int]) -> bool:
    return bits[0] + (bits[1] or bits[2]) + (not bits[2]) >= 2


def decides(family: CircuitFamily, language: Language, cite: str, **options: Any) -> Claim:
    """On the reduction of every input of `n` bits, the evaluator says what the language says of those bits."""

    def member(word: Sequence[str]) -> bool:
        return language([int(token) for token in takewhile("01".__contains__, word)])

    member.__name__ = language.__name__
    over = Family(
        "reduced inputs, by their bits",
        members=lambda size: [reduction(family, bits) for bits in product((0, 1), repeat=size)],
        strategy=lambda size: st.tuples(*[st.integers(0, 1)] * size).map(lambda bits: reduction(family, bits)),
    )
    return Claim(circuit, member, over=over, cite=cite, **options)


_mended = Circuit((*FIRST_EXAMPLE.gates, Gate("OR", (4,))))
first_example = decides(lambda _: FIRST_EXAMPLE, example_formula, "Appendix B", n=3, loops=3, expect="refuted")
first_example_repaired = decides(lambda _: _mended, example_formula, "Appendix B", n=3, loops=3)
second_example = decides(lambda _: SECOND_EXAMPLE, example_formula, "Appendix B", n=3, loops=2)

_FAMILIES = {"parity": (parity, odd), "comparison": (comparison, greater), "addition": (addition, top_bit_of_sum)}
reduces = {name: decides(*pair, "Lemma 5", n=2, thorough=(4, 6), loops=9) for name, pair in _FAMILIES.items()}
dummies_at_the_end = decides(widened(parity, 4, restore_output=False), odd, "Lemma 6", n=2, loops=4, expect="refuted")
# Parity's depth is at most 3⌈log₂ m⌉ + 1, and the others' is constant, so c = 4 serves all three.
wide = {
    name: decides(widened(family, 4), language, "Lemma 6, Corollary 7.1", n=2, thorough=(4, 6), loops=LOGARITHMIC)
    for name, (family, language) in _FAMILIES.items()
}
constant_depth = decides(widened(comparison, 4), greater, "Corollary 7.1", n=2, loops=1, expect="refuted")

_chains = Family("chains of NOT gates, by depth", members=lambda depth: [negations(depth).tokens([x]) for x in (0, 1)])
any_circuit_is_wide = Claim(
    circuit,
    lambda word: (word[0] == "1") == (word.count("NOT") % 2 == 0),
    over=_chains,
    n=range(8),
    loops=LOGARITHMIC,
    expect="refuted",
    cite="Definition 11",
)


def _exponents() -> str:
    looped = with_loops(weights(circuit), LOGARITHMIC)
    mixed, causal = classify(looped), classify(to_causal(looped))
    return f"({mixed.d}, {mixed.k}) with mixed masks, and ({causal.d}, {causal.k}) once `ahat causal` has converted it"


LEDGER = [
    Entry(
        "Appendix B, the serialisation",
        "A circuit is written as its gates in any order, the last being the output.",
        ["evaluation.second_example", "evaluation.first_example_repaired"],
        [
            Defect(
                "The first example outputs its NOT gate",
                "typo",
                "The MAJ gate stands fourth, so the last gate is NOT.",
                "Append `OR &1111`, or use the second example.",
                "evaluation.first_example",
            )
        ],
    ),
    Entry(
        "Definition 11",
        "Wide circuit evaluation asks for the value of a circuit from some wide family.",
        ["evaluation.wide"],
        [
            Defect(
                "The bounds hold only for large n",
                "error",
                "Any one circuit belongs to some wide family, so an instance can be deeper than log n rounds.",
                "Bound each instance: its depth is at most ⌈log₂ N⌉^d for its own length N.",
                "evaluation.any_circuit_is_wide",
            )
        ],
    ),
    Entry(
        "Lemma 5",
        "Copying the input and writing out its family's circuit reduces a language to circuit evaluation.",
        ["evaluation.reduces"],
        remark="Checked on parity, comparison and addition. That the reduction runs in logarithmic space, for every "
        "uniform family, is a statement about classes, which no finite check decides.",
    ),
    Entry(
        "Lemma 6",
        "Dummy gates make a family wide without changing its language.",
        ["evaluation.wide"],
        [
            Defect(
                "Dummy gates at the end change the output",
                "gap",
                "The dummies are written once the circuit is, and the last gate is the output.",
                "End with a gate that repeats the old output. This adds 1 to the depth.",
                "evaluation.dummies_at_the_end",
            )
        ],
    ),
    Entry(
        "Corollary 7.1",
        "For any d ≥ 0, log^d N rounds evaluate a wide circuit of depth c·log^d n.",
        ["evaluation.wide"],
        [
            Defect(
                "The case d = 0",
                "error",
                "The proof uses c^d ≥ c. For d = 0 that leaves one round for a circuit of any constant depth.",
                "Require d ≥ 1 and c ≥ 1.",
                "evaluation.constant_depth",
            )
        ],
        f"With logarithmically many rounds, the built evaluator's exponents (d, k) are {_exponents()}.",
    ),
]
