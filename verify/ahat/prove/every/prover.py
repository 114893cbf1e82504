"""Proves a claim for every length, on the same derived terms as the prover for one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ahat.automata.automaton import Automaton
from ahat.claims.claim import Statement
from ahat.claims.inner import Condition, InnerProperty, Settled
from ahat.claims.outputs import Function, Labelling
from ahat.claims.vocabulary import Vocabulary
from ahat.derive import piecewise
from ahat.derive.hints import Rewriter
from ahat.derive.norm import sign_of
from ahat.derive.probes import Inspection
from ahat.derive.stream import Derivation, Stream
from ahat.derive.walk import Stage
from ahat.errors import Undecided
from ahat.logic import build
from ahat.logic.build import CLOCK, LENGTH, ONE, POSITION, TRUE, ZERO
from ahat.logic.evaluate import Evaluator
from ahat.logic.formula import ROUND as T
from ahat.logic.formula import in_word
from ahat.logic.terms import Recurrence, Term
from ahat.prove.every.extent import SHORTEST, OpenExtent
from ahat.prove.every.facts import Facts
from ahat.prove.every.plain import Plain
from ahat.prove.every.rules import ROUND
from ahat.transformer.model import Block, Extent, Step, Transformer, Word

MOST_UNROLLED = 8  # rounds of a loop whose number is a constant
MOST_STATES = 300
# In this extent a condition on both rounds is about every round, and one on the second alone is about the end.
_TWO_ROUNDS = Extent(0, 0, 0, 0, 2)


@dataclass
class Stuck(Undecided):
    reason: str
    suspect: int = 0  # a length at which the claim may be false

    def __str__(self) -> str:
        return self.reason


class Vacuous(Exception):
    """No word from `SHORTEST` on meets the assumption."""


def prove_every(statement: Statement, samples: Sequence[Word]) -> tuple[list[str], int]:
    """Proves the claim from `SHORTEST` on, or raises. The samples are words of such lengths that meet the assumption.

    It returns notes and, if there was no sample, a length at which some word may meet the assumption.
    """
    claim, model = statement.claim, statement.model
    # A subclass may state other conditions at other lengths.
    subclassed = isinstance(claim.claimed, InnerProperty) and type(claim.claimed).__module__ != InnerProperty.__module__
    if claim.over.lengths or claim.over.members or isinstance(statement.against, Function) or subclassed:
        raise Stuck("Python code has a say in this claim, and only terms can be proved for every length")
    if isinstance(claim.claimed, Settled):
        raise Stuck("how many rounds a loop takes to settle is beyond the rules")
    vocabularies = [
        statement.vocabulary,
        *([Vocabulary(statement.against)] if isinstance(statement.against, Transformer) else []),
    ]
    if vocabularies[-1].model.alphabet != model.alphabet:
        raise Stuck("the two models list their alphabets in different orders")
    runs = [_Run(vocabulary, str(k)) for k, vocabulary in enumerate(vocabularies)]
    hypotheses = build.all_of(
        [
            build.at_most(build.const(SHORTEST), LENGTH),
            build.positive(ROUND),
            build.equal(build.LAST, runs[0].extent.last),  # states keep their N
            *(term for run in runs for term in run.extent.hypotheses),
        ]
    )

    words = [[model.alphabet.index(token) for token in word] for word in samples]
    evaluators = [_evaluator(letters, runs, round_) for round_ in (1, 2) for letters in words]

    def refuted(goal: Term) -> bool:
        return any(_fails(goal, evaluator, runs) for evaluator in evaluators[: None if goal.stateful else len(samples)])

    sizes = {size: term for run in runs for size, term in run.extent.sizes.items()}
    facts = Facts(hypotheses, sizes, runs[0].plain.term(statement.assumption(LENGTH)), refuted)
    for run in runs:
        run.start(facts)
    unassuming = Facts(hypotheses, sizes)
    if not samples and unassuming.proves(build.negate(facts.assumption)):
        raise Vacuous
    if isinstance(claim.claimed, InnerProperty):
        runs[0].finish(list(claim.claimed.conditions(statement.vocabulary, _TWO_ROUNDS)))
    else:
        _prove_output(statement, runs)
    return [note for run in runs for note in run.hints.notes], unassuming.suspect()


def _evaluator(letters: Sequence[int], runs: Sequence["_Run"], round_: int = 1) -> Evaluator:
    evaluator = Evaluator(letters, runs[0].model.extent(len(letters)).last)
    for run in runs:
        extent = run.model.extent(len(letters))
        evaluator.sizes |= {run.extent.last.data: extent.last, run.extent.rounds.data: extent.loops}
    evaluator.sizes[ROUND.data] = round_
    return evaluator


def _fails(goal: Term, evaluator: Evaluator, runs: Sequence["_Run"]) -> bool:
    last = max(evaluator.sizes[run.extent.last.data] for run in runs)
    try:
        return not all(evaluator.value(goal, {"i": i}) for i in range(0, last + 1, last // 40 + 1))
    except KeyError:  # a logarithm or the like that stands for any number
        return False


class _Run:
    """One model on any word. It is also the derivation's oracle."""

    facts: Facts

    def __init__(self, vocabulary: Vocabulary, tag: str) -> None:
        self.model, self.derivation = vocabulary.model, Derivation(vocabulary.model)
        self.extent = OpenExtent(self.model, tag)
        self.plain = Plain(self.derivation.layout, self.extent)
        constant = self.model.loops.constant
        unhinted = not any(hint.state and hint.means for hint in self.model.hints.values.values())
        self.unrolled = int(constant) if constant is not None and constant <= MOST_UNROLLED and unhinted else None
        self.hints = Rewriter(self.derivation, vocabulary, _TWO_ROUNDS, self.extent.rounds)
        self.vocabulary = vocabulary
        self.unproved: list[str] = []  # where the rules gave out
        self.place = "the embedding"
        self.given: list[Term] = []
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
            at = [_evaluator([0] * n, [self]).value(total, {}) for n in (SHORTEST, SHORTEST + 1)]
        except KeyError:
            return total
        guess = build.linear([(at[1] - at[0], LENGTH)], at[0] - SHORTEST * (at[1] - at[0]))
        return guess if self.facts.proves(build.equal(total, guess)) else total

    def everywhere(self, fact: Term) -> Term:
        return self.plain.term(build.implies(self.vocabulary.in_sequence(POSITION), fact))

    def holds(self, fact: Term, title: str = "") -> bool:
        goal = self.everywhere(fact)
        proved = self.facts.proves(goal, self.given, thorough=bool(title) or not self.unproved)
        if proved and not title and not self.given:
            self.facts.known.append(goal)
        if not proved and not self.facts.refuted(goal):
            self.unproved.append(title or f"a side condition of {self.place}")
        return proved

    def next_round(self, slots: Mapping[Term, Term]) -> Self:
        raise AssertionError("rounds are joined by hints here, and not by slots")

    def require(self, goal: Term, title: str, given: Sequence[Term] = ()) -> None:
        if not self.facts.proves(goal, given):
            causes = self.unproved[:1] or (
                [f"no rule fits {self._source(self.facts.opaque)}"] if self.facts.opaque else []
            )
            cause = "".join(f"; before it, {text}" + (" was not proved" if self.unproved else "") for text in causes)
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

    def _block(self, block: Block, stream: Stream, round_: int = 0) -> Iterator[Stage[Self]]:
        start = stream
        for number, sublayer in enumerate(self.model.blocks[block]):
            step, self.place = (
                Step(block, number, round_),
                f"{block}[{number}]" + (f" ({sublayer.name})" if sublayer.name else ""),
            )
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
            stream = self._induction(entry, each_round)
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

    def _induction(self, entry: Stream, each_round: Callable[[Step | None], list[Condition]]) -> Stream:
        """If the states are as their hints say before a round, they are after it, and all else is as it was."""
        last = Step("loop", len(self.model.loop) - 1, 1)
        states = self.hints.states(last)

        def after(round_: Term) -> Stream:
            stream = dict(entry)
            for hint in states:
                stream |= self.hints.meant(
                    hint, Inspection(self.derivation, Stage(None, self, entry, entry, entry)), round_
                )
            return stream

        def same(a: Stream, b: Stream, title: str) -> None:
            for channel in (name for name in a if a[name] is not b[name]):
                equal = build.is_zero(sign_of(piecewise.combine([(1, a[channel]), (-1, b[channel])])))
                self.require(self.everywhere(equal), title.format(channel))

        same(entry, after(ZERO), "the hint for the state in {} before the loop")
        previous = build.subtract(CLOCK, ONE)
        stream = start = after(previous)
        self.facts.rounds = [ROUND, build.add(ROUND, ONE)]
        for stage in self._block("loop", start, 1):
            for condition in each_round(stage.step):
                # A condition that holds before the first round and after each may be assumed before this one.
                base = self.vocabulary.round_ends(_TWO_ROUNDS)
                before = Inspection(self.derivation, Stage(None, self, start, start, start))
                inductive = stage.step == last and all(step in condition.steps for step in base)
                given = [self.everywhere(build.bind(before.term(condition.term), {"t": previous}))] if inductive else []
                self._check([condition], stage, CLOCK, given)
            stream = stage.after
        same(stream, after(CLOCK), "the channel {}, which the loop changes and no proved hint describes")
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


