"""Terms, evaluated for all words of one length at once. Only the positions that are asked for are evaluated."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import product
from math import prod
from typing import Any, TypeVar

import numpy as np

from ahat.execute.arrays import HOST
from ahat.execute.columns import objects
from ahat.execute.frame import BINDERS, Frame
from ahat.kernel.exact import Real
from ahat.kernel.weights import Extent
from ahat.logic import build
from ahat.logic.evaluate import Assignment, Evaluator
from ahat.logic.pointwise import apply
from ahat.logic.terms import POINTWISE, Op, Recurrence, Term
from ahat.prove.bounded import numerals
from ahat.prove.bounded.attention import Members, Selector, selector_for
from ahat.prove.bounded.graph import FALSE, TRUE, Guard
from ahat.prove.bounded.guarded import Cases, Sum, merge
from ahat.prove.bounded.pivots import has_pivot, pivoted
from ahat.prove.bounded.softmax import SoftmaxMean
from ahat.prove.bounded.tables import ByAtom, Row, Tables, atoms, nonlinear
from ahat.race import tick

R = TypeVar("R")
_INDIRECT = frozenset((Op.AT, Op.FETCH, Op.SLOT, Op.STATE, Op.SWITCH))
FEW_WAYS, MOST_SUMS = 3, 64


@cache
def _has_sum(term: Term) -> bool:
    """Whether it is a count, or a sum of or a choice between terms of which one is."""
    parts = term.args if term.op is Op.ADD else term.args[1:] if term.op is Op.SWITCH else ()
    return (term.op in (Op.SUM, Op.TOTAL) and term.dynamic) or any(map(_has_sum, parts))


class Encoder:
    """One round's view of a sequence. Each term has a natural form (guard, sum or cases); the others follow."""

    def __init__(self, tables: Tables, letters: Sequence[Cases[int]], extent: Extent) -> None:
        self.tables, self.solver, self.graph = tables, tables.solver, tables.graph
        self.letters, self.extent = letters, extent
        self._scalars = Evaluator([0] * extent.n, extent.last)
        self._arrays = Frame(extent, HOST)
        self._arrays.elsewhere = lambda term, i: self.static(term, {"i": i})
        self._columns: dict[Term, list[Real]] = {}
        self._by_atom: ByAtom = {}
        self._shared: dict[Any, Any] = {}
        self._own: dict[Any, Any] = {}  # what depends on this round's slots, or on where states are cut off
        self._root = self
        self._slots: dict[Term, tuple[Encoder, Term]] = {}
        self._clocks: dict[str, int] = {}  # by the loop
        self._cut: int | None = None  # the round whose states are free inputs
        self._general: Encoder | None = None
        self._unproved: set[Term] = set()

    # Decoding

    def with_slot(self, slot: Term, values: Sequence[Cases[int]]) -> Encoder:
        """Gives a new encoder a slot that belongs to no loop, with its cases from position 1 on."""
        holder = Encoder(self.tables, values, replace(self.extent, n=self.extent.last))
        self._slots[slot] = holder, build.letter(build.POSITION, int(slot.hi) + 1)
        return self

    def end_at(self, last: int) -> None:
        """Hides the later positions from heads, and keeps what is known. That suits a proposal, and never a proof."""
        self.extent = replace(self.extent, last=last)
        for known in (self._own, self._shared):
            for selector in [key for key in known if isinstance(key, Term)]:
                del known[selector]

    # Rounds

    def next_round(self, loop: str, t: int, slots: Mapping[Term, Term]) -> Encoder:
        following = copy(self)
        following._own, following._clocks, following._general = {}, {**self._clocks, loop: t}, None
        following._slots = self._slots | {slot: (self, term) for slot, term in slots.items()}
        return following

    def same_slots(self, following: Encoder, slots: Mapping[Term, Term]) -> bool:
        return False

    def generalise(self, t: int) -> None:
        """Facts are tried first with free inputs for the claim's states of round t, which spares unfolding those.

        The real states are one choice of those inputs. So what holds there holds here; what fails refutes nothing.
        """
        self._general = general = copy(self)
        general._own, general._cut, general._general = {}, t, None

    def everywhere(self, fact: Term) -> list[Guard]:
        return [self.truth(fact, {"i": i}) for i in self.extent.positions[: None if fact.free else 1]]

    def holds_in_general(self, fact: Term, title: str, given: Term = build.TRUE) -> bool:
        """Whether a fact holds for any states under which the `given` holds everywhere."""
        if (general := self._general) is None or not fact.stateful:
            return False
        if (premise := TRUE if given.mentions(Op.SLOT) else self.graph.all(general.everywhere(given))) == TRUE:
            return general._valid(fact, f"{title}, from any state")
        steps = [self.graph.any((-premise, guard)) for guard in general.everywhere(fact)]
        return self.solver.valid(steps, f"{title}, if it held a round earlier")

    def holds(self, fact: Term, title: str = "a side condition of the derivation") -> bool:
        """The oracle. A fact that failed in one round is not tried in later ones, since "no" is always safe."""
        if fact in self._unproved or not (self.holds_in_general(fact, title) or self._valid(fact, title)):
            self._unproved.add(fact)
        return fact not in self._unproved

    def _valid(self, fact: Term, title: str) -> bool:
        # A few positions are enough to see that most false conditions are false.
        few = [self.truth(fact, {"i": i}) for i in self.extent.positions[:: len(self.extent.positions) // 3 + 1]]
        return not self.solver.fails_on_a_sample(few) and self.solver.valid(self.everywhere(fact), title)

    # The three forms

    def _remember(self, form: Callable[[Term, Assignment], R], term: Term, env: Assignment) -> R:
        key = (form.__name__, term, *[env[name] for name in term.free])
        known = self._own if term.stateful else self._shared
        if key not in known:
            tick()
            known[key] = form(term, env)
        return known[key]  # type: ignore[no-any-return]

    def static(self, term: Term, env: Assignment) -> Any:
        """The value of a term that does not depend on the word."""
        if not term.attends:
            return self._scalars.value(term, env)
        i = env["i"] if "i" in term.free else self.extent.first
        if term.op in BINDERS or term.free not in ((), ("i",)) or i not in self.extent.positions:
            return next(iter(self._remember(self._cases, term, env)))
        if term not in self._columns:
            row = objects(HOST, self._arrays.column(term))[0]
            self._columns[term] = np.broadcast_to(row, self._arrays.size).tolist()
        return self._columns[term][i - self.extent.first]

    def truth(self, term: Term, env: Assignment) -> Guard:
        if not term.dynamic:
            return TRUE if self.static(term, env) else FALSE
        if term.op is Op.NOT:
            return -self.truth(term.args[0], env)
        return self._truth(term, env) if len(term.free) > 3 else self._remember(self._truth, term, env)

    def sum(self, term: Term, env: Assignment) -> Sum:
        if not term.dynamic:
            return Sum(self.graph, self.static(term, env))
        return self._remember(self._sum, term, env)

    def cases(self, term: Term, env: Assignment) -> Cases[Any]:
        return self._remember(self._cases, term, env) if term.dynamic else {self.static(term, env): TRUE}

    def together(self, terms: Sequence[Term], env: Assignment) -> Cases[Row]:
        def source(term: Term) -> Sum | Cases[Any]:
            is_sum = term.whole and term.op in (Op.ADD, Op.SUM, Op.TOTAL) and not pivoted(term)
            if is_sum and term.op is Op.TOTAL and term.args[0].op is Op.RANK:
                # Under each alternative the winners are few, which a sum over all positions would not show.
                is_sum = len(self.selector(term.args[0]).alternatives(env.get("i", self.extent.first))) == 1
            return self.sum(term, env) if is_sum else self.cases(term, env)

        return self.tables.tabulate(terms, lambda term: self.static(term, env), source, self._by_atom)

    def _tabulated(self, term: Term, env: Assignment) -> Cases[Any]:
        return {value: guard for (value,), guard in self.together([term], env).items()}

    def _truth(self, term: Term, env: Assignment) -> Guard:
        op, graph = term.op, self.graph
        if op is Op.AND:
            guards = []
            for arg in term.args:
                guards.append(self.truth(arg, env))
                if guards[-1] == FALSE:
                    return FALSE
            return graph.all(guards)
        if op is Op.POS or op is Op.ZERO:
            x = term.args[0]
            if not x.whole or (nonlinear(x) and len(atoms(x)) <= 2):
                return self._tabulated(term, env).get(1, FALSE)
            if has_pivot(x) and 1 < len(sums := self._sums(x, env)) <= MOST_SUMS:
                tests = ((guard, own.at_least(1) if op is Op.POS else own.between(0, 0)) for guard, own in sums)
                return graph.any([graph.both(*pair) for pair in tests])
            if op is Op.ZERO:
                return self._is_zero(x, env)
            total = self.sum(x, env)
            return numerals.is_positive(total) if numerals.is_numeral(total) else self.solver.lifting.at_least(total, 1)
        if op in _INDIRECT and not self._is_cut(term):
            options = [(guard, encoder.truth(body, inner)) for guard, encoder, body, inner in self._ways(term, env)]
            if len(options) == 2:
                return graph.choose(options[0][0], options[0][1], options[1][1])
            if all(truth == options[0][1] for _, truth in options):
                return options[0][1]
            return graph.any([graph.both(guard, truth) for guard, truth in options])
        return self.cases(term, env).get(1, FALSE)

    def _sums(self, term: Term, env: Assignment) -> list[tuple[Guard, Sum]]:
        """Under exclusive guards that cover every word, the sum that a whole term equals."""
        graph, switch = self.graph, pivoted(term)
        if switch and switch.op is Op.SWITCH:
            return [(guard, self.sum(branch, env)) for guard, _, branch, _ in self._ways(switch, env)]
        if term.op is Op.ADD and sum(map(has_pivot, term.args)) <= 2:
            sums = [(TRUE, Sum(graph, term.data[0]))]
            for c, arg in zip(term.data[1:], term.args, strict=True):
                pairs = product(sums, self._sums(arg, env))
                sums = [(graph.both(a, b), Sum.of(graph, [(1, x), (c, y)])) for (a, x), (b, y) in pairs]
            return sums
        if term.op in (Op.AT, Op.FETCH) and has_pivot(term) and len(ways := self._ways(term, env)) == 1:
            return self._sums(ways[0][2], ways[0][3])
        return [(TRUE, self.sum(term, env))]

    def _sum(self, term: Term, env: Assignment) -> Sum:
        op, graph = term.op, self.graph
        if op is Op.ADD and not (nonlinear(term) and len(atoms(term)) == 1):
            parts = [(c, self.sum(arg, env)) for c, arg in zip(term.data[1:], term.args, strict=True)]
            return Sum.of_series(graph, parts, term.data[0])
        if term.boolean:
            return Sum.of_guard(graph, self.truth(term, env))
        if op is Op.SUM:
            return self._sum_over_range(term, env)
        if op is Op.TOTAL:
            return self._sum_over_winners(term, env)
        if op is Op.MUL:
            factors = sorted([self.sum(arg, env) for arg in term.args], key=lambda factor: len(factor.parts))
            if not factors[-2].parts:
                return Sum.of(graph, [(prod(factor.constant for factor in factors[:-1]), factors[-1])])
        if op in (Op.DIV, Op.MOD) and not term.args[1].dynamic and len(atoms(term)) > 2:
            x, divisor = self.sum(term.args[0], env), self.static(term.args[1], env)
            if divisor > 0 and numerals.is_numeral(x) and (divided := numerals.divide(x, divisor)):
                return divided[op is Op.MOD]
        if op is Op.RELU and abs(sign := (inner := self.sum(term.args[0], env)).at_least(0)) == TRUE:
            return inner if sign == TRUE else Sum(graph)
        if op in _INDIRECT and not self._is_cut(term) and len(ways := self._ways(term, env)) == 1:
            _, encoder, body, inside = ways[0]
            return encoder.sum(body, inside)
        return Sum.of_cases(graph, self.cases(term, env))

    def _cases(self, term: Term, env: Assignment) -> Cases[Any]:
        op, graph = term.op, self.graph
        if op is Op.LETTER:
            places = self.cases(term.args[0], env).items()
            return self._select(
                (guard, self.letters[p - 1] if 1 <= p <= self.extent.n else {0: TRUE}) for p, guard in places
            )
        if term.dynamic and (switch := pivoted(term)):
            return self.cases(switch, env)
        if op is Op.CLOCK:
            return {self._clocks[term.data]: TRUE}
        if self._is_cut(term):
            return self._any_state(term)
        if op in (Op.AND, Op.NOT, Op.POS, Op.ZERO) and term.dynamic:
            return merge(graph, [(1, truth := self.truth(term, env)), (0, -truth)])
        if op in _INDIRECT and not (op is Op.SWITCH and term.args[0].dynamic and len(atoms(term)) == 1):
            ways = self._ways(term, env)
            cases = self._select([(guard, encoder.cases(body, inner)) for guard, encoder, body, inner in ways])
            # A state's cases multiply from round to round.
            return self.tables.assumed(cases) if op is Op.STATE and self._cut is None else cases
        if op is Op.FIND:
            (name, last), (lo, hi) = term.data, (self.static(bound, env) for bound in term.args[:2])
            return self._first([(x, self.truth(term.args[2], {**env, name: x})) for x in range(lo, hi + 1)], last, 0)
        if op is Op.PICK:
            alternatives = self.selector(term.args[0]).alternatives(env.get("i", self.extent.first))
            return self._select([(g, self._first(members, term.data, self.extent.last)) for g, members in alternatives])
        if op is Op.TOTAL:
            alternatives = self.selector(term.args[0]).alternatives(env.get("i", self.extent.first))
            if not term.whole or len(alternatives) > 1:
                return self._select([(guard, self._total(members, term, env)) for guard, members in alternatives])
            return self.tables.cases_of(self._remember(self._sum_over_winners, term, env))
        if op is Op.SOFTMAX:
            known = self._own if term.stateful else self._shared
            mean = known.get(term) or known.setdefault(term, SoftmaxMean(self if term.stateful else self._root, term))
            return mean.cases(env.get("i", self.extent.first))  # type: ignore[no-any-return]
        if op is Op.SUM:
            if term.whole:
                return self.tables.cases_of(self._remember(self._sum_over_range, term, env))
            lo, hi = (self.static(bound, env) for bound in term.args[:2])
            return self.tables.add_up([self.cases(term.args[2], {**env, term.data: x}) for x in range(lo, hi + 1)])
        assert op in POINTWISE
        if not term.dynamic:
            return {apply(term, [self.static(arg, env) for arg in term.args]): TRUE}
        # Thresholds suit counts. For two other numbers they would cost the square of what a table does.
        few = len(own := atoms(term)) <= 2 and (nonlinear(term) or any(atom.op is Op.STATE for atom in own))
        if op is Op.ADD and term.whole and not few:
            return self.tables.cases_of(self.sum(term, env))
        return self._tabulated(term, env)

    def _select(self, options: Iterable[tuple[Guard, Cases[Any]]]) -> Cases[Any]:
        options = list(options)
        if all(cases == options[0][1] for _, cases in options):
            return options[0][1]
        both = self.graph.both
        return merge(self.graph, [(x, both(guard, own)) for guard, cases in options for x, own in cases.items()])

    def _first(self, members: Members, last: bool, default: int) -> Cases[int]:
        found, none = [], TRUE
        for x, guard in reversed(members) if last else members:
            found.append((x, self.graph.both(none, guard)))
            if (none := self.graph.both(none, -guard)) == FALSE:
                break
        return merge(self.graph, [*found, (default, none)])

    # Terms that stand for another term

    def _ways(self, term: Term, env: Assignment) -> list[tuple[Guard, Encoder, Term, Assignment]]:
        """Under exclusive guards that cover every word, the term that this one equals and where to evaluate it."""
        op = term.op
        if op is Op.SLOT:
            return [(TRUE, *self._slots[term], env)]
        if op is Op.SWITCH:
            scrutinee = term.args[0]
            guards: dict[Term, list[Guard]] = {}
            for x, guard in self.cases(scrutinee, env).items():
                guards.setdefault(term.args[1 + x - scrutinee.lo], []).append(guard)
            branches = merge(self.graph, [(branch, guard) for branch, own in guards.items() for guard in own])
            return [(guard, self, branch, env) for branch, guard in branches.items()]
        arguments = term.args if op is Op.STATE else term.args[1:]
        rows: list[tuple[Guard, tuple[int, ...]]] = [(TRUE, ())]
        for argument in arguments:
            options = self.cases(argument, env).items()
            if op is Op.FETCH:  # a case outside the sequence has a guard that no word meets
                first, last = self.extent.first, self.extent.last
                options = merge(self.graph, [(min(max(j, first), last), guard) for j, guard in options]).items()
            rows = [(self.graph.both(guard, own), (*row, x)) for guard, row in rows for x, own in options]
        if op is not Op.STATE:
            return [
                (guard, self, term.args[0], {**env, **dict(zip(term.data, row, strict=True))}) for guard, row in rows
            ]
        return [(guard, *self._state(term.data, row[:-1], row[-1])) for guard, row in rows]

    def _state(self, recurrence: Recurrence, where: Sequence[int], t: int) -> tuple[Encoder, Term, Assignment]:
        if self._cut is not None and t == self._cut:
            return self, build.state(recurrence, map(build.const, where), build.const(t)), {}
        # A state far ahead of the cut is not part of the step, and keeps its real value.
        owner = self if self._cut is not None and self._cut < t <= self._cut + 2 else self._root
        inside = {**dict(zip(recurrence.parameters, where, strict=True)), "t": t - 1}
        return owner, recurrence.step if t > 0 else recurrence.start, inside

    def _is_cut(self, term: Term) -> bool:
        if term.op is not Op.STATE or self._cut is None or any(arg.op is not Op.CONST for arg in term.args):
            return False
        return bool(term.args[-1].data == self._cut)

    def _any_state(self, state: Term) -> Cases[int]:
        """A new input for a state. Every round gets the same one, so that equal steps are proved once."""
        values = (0, 1) if state.boolean else tuple(sorted(self._root.cases(state, {})))
        key = state.data, state.args[:-1], values
        if key not in self._shared:
            new = self.graph.new_input(len(values))
            self._shared[key] = {value: self.graph.is_(new, 1 << k) for k, value in enumerate(values)}
        return self._shared[key]  # type: ignore[no-any-return]

    # Sums

    def _sum_over_range(self, term: Term, env: Assignment) -> Sum:
        (lo, hi), body = (self.static(bound, env) for bound in term.args[:2]), term.args[2]
        series = body, term.data, *[env[name] for name in body.free if name != term.data]
        return self._running_sum(
            series, body.stateful, lo, max(lo, hi + 1), lambda x: self.sum(body, {**env, term.data: x})
        )

    def _running_sum(self, series: Any, stateful: bool, start: int, stop: int, summand: Callable[[int], Sum]) -> Sum:
        """A sum over start..stop-1, from a neighbouring one if that is known."""
        known = self._own if stateful else self._shared
        if (key := ("range", series, start, stop)) not in known:
            if start < stop and (shorter := known.get(("range", series, start, stop - 1))):
                parts = [shorter, summand(stop - 1)]
            elif start < stop and (longer := known.get(("range", series, start - 1, stop))):
                parts = [longer, Sum.of(self.graph, [(-1, summand(start - 1))])]
            else:
                parts = [summand(x) for x in range(start, stop)]
            total = Sum.of(self.graph, [(1, part) for part in parts])
            known[key] = total.over(lambda: ((x, summand(x)) for x in range(start, stop)))
        return known[key]  # type: ignore[no-any-return]

    def selector(self, term: Term) -> Selector:
        known = self._own if term.stateful else self._shared
        if term not in known:
            known[term] = selector_for(self if term.stateful else self._root, term)
        return known[term]  # type: ignore[no-any-return]

    def _sum_over_winners(self, term: Term, env: Assignment) -> Sum:
        selector, value = self.selector(term.args[0]), term.args[1]
        i = env.get("i", self.extent.first) if term.args[0].free else self.extent.first
        series = term, *[env[name] for name in value.free if name != "i"]
        if not term.args[0].args:
            seen = selector.seen(i)
            return self._running_sum(
                series, term.stateful, seen.start, seen.stop, lambda j: self.sum(value, {**env, "i": j})
            )
        known = self._own if term.stateful else self._shared
        if (key := ("winners", series, selector.identity(i))) not in known:
            known[key] = self._whole_total(selector.members(i), value, env)
        return known[key]  # type: ignore[no-any-return]

    def _whole_total(self, members: Members, value: Term, env: Assignment) -> Sum:
        graph, parts = self.graph, []
        for j, guard in members:
            there = {**env, "i": j}
            if guard == TRUE:
                parts.append((j, self.sum(value, there)))
            else:
                own = self._select([(guard, self.cases(value, there)), (-guard, {0: TRUE})])
                parts.append((j, Sum.of_cases(graph, own)))
        return Sum.of(graph, [(1, part) for _, part in parts]).over(lambda: parts)

    def _total(self, members: Members, term: Term, env: Assignment) -> Cases[Any]:
        value = term.args[1]
        if len(members) == 1 and members[0][1] == TRUE:
            return self.cases(value, {**env, "i": members[0][0]})
        if term.whole:
            return self.tables.cases_of(self._whole_total(members, value, env))
        options = [[(guard, self.cases(value, {**env, "i": j})), (-guard, {0: TRUE})] for j, guard in members]
        return self.tables.add_up([self._select(own) for own in options])

    # Equality

    def _is_zero(self, x: Term, env: Assignment) -> Guard:
        if x.op is Op.ADD and len(x.free) > 1:
            # Two numbers that each depend on one variable meet in many pairs, and their cases serve all of those.
            left = build.linear((c, arg) for c, arg in zip(x.data[1:], x.args, strict=True) if arg.free == x.free[:1])
            if left.dynamic and len((right := build.subtract(left, x)).free) == 1:
                return self.equal(left, env, right, env)
        if numerals.is_numeral(total := self.sum(x, env)):
            return numerals.is_zero(total)
        above, beyond = (self.solver.lifting.at_least(total, bound) for bound in (0, 1))
        return self.graph.both(above, -beyond)

    def equal(self, a: Term, here: Assignment, b: Term, there: Assignment) -> Guard:
        """Of two whole or rational terms."""
        if a.op is Op.SWITCH and len(set(a.args[1:])) <= FEW_WAYS and all(map(_has_sum, a.args[1:])) and _has_sum(b):
            # Each branch is still a sum, which the choice between them is not.
            ways = self._ways(a, here)
            return self.graph.any([self.graph.both(guard, self.equal(x, here, b, there)) for guard, _, x, _ in ways])
        if a.whole and b.whole and not (a.boolean or b.boolean):
            x, y = self.sum(a, here), self.sum(b, there)
            difference = Sum.of(self.graph, [(1, x), (-1, y)])
            # Counts that share their summands cancel, as two prefix counts of one flag do.
            if len(difference.parts) < max(len(x.parts), len(y.parts)) or not difference.parts:
                return difference.between(0, 0)
        xs, ys = self.cases(a, here), self.cases(b, there)
        if len(xs) == len(ys) == 2 and xs.keys() == ys.keys():
            value = next(iter(xs))
            return -self.graph.differ(xs[value], ys[value])
        return self.graph.any([self.graph.both(guard, ys[value]) for value, guard in xs.items() if value in ys])
