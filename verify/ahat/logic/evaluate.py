"""The value of a claim's term on one word: plain recursion, which referees the prover's encoding."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ahat.kernel.exact import Real, total
from ahat.logic.pointwise import apply
from ahat.logic.terms import POINTWISE, Op, Term

MOST_REMEMBERED = 1 << 21  # values; beyond that, those of pointwise terms are forgotten
Assignment = Mapping[str, int]
Prober = Callable[[Any, Assignment], Real]  # of a PROBE term's data


class Evaluator:
    """`letters` are indices into the alphabet, `last` is N, and `probe` reads the model's run."""

    def __init__(self, letters: Sequence[int], last: int = 0, probe: Prober | None = None) -> None:
        self.letters, self.probe = letters, probe
        self.sizes = {"n": len(letters), "N": last}
        self._known: dict[tuple[Any, ...], Real] = {}
        self._prefix_sums: dict[Term, list[Real]] = {}

    def value(self, term: Term, assignment: Assignment) -> Any:
        """A `Real`, and for a whole term an `int`."""
        op = term.op
        if op is Op.CONST:
            return term.data
        if op is Op.VAR:
            return assignment[term.data[0]]
        if op is Op.SIZE:
            return self.sizes[term.data]
        # Terms with many variables rarely recur with the same values, and remembering them would take nᵏ space.
        if len(term.free) > 2 and op is not Op.STATE:
            return self._value(term, assignment)
        key = (term, *[assignment[name] for name in term.free])
        if key not in self._known:
            if len(self._known) > MOST_REMEMBERED:
                self._known = {key: value for key, value in self._known.items() if key[0].op not in POINTWISE}
            result = self._value(term, assignment)
            self._known[key] = result
        return self._known[key]

    def _value(self, term: Term, assignment: Assignment) -> Any:
        op, args = term.op, term.args
        if op is Op.AND:
            for arg in args:
                if not self.value(arg, assignment):
                    return 0
            return 1
        if op is Op.SWITCH:
            return self.value(args[1 + self.value(args[0], assignment) - args[0].lo], assignment)
        if op in POINTWISE:
            return apply(term, [self.value(arg, assignment) for arg in args])
        if op is Op.PROBE:
            assert self.probe is not None
            return self.probe(term.data, assignment)
        if op is Op.AT or op is Op.FETCH:
            bound = {name: self.value(arg, assignment) for name, arg in zip(term.data, args[1:], strict=True)}
            return self.value(args[0], {**assignment, **bound})
        if op is Op.STATE:
            *values, round_ = [self.value(arg, assignment) for arg in args]
            inside = {**dict(zip(term.data.parameters, values, strict=True)), "t": round_ - 1}
            return self.value(term.data.step if round_ > 0 else term.data.start, inside)
        first = self.value(args[0], assignment)
        if op is Op.LETTER:
            return self.letters[first - 1] if 1 <= first <= len(self.letters) else 0
        second = self.value(args[1], assignment)
        if op is Op.SUM:
            return self._sum(term.data, first, second, args[2], assignment)
        name, last = term.data
        for x in range(first, second + 1)[:: -1 if last else 1]:
            if self.value(args[2], {**assignment, name: x}):
                return x
        return 0

    def _sum(self, name: str, lo: int, hi: int, body: Term, assignment: Assignment) -> Real:
        if body.free != (name,) or not 1 <= lo <= hi <= len(self.letters) or body.stateful:
            return total([self.value(body, {**assignment, name: x}) for x in range(lo, hi + 1)])
        sums = self._prefix_sums.setdefault(body, [0])
        while len(sums) <= hi:
            sums.append(sums[-1] + self.value(body, {name: len(sums)}))
        return total((sums[hi], -sums[lo - 1]))
