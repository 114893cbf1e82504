"""A claim with every name resolved, and its truth on one word."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ahat.kernel.conditions import Condition
from ahat.kernel.formulas import Definition, Expr
from ahat.kernel.meaning import Meaning
from ahat.kernel.moments import Moment, all_moments
from ahat.kernel.reference import Memory, read_out, run
from ahat.kernel.regex import matches
from ahat.kernel.weights import Output, Weights, Word


@dataclass(frozen=True)
class Labelling:
    """The output is the `name` of a term's value. For a list of outputs the term is in i."""

    term: Expr
    labels: Sequence[str] | None

    def name(self, value: Any) -> str:
        if not self.labels:
            return str(value)
        return self.labels[value] if 0 <= value < len(self.labels) else f"a label with the index {value}"


@dataclass(frozen=True)
class Matching:
    pattern: str


@dataclass(frozen=True)
class Automaton:
    """It is complete and deterministic."""

    alphabet: tuple[str, ...]
    transitions: tuple[tuple[int, ...], ...]  # [state][index of the letter]
    accepting: frozenset[int]
    start: int

    def accepts(self, word: Iterable[str]) -> bool:
        state, column = self.start, {token: k for k, token in enumerate(self.alphabet)}
        for token in word:
            state = self.transitions[state][column[token]]
        return state in self.accepting


# What an output is compared with.
Standard = Labelling | Matching | Weights | Callable[[Word], Output] | Automaton


def meaning_of(model: Weights, word: Word) -> Meaning:
    return Meaning(model.letters(word), model.extent(len(word)).last)


def expected_output(against: Standard, model: Weights, word: Word) -> Output:
    if isinstance(against, Weights):
        return run(against, word).output
    if isinstance(against, Matching):
        return str(int(matches(against.pattern, "".join(word))))
    if isinstance(against, Labelling):
        meaning = meaning_of(model, word)
        if not model.outputs_list:
            return against.name(meaning.value(against.term, {}))
        return [against.name(meaning.value(against.term, {"i": i})) for i in range(1, len(word) + 1)]
    return str(int(against.accepts(word))) if isinstance(against, Automaton) else against(word)


class Breach(NamedTuple):
    condition: Condition
    moment: Moment
    position: int


class Trial(NamedTuple):
    """A claim on one word."""

    output: Output
    expected: Output  # for a claim about the output
    breach: Breach | None  # the first, for a claim about the inside
    holds: bool
    applies: bool  # some position meets a condition's `where`
    end: Moment


@dataclass(frozen=True)
class Proposition:
    """On each word that meets the assumptions, the output is the standard's, and the conditions hold in each run."""

    model: Weights
    assumptions: Sequence[Expr]  # in the variable `size`
    against: Standard | None
    conditions: Sequence[Condition] = ()
    definitions: Sequence[Definition] = ()  # that a proof may use, whether or not the claim does

    def admits(self, word: Word, size: int) -> bool:
        meaning = meaning_of(self.model, word) if self.assumptions else None
        return meaning is None or all(meaning.value(formula, {"size": size}) for formula in self.assumptions)

    def tried_on(self, word: Word, memory: Memory, watch: Callable[[Moment], object] = lambda _: None) -> Trial:
        """`watch` sees each moment, up to that of the first breach."""
        model, breach, applies = self.model, None, self.against is not None
        for moment in all_moments(model, word, memory):
            if breach is None:
                watch(moment)
                for condition in (own for own in self.conditions if own.is_due(moment.point, moment.extent)):
                    for i in () if breach else condition.positions(moment):
                        applies = True
                        if not condition.holds(moment, i):
                            breach = Breach(condition, moment, i)
                            break
        output = model.answer(read_out(model, moment.extent, moment.after))
        expected = None if self.against is None else expected_output(self.against, model, word)
        holds = not breach and (self.against is None or output == expected)
        return Trial(output, expected, breach, holds, applies, moment)
