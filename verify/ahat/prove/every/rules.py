"""The search's rules. Each gives a term that is true for every word and all values of its free variables.

Nothing else is ever assumed about a count, a search, a state or a cos. Triggers and points only steer the solver to
the instances that it needs, and have no part in soundness.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from itertools import permutations
from math import inf
from typing import Any, NamedTuple

from ahat.logic import build
from ahat.logic.build import ONE, ZERO, add, all_of, any_of, at_most, equal, implies, less, negate, positive, subtract
from ahat.logic.terms import Bound, Op, Recurrence, Term, intern

ROUND = intern(Op.SIZE, (), "t")  # any one round of a loop
# Names that no formula can bind.
A, B, K, POINT, WITNESS, MEMBER = (build.var(name) for name in ("@a", "@b", "@end", "@point", "@witness", "@member"))
D = build.var("@divisor")
FAR = intern(Op.SIZE, (), "far")  # as far as a search needs to go
_X, _Y = build.var("x"), build.var("y")
COS = add(*map(build.multiply, build.unit((_X, ONE), True), build.unit((_Y, ONE), True)))


class Lemma(NamedTuple):
    term: Term
    # It is instantiated where the solver has met all the triggers; POINT among them stands for any point.
    triggers: Sequence[Term] = ()
    points: Sequence[Term] = ()
    cost: int = 0  # towards the depth of a search; every loop of lemmas has one that costs something
    when: Term = build.TRUE  # the points matter only if this holds
    anchored: bool = False  # the first trigger is met only in the question itself, which keeps pairs few
    # For a certificate: the rule that gave it, and that rule's arguments. A fact that was proved earlier has none.
    rule: str = ""
    of: tuple[Any, ...] = ()

    @property
    def terms(self) -> list[Term]:
        return [self.term, self.when, *self.triggers, *self.points]


def rule(lemmas: Callable[..., Iterator[Lemma]]) -> Callable[..., Iterator[Lemma]]:
    @wraps(lemmas)
    def marked(*arguments: Any) -> Iterator[Lemma]:
        return (lemma._replace(rule=lemmas.__name__, of=arguments) for lemma in lemmas(*arguments))

    return marked


@dataclass(frozen=True)
class Range:
    """The members: the values of a variable from lo to hi that meet a condition."""

    name: str
    lo: Term
    hi: Term
    condition: Term

    def has(self, x: Term) -> Term:
        return all_of((at_most(self.lo, x), at_most(x, self.hi), build.bind(self.condition, {self.name: x})))

    @property
    def count(self) -> Term:
        return intern(Op.SUM, (self.lo, self.hi, self.condition), self.name)

    @property
    def exists(self) -> Term:
        return intern(Op.POS, (self.count,))

    def end(self, last: bool) -> Term:
        return intern(Op.FIND, (self.lo, self.hi, self.condition), (self.name, last))


@rule
def found(members: Range, last: bool) -> Iterator[Lemma]:
    """A search gives a member if there is one, and otherwise 0."""
    end, exists = members.end(last), members.exists
    yield Lemma(build.choose(exists, members.has(end), build.is_zero(end)), [end], [end], when=exists)


@rule
def search(members: Range, last: bool) -> Iterator[Lemma]:
    """No member lies before the first, or after the last."""
    end, exists = members.end(last), members.exists
    beyond = at_most(POINT, end) if last else at_most(end, POINT)
    yield Lemma(implies(members.has(POINT), all_of((exists, beyond))), [end if last else exists, POINT], cost=1)
    yield Lemma(build.TRUE, [exists], [members.end(False)], 0, exists)


@rule
def counting(members: Range) -> Iterator[Lemma]:
    """The members fill the stretch from the first to the last, unless there is a gap in it."""
    count, first, last = members.count, members.end(False), members.end(True)
    gap = witness(first, last, negate(members.has(WITNESS)))
    stretch = add(subtract(last, first), ONE)
    inside = all_of((less(first, gap), less(gap, last), negate(members.has(gap))))
    some = all_of(
        (
            positive(subtract(count, less(first, last))),
            any_of((equal(count, stretch), all_of((less(count, stretch), inside)))),
        )
    )
    yield Lemma(
        build.choose(members.exists, some, equal(count, ZERO)),
        [count],
        [gap],
        when=all_of((members.exists, less(count, stretch))),
    )


def witness(lo: Term, hi: Term, condition: Term) -> Term:
    """A search about which the solver is told only what the rule that needs it says."""
    return Range(WITNESS.data[0], lo, hi, condition).end(False)


@rule
def comparison(larger: Range, smaller: Range) -> Iterator[Lemma]:
    """If one count exceeds another, something is a member of the first and not of the second.

    For one range with other values of its variables, a tie is enough if the second's last member is not the first's.
    """
    theirs = {name: build.var(f"{name}'", lo) for name, lo in least_values(smaller.count).items()}

    def extra(x: Term) -> Term:
        return all_of((larger.has(x), negate(build.bind(smaller.has(POINT), {**theirs, POINT.data[0]: x}))))

    found, other = witness(larger.lo, larger.hi, extra(WITNESS)), build.bind(smaller.count, theirs)
    spare = all_of((positive(other), negate(larger.has(build.bind(smaller.end(True), theirs)))))
    exceeds = less(other, add(larger.count, spare if larger == smaller else ZERO))
    yield Lemma(implies(exceeds, extra(found)), [larger.count, other], [found], 1, exceeds)


@dataclass(frozen=True)
class Prefix:
    """The sum from position 0 to k of a whole term in the position alone. For a condition, it counts the members."""

    summand: Term

    @property
    def count(self) -> Term:
        return intern(Op.SUM, (ZERO, K, self.summand), MEMBER.data[0])

    def between(self, start: Term | None, end: Term) -> Term:
        if start is None:
            return self.up_to(end)
        return build.choose(at_most(start, end), subtract(self.up_to(end), self.up_to(subtract(start, ONE))), ZERO)

    def up_to(self, k: Term) -> Term:
        return build.bind(self.count, {K.data[0]: k})

    def has(self, k: Term) -> Term:
        return build.choose(at_most(ZERO, k), build.bind(self.summand, {MEMBER.data[0]: k}), ZERO)

    def nth(self, c: Term) -> Term:
        """The position of the c-th member."""
        return build.bind(witness(ZERO, FAR, at_most(B, self.up_to(WITNESS))), {B.data[0]: c})


def is_prefix_count(term: Term) -> bool:
    return term.op is Op.SUM and term.data == MEMBER.data[0]


def as_nth(search: Term) -> Prefix | None:
    """p such that the term is p.nth(B)."""
    atoms = build.parts(search.args[2].args[0].args[0])[1] if search.args[1] is FAR else ()
    return next((Prefix(atom.args[0].args[2]) for atom in atoms if atom is not B), None)


def as_prefixes(members: Range) -> tuple[Prefix, Term | None, Term] | None:
    """(p, start, end) such that the count is p.between(start, end), if the condition has no other variable."""
    if set(members.condition.free) - {members.name} or members.lo.lo < 0:
        return None
    (least, start), (most, end) = _split(members.lo, build.maximum), _split(members.hi, build.minimum)
    fixed = [
        at_most(least or ZERO, MEMBER),
        at_most(MEMBER, most or MEMBER),
        build.bind(members.condition, {members.name: MEMBER}),
    ]
    return Prefix(all_of(fixed)), start, end or members.hi


def _split(bound: Term, extreme: Callable[[Term, Term], Term]) -> tuple[Term | None, Term | None]:
    """A bound as the extreme of a part without variables and a part with them."""
    if not bound.free:
        return bound, None
    for fixed, moving in permutations(bound.args[1:]) if bound.op is Op.SWITCH and len(bound.args) == 3 else ():
        if not fixed.free and bound is extreme(fixed, moving):
            return fixed, moving
    return None, bound


def step(counted: Prefix) -> Lemma:
    """A prefix count rises by one at each member and nowhere else."""
    before = counted.up_to(subtract(K, ONE))
    now = build.choose(at_most(ZERO, K), add(before, counted.has(K)), ZERO)
    return Lemma(equal(counted.count, now), [counted.count], cost=1, rule="step", of=(counted,))


def arrival(counted: Prefix) -> Lemma:
    """A member is the first position with its count."""
    return Lemma(implies(counted.has(K), equal(counted.nth(counted.count), K)), rule="arrival", of=(counted,))


def at_points(lemmas: Sequence[Lemma]) -> Term:
    """Lemmas in K, each at its points."""
    return all_of(build.bind(own.term, {K.data[0]: point}) for own in lemmas for point in own.points)


@rule
def prefix_bounds(counted: Prefix) -> Iterator[Lemma]:
    at_a = counted.up_to(A)
    most = [at_most(at_a, add(build.relu(A), counted.has(end))) for end in (ZERO, A)]
    bounded = all_of((at_most(counted.has(A), at_a), *most))
    yield from (Lemma(bounded, [at_a], [A]), Lemma(build.bind(bounded, {A.data[0]: build.LENGTH})))


@rule
def monotony(counted: Prefix) -> Iterator[Lemma]:
    """The part of `prefix_order` that brings up no new terms."""
    at_a, at_b, nth = counted.up_to(A), counted.up_to(B), counted.nth(B)
    yield Lemma(implies(at_most(A, B), at_most(at_a, at_b)), [at_a, at_b])
    reached = all_of((at_most(nth, A), any_of((positive(nth), counted.has(ZERO)))))
    yield Lemma(implies(all_of((positive(B), at_most(B, at_a))), reached), [at_a, nth])


@rule
def prefix_order(counted: Prefix) -> Iterator[Lemma]:
    """Between two positions a prefix count rises by the members in between, and takes every value on its way."""
    at_a, at_b = counted.up_to(A), counted.up_to(B)
    rise = subtract(subtract(at_b, at_a), counted.has(B))
    order = implies(less(A, B), all_of((at_most(ZERO, rise), less(rise, subtract(B, A)))))
    yield from (Lemma(order, triggers, anchored=True) for triggers in permutations((at_a, at_b)))
    yield Lemma(order, [at_a, at_b], cost=2)
    yield step(counted)
    member = implies(all_of((counted.has(POINT), at_most(POINT, A))), positive(at_a))
    yield Lemma(member, [at_a, POINT], cost=1, anchored=True)
    nth = counted.nth(B)
    reached = all_of((at_most(nth, A), counted.has(nth), equal(counted.up_to(nth), B)))
    yield Lemma(implies(all_of((positive(B), at_most(B, at_a))), reached), [at_a, nth], anchored=True)
    yield Lemma(
        implies(positive(at_a), build.bind(reached, {B.data[0]: at_a})), [at_a], [counted.nth(at_a)], 1, positive(at_a)
    )


def unfolded(recurrence: Recurrence, round_: Term) -> Term:
    """A state in one round is its step from the round before, or its start."""
    return build.choose(positive(round_), build.bind(recurrence.step, {"t": subtract(round_, ONE)}), recurrence.start)


@rule
def unfolding(recurrence: Recurrence, round_: Term) -> Iterator[Lemma]:
    state = build.state(recurrence, map(build.var, recurrence.parameters), round_)
    yield Lemma(equal(state, unfolded(recurrence, round_)), [state], cost=1)


@rule
def state_bounds(recurrence: Recurrence) -> Iterator[Lemma]:
    """A state that only ever becomes a constant or one of its earlier values stays between those constants."""

    def outcomes(term: Term) -> Iterator[Term]:
        if term.op is Op.SWITCH or term.op is Op.AT:
            for branch in term.args[1:] if term.op is Op.SWITCH else term.args[:1]:
                yield from outcomes(branch)
        elif term.op is not Op.STATE or term.data is not recurrence:
            yield term

    new = [*outcomes(recurrence.start), *outcomes(recurrence.step)]
    lo, hi = min(term.lo for term in new), max(term.hi for term in new)
    if isinstance(lo, int) and isinstance(hi, int) and not recurrence.boolean:
        state = build.state(recurrence, map(build.var, recurrence.parameters), A)
        yield Lemma(all_of((at_most(build.const(lo), state), at_most(state, build.const(hi)))), [state])


@rule
def division(op: Op) -> Iterator[Lemma]:
    """Quotient and remainder by a positive number that is not a constant, without the product that defines them."""
    (q, r), (q2, r2) = ((build.floor_divide(x, D), build.modulo(x, D)) for x in (A, B))
    early = [implies(equal(q, build.const(k)), equal(r, build.linear([(1, A), (-k, D)]))) for k in (-1, 0, 1)]
    small = all_of(
        (
            *early,
            equal(less(ONE, q), at_most(build.scale(2, D), A)),
            equal(less(q, build.const(-1)), less(add(A, D), ZERO)),
        )
    )
    signs = [equal(less(q, ZERO), less(A, ZERO)), equal(positive(q), at_most(D, A)), at_most(q, build.relu(A))]
    own = all_of((at_most(ZERO, r), less(r, D), small, *signs, implies(equal(D, ONE), equal(q, A))))
    # The bounds are there because terms are simplified by them.
    others = all_of(
        (implies(build.is_zero(D), all_of(map(build.is_zero, (q, r)))), at_most(r, build.relu(subtract(D, ONE))))
    )
    yield Lemma(all_of((implies(positive(D), own), others)), [q if op is Op.DIV else r])
    if op is Op.DIV:
        blocks, rest = subtract(q2, q), subtract(subtract(B, A), subtract(r2, r))  # rest = blocks·D
        steps = [implies(equal(blocks, build.const(k)), equal(rest, build.scale(k, D))) for k in (0, 1)]
        far = implies(less(ONE, blocks), at_most(build.scale(2, D), rest))
        yield Lemma(implies(all_of((positive(D), less(A, B))), all_of((at_most(q, q2), *steps, far))), [q, q2])


def cleared(a: Term, b: Term, level: Term) -> Term:
    """A quotient is below a level exactly if the dividend is below that multiple of the divisor."""
    return implies(positive(b), equal(less(build.floor_divide(a, b), level), less(a, build.multiply(level, b))))


@rule
def cos() -> Iterator[Lemma]:
    """Two hashes have product 1 if they are equal. Otherwise it is below 1 by at least (a-b)²/(2(a²+1)(b²+1))."""
    product = build.bind(COS, {"x": A, "y": B})
    times, gap = build.multiply, subtract(ONE, product)
    lengths = times(*(add(times(x, x), ONE) for x in (A, B)))
    bound = at_most(times(subtract(A, B), subtract(A, B)), times(build.scale(2, lengths), gap))
    yield Lemma(all_of((build.choose(equal(A, B), build.is_zero(gap), positive(gap)), bound)), [product])


def clauses(term: Term, guard: Term = build.TRUE) -> Iterator[Term]:
    """Small terms that follow from a true one, each for all values of its free variables."""
    denied = term.args[0] if term.op is Op.NOT else None
    if term.op is Op.AND:
        yield from (clause for part in term.args for clause in clauses(part, guard))
    elif denied and denied.op is Op.POS and (count := denied.args[0]).op is Op.SUM and not count.free + guard.free:
        name, (lo, hi, condition) = count.data, count.args
        inside = all_of((at_most(lo, build.var(name)), at_most(build.var(name), hi)))
        yield from clauses(negate(condition), all_of((guard, inside))) if condition.boolean else [implies(guard, term)]
    elif denied and denied.op is Op.AND and (then := next((x for x in denied.args if _denies_all(x)), None)):
        yield from clauses(negate(then), all_of((guard, *(x for x in denied.args if x is not then))))
    elif term is not build.TRUE:
        yield implies(guard, term)


def _denies_all(term: Term) -> bool:
    return term.op is Op.NOT and term.args[0].op is Op.AND


def induction(invariant: Term) -> tuple[Term, Term]:
    """(premise, conclusion) for an invariant in K: if the first is true for all K, so is the second."""
    before = build.bind(invariant, {K.data[0]: subtract(K, ONE)})
    conclusion = implies(at_most(ZERO, K), invariant)
    return implies(any_of((build.is_zero(K), before)), conclusion), conclusion


@cache
def least_values(term: Term) -> dict[str, Bound]:
    """What a term takes for granted about its free variables. A lemma is used only where that is so."""
    if term.op is Op.VAR:
        return {term.data[0]: term.lo}
    if term.op is Op.SLOT:
        return {"i": -inf}
    bound = {Op.AT: term.data, Op.FETCH: term.data, Op.SUM: (term.data,), Op.FIND: term.data}.get(term.op, ())
    body = 0 if term.op in (Op.AT, Op.FETCH) else 2
    least: dict[str, Bound] = {}
    for k, arg in enumerate(term.args):
        for name, lo in least_values(arg).items():
            if k != body or name not in bound:
                least[name] = max(lo, least.get(name, lo))
    return least
