"""The small bundled constructions compute what their names say."""

from ahat import Attends, Claim, Equals, Formula, Invariant, Regex, ScratchIsZero, Settled
from ahat_models.doubling import doubling as doubling_model
from ahat_models.dyck import dyck as dyck_model
from ahat_models.majority import majority as majority_model
from ahat_models.nested import nested as nested_model
from ahat_models.palindrome import palindrome as palindrome_model
from ahat_models.parity import parity as parity_model
from ahat_models.reverse import reverse as reverse_model

SHORT = range(13)
ODD = Regex("0*1(0|10*1)*")
DEPTH = 'depth(i) := count(j: j <= i and Q["("](j)) - count(j: j <= i and Q[")"](j))'

majority = Claim(majority_model, "most i. Q_a(i)", n=SHORT, thorough=(1024, "all"))
dyck = Claim(
    dyck_model,
    "depth(n) = 0 and forall i. depth(i) >= 0",
    definitions=DEPTH,
    n=SHORT,
    tested=200,
    thorough=(256, "all"),
)
palindrome = Claim(palindrome_model, "forall i. Q_a(i) <-> Q_a(n + 1 - i)", n=SHORT, thorough=(256, "all"))
parity = Claim(parity_model, ODD, n=SHORT, thorough=(128, "all"))
reverse = Claim(reverse_model, Formula("letter(n + 1 - i)", labels="ab"), n=SHORT, thorough=(256, "all"))

doubling = {
    "output": Claim(doubling_model, ODD, n=SHORT, thorough=64),
    "pointer": Claim(doubling_model, Attends("earlier", to="j = max(i - 1, 0)", where="t = 1"), n=(2, 9)),
    "prefix": Claim(
        doubling_model, Equals("odd", "count(j: j <= i and Q_1(j)) % 2 = 1", where="t >= 3"), n=range(5, 9)
    ),
    "settled": Claim(doubling_model, Settled(), n=SHORT),
    "scratch": Claim(doubling_model, ScratchIsZero(), n=(2, 9)),
    "one_round_less": Claim(doubling_model, ODD, loops="max(clog2(n) - 1, 0)", n=range(4), expect="refuted"),
}

ONES = "ones(i) := count(j: j <= i and Q_1(j))"
ODD_DIGITS = "count(k: bit(count(i: Q_1(i)), k)) % 2 = 1"
nested = {
    "output": Claim(nested_model, ODD_DIGITS, n=range(9), thorough=64),
    "digits": Claim(
        nested_model,
        Invariant("odd_digits(i) <-> count(k: k <= t and bit(ones(i), k)) % 2 = 1", loop="halving"),
        definitions=ONES,
        n=(2, 7),
    ),
    "settled": Claim(nested_model, Settled(loop="scan"), n=range(1, 9)),
    "scratch": Claim(nested_model, ScratchIsZero(loop="halving"), n=(2, 7)),
    "one_digit_less": Claim(nested_model.variant(digits="clog2(n)"), ODD_DIGITS, n=range(4), expect="refuted"),
}
