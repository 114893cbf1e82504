"""Counts, quotients and decision trees, as values of the construction language."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast

from ahat.language import Builder, Flag, Hash, Raw, Symbol
from ahat.logic.trees import Split, Tree, is_shallow, leaves, paths
from ahat.rasp.cases import ask, walk
from ahat.rasp.quotients import (
    HERE,
    ONE,
    POSITION,
    SIZE,
    ZERO,
    Asked,
    Count,
    Form,
    Quotient,
    Residue,
    Which,
    just,
    sign_of,
)
from ahat.rasp.scalars import Refusal

LOOKS_AHEAD = "this looks ahead, so no causal model computes it; compile without causal=True"
Made = tuple[Hash, Hashable]  # with a key that is equal for numbers on one scale
T = TypeVar("T")


class Stream:
    def __init__(self, m: Builder) -> None:
        self.m = m
        self._makers: list[Callable[[], Made]] = [lambda: (m.position, ("causal", ())), self._length]
        self._symbols: list[Symbol] = []
        self._known: dict[Hashable, Any] = {}

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = make()
        return cast(T, self._known[key])

    def look_ahead(self) -> None:
        if self.m.mask == "causal":
            raise Refusal(LOOKS_AHEAD)

    def _length(self) -> Made:
        self.look_ahead()
        return self.m.length, ("none", ())

    # Numbers

    def new_count(self, key: Hashable, make: Callable[[], Hash], scale: Hashable = None, *, prefix: bool) -> Form:
        """Counts with one `scale` can be added as they stand. Without it, this one shares its scale with no other."""

        def register() -> Form:
            made = make(), key if scale is None else scale
            self._makers.append(lambda: made)
            return just(Count(len(self._makers) - 1, prefix=prefix))

        return self._once(("count", key), register)

    def _made(self, count: Count) -> Made:
        number, scale = self._makers[count.serial]()
        return (number, scale) if count.divisor == 1 else (number // count.divisor, (count.serial, count.divisor))

    def _unscaled(self, count: Count) -> Raw:
        """The number itself. Against the keys (2j, -j²) any positive multiple of (a, 1) finds position a."""
        m = self.m
        if count == HERE:
            return m.feature("i")
        a, one, j, square = m.read(*self._made(count)[0].fraction, m.feature("i"), m.feature("i * i"), norm="none")
        return m.head(j, query=[a, one], key=[2 * j, -square])

    def _on_one_scale(self, *forms: Form) -> list[Raw]:
        """The forms, all multiplied by one positive number."""
        counts = [count for form in forms for count, _ in form.terms]
        made = {count: self._made(count) for count in counts}
        if len({scale for _, scale in made.values()}) == 1:
            values = {count: number.fraction[0] for count, (number, _) in made.items()}
            one = made[counts[0]][0].fraction[1]
        else:
            values, one = {count: self._unscaled(count) for count in made}, self.m.constant(True).raw
        return [sum((values[count] * weight for count, weight in form.terms), one * form.constant) for form in forms]

    def hash(self, x: Quotient) -> Hash:
        return self._once(x, lambda: self._hash(x))

    def _hash(self, x: Quotient) -> Hash:
        if x.constant is not None:
            return self.m.constant(x.constant)
        if x == Quotient(just(x.counts[0])):
            return self._made(x.counts[0])[0]
        top, bottom = self._on_one_scale(x.top, x.bottom)
        # Where the number is not used its denominator may vanish, and a zero vector would disturb later norms.
        return self.m.ratio(top, bottom if x.bottom == ONE else bottom + (bottom == 0).raw)

    # Finite values

    def new_question(self, symbol: Symbol) -> Which:
        """The symbol's labels are 0, 1, 2, ..."""
        self._symbols.append(symbol)
        return Which(len(self._symbols) - 1, len(symbol.labels))

    def _answer(self, question: Asked) -> Symbol:
        """The index of the answer. At the start token bounds do not hold, and it is the nearest one."""
        return self._once(question, lambda: self._find_answer(question))

    def _find_answer(self, question: Asked) -> Symbol:
        m, answers = self.m, question.answers
        if isinstance(question, Which):
            return self._symbols[question.serial]
        if isinstance(question, Residue):
            rest = self._made(question.count)[0] % question.divisor
            above = [(rest > k).raw for k in answers[:-1]]
            steps = zip([m.constant(True).raw, *above], [*above, above[0] * 0], strict=True)
            return self._one_hot([m.relu(reached - passed) for reached, passed in steps])
        x: Any
        y: Any
        if question.y == ZERO:
            (x,), y = self._on_one_scale(question.x.top), 0
        else:
            x, y = self.hash(question.x), self.hash(question.y)

        def index(above: bool, below: bool) -> int:
            return min(max(above - below - answers[0], 0), len(answers) - 1)

        return m.table(index, x > y, x < y, labels=range(len(answers)))

    def _one_hot(self, units: Sequence[Raw]) -> Symbol:
        return self.m.as_symbol(dict(enumerate(self.m.feed_forward(tuple(units)))))

    def shallow(self, tree: Tree[Any]) -> Tree[Any]:
        """An equal tree that asks one question at most. It has a hidden unit for each path."""
        if is_shallow(tree):
            return tree

        def make() -> Tree[Any]:
            units: dict[Any, Raw] = {}
            for leaf, (first, *others) in paths(tree, lambda question, own: self._answer(question).isin(own).raw):
                unit = self.m.relu(sum(others, first) - len(others))
                units[leaf] = units[leaf] + unit if leaf in units else unit
            return Split(self.new_question(self._one_hot(list(units.values()))), tuple(units))

        return self._once(tree, make)

    def symbol(self, tree: Tree[Any]) -> Symbol:
        """With the leaves as its labels."""
        tree = self.shallow(tree)
        if not isinstance(tree, Split):
            return self.m.table(lambda: tree, labels=[tree])
        return self.m.table(tree.branches.__getitem__, self._answer(tree.question), labels=leaves(tree))

    def flag(self, tree: Tree[bool]) -> Flag:
        return self.m.table(bool, self.symbol(tree))

    # Other positions

    def _fetch(self, position: Form, value: Any) -> Any:
        return self.m.at(self.hash(Quotient(position)), value)

    def _reach(self, position: Form) -> None:
        if self.m.mask == "causal" and sign_of(Quotient(position - POSITION)) > 0:
            raise Refusal(LOOKS_AHEAD)

    def count_at(self, count: Count, position: Form) -> Form:
        """A position outside the sequence gives the count at the nearer end."""
        if count.serial == SIZE.serial:
            return just(count)
        self._reach(position)
        return self.new_count(
            (count, position),
            lambda: self._fetch(position, self._made(count)[0]),
            prefix=count.prefix and (POSITION - position).least >= 0,
        )

    def number_at(self, x: Quotient, position: Form) -> Quotient:
        """The position is one of the input's."""
        if position == POSITION:
            return x
        return x.substitute(lambda count: position if count == HERE else self.count_at(count, position))

    def read(self, tree: Tree[Any], position: Form) -> Any:
        """The leaf at one of the input's positions."""

        def answer(question: Asked) -> int:
            if position == POSITION:
                return ask(question)
            self._reach(position)
            moved = self._once(
                (question, position), lambda: self.new_question(self._fetch(position, self._answer(question)))
            )
            return question.answers[ask(moved)]

        found = walk(tree, answer)
        return self.number_at(found, position) if isinstance(found, Quotient) else found
