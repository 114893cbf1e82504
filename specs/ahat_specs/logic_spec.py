"""Lemma 2 and Theorem 1: compiled sentences accept their languages, and each step as printed does not."""

from typing import Literal

from ahat import Claim, Equals
from ahat_models.sentences import compile_sentence
from ahat_specs.ledger import Defect, Entry
from ahat_specs.random_sentences import sentence

SOME, ALL, PAIRS = "exists i. Q_a(i)", "forall i. Q_a(i)", "most i, j. Q_a(i)"
ORDER = "exists i. exists j. i < j and Q_a(i) and Q_b(j)"
SENTENCES = {
    "order": ORDER,
    "pairs": "most i, j. Q_a(i) <-> Q_a(j) and i <= j",
    "between": "forall i. forall k. Q_a(i) and Q_a(k) and i < k -> exists j. i < j and j < k and Q_b(j)",
    "reuse": "exists i. Q_a(i) and exists j. i < j and Q_b(j) and exists i. j < i and Q_a(i)",
    "sum": "forall i. Q_a(i) <-> Q_a(n + 1 - i)",
    "parity": "bit(count(i: Q_a(i)), 1)",
    "bit": "exists i. forall j. Q_a(j) <-> bit(i, j)",
}
RANDOM = {f"random_{k}": sentence(0, k) for k in (2, 3)}
# By the number of variables.
REACH = {False: {1: 128, 2: 32, 3: 16}, True: {1: 32, 2: 12, 3: 6}}


def compiles(text: str, causal: bool) -> Claim:
    compiled = compile_sentence(text, "ab", causal=causal)
    reach = REACH[causal][compiled.variables]
    # No rule for every length knows a bit at a varying place, or the digits of three variables.
    every: list[Literal["all"]] = (
        ["all"] if compiled.variables <= 2 and text not in (SENTENCES["bit"], *RANDOM.values()) else []
    )
    quick = 0, 2 if compiled.variables > 2 else 3
    return Claim(compiled, text, n=quick, thorough=(*range(5), reach, *every), timeout=600)


def printed(defect: str, text: str) -> Claim:
    return Claim(compile_sentence(text, "ab", defects=[defect]), text, n=range(3), expect="refuted")


unmasked = {name: compiles(text, False) for name, text in (SENTENCES | RANDOM).items()}
causal = {name: compiles(SENTENCES[name], True) for name in ("pairs", "between", "reuse", "sum")}
variables = {
    name: Claim(
        unmasked["between"].model, Equals(name, f"(i - n - 1) // {step} % n + 1", where="i > n"), n=2, thorough=8
    )
    for name, step in (("x1", "(n * n)"), ("x2", "n"), ("x3", "1"))
}

digits_from_zero = printed("digits_from_zero", SOME)
every_token_counts = printed("every_token_counts", PAIRS)
half_is_most = printed("half_is_most", PAIRS)
truth_is_a_sign = printed("truth_is_a_sign", SOME)
second_axis = printed("second_axis", ORDER)
no_empty_word = printed("no_empty_word", ALL)

_smallest = compile_sentence(SOME, "ab")
LEDGER = [
    Entry(
        "Definition 7",
        "First-order logic over strings: token tests, comparisons, bit, connectives and quantifiers.",
        ["logic.unmasked[order]", "logic.unmasked[bit]"],
        remark="A definition, which the claims' syntax follows and extends. Its list of connectives leaves out "
        "negation, which Lemma 2's proof uses. It does not say how bits are numbered; here the lowest is bit 1.",
    ),
    Entry(
        "Definition 8",
        "The quantifier M² holds if a formula is true for a majority of the pairs of positions.",
        ["logic.unmasked[pairs]"],
        remark="A definition. Here a majority is strictly more than half. The paper cites, and does not need to build, "
        "that M² can define addition and bit; the compiler builds both directly.",
    ),
    Entry(
        "Lemma 2",
        "A sentence with k variables and nesting depth ℓ is computed, unmasked, with nᵏ padding and depth ℓ.",
        ["logic.unmasked", "logic.variables"],
        [
            Defect(
                "Variables count from 0",
                "typo",
                "The m-th variable is ⌊v/nᵐ⁻¹⌋ mod n, which runs from 0 to n - 1, so it can name the start token.",
                "Add 1.",
                "logic.digits_from_zero",
            ),
            Defect(
                "Quantifiers also count tokens that are not padding",
                "error",
                "The head is said to return c/n or c/n². Nothing keeps it off the start token and the input, and when "
                "all variables are bound its query is empty and it averages over every token.",
                "Add a bonus for padding tokens.",
                "logic.every_token_counts",
            ),
            Defect(
                "Exactly half",
                "convention",
                "The share of pairs is thresholded against 1/2, without saying which way a tie goes.",
                "Accept only above 1/2.",
                "logic.half_is_most",
            ),
            Defect(
                "Truth is a sign, yet its mean is taken for c/n",
                "gap",
                "A truth value is stored as a sign. The mean of signs is 2c/n - 1, for which the thresholds are wrong.",
                "Average 0 and 1.",
                "logic.truth_is_a_sign",
            ),
            Defect(
                "Not every axis orders hashes",
                "gap",
                "Two hashes are compared on some axis. On the second, the larger number has the smaller coordinate.",
                "Use the first axis.",
                "logic.second_axis",
            ),
            Defect(
                "The empty word",
                "gap",
                "With n = 0 there is no padding token, and the thresholds divide by zero.",
                "Give the start token the sentence's value on the empty word.",
                "logic.no_empty_word",
            ),
        ],
        "The padding is exactly nᵏ. The depth is linear in k plus the sentence's size, where the paper has ℓ: its "
        f"count leaves out the division that finds the variables. `{SOME}`, of nesting depth {_smallest.nesting}, "
        f"takes {len(_smallest.model.setup)} sublayers here, which is not claimed to be the least. The cited "
        "division uses causal heads; the compiler divides with unmasked ones.",
    ),
    Entry(
        "Theorem 1",
        "With polynomial padding, unmasked and causal transformers of fixed depth both recognise FO-uniform TC⁰.",
        ["logic.unmasked", "logic.causal"],
        remark="An equality of classes, which no finite check decides. The lower bound rests on the compiler of "
        "Lemma 2, whose causal version has a constant number of blocks of nᵏ blanks. The upper bound is cited. It "
        "needs the amount of padding to be computable, which Definition 6 does not ask.",
    ),
]
