"""What a term means on one word, by plain recursion. The faster evaluators are tested against this one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ahat.kernel.exact import Real, by_value, sign, total
from ahat.kernel.exact.ranking import dot
from ahat.kernel.exact.rounding import rounded
from ahat.kernel.weights import visible
from ahat.logic.pointwise import apply
from ahat.logic.terms import POINTWISE, Op, Term

MOST_REMEMBERED = 1 << 21  # values; beyond that, those of pointwise terms are forgotten
Assignment = Mapping[str, int]
Given = Callable[[Term, Assignment], Real]


class Evaluator:
    """`letters` are indices into the alphabet; the sequence is first..last. Slots, clocks and probes are `given`."""

    def __init__(self, letters: Sequence[int], last: int = 0, first: int = 1, given: Given | None = None) -> None:
        self.letters, self.positions, self.given = letters, range(first, last + 1), given
        self.sizes = {"n": len(letters), "N": last}
        self._known: dict[tuple[Any, ...], Any] = {}
        self._prefix_sums: dict[Term, list[Real]] = {}

    def value(self, term: Term, assignment: Assignment) -> Any:
        """A `Real`; for a whole term an `int`, and for a selector the list of its winners."""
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
        if op is Op.AT or op is Op.FETCH:
            bound = {name: self.value(arg, assignment) for name, arg in zip(term.data, args[1:], strict=True)}
            return self.value(args[0], {**assignment, **bound})
        if op is Op.STATE:
            *values, round_ = [self.value(arg, assignment) for arg in args]
            inside = {**dict(zip(term.data.parameters, values, strict=True)), "t": round_ - 1}
            return self.value(term.data.step if round_ > 0 else term.data.start, inside)
        if op in (Op.SLOT, Op.CLOCK, Op.PROBE):
            assert self.given is not None
            return self.given(term, assignment)
        if op in (Op.MATCH, Op.RANK, Op.SOFTMAX):
            return self._attended(term, assignment)
        first = self.value(args[0], assignment)
        if op is Op.TOTAL:
            return total([self.value(args[1], {**assignment, "i": j}) for j in first])
        if op is Op.PICK:
            return first[-1 if term.data else 0] if first else self.sizes["N"]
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

    def _attended(self, selector: Term, assignment: Assignment) -> Any:
        """A selector's winners, or a softmax. With a mask they mean something only where i is in the sequence."""
        positions, (queries, keys) = self.positions, selector.halves
        seen = positions[visible(selector.view, assignment.get("i", 0) - positions.start, len(positions))]
        query = [self.value(q, assignment) for q in queries]
        key_at = {j: [self.value(k, {"i": j}) for k in keys] for j in seen}
        if selector.op is Op.MATCH:
            return [j for j in seen if not any(sign(q - k) for q, k in zip(query, key_at[j], strict=True))]
        if selector.op is Op.SOFTMAX:
            head, value = selector.data, selector.args[0]
            return head.mean((1, head.score(query, key_at[j]), self.value(value, {"i": j})) for j in seen)
        scores = {j: rounded(dot(query, key), selector.data) for j, key in key_at.items()}
        best = max(scores.values(), key=by_value, default=0)
        return self.value(selector.args[0], assignment) or [j for j in seen if not sign(scores[j] - best)]

    def _sum(self, name: str, lo: int, hi: int, body: Term, assignment: Assignment) -> Real:
        if body.free != (name,) or not 1 <= lo <= hi <= len(self.letters) or body.stateful:
            return total([self.value(body, {**assignment, name: x}) for x in range(lo, hi + 1)])
        sums = self._prefix_sums.setdefault(body, [0])
        while len(sums) <= hi:
            sums.append(sums[-1] + self.value(body, {name: len(sums)}))
        return total((sums[hi], -sums[lo - 1]))
