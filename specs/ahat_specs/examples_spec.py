"""The small bundled constructions compute what their names say."""

from ahat import Attends, Claim, Equals, Formula, Regex, ScratchIsZero, Settled
from ahat_models import doubling as doubling_model
from ahat_models import dyck as dyck_model
from ahat_models import majority as majority_model
from ahat_models import palindrome as palindrome_model
from ahat_models import parity as parity_model
from ahat_models import reverse as reverse_model

SHORT = range(13)
ODD = Regex("0*1(0|10*1)*")
DEPTH = 'depth(i) := count(j: j <= i and Q["("](j)) - count(j: j <= i and Q[")"](j))'

majority = Claim(majority_model.majority, "most i. Q_a(i)", n=SHORT, thorough=(1024, "all"))
dyck = Claim(
    dyck_model.dyck,
    "depth(n) = 0 and forall i. depth(i) >= 0",
    definitions=DEPTH,
    n=SHORT,
    tested=200,
    thorough=(256, "all"),
)
palindrome = Claim(palindrome_model.palindrome, "forall i. Q_a(i) <-> Q_a(n + 1 - i)", n=SHORT, thorough=(256, "all"))
parity = Claim(parity_model.parity, ODD, n=SHORT, thorough=(128, "all"))
reverse = Claim(reverse_model.reverse, Formula("letter(n + 1 - i)", labels="ab"), n=SHORT, thorough=(256, "all"))

_looped = doubling_model.doubling
doubling = {
    "output": Claim(_looped, ODD, n=SHORT, thorough=64),
    "pointer": Claim(_looped, Attends("earlier", to="j = max(i - 1, 0)", where="t = 1"), n=(2, 9)),
    "prefix": Claim(_looped, Equals("odd", "count(j: j <= i and Q_1(j)) % 2 = 1", where="t >= 3"), n=range(5, 9)),
    "settled": Claim(_looped, Settled(), n=SHORT),
    "scratch": Claim(_looped, ScratchIsZero(), n=(2, 9)),
    "one_round_less": Claim(_looped, ODD, loops="max(clog2(n) - 1, 0)", n=range(4), expect="refuted"),
}
