"""Lemma 7: the repaired construction evaluates every well-formed circuit, and each step as printed does not."""

import random
from typing import Any

from hypothesis import strategies as st

from ahat import Attends, Claim, Equals, Family, InnerProperty, Invariant, ScratchIsZero, Settled
from ahat_models.circuit import DEFECTS, circuit, definitions
from ahat_models.serialisation import SECOND_EXAMPLE, generate, instances, parse
from ahat_specs.ledger import Defect, Entry

# Bits, then gates with their pointers; one bit for each X. Cycles are allowed.
WELL_FORMED = """number(n) > 0
    and count(i: Q_X(i)) = count(i: number(i) = 0)
    and forall i.
        (Q_0(i) -> number(i) = 0)
        and (Q_X(i) -> not Q_1(i + 1) and not Q["&"](i + 1))
        and (operation(i) -> Q["&"](i + 1))
        and (Q_NOT(i) -> count(j: argument(i, j)) = 1)
        and (Q["&"](i) -> number(i) > 0 and 1 <= pointer(i) and pointer(i) <= number(n))"""
WITHIN = (
    "within[0](i) := Q_X(i)",
    "within[t+1](i) := Q_X(i) or operation(i) and forall j. argument(i, j) -> within[t](target(j))",
)
PATHS = (
    "path[0](i, k) := exists j. argument(i, j) and target(j) = k",
    "path[t+1](i, k) := path[t](i, k) or exists j. argument(i, j) and path[t](target(j), k)",
)
FETCHES = Attends("fetched", to="j = target(i)", where='Q["&"](i)')
GATHERS = Attends("true", to="argument(i, j)", where="operation(i)")


def random_instance(size: int, seed: int) -> tuple[str, ...]:
    rng = random.Random(seed)
    drawn = generate(rng, size)
    return drawn.tokens([rng.randrange(2) for _ in range(drawn.inputs)])


def its_value(word: tuple[str, ...]) -> bool:
    bits, parsed = parse(word)
    return parsed.evaluate(bits) is True


def its_strict_value(word: tuple[str, ...]) -> bool:
    bits, parsed = parse(word)
    return parsed.evaluate(bits, strict=True) is True


by_tokens = Family("well-formed circuits, by tokens", WELL_FORMED, definitions=definitions())
listed = Family("well-formed circuits, by tokens, listed", members=instances)
shallow = Family("the same, of depth 1", members=lambda size: [w for w in instances(size) if parse(w)[1].depth == 1])
by_gates = Family(
    "random circuits, by gates",
    strategy=lambda size: st.integers(0, 2**32).map(lambda seed: random_instance(size, seed)),
)
ties = Family("a MAJ of two inputs", members=lambda _: [f"{x} {y} X X MAJ &1 &11" for x in "01" for y in "01"])
example = Family(
    "the paper's second example",
    members=lambda _: [SECOND_EXAMPLE.tokens([x >> 2, x >> 1 & 1, x & 1]) for x in range(8)],
)


def repaired(says: str | InnerProperty, *more: str, n: int | range = 5, thorough: Any = 16) -> Claim:
    return Claim(circuit, says, over=by_tokens, definitions=more, n=n, thorough=thorough, timeout=600, cite="Lemma 7")


output = repaired("value[n](last_gate) = 1", n=range(8), thorough=(*range(17), 33, "all"))
counts_its_ones = repaired(
    Equals("z", "first(j in 1..n + 1: j > i and not Q_1(j)) - i - 1", where='Q["&"](i)'), thorough=(16, 33)
)
fetches_its_gate = repaired(FETCHES)
gathers_its_arguments = repaired(GATHERS)
follows_the_evaluation = repaired(Equals("v", "value[t](i)"))
stays_settled = repaired(Invariant("v(i) != 2 -> value[t + 1](i) = v(i)"))
settles_at_its_depth = repaired(Invariant("v(i) != 2 <-> within[t](i)", where="gate(i)"), *WITHIN)
cycles_never_settle = repaired(Invariant("v(i) = 2", where="path[n](i, i)"), *PATHS, thorough=12)
more_rounds_change_nothing = repaired(Settled(), thorough=12)
scratch_is_cleared = repaired(ScratchIsZero())
strict_majority = Claim(
    circuit.variant(strict=True),
    "value[n](last_gate) = 1",
    over=Family(by_tokens.name, WELL_FORMED, definitions=definitions(strict=True)),
    n=5,
    thorough=(10, 16),
    cite="Lemma 7",
)
large = Claim(circuit, its_value, over=by_gates, n=(), tested=(6,), thorough_tested=(200,), cite="Lemma 7")
on_the_example = Claim(circuit, its_value, over=example, n=33, loops=2, cite="Lemma 7")


