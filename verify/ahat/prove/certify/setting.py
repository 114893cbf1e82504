"""What is known at one point of a model's run."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ahat.derive.piecewise import Value, scrutinees
from ahat.derive.stream import apply
from ahat.kernel.rules.logic import M, Node
from ahat.kernel.rules.runs import I, Run
from ahat.kernel.weights import Form
from ahat.logic.build import TRUE
from ahat.logic.terms import Op, Term
from ahat.prove.certify.book import Instance, Proved, Reasons
from ahat.prove.certify.reals import Reals


class Known(NamedTuple):
    """The reasons why a term of the kernel's has a derived value at position i, and why that is proper."""

    value: Value
    reasons: Sequence[Instance]


class Channel(NamedTuple):
    node: Node  # the kernel's, at position i
    known: Mapping[Value, Known]  # hints give it further descriptions


Channels = Mapping[str, Channel]


def combined(form: Form, known: Mapping[str, Known], *more: Instance) -> Known:
    reasons = dict.fromkeys(reason for name in form for reason in known[name].reasons)
    return Known(apply(form, {name: known[name].value for name in form}), [*more, *reasons])


@dataclass(frozen=True)
class Setting:
    reals: Reals
    run: Run
    guard: Node  # which round each loop around this point is in, and what an induction supposes of the one before
    proved: Collection[Term] = ()  # the side conditions that the search found to hold here

    def claim(self, title: str, formula: Node, by: Callable[[], Reasons]) -> Proved:
        """A lemma about any position i of the sequence."""
        return self.reals.book.promise(title, M.Implies(M.And(self.guard, self.run.has(I)), formula), by)

    def known(self, title: str, node: Node, value: Value, by: Callable[[], Reasons]) -> Known:
        return self.because(value, self.claim(title, self.reals.holds(node, value), by))

    def because(self, value: Value, lemma: Proved) -> Known:
        """As one term, a value tests a sign by simplified comparisons, so the bounds of what they compare go along."""
        signs = sorted((x for x in scrutinees(value) if x.op is Op.SIGN), key=lambda x: x.serial)
        return Known(value, [lemma(), *self.reals.whole_bounds(signs)])

    def meaning(self, place: str, what: str, *positions: Node) -> Instance:
        return self.reals.book.meaning(self.run.at(place, what, *positions))

    def fact(self, title: str, fact: Term, given: tuple[Term, Sequence[Instance]] | None = None) -> Instance:
        """One that the search proved of every position. It may have been given another, which has its reasons."""
        reals, guard = self.reals, self.guard if given else None

        def premises(term: Term, reasons: Sequence[Instance]) -> dict[Term, Proved]:
            goal = reals.run.everywhere(term)
            statement = M.Implies(guard, reals.translation.statement(goal))
            return {goal: reals.book.promise(title, statement, lambda: [*reasons, *reals.whole_bounds([term])])}

        def proof() -> Iterator[Instance]:
            yield reals.certified.fact(title, reals.run.everywhere(fact), premises(*given) if given else {}, guard)()
            yield from reals.whole_bounds([fact])

        return replace(self, guard=guard or M.TRUE()).claim(title, reals.truth(fact), proof)()


class Replay:
    """An oracle that answers as the search did, and keeps the facts on which the rules that ask it rest."""

    def __init__(self, setting: Setting, place: str) -> None:
        self.setting, self.place, self._used = setting, place, dict[Term, None]()

    def holds(self, fact: Term) -> bool:
        if fact is not TRUE and fact in self.setting.proved:
            self._used[fact] = None
        return fact is TRUE or fact in self._used

    def facts(self) -> list[Instance]:
        return [self.setting.fact(f"a side condition of {self.place}", fact) for fact in self._used]
