"""One model on any word: its sublayers in order, its hints, and the induction over its rounds. Trusted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Self

from ahat.claims.inner import Condition
from ahat.claims.vocabulary import Vocabulary
from ahat.derive import piecewise
from ahat.derive.hints import Rewriter
from ahat.derive.norm import sign_of
from ahat.derive.probes import Inspection
from ahat.derive.stream import Derivation, Stream
from ahat.derive.walk import Stage
from ahat.errors import Undecided
from ahat.logic import build
from ahat.logic.build import CLOCK, LENGTH, ONE, POSITION, ZERO
from ahat.logic.terms import Op, Term, intern
from ahat.prove.every.extent import SHORTEST, OpenExtent
from ahat.prove.every.facts import Facts
from ahat.prove.every.plain import Plain
from ahat.prove.every.rules import ROUND
from ahat.prove.every.samples import Sample
from ahat.transformer.model import Block, Extent, Step

MOST_UNROLLED = 8  # rounds of a loop whose number is a constant
_UNDESCRIBED = "the channel {}, which the loop changes and no proved hint describes"
# In this extent a condition on both rounds is about every round, and one on the second alone is about the end.
TWO_ROUNDS = Extent(0, 0, 0, 0, 2)


@dataclass
class Stuck(Undecided):
    reason: str
    suspect: int = 0  # a length at which the claim may be false

    def __str__(self) -> str:
        return self.reason


class Run:
    """One model on any word. It is also the derivation's oracle."""

    facts: Facts

    def __init__(self, vocabulary: Vocabulary, tag: str) -> None:
        self.model, self.derivation = vocabulary.model, Derivation(vocabulary.model)
        self.extent = OpenExtent(self.model, tag)
        self.plain = Plain(self.derivation.layout, self.extent)
        constant = self.model.loops.constant
        unhinted = not any(hint.state and hint.means for hint in self.model.hints.values.values())
        self.unrolled = int(constant) if constant is not None and constant <= MOST_UNROLLED and unhinted else None
        self.hints = Rewriter(self.derivation, vocabulary, TWO_ROUNDS, self.extent.rounds)
        self.vocabulary = vocabulary
        self.unproved: list[str] = []  # where the rules gave out
        self.forgotten: list[str] = []
        self.place = "the embedding"
        self.checked: list[Condition] = []

    def start(self, facts: Facts) -> None:
        self.facts = facts
        for expression, need in self.extent.needs:
            # The hypotheses about the sizes are sound only once these are proved.
            tied = self.extent.hypotheses[:1] if "i" in expression.variables else []
            inside = [self.vocabulary.in_sequence(POSITION), *tied] if tied else []
            if not Facts().proves(self.plain.term(build.implies(build.all_of(inside), need))):
                raise Stuck(f"{expression.place}: {expression.text!r} is not shown to have a value for every n")
        self.plain.closed_form = self._closed_form

    def _closed_form(self, total: Term) -> Term:
        """Guesses a line through two lengths, and uses it if it is proved."""
        try:
            at = [Sample([0] * n, [self.extent]).value(total, {}) for n in (SHORTEST, SHORTEST + 1)]
        except KeyError:
            return total
        guess = build.linear([(at[1] - at[0], LENGTH)], at[0] - SHORTEST * (at[1] - at[0]))
        return guess if self.facts.proves(build.equal(total, guess)) else total

    def everywhere(self, fact: Term) -> Term:
        return self.plain.term(build.implies(self.vocabulary.in_sequence(POSITION), fact))

    def holds(self, fact: Term, title: str = "") -> bool:
        goal = self.everywhere(fact)
        proved = self.facts.proves(goal, thorough=not self.unproved)
        if proved and not title:
            self.facts.known.append(goal)
        if not proved and not self.facts.refuted(goal):
            self.unproved.append(title or f"a side condition of {self.place}")
        return proved

    def next_round(self, slots: Mapping[Term, Term]) -> Self:
        raise AssertionError("rounds are joined by hints here, and not by slots")

    def require(self, goal: Term, title: str, given: Sequence[Term] = ()) -> None:
        if not self.facts.proves(goal, given):
            causes = [*self.forgotten, *(f"{text} was not proved" for text in self.unproved)]
            if not causes and self.facts.opaque:
                causes.append(f"no rule fits {self._source(self.facts.opaque)}")
            cause = "".join(f"; before it, {text}" for text in causes[:1])
            raise Stuck(f"stuck at {title}{cause}", self.facts.suspect())

    def _source(self, opaque: Sequence[Term]) -> str:
        """The first sublayer whose result holds one of some terms."""
        for place, value in self.results:
            pending, seen = [self.plain.term(piecewise.to_term(value))], set()
            while pending:
                if (term := pending.pop()) not in seen:
                    seen.add(term)
                    pending += term.args
            if seen.intersection(opaque):
                return place
        return "the claim"

    def _place(self, step: Step | None) -> str:
        assert step is not None
        name = self.model.sublayer(step).name
        return f"{step.place} ({name})" if name else step.place

    def _block(self, block: Block, stream: Stream, round_: int = 0) -> Iterator[Stage[Self]]:
        start = stream
        for number in range(len(self.model.blocks[block])):
            self.place = self._place(step := Step(block, number, round_))
            stage = Stage(step, self, start, stream, self.derivation.advance(step, stream, self.holds))
            self.results += [(self.place, value) for name, value in stage.after.items() if value is not stream[name]]
            stream = stage.after if block == "loop" and self.unrolled is not None else self.hints(stage)
            yield stage._replace(after=stream)

    def _check(
        self, conditions: Sequence[Condition], stage: Stage[Self], round_: Term, given: Sequence[Term] = ()
    ) -> None:
        for condition in conditions:
            self.checked.append(condition)
            term = Inspection(self.derivation, stage).term(condition.term)
            self.require(
                self.everywhere(build.bind(term, {"t": round_})), f"{condition.subject} after {self.place}", given
            )

    def finish(self, conditions: Sequence[Condition] = ()) -> Stream:
        """The final stream. With conditions, it proves each on the way and stops after the last block that has any."""
        self.results: list[tuple[str, piecewise.Value]] = [
            (self.place, value) for value in self.derivation.embedding.values()
        ]

        def at(step: Step | None) -> list[Condition]:
            return [condition for condition in conditions if step in condition.steps]

        def later(block: Block) -> bool:
            blocks = ("loop", "final") if block == "loop" else (block,)
            return not conditions or any(step and step.block in blocks for c in conditions for step in c.steps)

        stream = self.derivation.embedding
        self.facts.rounds = [ZERO]
        self._check(at(None), Stage(None, self, stream, stream, stream), ZERO)
        for stage in self._block("setup", stream):
            self._check(at(stage.step), stage, ZERO)
            stream = stage.after
        if self.model.loop and later("loop"):
            stream = self._loop(stream, conditions)
        self.facts.rounds = ()
        for stage in self._block("final", stream) if later("final") else ():
            self._check(at(stage.step), stage, self.extent.rounds)
            stream = stage.after
        # Only a loop of no rounds leaves a condition without a step.
        assert self.unrolled == 0 or all(condition in self.checked for condition in conditions)
        return stream

    def _loop(self, entry: Stream, conditions: Sequence[Condition]) -> Stream:
        def each_round(step: Step | None) -> list[Condition]:
            return [c for c in conditions if step and step._replace(round=1) in c.steps]

        stream = entry
        if self.unrolled is None:
            stream = self._induction(entry, each_round, forgets=bool(conditions))
        for round_ in range(1, (self.unrolled or 0) + 1):
            self.facts.rounds = [build.const(t) for t in range(round_ + 1)]
            for stage in self._block("loop", stream, round_):
                self._check(each_round(stage.step), stage, build.const(round_))
                stream = stage.after
        # A channel that is claimed after the last sublayer to write it keeps that value to the end.
        ends = [Step("loop", number, 2) for number in range(len(self.model.loop))]
        at_the_end = [c for step in ends for c in conditions if step in c.steps and c not in each_round(step)]
        self.facts.rounds = ()
        self._check(at_the_end, Stage(None, self, stream, stream, stream), self.extent.rounds)
        return stream

    def _induction(self, entry: Stream, each_round: Callable[[Step | None], list[Condition]], forgets: bool) -> Stream:
        """If the states are as their hints say before a round, they are after it, and all else is as it was.

        With `forgets`, a channel that changes otherwise may hold any real number at the start of a round.
        """
        last = Step("loop", len(self.model.loop) - 1, 1)
        states, forgotten = self.hints.states(last), dict[str, Term]()

        def after(round_: Term) -> Stream:
            stream = dict(entry)
            for hint in states:
                inspection = Inspection(self.derivation, Stage(None, self, entry, entry, entry))
                stream |= self.hints.meant(hint, inspection, round_)
            return stream | forgotten

        def agree(a: Stream, b: Stream) -> Iterator[tuple[str, Term]]:
            for channel in (name for name in a if a[name] is not b[name] and name not in forgotten):
                difference = piecewise.combine([(1, a[channel]), (-1, b[channel])])
                yield channel, self.everywhere(build.is_zero(sign_of(difference)))

        for channel, goal in agree(entry, after(ZERO)):
            self.require(goal, f"the hint for the state in {channel} before the loop")
        previous = build.subtract(CLOCK, ONE)
        self.facts.rounds = [ROUND, build.add(ROUND, ONE)]
        while True:
            stages = [*self._block("loop", start := after(previous), 1)]
            goals = dict(agree(stages[-1].after, after(CLOCK)))
            changed = [channel for channel, goal in goals.items() if forgets and self.facts.refuted(goal)]
            changed = changed or [channel for channel, goal in goals.items() if forgets and not self.facts.proves(goal)]
            if not changed:
                break
            # Nothing is known of a slot, so what is proved with it holds whatever the channel holds.
            for channel in changed:
                forgotten[channel] = intern(Op.SLOT, (), (len(forgotten), False, -inf, inf))
        self.forgotten = [f"nothing is known of {_UNDESCRIBED.format(channel)}" for channel in forgotten]
        for channel, goal in goals.items():
            self.require(goal, _UNDESCRIBED.format(channel))
        for stage in stages:
            self.place = self._place(stage.step)
            for condition in each_round(stage.step):
                # A condition that holds before the first round and after each may be assumed before this one.
                base = self.vocabulary.round_ends(TWO_ROUNDS)
                before = Inspection(self.derivation, Stage(None, self, start, start, start))
                inductive = stage.step == last and all(step in condition.steps for step in base)
                given = [self.everywhere(build.bind(before.term(condition.term), {"t": previous}))] if inductive else []
                self._check([condition], stage, CLOCK, given)
        return after(self.extent.rounds)

    def label(self, position: Term) -> Term:
        """The index of the output's label at a position, or the number of labels if there is none."""
        stream = self.finish()
        inside = self.vocabulary.in_sequence(position)
        label = build.at(self.derivation.label(stream), self.derivation.layout.clamp(position))
        return self.plain.term(build.choose(inside, label, build.const(len(self.model.readout))))

    def output(self) -> Term:
        """For a list of outputs, the i-th."""
        first, last = self.vocabulary.first, build.LAST
        tail = build.linear([(1, last), (-1, LENGTH), (1, POSITION)])
        return self.label({"last": last, "first": first, "each": POSITION, "tail": tail}[self.model.readout_at])
