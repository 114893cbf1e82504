"""The contract of each gadget, at every position of a small construction that uses it."""

from collections.abc import Sequence
from typing import Any

from ahat import Claim, Construction, DistinctKeys, Equals, Holds, InnerProperty, OneWinner, OwnKeyWins, ScratchIsZero
from ahat_models import gadgets

DEFINITIONS = (
    "a(i) := count(j: j <= i and Q_a(j))",
    "b(i) := count(j: j <= i and Q_b(j))",
    "place_of_b(k) := first(j: Q_b(j) and b(j) = k)",
    "alike(i, j) := j <= i and letter(j) = letter(i)",
    "in_run(i, j) := j <= i and Q_b(j) and a(j) = a(i)",
    "first_a(i) := first(j: j <= i and Q_a(j))",
    "first_b(i) := first(j: j <= i and Q_b(j))",
    "last_a(i) := last(j: j <= i and Q_a(j))",
    "last_b(i) := last(j: j <= i and Q_b(j))",
)
QUICK = (0, 1, 2, 7)


def contract(
    model: Construction[Any, Any], *others: InnerProperty, reach: Any = (64, "all"), **terms: str
) -> dict[str, Claim]:
    """A claim for each named value, that it equals its term, and one for each other property."""
    properties = {name: Equals(name, term) for name, term in terms.items()} | {type(p).__name__: p for p in others}
    return {
        name: Claim(model, says, definitions=DEFINITIONS, n=QUICK, thorough=reach) for name, says in properties.items()
    }


def label(model: Construction[Any, Any], value: str, *cases: Sequence[str]) -> str:
    """The term for a symbol that has the first label whose condition holds, and otherwise the last."""
    labels = model.build().hints.values[value].labels
    *conditional, (last,) = cases
    tests = "".join(f"if {condition} then {labels.index(name)} else " for name, condition in conditional)
    return f"{tests}{labels.index(last)}"


def token_at(model: Construction[Any, Any], value: str, position: str) -> str:
    return label(model, value, ("a", f"Q_a({position})"), ("b", f"Q_b({position})"), ("$",))


layer_norm_hash = contract(gadgets.layer_norm_hash, a_count="a(i)")
position = contract(
    gadgets.position,
    DistinctKeys("previous"),
    OwnKeyWins("previous", own="max(i - 1, 0)"),
    index="i",
    previous=token_at(gadgets.position, "previous", "i - 1"),
)
position_unmasked = contract(gadgets.position.variant(mask="none"), index="i")
length = contract(gadgets.length, size="min(i, n)")
counts = contract(gadgets.counts, mixture="2 * a(i) - b(i) + 1")
totals = contract(gadgets.counts.variant(mask="none"), mixture="2 * a(n) - b(n) + 1")
thresholds = contract(gadgets.thresholds, ahead="a(i) > b(i)", level="a(i) = b(i)", far_ahead="a(i) - b(i) >= 3")
order = contract(gadgets.order, less="a(i) < b(n)", equal="a(i) = b(n)")
connectives = contract(
    gadgets.connectives,
    both="Q_a(i) and Q_a(i - 1)",
    either="Q_a(i) or Q_a(i - 1)",
    one_of="Q_a(i) <-> not Q_a(i - 1)",
)
table = contract(
    gadgets.table,
    change=label(
        gadgets.table, "change", ("same", "letter(i - 1) = letter(i)"), ("up", "letter(i - 1) < letter(i)"), ("down",)
    ),
)
select = contract(gadgets.select, own_count="if Q_a(i) then a(i) else b(i)")
fetch = contract(gadgets.fetch, OneWinner("token"), index="a(i)", token=token_at(gadgets.fetch, "token", "a(i)"))
lookup = contract(
    gadgets.lookup,
    found="0 < a(i) and a(i) <= b(i)",
    place="if a(i) <= b(i) then place_of_b(a(i)) else 0",
)
lookup_pair = contract(gadgets.lookup_pair, place="if i > 2 and a(i) = a(i - 2) + 1 then i - 2 else -1")
first_and_last = contract(gadgets.first_and_last, first_b="first_b(i)", last_b="last_b(i)")
first_and_last_match = contract(
    gadgets.first_and_last_match, reach=64, run_start="first(j: in_run(i, j))", run_end="last(j: in_run(i, j))"
)
quantifiers = contract(
    gadgets.quantifiers,
    some="exists j. alike(i, j) and Q_a(j - 1)",
    every="forall j. alike(i, j) -> Q_a(j - 1)",
    most="2 * count(j: alike(i, j) and Q_a(j - 1)) > count(j: alike(i, j))",
)
group_size = contract(gadgets.group_size, size="count(j: in_run(i, j))")
divide_by_constant = contract(gadgets.divide_by_constant, quotient="a(i) // 3", remainder="a(i) % 3")
divide = contract(gadgets.divide, reach=(32, "all"), quotient="a(i) // (b(n) + 1)", remainder="a(i) % (b(n) + 1)")
divide_on_padding = contract(
    gadgets.divide_on_padding,
    reach=(32, "all"),
    quotient="max(i - n, 0) // (b(i) + 1)",
    remainder="max(i - n, 0) % (b(i) + 1)",
)
add = contract(gadgets.add, reach=32, total="min(first_a(i) + first_b(i), i)")
subtract = contract(gadgets.subtract, reach=32, difference="max(last_a(i) - last_b(i), 0)")
multiply = contract(gadgets.multiply, reach=32, product="min(a(i) * b(i), i)")
any_sum = contract(gadgets.any_sum, mixture="a(i) + i - 2 * (if b(i) > 0 then last_b(i) else -2)")
prefix_sum = contract(gadgets.prefix_sum, weight="3 * a(i) - b(i)", places="sum(j: if j <= i and Q_b(j) then j else 0)")
largest_here = contract(
    gadgets.largest_here,
    most="max(a(i), b(i))",
    least="min(min(a(i), b(i)), 3)",
    leader=label(gadgets.largest_here, "leader", ("a", "a(i) >= b(i)"), ("b",)),
)
PEAK = "first(j: j <= i and forall k. k <= i -> a(k) - b(k) <= a(j) - b(j))"
TROUGH = "first(j: j <= i and Q_a(j) and forall k. k <= i and Q_a(k) -> a(k) - b(k) >= a(j) - b(j))"
largest_in_group = contract(
    gadgets.largest_in_group, reach=32, deepest=f"a({PEAK}) - b({PEAK})", lowest=f"a({TROUGH}) - b({TROUGH})", peak=PEAK
)
other_masks = contract(
    gadgets.other_masks,
    reach=32,
    before="last(j: j < i and letter(j) = letter(i))",
    after="first(j: j > i and letter(j) = letter(i))",
    next_b="first(j: j >= i and Q_b(j))",
    final_b="last(j: j >= i and Q_b(j))",
)
smaller_depth = contract(
    gadgets.smaller_depth,
    reach=32,
    before="last(j: j <= i and a(j) - b(j) < a(i) - b(i))",
    after="first(j: j >= i and a(j) - b(j) < a(i) - b(i))",
)
ranks = contract(gadgets.ranks, by_digit="if Q_a(i) then b(n) else 0")
ranks |= contract(gadgets.ranks, reach=32, by_count="count(j: a(j) < a(i))")
scan = contract(gadgets.scan, reach=32, fewer="count(j: j <= i and a(j) < a(i))")
overwrite = contract(gadgets.overwrite, Holds("x(i) = 0 and y(i) = 0"), b_count="b(i)")
state = contract(gadgets.state, ScratchIsZero(), reach=64, counter="count(j: i - t < j and j <= i and Q_a(j))")
