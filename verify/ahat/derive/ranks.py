"""A match that asks for a member of a group by its rank in that group."""

from ahat.derive.piecewise import Oracle
from ahat.logic import build
from ahat.logic.build import ONE, POSITION
from ahat.logic.terms import Op, Term


def by_rank(part: Term, oracle: Oracle) -> Term | None:
    """The same winners as a search for the group's first or last member, if that is what they are.

    Lemma: let r(i) count the group of i, which are the members j ≤ i whose key is the query at i. If a member's query
    is its own key, r(j) is the rank of j in the group. So the last of the group of i is the one with r(j) = r(i), and
    the first is the one with r(j) = 1.
    """
    pairs = list(zip(*part.halves, strict=True))
    for asked, rank in pairs:
        if part.view == "causal" and rank.op is Op.TOTAL and asked in (rank, ONE):
            others = [pair for pair in pairs if pair != (asked, rank)]
            group = build.match("causal", others)
            if _counts(rank, group, oracle):
                found = build.choose(build.positive(rank), build.pick(group, last=asked is rank), build.const(-1))
                return build.match("causal", [(found, POSITION)])
    return None


def _counts(total: Term, group: Term, oracle: Oracle) -> bool:
    """Whether a total is the size of a group, and each member is in its own."""
    size = build.total_over(group, ONE)
    if size.op is not Op.TOTAL or size.args[0] is not total.args[0]:
        return False
    member, (queries, keys) = size.args[1], size.args[0].halves
    own = build.all_of(map(build.equal, queries, keys))
    return member.boolean and oracle(build.equal(member, total.args[1])) and oracle(build.implies(member, own))
