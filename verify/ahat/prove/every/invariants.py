"""Finds an invariant of the prefix counts, by joining each counterexample to induction into an abstract value.

Positions are sorted into classes. A class keeps the integer lattice that its counts span, which gives equations and
congruences, and bounds on some linear forms. Nothing here is trusted: the result goes through the induction rule.
"""

from collections.abc import Sequence
from itertools import combinations
from math import inf

from flint import fmpz_mat

from ahat.logic import build
from ahat.logic.terms import Bound, Op, Term
from ahat.prove.every import rules
from ahat.prove.every.rules import K, Prefix, Range
from ahat.prove.every.smt import Theory, ask, steps_taken

RESOURCES = 2_000_000  # of Z3's steps, for one question
BUDGET = 20_000_000  # and for all
DEPTH = 1
SMALL = 16


class _Class:
    def __init__(self, point: Sequence[int], forms: Sequence[int]) -> None:
        self.base = list(point)
        self.basis: list[list[int]] = []
        self.bounds: list[list[Bound]] = [[x, x] for x in forms]

    def join(self, point: Sequence[int], forms: Sequence[int], marks: Sequence[int]) -> None:
        """A bound that fails moves to the next mark, so that it fails only a few times."""
        rows = fmpz_mat([*self.basis, [x - y for x, y in zip(point, self.base, strict=True)]]).hnf().tolist()
        self.basis = [[int(x) for x in row] for row in rows if any(row)]
        for bounds, x in zip(self.bounds, forms, strict=True):
            if x < bounds[0]:
                bounds[0] = max((mark for mark in marks if mark <= x), default=-inf)
            if x > bounds[1]:
                bounds[1] = min((mark for mark in marks if mark >= x), default=inf)

    def term(self, numbers: Sequence[Term], forms: Sequence[Term], congruences: bool) -> Term:
        rest = [build.linear([(1, number)], -x) for number, x in zip(numbers, self.base, strict=True)]
        for row in self.basis:
            pivot = next(k for k, x in enumerate(row) if x)
            if not congruences:
                rest = [build.linear([(row[pivot], own), (-x, rest[pivot])]) for own, x in zip(rest, row, strict=True)]
                continue
            times = build.floor_divide(rest[pivot], build.const(row[pivot]))
            rest = [build.linear([(1, own), (-x, times)]) for own, x in zip(rest, row, strict=True)]
        conditions = [build.is_zero(own) for own in rest]
        for form, (lo, hi) in zip(forms, self.bounds, strict=True):
            conditions += [build.at_most(build.const(lo), form)] if isinstance(lo, int) else []
            conditions += [build.at_most(form, build.const(hi))] if isinstance(hi, int) else []
        return build.all_of(conditions)


def _subterms(roots: Sequence[Term]) -> list[Term]:
    seen: dict[Term, None] = {}
    pending = list(roots)
    while pending:
        if (term := pending.pop()) not in seen:
            seen[term] = None
            pending += term.args
    return list(seen)


def _shifts(dividend: Term, divisor: Term) -> list[Term]:
    """What a count of the divisor's multiples may be the quotient of."""
    moving = [atom for atom in build.parts(dividend)[1] if atom.free]
    own = (
        [build.linear([(1, dividend), (-1, moving[0]), (1, K)])] if len(moving) == 1 and moving[0].op is Op.VAR else []
    )
    others = [K] if divisor.op is Op.CONST else [K, build.subtract(K, build.ONE)]
    return [term for term in own if term.free == K.free] + others


def _only_searched(theory: Theory, inside: Sequence[Term]) -> list[Prefix]:
    """Where a goal sets searches against each other, what matters is which of them have found something so far."""

    def key(counted: Prefix) -> object:
        return theory.number(build.bind(counted.count, {K.data[0]: build.LENGTH}), {})  # equivalent counts share it

    sums = [arg for term in inside if term.op is not Op.POS for arg in term.args if arg.op is Op.SUM]
    found = [rules.as_prefixes(Range(own.data, *own.args)) for own in sums if own.args[2].boolean]
    compared = {key(own[0]) for own in found if own}
    searched = [own for own in list(theory.prefixes) if key(own) not in compared]
    return searched if len(searched) > 1 else []


