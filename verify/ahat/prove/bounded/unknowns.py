"""Numbers of which only a ball is known. They take part in exact algebra, so `relu(x + 1) - relu(x)` can still be 1."""

from flint import arb, ctx, fmpq

from ahat.errors import Undecided
from ahat.kernel.exact import Real, Surd
from ahat.kernel.exact.order import ball
from ahat.kernel.exact.surd import Atom
from ahat.logic.terms import Op, Term

BITS = 96


def somewhere_in(around: arb) -> Surd:
    """A new unknown. Whatever is decided about it is true wherever in the ball it lies."""
    atom = Atom(0, "unknown")
    atom.ball = 1 << 62, around
    return Surd({(1, ((atom, 2),)): fmpq(1)})


def enclosed(term: Term, x: Real) -> Surd:
    """The value of a ReLU or a rounding, where the ball of its argument x does not decide the case."""
    with ctx.workprec(BITS):
        if term.op is Op.RELU:
            return somewhere_in(ball(x, BITS).upper().max(arb(0)).union(arb(0)))
        if term.op is Op.ROUND and not term.data.floating:
            return somewhere_in(ball(x, BITS) + arb(0, 0.5) / 2**term.data.bits)
    raise Undecided("a softmax head's error bound leaves a comparison open")
