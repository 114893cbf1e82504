"""The paper's remark that O(log n) bits suffice, for Definition 3, Lemma 2 and Lemma 7."""

from dataclasses import replace

from ahat import Claim, OwnKeyWins
from ahat_models.circuit import circuit
from ahat_models.layer_norm_hash import layer_norm_hash
from ahat_models.sentences import compile_sentence
from ahat_specs.circuit_spec import its_value, listed, output
from ahat_specs.hash_spec import ONLY_ITSELF
from ahat_specs.ledger import Defect, Entry
from ahat_specs.logic_spec import ORDER, SENTENCES, SOME

HASH_BITS, CIRCUIT_BITS = "4*clog2(n) + 2", "5*clog2(n) + 12"


def sentence(text: str, n: int, thorough: int = 0, exact_only: bool = False) -> Claim:
    compiled = compile_sentence(text, "ab", defects=["exact_only"] * exact_only)
    model = compiled.model.rounded(f"{5 * compiled.variables}*clog2(n) + 12")
    return Claim(
        model,
        text,
        n=range(n + 1),
        thorough=thorough or (),
        cite="Lemma 2",
        expect="refuted" if exact_only else "holds",
    )


_hash = layer_norm_hash.build()
product_is_one = Claim(_hash.rounded(200), ONLY_ITSELF, n=0, expect="refuted", cite="Definition 3")
own_key_wins = Claim(
    _hash.rounded(HASH_BITS), OwnKeyWins("own"), n=(0, 1, 8), thorough=(*range(65), 128, 256), cite="Definition 3"
)
fewer_bits = Claim(_hash.rounded("3*clog2(n) + 4"), OwnKeyWins("own"), n=15, expect="refuted", cite="Definition 3")

sentence_exact_only = sentence(ORDER, 2, exact_only=True)
sentences = {
    "some": sentence(SOME, 2, 64),
    "order": sentence(ORDER, 2, 16),
    "pairs": sentence(SENTENCES["pairs"], 2, 16),
    "between": sentence(SENTENCES["between"], 1, 4),
}

circuit_exact_only = Claim(
    circuit.variant(defects=("exact_only",)).build().rounded(CIRCUIT_BITS),
    its_value,
    over=listed,
    n=range(6),
    expect="refuted",
    cite="Lemma 7",
)
evaluator = replace(
    output, model=circuit.build().rounded(CIRCUIT_BITS), n=range(5), thorough=range(13), thorough_every_length=False
)

LEDGER = [
    Entry(
        "The remark on precision",
        "The constructions use O(log n) bits of precision.",
        ["rounding.own_key_wins", "rounding.sentences", "rounding.evaluator"],
        [
            Defect(
                "Definition 3: a rounded hash is not a unit vector",
                "gap",
                "Equality is told by a product of exactly 1. At 200 bits the hash of 0 misses that with itself.",
                f"Use only that a hash scores best with itself, which holds at {HASH_BITS} bits.",
                "rounding.product_is_one",
            ),
            Defect(
                "Lemma 2: equal numbers round differently",
                "gap",
                "With the other repairs it is right in real numbers. But it tests differences for an exact zero, and "
                "needs ties between hashes that were computed in different ways.",
                "Compare half a step apart, and shrink scores until their errors round away.",
                "rounding.sentence_exact_only",
            ),
            Defect(
                "Lemma 7: a gate's value does not stay exact",
                "gap",
                "With the other repairs it is right in real numbers. But a norm that reads rounded hashes rescales "
                "the flags beside them, and a gate's arguments are found by ties between such hashes.",
                "As for Lemma 2, and read a large constant beside each hash, so that the norm changes nothing.",
                "rounding.circuit_exact_only",
            ),
        ],
        "The paper does not say what is rounded, or how. Here it is [a fixed grid](../docs/rounding.md) with so many "
        "bits after the point: the embedding, each normalised read, each score and each sublayer's output go to the "
        "nearest multiple, and all between is exact. The repaired constructions are [the robust "
        f"ones](../docs/robust.md). The bits are {HASH_BITS} for the hash, where 3*clog2(n) + 4 fail at n = 15 "
        f"(`rounding.fewer_bits`); 5k*clog2(n) + 12 for a sentence with k variables; and {CIRCUIT_BITS} for the "
        "circuit evaluator. They are proved at the lengths shown. That they suffice for every length is not proved.",
    )
]
