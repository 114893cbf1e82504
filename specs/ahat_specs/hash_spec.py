"""Definition 3: hashes have product 1 exactly if they are equal, and neighbours keep a gap."""

from ahat import Claim, DistinctKeys, Holds, OwnKeyWins
from ahat_models.layer_norm_hash import layer_norm_hash
from ahat_specs.ledger import Defect, Entry

PRODUCT = "(a(i) * a(j) + b(i) * b(j) + c(i) * c(j) + d(i) * d(j))"
ONLY_ITSELF = Holds(f"count(j in 0..N: not ({PRODUCT} = 1 <-> i = j)) = 0")
GAP = Holds(f"count(j in 0..N: 2 * (i * i + 1) * (j * j + 1) * (1 - {PRODUCT}) < (i - j) * (i - j)) = 0")
_printed = layer_norm_hash.variant(square_length=2)

as_printed = Claim(_printed, ONLY_ITSELF, n=0, expect="refuted", cite="Definition 3")
product_is_one = Claim(layer_norm_hash, ONLY_ITSELF, n=(0, 1, 8), thorough=(64, "all"), cite="Definition 3")
gap = Claim(layer_norm_hash, GAP, n=(0, 1, 8), thorough=(64, "all"), cite="Definition 3")
distinct = Claim(layer_norm_hash, DistinctKeys("own"), n=(0, 1, 8), thorough=(64, "all"), cite="Definition 3")
own_key_wins = Claim(layer_norm_hash, OwnKeyWins("own"), n=(0, 1, 8), thorough=(64, "all"), cite="Definition 3")
own_key_wins_as_printed = Claim(_printed, OwnKeyWins("own"), n=8, thorough=(64, "all"), cite="Definition 3")

LEDGER = [
    Entry(
        "Definition 3",
        "The layer-norm hashes of two numbers have product 1 exactly if the numbers are equal.",
        ["hash.product_is_one", "hash.distinct", "hash.own_key_wins", "hash.gap"],
        [
            Defect(
                "The hash is not a unit vector",
                "typo",
                "Four coordinates are divided by √(z² + 1), so a hash's product with itself is 2.",
                "Divide by √(2z² + 2).",
                "hash.as_printed",
            )
        ],
        "The scale changes no winner (`hash.own_key_wins_as_printed`). The gap claim is 1 − φ(i)·φ(j) ≥ "
        "(i − j)²/(2(i² + 1)(j² + 1)), which is about 1/(2i⁴) for neighbours.",
    )
]
