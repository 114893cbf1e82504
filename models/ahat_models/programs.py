"""The examples of "Thinking Like Transformers" (Weiss, Goldberg and Yahav, 2021) in RASP, and one in C-RASP."""

import operator
from collections.abc import Sequence
from functools import reduce

from ahat import rasp
from ahat.rasp import Aggregate, Comparison, Select, SelectorWidth, SOp, indices, tokens

EVERYWHERE = Select(indices, indices, Comparison.TRUE)
SO_FAR = Select(indices, indices, Comparison.LEQ)


def make_length() -> SOp:
    return SelectorWidth(EVERYWHERE).named("length")


def make_hist() -> SOp:
    return SelectorWidth(Select(tokens, tokens, Comparison.EQ)).named("hist")


def make_reverse(sop: SOp) -> SOp:
    mirrored = make_length() - 1 - indices
    return Aggregate(Select(indices, mirrored, Comparison.EQ), sop).named("reverse")


def make_sort(vals: SOp, keys: SOp) -> SOp:
    """Stable: equal keys keep their order."""
    tied_and_earlier = Select(keys, keys, Comparison.EQ) & Select(indices, indices, Comparison.LT)
    rank = SelectorWidth(Select(keys, keys, Comparison.LT) | tied_and_earlier).named("rank")
    return Aggregate(Select(rank, indices, Comparison.EQ), vals).named("sort")


def make_frac_prevs(bools: SOp) -> SOp:
    return rasp.numerical(Aggregate(SO_FAR, bools, default=0)).named("frac_prevs")


def make_pair_balance(sop: SOp, open_token: str, close_token: str) -> SOp:
    return (make_frac_prevs(sop == open_token) - make_frac_prevs(sop == close_token)).named("pair_balance")


def make_shuffle_dyck(pairs: Sequence[str]) -> SOp:
    """At every position: whether each kind of bracket, taken alone, is balanced in the whole input."""
    balances = [make_pair_balance(tokens, opener, closer) for opener, closer in map(tuple, pairs)]
    overdrawn = reduce(operator.or_, (balance < 0 for balance in balances))
    settled = reduce(operator.and_, (balance == 0 for balance in balances))
    share_overdrawn = rasp.numerical(Aggregate(EVERYWHERE, overdrawn, default=0))
    settled_at_end = Aggregate(Select(indices, rasp.length - 1, Comparison.EQ), settled).named("at_end")
    return (settled_at_end & (share_overdrawn == 0)).named("shuffle_dyck")


def make_anbncn() -> SOp:
    """In C-RASP. At the last position: whether the word is aⁿbⁿcⁿ."""
    a, b, c = (rasp.count(tokens == letter) for letter in "abc")
    misplaced = ((tokens == "a") & (b + c > 0)) | ((tokens == "b") & (c > 0))
    return ((rasp.count(misplaced) == 0) & (a == b) & (b == c)).named("anbncn")


length = rasp.compile(make_length(), "ab")
hist = rasp.compile(make_hist(), "abcd")
reverse = rasp.compile(make_reverse(tokens), "abcd")
sort = rasp.compile(make_sort(tokens, tokens), [1, 2, 3, 4])
frac_prevs = rasp.compile(make_frac_prevs(tokens == "a"), "abc")
pair_balance = rasp.compile(make_pair_balance(tokens, "(", ")"), "()a")
shuffle_dyck = rasp.compile(make_shuffle_dyck(["()", "{}"]), "(){}")
anbncn = rasp.compile(make_anbncn(), "abc", causal=True, readout_at="last", empty=True)
