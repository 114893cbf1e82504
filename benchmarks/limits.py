"""The limit of each gadget's float64 module, what finding it costs, and the module's outputs at that length."""

import numpy as np

import ahat
from ahat_models import gadgets
from harness import Row, cpu_seconds, main

COUNTS_AND_LOOKUPS = ("counts", "thresholds", "order", "group_size", "position", "fetch", "lookup", "lookup_pair")
MOST_POSITIONS = 5000


def limits(_):
    """A module whose limit is beyond 5,000 positions is compared there."""
    for name, gadget in vars(gadgets).items():
        if not isinstance(gadget, ahat.Construction):
            continue
        model, start = gadget.build(), cpu_seconds()
        module = ahat.to_torch(model)
        seconds, target = cpu_seconds() - start, 1000 if name in COUNTS_AND_LOOKUPS else 100
        yield Row(name, f"{module.longest:,} tokens, in {seconds:.1f} s", f"{target:,}", module.longest >= target)
        n = min(module.longest, MOST_POSITIONS)
        while len(model.extent(n).positions) * max(model.extent(n).rounds.values(), default=1) > 20 * MOST_POSITIONS:
            n //= 2
        words = ["a" * (n - 1) + "b", "b" * (n - 1) + "a", "".join(np.random.default_rng(0).choice(["a", "b"], n))]
        wrong = sum(x != y for x, y in zip(module.run(words), ahat.run_all(model, words), strict=True))
        yield Row(f"  at n = {n:,}", f"{wrong} of {len(words)} wrong", "0", not wrong)


if __name__ == "__main__":
    main(__doc__, [limits])
