"""Lemma 3, and Theorems 2 and 3 for one language each: a recogniser stacked on a reduction decides the language."""

import re
from collections.abc import Sequence

from ahat import Claim, Equals, Holds, Regex
from ahat_models import game_tree as game_tree_model
from ahat_models import hops as hops_model
from ahat_models.blocks import block_numbers, confined_head
from ahat_models.doubling import doubling
from ahat_models.majority import majority
from ahat_models.reductions import Reduction, Section
from ahat_models.sentences import compile_sentence
from ahat_models.stacking import Stack
from ahat_specs.ledger import Defect, Entry

# Definitions 9 and 10, for f(w) = w reversed.

reversal = Reduction("ab", Section("x", {"a": "Q_a(n + 1 - x)", "b": "true"}), name="reversal")
_labels = (_written := reversal.build()).hints.values["letter"].labels
as_a_function = Claim(
    _written,
    Equals(
        "letter",
        f"if Q_a(n + 1 - (i - n - n * n) // n) then {_labels.index('a')} else {_labels.index('b')}",
        where="i > n + n * n and i % n = 0",
    ),
    n=3,
    thorough=12,
)

_SIZE = "(count(i: Q_a(i) or Q_b(i)) - 1)"
TRIPLES = f"""(forall i. Q_a(i) or Q_b(i) <-> i <= {_SIZE} or i = n) and exists x. x <= {_SIZE}
    and (forall u. bit(x, u) <-> Q_1(n - u)) and (Q_a({_SIZE} + 1 - x) <-> Q_a(n))"""


def is_triple(word: Sequence[str]) -> bool:
    """Whether the word is w, then i in binary, then the i-th token of f(w)."""
    parts = re.fullmatch("([ab]*)([01]+)([ab])", "".join(word))
    return parts is not None and (int(parts[2], 2), parts[3]) in enumerate(reversal(parts[1]), 1)


as_a_language = Claim(compile_sentence(TRIPLES, "ab01"), is_triple, n=3, thorough=range(7))

# Lemma 3.

_copy = {"a": "Q_a(x)", "b": "true"}
append_b = Reduction("ab", Section("x", _copy), Section("x", {"b": "x = 1"}), name="append_b")
AHEAD = "count(i: Q_a(i)) > count(i: Q_b(i)) + 1"
TWO_IN_A_ROW = "exists i. Q_a(i) and Q_a(i + 1)"
# Its length depends on the word.
double_pairs = Reduction("ab", Section("x", {"1": "Q_a(x) and Q_a(x + 1)", "0": "Q_b(x)"}), name="pairs")
_looped = Stack(doubling, double_pairs)
_padded = compile_sentence(TWO_IN_A_ROW, "ab", causal=True)
_identity = Reduction("ab", Section("x", _copy), name="copy")


def stacked(model: Stack, text: str, refuted: bool = False) -> Claim:
    if refuted:
        return Claim(model, text, n=(1, 2), expect="refuted")
    return Claim(model, text, n=(0, 3), thorough=(*range(6), 16))


plain = stacked(Stack(majority, append_b), AHEAD)
padded = stacked(Stack(_padded, _identity), TWO_IN_A_ROW)
looped = stacked(_looped, "count(i: Q_a(i) and Q_a(i + 1)) % 2 = 1")
extra_rounds = _looped.extra_changes_nothing(5)

_BLOCK = Equals("block", "(i - n - 1) // (2 * n) + 1", where="i > n")
blocks = Claim(block_numbers.variant(printed=False), _BLOCK, n=(1, 2), thorough=8)
blocks_from_the_start = Claim(block_numbers, _BLOCK, n=(1, 2), expect="refuted")
added_term = Claim(confined_head, Holds("seen(i) > 0 <-> odd(i)"), n=range(5), expect="refuted")
every_block_is_read = stacked(Stack(majority, append_b, defects=["every_block_is_read"]), AHEAD, refuted=True)
start_is_masked, no_padding_of_its_own, mask_shares_the_norm = (
    stacked(Stack(_padded, _identity, defects=[defect]), TWO_IN_A_ROW, refuted=True)
    for defect in ("start_is_masked", "no_padding_of_its_own", "mask_shares_the_norm")
)

# Theorems 2 and 3.

hops = Claim(hops_model.hops, Regex("(1|2.)*."), n=2, thorough=range(7), timeout=600)
GAME = (
    "value[0](x) := Q_1(x)",
    """value[t+1](x) :=
        if 2 * x > n then Q_1(x)
        else if 2 * x = n then value[t](2 * x)
        else if Q_1(x) then value[t](2 * x) or value[t](2 * x + 1)
        else value[t](2 * x) and value[t](2 * x + 1)""",
)
game_tree = Claim(game_tree_model.game_tree, "value[n](1)", definitions=GAME, n=2, thorough=range(9), timeout=600)