def printed(*defects: str, n: int | range, over: Family = listed, loops: int = 2) -> Claim:
    variant = circuit.variant(defects=defects)
    heads = FETCHES, GATHERS
    return Claim(variant, its_value, over=over, n=n, loops=loops, expect="refuted", cite="Lemma 7", explained_by=heads)


as_printed = printed(*DEFECTS, n=33, over=example, loops=2)
pointer_off_by_one = printed("pointer_off_by_one", n=range(6))
pointer_runs_on = printed("pointer_runs_on", n=range(10))
fetch_ties = printed("fetch_ties", n=range(10))
gather_ties = printed("gather_ties", n=range(6))
no_not = printed("no_not", n=range(6))
key_counts_start = printed("key_counts_start", n=range(3))
late_inputs = printed("late_inputs", n=range(6), over=shallow, loops=1)
inputs_gather = printed("inputs_gather", n=range(6))
no_readout = printed("no_readout", n=range(6))
half_is_not_most = Claim(circuit, its_strict_value, over=ties, n=10, loops=1, expect="refuted", cite="Lemma 7")

LEDGER = [
    Entry(
        "Lemma 7",
        "A mixed-masked looped transformer evaluates a circuit of depth ℓ in ℓ rounds.",
        [
            f"circuit.{name}"
            for name in (
                "output",
                "counts_its_ones",
                "fetches_its_gate",
                "gathers_its_arguments",
                "follows_the_evaluation",
                "stays_settled",
                "settles_at_its_depth",
                "cycles_never_settle",
                "more_rounds_change_nothing",
                "scratch_is_cleared",
                "on_the_example",
                "large",
            )
        ],
        [
            Defect(
                "The pointer is off by one",
                "typo",
                "An & with z ones queries φ(z + 1).",
                "Query φ(z), as both of the paper's examples need.",
                "circuit.pointer_off_by_one",
            ),
            Defect(
                "A pointer runs on into the next gate",
                "error",
                "An & averages over the tokens with its own count of &s, and these include the next gate's token.",
                "Start a segment at each & and at each gate, and average over it without a mask.",
                "circuit.pointer_runs_on",
            ),
            Defect(
                "A gate ties with its own arguments",
                "error",
                "The key φ(g) is to fetch the gate's value, but the gate's & and 1 tokens have the same key.",
                "Add a bonus for gate tokens.",
                "circuit.fetch_ties",
            ),
            Defect(
                "A gate averages over more than its arguments",
                "error",
                "The gate's own token and the pointers' ones share its key, and dilute the average.",
                "Add a bonus for & tokens.",
                "circuit.gather_ties",
            ),
            Defect(
                "NOT has no rule", "gap", "Thresholds are given for AND, OR and MAJ.", "NOT is T = 0.", "circuit.no_not"
            ),
            Defect(
                "The inputs' keys count the start token",
                "gap",
                "X gates use the key φ(j). If j comes from the same 1/j as the counts, it is one too large.",
                "Number the positions from 0 at the start token.",
                "circuit.key_counts_start",
            ),
            Defect(
                "ℓ rounds are one too few",
                "error",
                "X gates are loaded inside the loop, so a gate of depth 1 settles in round 2.",
                "Load them before the loop, or run ℓ + 1 rounds.",
                "circuit.late_inputs",
            ),
            Defect(
                "An X gathers another gate's arguments",
                "gap",
                "Every gate runs the averaging head. An X has no arguments, gets the nearest gate's, and takes ⊥.",
                "Let an X attend to itself, and leave its value alone.",
                "circuit.inputs_gather",
            ),
            Defect(
                "Nothing brings the result to the last token",
                "gap",
                "The last gate's value stays at its own token, which is seldom the last.",
                "One more head after the loop fetches it.",
                "circuit.no_readout",
            ),
            Defect(
                "MAJ accepts a tie",
                "convention",
                "The threshold is T ≥ 1/2, and a majority is not defined.",
                "State it. `circuit` follows the paper, and `strict=True` gives the other reading.",
                "circuit.half_is_not_most",
            ),
        ],
        "The claims assume a well-formed instance: one bit for each X, an argument for every other gate and exactly "
        "one for NOT, and pointers to gates that exist. Cycles are allowed. With every step as printed the paper's "
        "second example fails too (`circuit.as_printed`). One token 1 serves as input bit and as pointer digit without "
        "a clash.",
    )
]
