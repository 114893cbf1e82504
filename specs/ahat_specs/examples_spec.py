"""The small bundled constructions compute what their names say."""

from ahat import Attends, Claim, Equals, Formula, Regex, ScratchIsZero, Settled
from ahat_models.doubling import doubling as doubling_model
from ahat_models.dyck import dyck as dyck_model
from ahat_models.majority import majority as majority_model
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
