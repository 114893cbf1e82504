"""Definitions 1, 2 and 4 to 6, Lemma 1 and Proposition 1 of "Exact Expressive Power of Transformers with Padding"."""

from dataclasses import replace
from typing import Any

from ahat import (
    Attends,
    Builder,
    Claim,
    Equals,
    Flag,
    InnerProperty,
    Invariant,
    Model,
    NonzeroRead,
    RawHead,
    ScratchIsZero,
    Transformer,
    classify,
    construction,
)
from ahat_models.causal import to_causal
from ahat_models.causal.encoders import alarm, random_encoder, second_half, vote, with_loops
from ahat_models.causal.printed import PrintedStep, as_printed
from ahat_specs.ledger import Defect, Entry

SHORT = range(4)
LEMMA, PROPOSITION = "Lemma 1", "Proposition 1"
# For each C, the fewest rounds at which the printed block term lets a stale alarm through.
FIRST_FAILURES = {10: 3, 100: 5, 1000: 7, 10_000: 10, 100_000: 17}

# The definitions


@construction(alphabet="ab", mask="mixed", robust=False)
def sublayers(m: Builder) -> Flag:
    _is_a, _one = (m.token == "a").raw, m.constant(True).raw
    m.head(m.position == 1, query=[_one], key=[_is_a], mask="causal").named("share")
    _a, _b = m.read(3 * _is_a, -4 * _one)
    m.feed_forward(m.relu(_a) + m.relu(_b)).named("unit")
    return (m.position == m.count(m.token == "a")).named("only_a")


@construction(alphabet="ab", loops=3)
def rounds(m: Builder) -> Flag:
    x = m.register({"a": 1, "b": -1})
    with m.loop():
        m.add_attention(RawHead({x: -2 * m.read(x)[0]}))
    return x > 0


@construction(alphabet="ab", padding=lambda blanks: blanks)
def ends_in_a_blank(m: Builder, blanks: str = "0") -> Flag:
    m.count(m.is_padding).named("blanks")
    return m.is_padding


_looped = rounds.build()
_unrolled = replace(_looped, loop=(), final=_looped.loop * 3 + _looped.final)
_advised = ends_in_a_blank.variant(blanks="172 // 2**n % 2")
_a_count = "count(j: j <= i and Q_a(j))"

attention = Claim(
    sublayers, Equals("share", f"if Q_a(1) then 1 / {_a_count} else 0", where=f"{_a_count} > 0"), n=range(1, 4)
)
feed_forward = Claim(sublayers, Equals("unit", "if Q_a(i) then 3 / 5 else 0"), n=SHORT)
zero_read = Claim(sublayers, NonzeroRead("only_a.sign"), n=range(2), expect="refuted")
unrolling = Claim(rounds, _unrolled, n=SHORT)
blanks = Claim(ends_in_a_blank.variant(blanks="n**2"), Equals("blanks", "max(i - n, 0)"), n=SHORT)
advice = Claim(_advised, "bit(172, n + 1)", n=range(9))
weights_fix_the_language = Claim(_advised, ends_in_a_blank, n=range(3), expect="refuted")

# The repaired construction


def _made_causal(encoder: Model, cite: str, **sizes: Any) -> Claim:
    return Claim(to_causal(encoder), encoder, cite=cite, **sizes)


unmasked = {
    "vote": _made_causal(vote, LEMMA, n=SHORT, thorough=32),
    "random": _made_causal(random_encoder(0), LEMMA, n=1, thorough=8),
    "position": _made_causal(second_half, LEMMA, n=range(4), thorough=16),
    "random_position": _made_causal(random_encoder(1, position=True), LEMMA, n=0, thorough=8),
    "alarm": _made_causal(with_loops(alarm.build(), "n**2 + 1"), LEMMA, n=1, thorough=4),
    "random_looped": _made_causal(random_encoder(2, layers=1, loops="4*n**2"), LEMMA, n=0, thorough=2),
}
mixed = {
    "padded": _made_causal(vote.variant(blanks="n"), PROPOSITION, n=range(3), thorough=16),
    "random_log": _made_causal(random_encoder(4, mixed=True, loops="clog2(n)"), PROPOSITION, n=0, thorough=8),
    "random_looped": _made_causal(
        random_encoder(5, layers=1, mixed=True, loops="4*n**2"), PROPOSITION, n=0, thorough=2
    ),
}

_BLOCK, _OFFSET = "(i - n - 1) // (n + 2) + 1", "(i - n - 1) % (n + 2)"
_MEANINGS = {
    "block": f"if i > n then {_BLOCK} else 0",
    "offset": f"if i > n then {_OFFSET} else 0",
    "cell": f"i > n and {_OFFSET} > 0",
    "live": f"i > n and {_OFFSET} > 0 and {_BLOCK} = t + 1",
}