def infer(theory: Theory, goal: Term, finite: Sequence[Term], letters: int, fine: bool) -> Term | None:
    """An invariant in K that seems inductive. `finite` are terms in K with few values, such as an automaton's state.

    `fine` also tells positions apart by their letter, by what is counted there, and by which counts are still zero.
    """
    theory.count_the_searches()
    counted, inside = list(theory.prefixes), _subterms([goal])
    searched = [] if fine else _only_searched(theory, inside)
    counts = [own.count for own in counted if own not in searched]
    divisions = [t.args for t in inside if t.op in (Op.DIV, Op.MOD) and not t.args[1].free]
    unknown = list(dict.fromkeys(divisor for _, divisor in divisions if divisor.op is not Op.CONST))
    quotients = [build.floor_divide(x, divisor) for dividend, divisor in divisions for x in _shifts(dividend, divisor)]
    numbers = list(dict.fromkeys([K, build.minimum(K, build.LENGTH), *counts, *quotients, *unknown]))
    congruences = fine or bool(finite) or len(unknown) < len(dict.fromkeys(d for _, d in divisions))
    forms = [*counts, *(build.subtract(a, b) for a, b in combinations(counts, 2))]
    constants = {t.data[0] for t in inside if t.op is Op.ADD and t.whole}
    marks = (
        sorted({0, 1, -1, *(s * c + d for c in constants for s in (1, -1) for d in (-1, 0, 1))}) if fine else [-1, 0, 1]
    )
    tests = [build.less(K, build.ZERO), build.positive(K), build.less(build.LENGTH, K), *finite]
    tests += [build.less(divisor, K) for divisor in unknown] + [build.positive(own.count) for own in searched]
    if fine:
        tests += [build.letter(K, letters), *(own.has(K) for own in counted), *map(build.positive, counts)]
    if finite and any(t.op is Op.FIND for t in inside):
        # An automaton may remember the letter at the first or last place of some kind.
        kinds = dict.fromkeys(t.data[1] for t in inside if t.op is Op.FIND)
        ends = [Range(own.count.data, *own.count.args).end(last) for own in counted for last in kinds]
        tests += [build.letter(end, letters) for end in ends]
    tests = list(dict.fromkeys(tests))
    theory.formula(build.positive(build.add(*tests, *numbers)))
    solver = theory.solver(DEPTH, RESOURCES, BUDGET // RESOURCES)
    solver.add(theory.stepping())
    # Small counterexamples come first, since large numbers span needlessly fine lattices.
    small = [theory.formula(build.all_of(build.at_most(x, build.const(SMALL)) for x in (K, build.LENGTH)))]
    classes: dict[tuple[int, ...], _Class] = {}
    terms: dict[tuple[int, ...], Term] = {}
    start = steps_taken(solver)
    while steps_taken(solver) - start < BUDGET:
        invariant = build.any_of(terms.values())
        answer = ask(solver, theory.formula(build.negate(rules.induction(invariant)[0])), *small)
        if answer.proved and small:
            small = []
            continue
        if answer.model is None:
            return invariant if answer.proved else None
        key, point, values = (tuple(theory.value_in(answer.model, t) for t in own) for own in (tests, numbers, forms))
        classes.setdefault(key, _Class(point, values)).join(point, values, marks)
        where = [build.equal(test, build.const(x)) for test, x in zip(tests, key, strict=True)]
        if terms.get(key) is (joined := build.all_of([*where, classes[key].term(numbers, forms, congruences)])):
            return None  # the solver's values were not a model
        terms[key] = joined
    return None
