"""The route that takes any weights: exact values, case by case, over the few terms that a value depends on."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from math import inf
from typing import Any

from ahat.errors import Undecided
from ahat.kernel.exact import Real, total
from ahat.logic.pointwise import apply
from ahat.logic.terms import POINTWISE, Op, Term
from ahat.prove.bounded.graph import TRUE, Graph, Guard
from ahat.prove.bounded.guarded import Cases, Sum, TooLarge, merge
from ahat.prove.bounded.solver import Solver
from ahat.prove.bounded.unknowns import enclosed

FEW_COUNTS, MANY_COUNTS = 16, 5000
MANY = 64  # cases of a state
FEW = 4  # values that are ruled out one by one; more are halved first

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


class _Options:
    """A source's values. A span is a range of indices into them."""

    def __init__(self, graph: Graph, source: Sum | Cases[Any]) -> None:
        self.graph, self.source = graph, source
        self.values = list(source.values() if isinstance(source, Sum) else source)
        self.singly = [range(k, k + 1) for k in range(len(self.values))]
        self._guards: dict[range, Guard] = {}

    def guard(self, spans: Sequence[range]) -> Guard:
        """That the value is in one of some consecutive spans."""
        if (whole := range(spans[0].start, spans[-1].stop)) not in self._guards:
            if isinstance(self.source, Sum):
                self._guards[whole] = self.source.between(self.values[whole[0]], self.values[whole[-1]])
            elif spans[1:]:
                self._guards[whole] = self.graph.any(self.guard([span]) for span in spans)
            else:
                self._guards[whole] = self.graph.any(self.source[self.values[k]] for k in whole)
        return self._guards[whole]


class Tables:
    def __init__(self, solver: Solver, budget: float) -> None:
        """`budget` is the number of table entries that may be computed."""
        self.solver, self.graph, self.budget = solver, solver.graph, budget
        self.used = False
        self.most_counts = FEW_COUNTS  # combinations of counts from which a softmax is worked out exactly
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

    def assumed(self, cases: Cases[int]) -> Cases[int]:
        """If there are many, without those that the assumption rules out. Their words go to a case that is left."""
        if len(cases) < MANY or self.solver.assumption == TRUE:
            return cases

        def arising(values: list[int]) -> list[int]:
            never = -self.graph.any(cases[x] for x in values)
            if self.solver.valid([never], "the assumption rules some values of a state out", effort=1):
                return []
            return (
                values
                if len(values) <= FEW
                else arising(values[: len(values) // 2]) + arising(values[len(values) // 2 :])
            )

        if len(kept := arising(sorted(cases))) in (0, len(cases)):
            return cases
        others = {x: cases[x] for x in kept[1:]}
        return {kept[0]: -self.graph.any(others.values()), **others}

    def tabulate(
        self,
        terms: Sequence[Term],
        static: Callable[[Term], Real],
        source: Callable[[Term], Sum | Cases[Any]],
        by_atom: ByAtom,
    ) -> Cases[Row]:
        """The terms' values together. `static` gives values that do not depend on the word, and `source` the others."""
        graph = self.graph
        # Ruling a case out would cost more than computing it.
        cheap = all(term.whole and not term.mentions(Op.ROUND) for term in terms)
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
            try:
                return _apply(term, values)
            except Undecided:
                if not self.approximated:
                    raise
                return enclosed(term, values[0])

        def row(known: dict[Term, Any]) -> Row:
            return tuple([value(term, known) for term in terms])

        def split(known: dict[Term, Any], path: Guard) -> Cases[Row]:
            try:
                return {row(known): TRUE}
            except _Unknown as unknown:
                (needed,) = unknown.args
            options = sources.get(needed) or sources.setdefault(needed, _Options(graph, source(needed)))
            everything = range(len(options.values))
            spans = (
                [(span, True) for span in options.singly]
                if path == TRUE or cheap
                else self._live(options, path, everything)
            )
            self.spend(len(spans) if path != TRUE else 1)
            results: list[tuple[range, Cases[Row] | None]] = []
            for span, live in spans:
                own = {**known, needed: options.values[span.start]} if live else known
                try:
                    # Most tables have one source, and then no guard is needed until equal results are merged.
                    results.append((span, {row(own): TRUE} if live else None))
                except _Unknown:
                    results.append((span, split(own, graph.both(path, options.guard([span])))))
            # A case that cannot arise takes its neighbour's result, so that the guards still cover every word.
            usual = next((cases for _, cases in results if cases), None) or split(
                {**known, needed: options.values[-1]}, path
            )
            runs: list[tuple[Cases[Row], list[range]]] = []
            for span, cases in results:
                if runs and (cases is None or cases == runs[-1][0]):
                    runs[-1][1].append(span)
                else:
                    runs.append((cases or usual, [span]))
            if len(runs) == 1:
                return runs[0][0]
            guarded = [(options.guard(run), cases) for cases, run in runs]
            return merge(graph, [(x, graph.both(guard, own)) for guard, cases in guarded for x, own in cases.items()])

        sources: dict[Term, _Options] = {}
        return split({}, TRUE)

    def _live(self, options: _Options, path: Guard, span: range) -> list[tuple[range, bool]]:
        """The span in parts: single values that may arise under the path, and runs of values that cannot."""
        whole = len(span) == len(options.values)
        if not whole and not self.solver.possible(self.graph.both(path, options.guard([span]))):
            return [(span, False)]
        if len(span) == 1:
            return [(span, True)]
        parts = (
            options.singly[span.start : span.stop]
            if len(span) <= FEW
            else (span[: len(span) // 2], span[len(span) // 2 :])
        )
        return [found for part in parts for found in self._live(options, path, part)]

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
