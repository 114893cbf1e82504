"""Theorem 2 of arXiv 2505.18948v1, for one language: a first-order reduction to connectivity, and the stack.

Each token says how far to hop. A word is accepted if the hops that start at its first token land on its last.
"""

from ahat_models.connectivity import connectivity
from ahat_models.reductions import Reduction, Section
from ahat_models.stacking import Stack

to_graph = Reduction(
    "12",
    Section("u, v", {"1": "Q_1(u) and v = u + 1 or Q_2(u) and v = u + 2", "0": "true"}),
    Section("u", {"a": "u = 1"}),
    Section("v", {"b": "true"}),
    name="to_graph",
)
hops = Stack(connectivity, to_graph)
