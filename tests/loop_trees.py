"""Random weights in random trees of repeats, for the transformations."""

from ahat.transformer.file import from_json
from weights import _sublayer, unstructured

COUNTS = ["0", "1", "2", "n", "n % 2", "clog2(n)", "min(n, 2)", "max(2 - n, 0)", "n // 2", "isqrt(n)"]


def random_tree(rng, counts=COUNTS, style=None, **changes):
    """`style` is put into every sublayer, and `changes` into the model."""
    data = unstructured(rng)
    channels = list(data["embedding"][data["alphabet"][0]])

    def sublayer():
        return _sublayer(rng, channels) | (style or {})

    def repeat(depth):
        return {"repeat": rng.choice(counts), "body": items(depth - 1, rng.choice([0, 1, 1, 1, 1, 2, 2]))}

    def items(depth, size):
        return [repeat(depth) if depth and rng.random() < 0.4 else sublayer() for _ in range(size)]

    data["setup"] = [*items(0, rng.randint(0, 1)), repeat(rng.randint(1, 3))]
    data |= {"loop": items(1, rng.randint(0, 1)), "loops": rng.choice(counts), "final": items(1, rng.randint(0, 2))}
    return from_json(data | changes)
