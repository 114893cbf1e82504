"""The route that takes any weights: exact values, case by case, over the few terms that a value depends on."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import groupby
from math import inf
from typing import Any

from ahat.kernel.exact import Real, total
from ahat.logic.pointwise import apply
from ahat.logic.terms import POINTWISE, Op, Term
from ahat.prove.bounded.graph import TRUE, Guard
from ahat.prove.bounded.guarded import Cases, Sum, TooLarge, merge
from ahat.prove.bounded.solver import Solver

Row = tuple[Real, ...]
# A term's value, by that of its only atom. The term may mention N, so each extent has its own.
ByAtom = dict[tuple[Term, Real], Real]


@cache
def atoms(term: Term) -> frozenset[Term]:
    """The terms that depend on the word and of which this one is a pointwise function."""
    if not term.dynamic:
        return frozenset()
    return frozenset().union(*map(atoms, term.args)) if term.op in POINTWISE else frozenset([term])


@cache
def nonlinear(term: Term) -> bool:
    """Whether a number is more than a sum of atoms and truth values, once the position is known."""
    if not term.dynamic or term.op not in POINTWISE or term.boolean:
        return False
    linear = term.op is Op.ADD or (term.op is Op.SWITCH and not term.args[0].dynamic)
    linear |= term.op is Op.MUL and sum(arg.dynamic for arg in term.args) == 1
    return not linear or any(map(nonlinear, term.args))


@cache
def _is_source(term: Term) -> bool:
    """Tables split on sources. A whole term of several atoms has fewer values than its atoms have combinations."""
    return term.op not in POINTWISE or (term.whole and len(atoms(term)) > (2 if nonlinear(term) else 1))


@cache
def _only_atom(term: Term) -> Term | None:
    """The atom whose value alone fixes the term's, at all positions of one extent."""
    if term.op not in POINTWISE:
        return term if term.dynamic else None
    own = {_only_atom(arg) for arg in term.args if arg.dynamic or arg.free}
    return own.pop() if len(own) == 1 else None


@lru_cache(maxsize=1 << 18)
def _apply(term: Term, values: Row) -> Real:
    return apply(term, values)


class _Unknown(Exception):
    """An evaluation has reached a source whose value is not fixed yet."""


class Tables:
    def __init__(self, solver: Solver, budget: float) -> None:
        """`budget` is the number of table entries that may be computed."""
        self.solver, self.graph, self.budget = solver, solver.graph, budget
        self.used = False
        self.approximated = False  # some value is known only to lie in a ball

    def spend(self, entries: int) -> None:
        self.budget -= entries
        if self.budget < 0:
            raise TooLarge("the tables of exact values grow too large")

    def cases_of(self, sum_: Sum) -> Cases[int]:
        """A count is free. Unequal weights can give a sum far more values than there are words."""
        if self.budget < inf and len(sum_.parts) > 1:
            self.spend(max(len(sum_.values()) - len(sum_.parts) - 1, 0))
        return sum_.cases

    def tabulate(
        self,
        terms: Sequence[Term],
        static: Callable[[Term], Real],
        source: Callable[[Term], Sum | Cases[Any]],
        by_atom: ByAtom,
    ) -> Cases[Row]:
        """The terms' values together. `static` gives values that do not depend on the word, and `source` the others."""
        graph = self.graph
        cheap = all(term.whole for term in terms)  # ruling a case out would cost more than computing it
        self.used |= not cheap
        computed = {term for term in terms if term.op in POINTWISE and len(terms) == 1}

        def value(term: Term, known: dict[Term, Any]) -> Any:
            if term not in known:
                atom = _only_atom(term)
                if not term.dynamic:
                    known[term] = static(term)
                elif term not in computed and _is_source(term):
                    raise _Unknown(term)
                elif atom in known and (term, known[atom]) in by_atom:
                    known[term] = by_atom[term, known[atom]]
                else:
                    known[term] = compute(term, known)
                    if atom in known:
                        by_atom[term, known[atom]] = known[term]
            return known[term]

        def compute(term: Term, known: dict[Term, Any]) -> Any:
            if term.op is Op.SWITCH:
                return value(term.args[1 + value(term.args[0], known) - term.args[0].lo], known)
            values = tuple([value(arg, known) for arg in term.args])
            if term.whole and term.args[0].whole:
                return apply(term, values)
            self.spend(1)
            return _apply(term, values)

        def split(known: dict[Term, Any], path: Guard) -> Cases[Row]:
            try:
                return {tuple([value(term, known) for term in terms]): TRUE}
            except _Unknown as unknown:
                (needed,) = unknown.args
            options = source(needed)
            values = list(options.values() if isinstance(options, Sum) else options)
            self.spend(len(values) if path != TRUE else 1)

            def guard(run: Sequence[Any]) -> Guard:
                return (
                    options.between(run[0], run[-1]) if isinstance(options, Sum) else graph.any(options[x] for x in run)
                )

            results: list[tuple[Any, Cases[Row]]] = []
            for x in values:
                try:
                    # Most tables have one source, and then no guard is needed until equal results are merged.
                    own = {**known, needed: x}
                    if path == TRUE:
                        results.append((x, {tuple([value(term, own) for term in terms]): TRUE}))
                        continue
                except _Unknown:
                    pass
                further = graph.both(path, guard([x]))
                if path == TRUE or cheap or self.solver.possible(further) or (not results and x is values[-1]):
                    results.append((x, split(own, further)))
                elif results:
                    results.append((x, results[-1][1]))
            # A case that cannot arise takes its neighbour's result, so that the guards still cover every word.
            results = [(x, results[0][1]) for x in values[: len(values) - len(results)]] + results
            runs: list[tuple[Cases[Row], list[Any]]] = [
                (cases, [x for x, _ in run]) for cases, run in groupby(results, key=lambda result: result[1])
            ]
            if len(runs) == 1:
                return runs[0][0]
            return merge(
                graph, [(row, graph.both(guard(run), own)) for cases, run in runs for row, own in cases.items()]
            )

        return split({}, TRUE)

    def add_up(self, summands: Iterable[Cases[Real]]) -> Cases[Real]:
        """A sum of exact values. It counts how often each value occurs, which keeps long sums of few values small."""
        graph = self.graph
        constant: list[Real] = []
        counts: dict[Real, list[tuple[int, Sum]]] = {}
        for cases in summands:
            if len(cases) == 1:
                constant += cases
                continue
            for value, guard in cases.items():
                if value != 0:
                    counts.setdefault(value, []).append((1, Sum.of_guard(graph, guard)))
        self.used = True
        result: Cases[Real] = {total(constant): TRUE}
        for value, guards in counts.items():
            times = Sum.of(graph, guards).cases
            self.spend(len(result) * len(times))
            combined = [(so_far, k, graph.both(a, b)) for so_far, a in result.items() for k, b in times.items()]
            result = merge(graph, [(total((x, k * value)), g) for x, k, g in combined if self.solver.possible(g)])
        return result
