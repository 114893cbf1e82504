"""Compiled RASP programs equal their source, and their aggregates are well defined."""

from ahat import Claim, Formula
from ahat_models import programs
from ahat_specs.ledger import Entry

QUICK = (0, 1, 2, 6)

length = programs.length.claims(n=(0, 1, 10), thorough=32)
hist = programs.hist.claims(n=QUICK, thorough=32)
reverse = programs.reverse.claims(n=QUICK, thorough=32)
sort = programs.sort.claims(n=QUICK, thorough=12)
frac_prevs = programs.frac_prevs.claims(n=QUICK, thorough=32)
pair_balance = programs.pair_balance.claims(n=QUICK, thorough=32)
shuffle_dyck = programs.shuffle_dyck.claims(n=QUICK, thorough=32)
anbncn = programs.anbncn.claims(n=QUICK, thorough=32)

# The same weights against what the programs are meant to do, said without RASP.
_BALANCES = [
    f'{name}(i) := count(j: j <= i and Q["{a}"](j)) - count(j: j <= i and Q["{b}"](j))'
    for name, (a, b) in (("round", "()"), ("curly", "{}"))
]
meant = {
    "reverse": Claim(programs.reverse, Formula("letter(n + 1 - i)", labels="abcd"), n=QUICK, thorough=(32, "all")),
    "sort": Claim(programs.sort, Formula("first(k in 1..4: count(j: letter(j) < k) >= i)"), n=QUICK, thorough=12),
    "shuffle_dyck": Claim(
        programs.shuffle_dyck,
        "i >= 1 and round(n) = 0 and curly(n) = 0 and forall j. round(j) >= 0 and curly(j) >= 0",
        definitions=_BALANCES,
        n=QUICK,
        thorough=(32, "all"),
    ),
    "anbncn": Claim(
        programs.anbncn,
        "n % 3 = 0 and forall i. (Q_a(i) <-> 3 * i <= n) and (Q_c(i) <-> 3 * i > 2 * n)",
        n=QUICK,
        thorough=33,
    ),
}

LEDGER = [
    Entry(
        'Weiss, Goldberg and Yahav, "Thinking Like Transformers": the example programs, as in Tracr\'s library',
        "Length, histogram, reverse, sort, the fraction of previous tokens, pair balance and shuffle-Dyck are RASP "
        "programs, and so have transformers.",
        proved_by=[
            *(f"programs.{name}" for name in ("length", "hist", "reverse", "sort")),
            *(f"programs.{name}" for name in ("frac_prevs", "pair_balance", "shuffle_dyck")),
            *(f"programs.meant[{name}]" for name in ("reverse", "sort", "shuffle_dyck")),
        ],
        remark="The weights are ahat's, not Tracr's, and serve every length. Sort breaks ties with a compound "
        "selector, so it needs no bound on the length. Outputs that are unbounded numbers are claimed as values.",
    ),
    Entry(
        'Yang and Chiang, "Counting Like Transformers": C-RASP',
        "Prefix counts, their comparisons and connectives are computed by a causal transformer.",
        proved_by=["programs.anbncn", "programs.meant[anbncn]"],
        remark="Checked on aⁿbⁿcⁿ, with ahat's compiler. The paper was not read, and its own weights are not checked.",
    ),
]