def _hinted(model: Transformer) -> Transformer:
    meant = {name: replace(model.hints.values[name], means=text) for name, text in _MEANINGS.items()}
    return replace(model, hints=replace(model.hints, values={**model.hints.values, **meant}))


_decoder = _hinted(to_causal(with_loops(alarm.build(), "n + 1")))


def _inside(says: InnerProperty) -> Claim:
    return Claim(_decoder, says, n=1, thorough=(8, "all"), cite=LEMMA)


selection = {
    "block": _inside(Equals("block", _BLOCK, where="i > n")),
    "offset": _inside(Equals("offset", _OFFSET, where="i > n")),
    "live": _inside(Invariant("live(i) <-> cell(i) and block(i) = t + 1")),
    "attends": _inside(Attends("loop0.head0", to="cell(j) and block(j) = t", where="cell(i) and block(i) > t")),
    "scratch": _inside(ScratchIsZero(keep=["encoder.seen", "encoder.level", "encoder.raised"])),
}

# As printed


def _printed(encoder: Model, *steps: PrintedStep, n: int, cite: str = LEMMA) -> Claim:
    return Claim(as_printed(encoder, *steps), encoder, n=range(n + 1), expect="refuted", cite=cite)


def _with_constant(constant: int, loops: int, **settings: Any) -> Claim:
    encoder = with_loops(alarm.build(), loops)
    return Claim(as_printed(encoder, constant=constant), encoder, cite=LEMMA, **settings)


_prefix_vote = vote.variant(mask="causal", layers=1)

# With its local steps mended the paper's own layout is right at a fixed depth, so each refutation is due to one step.
mended = Claim(as_printed(vote), vote, n=SHORT, thorough=16, cite=LEMMA)
own_block = Claim(as_printed(_prefix_vote), _prefix_vote, n=range(3), thorough=16, cite=PROPOSITION)
count_from_one = _printed(vote, "count_from_one", n=1)
width_n = _printed(vote, "width_n", n=3)
scores_only = _printed(vote, "scores_only", n=1)
shared_norm = _printed(vote, "shared_norm", n=2)
no_position = _printed(second_half, n=1)
mask_term = _printed(_prefix_vote, "mask_term", n=2, cite=PROPOSITION)
unknown_width = _printed(vote.variant(blanks="n"), n=1, cite=PROPOSITION)
constant_fails = {c: _with_constant(c, loops, n=1, expect="refuted") for c, loops in FIRST_FAILURES.items()}
constant_holds = {c: _with_constant(c, FIRST_FAILURES[c] - 1, n=1) for c in (10, 100, 1000)}


def _exponents(position: bool) -> str:
    """(d, k) of some encoders and of their decoders, as `classify` finds them."""
    encoders = [
        random_encoder(0, layers=1, loops=loops, padding=padding, mixed=True, position=position)
        for loops in (0, "clog2(n)")
        for padding in (0, "n", "n**2")
    ]
    pairs = [(classify(encoder), classify(to_causal(encoder))) for encoder in encoders]
    return ", ".join(f"({old.d}, {old.k}) to ({new.d}, {new.k})" for old, new in pairs)


def _depth(layers: int) -> int:
    return len(to_causal(random_encoder(0, layers=layers)).setup)


_per_layer = _depth(2) - _depth(1)