_CLASSES = "A statement about classes, which no finite check decides. "
LEDGER = [
    Entry(
        "Definition 9",
        "A reduction f is in a class if |f(w)| is polynomial and the triples (w, i in binary, f(w)ᵢ) are in the class.",
        ["reductions.as_a_language"],
        remark="A definition. The claim compiles the language of triples for one reduction, the reversal of w.",
    ),
    Entry(
        "Definition 10",
        "A transformer computes a reduction if it recognises those triples, or computes f(w)ᵢ from w and i.",
        ["reductions.as_a_language", "reductions.as_a_function"],
        remark="A definition. The stack uses the second form, with i held as hashes of its digits in base n, as in "
        "Lemma 2. That spares the proof's detour through binary.",
    ),
    Entry(
        "Lemma 3",
        "A recogniser for a complete language, stacked on a transformer for a reduction, recognises the whole class.",
        [f"reductions.{name}" for name in ("plain", "padded", "looped", "extra_rounds", "blocks", "hops", "game_tree")],
        [
            Defect(
                "Blocks are counted from the start of the input",
                "typo",
                "Token t is in block ⌊t/B⌋, though the blocks begin after the input.",
                "Number the blanks from 0, divide by B and add 1.",
                "reductions.blocks_from_the_start",
            ),
            Defect(
                "The recogniser reads past the end of f(w)",
                "gap",
                "It attends to the final tokens of all nᶜ blocks, and f(w) can be shorter than nᶜ.",
                "Mask the blocks that hold no token.",
                "reductions.every_block_is_read",
            ),
            Defect(
                "An added term does not confine a head to its block",
                "gap",
                "A term is added to each score of the reduction. If it is a match of block hashes with a fixed weight, "
                "as in Lemma 1, the original score outweighs it once there are enough blocks.",
                "For first-order reductions every score is itself an exact match, so the block joins the key.",
                "reductions.added_term",
            ),
            Defect(
                "The recogniser loses its start token",
                "gap",
                "Its heads attend only to tokens that are final in a block.",
                "Leave the start token unmasked.",
                "reductions.start_is_masked",
            ),
            Defect(
                "The recogniser gets no padding",
                "gap",
                "All the padding goes to the reduction, though the recogniser is a padded transformer too.",
                "Append its blanks after the last block.",
                "reductions.no_padding_of_its_own",
            ),
            Defect(
                "The mask passes through the recogniser's norm",
                "gap",
                "The new term needs a flag in the head's read, which changes the length of all that the head reads.",
                "Normalise the original read first, and read that unit vector beside the flag.",
                "reductions.mask_shares_the_norm",
            ),
        ],
        "The inclusion of classes is not decided by a finite check; the stack is built, for reductions given by "
        "first-order formulas. A looped reduction is not built: the proof does not say how its loop and the "
        "recogniser's become one. The last paragraph of the proof swaps L and L′.",
    ),
    Entry(
        "Theorem 2",
        "NL is within the padded transformers of logarithmic depth.",
        ["connectivity", "reductions.hops"],
        remark=f"{_CLASSES}It rests on the recogniser for connectivity, on Lemma 3 and on Proposition 1. The cited "
        "recogniser has its padding inside the input; this one has it at the end, as Definition 5 asks. One language "
        "is decided from end to end, with mixed masks.",
    ),
    Entry(
        "Lemma 4",
        "Padded transformers of depth O(logᵈ n) are within L-uniform TCᵈ.",
        remark=f"{_CLASSES}It rests on a cited simulation of each block by threshold circuits, and builds no "
        "transformer. It assumes that the numbers of blanks and rounds are computable in logarithmic space, and that "
        "the precision stays bounded over the rounds. Its proof has AHAT⁰ for AHATᵈ, and lists B's circuits twice.",
    ),
    Entry(
        "Theorem 3",
        "For d ≥ 1, padded transformers of depth O(logᵈ n) recognise exactly L-uniform TCᵈ.",
        ["reductions.game_tree", "circuit.output"],
        remark=f"{_CLASSES}It rests on Lemmas 3, 4, 6 and 7 and on Theorem 2. One language is decided from end to "
        "end, with mixed masks, by a first-order reduction to circuits of logarithmic depth. The theorem's "
        "reductions are in logarithmic space, and so are looped; those are not built.",
    ),
    Entry(
        "Proposition 2",
        "If A ⊆ B ⊆ A-uniform XC, and XC circuits can be evaluated in A-uniform XC, then B-uniform XC is no larger.",
        remark=f"{_CLASSES}It speaks of circuits alone, and rests on no transformer. On reading: the proof assumes "
        "that XC is closed under composition, and its m is the size of the circuit that generates, where the evaluator "
        "needs the size of the one generated.",
    ),
    Entry(
        "Corollary 3.1",
        "For a circuit class that contains NL, L-uniformity and NL-uniformity agree.",
        remark=f"{_CLASSES}It rests on Proposition 2, whose second premise it does not repeat.",
    ),
    Entry(
        "Corollary 3.2",
        "For circuits of polynomial size, L-uniformity and P-uniformity agree.",
        remark=f"{_CLASSES}It rests on Proposition 2.",
    ),
]
