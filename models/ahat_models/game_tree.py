"""Theorem 3 of arXiv 2505.18948v1, for one language: a reduction to a circuit of logarithmic depth, and the stack.

Position x is a node of a binary tree, with the children 2x and 2x + 1. A leaf has its bit as its value. Any other node
is the AND of its children if its bit is 0, and their OR if it is 1. A word is accepted if the root is true.
"""

from ahat_models.circuit import circuit
from ahat_models.reductions import Reduction, Section
from ahat_models.stacking import Stack

_LEAF, _LEFT, _RIGHT = "2 * x > n", "2 * x <= n", "2 * x < n"
# Gate x is node x. Its first pointer is written while y runs up to x, and its second while y runs on to 2x + 1.
_TWO_DIGITS = {"1": f"y <= x and {_LEFT} or y <= 2 * x and {_RIGHT}"}

to_circuit = Reduction(
    "01",
    Section("x", {"0": f"{_LEAF} and Q_0(x)", "1": _LEAF}),
    Section(
        "x, y",
        {"X": f"y = 1 and {_LEAF}", "AND": "y = 1 and Q_0(x)", "OR": "y = 1", "1": "y = 2 * x + 1"},
        {"&": f"y = 1 and {_LEFT} or y = x + 1 and {_RIGHT}"},
        _TWO_DIGITS,
        _TWO_DIGITS,
    ),
    # The last gate is the output, so one more passes on the root's value.
    Section("", {"OR": "n > 0"}, {"&": "n > 0"}, {"1": "n > 0"}),
    name="to_circuit",
)
game_tree = Stack(circuit.variant(rounds="clog2(n)"), to_circuit)