LEDGER = [
    Entry(
        "Definition 1",
        "A self-attention sublayer reads the stream through a mask and a norm, and averages the best-scoring values.",
        ["causal.attention"],
        [
            Defect(
                "The norm of the zero vector",
                "convention",
                "Nothing says what the norm does to zero, although comparing two equal hashes reads just that.",
                "Zero stays zero.",
                "causal.zero_read",
            )
        ],
        "The definition makes the mask a vector, and the text before it a linear projection. The weights here follow "
        "the text, since comparisons read differences of channels. `ahat info` lists the sublayers that need it.",
    ),
    Entry(
        "Definition 2",
        "A feed-forward sublayer adds U·ReLU(Wz) to the stream, where z is the normalised read.",
        ["causal.feed_forward"],
        remark="There is no bias. Constants come from a channel that the embedding sets, and pass through the norm.",
    ),
    Entry(
        "Definition 4",
        "A looped transformer has blocks A, B and C, and repeats B d(n) times.",
        ["causal.unrolling"],
    ),
    Entry("Definition 5", "A padded transformer gets w(n) blanks after its input.", ["causal.blanks"]),
    Entry(
        "Definition 6",
        "AHAT^d_k is the class of causal transformers with O(log^d n) depth and O(n^k) padding.",
        ["causal.advice"],
        [
            Defect(
                "The padding can carry advice",
                "gap",
                "Only the growth of w(n) and d(n) is bounded. With no blank or one, the same weights output any chosen "
                "bit for each length.",
                "Require w and d to be uniformly computable, such as explicit polynomials and powers of log n.",
                "causal.weights_fix_the_language",
            )
        ],
        "The check plants the primes below 8. That an uncomputable w would give an undecidable language, against the "
        "upper bounds, is an argument and not a finite check. The paper surely intends explicit functions.",
    ),
    Entry(
        LEMMA,
        "A causal decoder with ℓn blanks reproduces the n outputs of an unmasked encoder of depth ℓ.",
        ["causal.unmasked", "causal.selection", "causal.mended", "causal.constant_holds"],
        [
            Defect(
                "Blocks are numbered from the wrong position",
                "typo",
                "b = ⌊i/n⌋ with positions from 1 puts the last position of each block in the next one.",
                "Count positions from 0.",
                "causal.count_from_one",
            ),
            Defect(
                "The start token has no copy",
                "gap",
                "Blocks have width n, so from the second layer on no head sees the start token.",
                "Blocks of width n + 1, and ℓ(n + 1) blanks.",
                "causal.width_n",
            ),
            Defect(
                "The blanks never get their tokens",
                "gap",
                "Only the scores are changed, so each block starts from the blank's embedding.",
                "First fetch the token at the same offset of the input.",
                "causal.scores_only",
            ),
            Defect(
                "The block term shares the norm",
                "gap",
                "The hashes are read beside the original entries, under one norm. That rescales each key and value by "
                "a factor that depends on the token.",
                "Normalise the read by itself into scratch, let the hashes join that unit vector, and clear it.",
                "causal.shared_norm",
            ),
            Defect(
                "No fixed C serves a growing number of blocks",
                "error",
                "A fixed C is said to dominate every other term. It does at a fixed depth, but Proposition 1 lets the "
                "depth grow, and a block's lead over its neighbour falls like 1/b⁴. A stale block then wins. "
                "On the input a, the first loop count that fails is "
                + ", ".join(f"{loops} for C = {c:,}" for c, loops in FIRST_FAILURES.items())
                + ".",
                "Give the bonus to a flag that only one block carries, and move the flag by a head of its own.",
                "causal.constant_fails[1000]",
            ),
            Defect(
                "The position embedding is not rebuilt",
                "gap",
                "The encoder has i/n and the decoder has none, and the proof does not say how the blocks get it.",
                "Average row i of a table that has i ones in N columns. The table takes quadratic padding.",
                "causal.no_position",
            ),
        ],
        f"The depth is O(ℓ) rather than ℓ: the decoder built here takes {_depth(1) - _per_layer} sublayers to lay out "
        f"its blocks, and {_per_layer} for each layer of two. Its blocks all lie on the padding and each has a "
        "separator, which makes (ℓ + 1)(n + 2) blanks. The proof's last sentence swaps masked and unmasked.",
    ),
    Entry(
        PROPOSITION,
        "Causal transformers simulate unmasked and mixed-masked ones, with padding exponent max(k, 1) at a fixed depth "
        "and one more with loops.",
        ["causal.mixed", "causal.own_block"],
        [
            Defect(
                "The term for causal heads does not mask",
                "error",
                "A key is penalised if its index in the block exceeds b, which is the query's block and not its index. "
                "Comparing the two indices instead is no product of a query and a key of fixed size: the matrix of "
                "that penalty has a rank that grows with n.",
                "A causal head attends to its own block, and the real mask does the rest. With a growing number of "
                "blocks its query is first divided by at least (b + 2)², so that a fixed weight selects the block.",
                "causal.mask_term",
            ),
            Defect(
                "The decoder does not know the width",
                "gap",
                "Lemma 1 finds the width by counting the input. Here the width includes the encoder's blanks, which "
                "look like the new ones.",
                "Take w(n) to be an explicit polynomial, and measure it off on the first blanks.",
                "causal.unknown_width",
            ),
        ],
        f"The exponents (d, k) of the built models go from {_exponents(position=False)}, as the proposition says. For "
        f"encoders that read i/N they go from {_exponents(position=True)}. That confirms part 3. Where it exceeds the "
        "exponent of parts 1 and 2, those are neither confirmed nor refuted. The inclusions between classes, and the "
        "remark on rank, are arguments that no finite check decides.",
    ),
]
