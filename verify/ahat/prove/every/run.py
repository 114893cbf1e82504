"""One model on any word: its sublayers in order, its hints, and the induction over its rounds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from math import inf, prod

from ahat.derive import piecewise
from ahat.derive.induction import Induction
from ahat.derive.norm import sign_of
from ahat.derive.probes import Inspection
from ahat.derive.stream import Derivation, Stream
from ahat.derive.walk import Stage
from ahat.errors import Undecided
from ahat.kernel.conditions import Condition, Encodes
from ahat.kernel.weights import Node, Point, Step
from ahat.logic import build
from ahat.logic.build import LENGTH, ONE, POSITION, TRUE, ZERO
from ahat.logic.conditions import whole_condition
from ahat.logic.terms import Term, subterms
from ahat.prove.every import events
from ahat.prove.every.extent import SHORTEST, OpenExtent
from ahat.prove.every.facts import Facts
from ahat.prove.every.plain import Plain
from ahat.prove.every.samples import Sample
from ahat.prove.every.transcripts import Guess
from ahat.transformer.model import Transformer

MOST_UNROLLED = 8  # rounds of a loop whose number is a constant, times those of such loops around it
_UNDESCRIBED = "the channel {}, which the loop changes and no proved hint describes"


@dataclass
class Stuck(Undecided):
    reason: str
    suspect: int = 0  # a length at which the claim may be false

    def __str__(self) -> str:
        return self.reason


class Run(Induction["Run"]):
    """One model on any word. It is also the derivation's oracle."""

    facts: Facts

    def __init__(self, model: Transformer, hints: Sequence[Encodes], tag: str, guess: Guess | None = None) -> None:
        """Of a model that decodes, it is the last run if the `guess` is right."""
        assert (guess is None) == (model.generate is None)
        derivation = Derivation(model := guess.padded if guess else model, certifiable=True)
        if guess:
            derivation.layout.appended = guess.token
        super().__init__(derivation, self)
        self.use(hints)
        self.extent = OpenExtent(model, tag)
        self.guess = guess
        if guess:
            self.extent.require_at_most(guess.padded.padding, guess.budget)
        self.plain = Plain(self.derivation.layout, self.extent)
        self.unproved: list[str] = []  # where the rules gave out
        self.forgotten: dict[str, list[str]] = {}  # by the loop
        self.place = "the embedding"
        self.results = [(self.place, value) for value in self.stream.values()]
        self.conditions: Sequence[Condition] = ()
        self._unrolled: dict[str, int] = {}  # the loops that are being unrolled, with their numbers of rounds
        self._slots = count()
        self.events: list[events.Event] = []
        self.closed_forms: dict[Term, Term] = {}
        self._holding: set[Term] = set()  # the side conditions of this point that were proved

    def start(self, facts: Facts) -> None:
        self.facts, layout = facts, self.derivation.layout
        for expression, need in self.extent.needs:
            # The hypotheses about the sizes are sound only once these are proved.
            inside = [layout.has(POSITION), self.extent.hypotheses[0]] if "i" in expression.variables else []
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
        if self.facts.proves(build.equal(total, guess)):
            self.closed_forms[total] = guess
        return self.closed_forms.get(total, total)

    def everywhere(self, fact: Term) -> Term:
        return self.plain.term(build.implies(self.derivation.layout.has(POSITION), fact))

    def holds(self, fact: Term, title: str = "") -> bool:
        goal = self.everywhere(fact)
        proved = self.facts.proves(goal, thorough=not self.unproved)
        if proved and not title:
            self.facts.known.append(goal)
            self._holding.add(fact)
        if not proved and not self.facts.refuted(goal):
            self.unproved.append(title or f"a side condition of {self.place}")
        return proved

    def visit(self, point: Point) -> Stage["Run"]:
        self._holding = set()
        return super().visit(point)

    def with_hints(self, stage: Stage["Run"]) -> Stage["Run"]:
        self.events.append(events.Visited(stage, self._holding))
        return super().with_hints(stage)

    def _proved(self, hint: Encodes, stage: Stage["Run"]) -> Stream | None:
        if (changes := super()._proved(hint, stage)) is not None:
            self.events.append(events.Hinted(hint, stage, changes))
        return changes

    def require(self, goal: Term, title: str, given: Sequence[Term] = ()) -> None:
        if not self.facts.proves(goal, given):
            causes = [f"nothing is known of {_UNDESCRIBED.format(x)}" for own in self.forgotten.values() for x in own]
            causes += [f"{text} was not proved" for text in self.unproved]
            if not causes and self.facts.opaque:
                causes.append(f"no rule fits {self._source(self.facts.opaque)}")
            cause = "".join(f"; before it, {text}" for text in causes[:1])
            raise Stuck(f"stuck at {title}{cause}", self.facts.suspect())

    def require_transcript(self) -> None:
        """Once the run is finished. Each label is one step of the guess's state, so that is unfolded in any round."""
        assert self.guess
        rounds, self.facts.rounds = self.facts.rounds, [build.var("@step")]
        self.require(self.everywhere(self.guess.is_right(self.derivation.label(self.stream))), "the guessed transcript")
        self.facts.rounds = rounds

    def _source(self, opaque: Sequence[Term]) -> str:
        """The first sublayer whose result holds one of some terms."""
        for place, value in self.results:
            if not set(opaque).isdisjoint(subterms([self.plain.term(piecewise.to_term(value))])):
                return place
        return "the claim"

    def finish(self, conditions: Sequence[Condition] = ()) -> Stream:
        """The final stream. With conditions, it proves each on the way, and stops once none is left."""
        self.conditions, nodes = conditions, self.model.nodes
        # A condition inside a loop is proved only when the induction over that loop's rounds is complete.
        left = {(*nodes[own.place].around, own.place)[0] if own.place in nodes else own.place for own in conditions}
        self.facts.rounds, current = [ZERO], None
        for point in self.model.walk(self.each_round):
            if point.rounds in ((), (0,)):
                left.discard(current)
                if conditions and not left:
                    break
                current = point.place
            if point.rounds[-1:] == (0,):
                self.facts.rounds = list(dict.fromkeys([*self.facts.rounds, ZERO]))
            elif isinstance(point, Step):
                name = self.model.sublayers[point.place].name
                self.place = f"{point.place} ({name})" if name else point.place
            stage = self.visit(point)
            self.results += [(self.place, x) for name, x in stage.after.items() if x is not stage.before[name]]
            for condition in conditions:
                # One that is due once a loop has ended is left to `each_round`.
                kind = condition.rounds if condition.place == point.place else None
                if kind == "all" or (kind == "each" and point.rounds[-1]):
                    hypothesis = self.hypothesis(condition, whole_condition(condition, self.model), point)
                    self._check(condition, Inspection(self.derivation, stage), hypothesis)
        return self.stream

    def _check(self, condition: Condition, seen: Inspection, hypothesis: Term = TRUE) -> None:
        goal = self.everywhere(seen.now(whole_condition(condition, self.model)))
        given = [] if hypothesis is TRUE else [self.everywhere(hypothesis)]
        self.require(goal, f"{condition.subject} after {self.place}", given)
        self.events.append(events.Checked(condition, seen.stage, hypothesis))

    def each_round(self, loop: Node) -> Iterator[int]:
        place, constant = loop.place, self.model.repeats[loop.place].count.constant
        around = self.facts.rounds if loop.around else ()
        if constant is None or constant * prod(self._unrolled.values()) > MOST_UNROLLED or self.hints_at(place):
            yield from self._any_round(place, around)
        else:
            self._unrolled[place] = int(constant)
            for t in range(1, int(constant) + 1):
                self.facts.rounds = list(dict.fromkeys([*around, *map(build.const, range(t + 1))]))
                self.starts[place], self.begun[place] = self.stream, build.const(t)
                self.events.append(events.Unrolled(place, t))
                yield t
            del self._unrolled[place]
            self.events.append(events.Left(place, self.stream, {}, {}))
        self.begun[place], self.facts.rounds = self.extent.rounds[place], around
        for condition in self.conditions:
            if condition.place == place and condition.rounds == "last":
                self._check(condition, self.after_round(place, self.stream, self.begun[place]))

    def _any_round(self, place: str, around: Sequence[Term]) -> Iterator[int]:
        """If the states are as their hints say before a round, they are after it, and all else is as it was.

        For a claim about the inside, a channel that changes otherwise may hold any real number when a round begins.
        """
        entry, clock, forgotten = self.stream, build.clock(place), dict[str, Term]()
        known = len(self.events)

        def after(t: Term) -> Stream:
            return {**self.as_hinted(states, entry, t), **forgotten}

        while True:
            # These were proved at the boundary before the first round, so `after(ZERO)` is the entry.
            states, round_ = self.hints_at(place), self.plain.term(clock)
            self.facts.rounds = list(dict.fromkeys([*around, round_, build.add(round_, ONE)]))
            self.stream = self.starts[place] = after(build.subtract(clock, ONE))
            self.begun[place], self.forgotten[place] = clock, list(forgotten)
            self.events[known:] = [events.Supposed(place, self.stream, states, dict(forgotten))]
            yield 1
            if self.hints_at(place) != states:
                continue
            wanted, goals = after(clock), {}
            for channel, value in self.stream.items():
                if value is not wanted[channel] and channel not in forgotten:
                    difference = piecewise.combine([(1, value), (-1, wanted[channel])])
                    goals[channel] = self.everywhere(build.is_zero(sign_of(difference)))
            forgets = goals.items() if self.conditions else ()
            changed = [channel for channel, goal in forgets if self.facts.refuted(goal)]
            if not (changed := changed or [channel for channel, goal in forgets if not self.facts.proves(goal)]):
                break
            # Nothing is known of a slot, so what is proved with it holds whatever the channel holds. Each is new,
            # since the entry may still hold those of an earlier run of this loop.
            for channel in changed:
                forgotten[channel] = build.slot(place, next(self._slots), False, -inf, inf)
        for channel, goal in goals.items():
            self.require(goal, _UNDESCRIBED.format(channel))
        ended = {channel: build.slot(place, next(self._slots), False, -inf, inf) for channel in forgotten}
        self.stream = {**after(self.extent.rounds[place]), **ended}
        self.events.append(events.Left(place, self.stream, wanted, goals))

    def label(self, position: Term) -> Term:
        """The index of the output's label at a position, or the number of labels if there is none."""
        layout, label = self.derivation.layout, self.derivation.label(self.finish())
        labelled = build.at(label, layout.clamp(position))
        return self.plain.term(build.choose(layout.has(position), labelled, build.const(len(self.model.readout))))

    def output(self) -> Term:
        """For a list of outputs, the i-th."""
        first, last = self.derivation.layout.first, build.LAST
        tail = build.linear([(1, last), (-1, LENGTH), (1, POSITION)])
        return self.label({"last": last, "first": first, "each": POSITION, "tail": tail}[self.model.readout_at])