def _prove_output(statement: Statement, runs: Sequence[_Run]) -> None:
    model, against = statement.model, statement.against
    names = [*model.readout, None]
    got = runs[0].output()
    if isinstance(against, Transformer):
        if against.outputs_list != model.outputs_list:
            raise Stuck("one model has a list of outputs and the other has one")
        theirs, other = [*against.readout, None], runs[1].output()
        wanted = {name: build.equal(other, build.const(theirs.index(name))) for name in names if name in theirs}
    elif isinstance(against, Automaton):
        accepts = _acceptance(against, model)
        wanted = {"1": accepts, "0": build.negate(accepts)}
    else:
        assert isinstance(against, Labelling)
        term = runs[0].plain.term(against.term)
        numbers = [*range(len(against.labels or ())), *(int(name) for name in model.readout if _is_whole(name))]
        wanted = {
            name: build.any_of(build.equal(term, build.const(x)) for x in numbers if against.name(x) == name)
            for name in model.readout
        }
    agree = build.any_of(
        build.all_of((build.equal(got, build.const(names.index(name))), test)) for name, test in wanted.items()
    )
    runs[0].unproved += [text for run in runs[1:] for text in run.unproved]
    runs[0].require(build.implies(in_word(POSITION) if model.outputs_list else TRUE, agree), "the output")


def _is_whole(name: str) -> bool:
    return name.isascii() and name.removeprefix("-").isdigit() and len(name) < 100


def _acceptance(automaton: Automaton, model: Transformer) -> Term:
    """The automaton's run is a state whose rounds are the word's positions."""
    if len(automaton.transitions) > MOST_STATES:
        raise Stuck(f"the automaton has more than {MOST_STATES} states")
    run = Recurrence("automaton", (), False)
    now, following = build.state(run, (), T), build.add(T, ONE)
    columns = [automaton.alphabet.index(token) for token in model.alphabet]
    step = now
    for state, row in enumerate(automaton.transitions):
        targets = [build.const(row[column]) for column in columns]
        moved = build.switch(build.letter(following, len(columns)), targets)
        step = build.choose(build.equal(now, build.const(state)), moved, step)
    run.start, run.step = build.const(automaton.start), build.choose(in_word(following), step, now)
    return build.any_of(build.equal(build.state(run, (), LENGTH), build.const(state)) for state in automaton.accepting)
