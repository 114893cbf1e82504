"""Complete deterministic finite automata over a token alphabet."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ahat.errors import InputError, suggest
from ahat.kernel import claims

MAX_STATES = 20_000

State = TypeVar("State", bound=Hashable)


@dataclass(frozen=True)
class Automaton(claims.Automaton):
    start: int = 0

    def __post_init__(self) -> None:
        if len(set(self.alphabet)) != len(self.alphabet):
            raise InputError("automaton: the alphabet lists a token twice; remove one")
        for state, row in enumerate(self.transitions):
            if len(row) != len(self.alphabet):
                raise InputError(f"automaton: state {state} needs one transition for each token, and has {len(row)}")
        states = range(len(self.transitions))
        for state in {self.start, *self.accepting, *(target for row in self.transitions for target in row)}:
            if not isinstance(state, int) or state not in states:
                raise InputError(
                    f"automaton: {state!r} is not one of the states 0..{len(states) - 1}; "
                    "for named states use Automaton.from_table"
                )

    @staticmethod
    def from_table(
        alphabet: Sequence[str],
        start: State,
        transitions: Mapping[State, Mapping[str, State]] | Callable[[State, str], State],
        accepting: Collection[State] | Callable[[State], bool],
    ) -> "Automaton":
        """The states that `start` reaches, numbered breadth first. A missing transition is an error, not a reject."""
        tokens = tuple(alphabet)
        if isinstance(accepting, str):
            raise InputError(f"automaton: `accepting` is a collection of states; write [{accepting!r}]")
        if isinstance(transitions, Mapping):
            _check_table(transitions, tokens, [start, *(() if callable(accepting) else accepting)])
        states, rows = [start], []
        numbers: dict[State, int] = {}
        _number(start, numbers)
        for state in states:
            row = []
            for token in tokens:
                target = transitions[state][token] if isinstance(transitions, Mapping) else transitions(state, token)
                row.append(_number(target, numbers))
                if len(numbers) > len(states):
                    states.append(target)
            rows.append(tuple(row))
        accepts = accepting if callable(accepting) else accepting.__contains__
        return Automaton(tokens, tuple(rows), frozenset(k for k, state in enumerate(states) if accepts(state)))

    def accepts(self, word: Iterable[str]) -> bool:
        try:
            return super().accepts(word)
        except KeyError as error:
            (token,) = error.args
            raise InputError(f"automaton: {token!r} is not in the alphabet; {suggest(token, self.alphabet)}") from None

    def minimal(self) -> "Automaton":
        """Canonical: automata for the same language over the same alphabet have equal minimal automata."""
        block_of = self._equivalence()
        rows = {
            block_of[state]: {token: block_of[target] for token, target in zip(self.alphabet, row, strict=True)}
            for state, row in enumerate(self.transitions)
        }
        return Automaton.from_table(self.alphabet, block_of[self.start], rows, {block_of[k] for k in self.accepting})

    def _equivalence(self) -> list[int]:
        """Hopcroft's refinement: a number for each state, shared by those that no word tells apart."""
        states = range(len(self.transitions))
        inverses = []
        for column in set(zip(*self.transitions, strict=True)):
            inverse = defaultdict(list)
            for state, target in enumerate(column):
                inverse[target].append(state)
            inverses.append(inverse)
        blocks = [set(states) - self.accepting, set(self.accepting)]
        block_of = [int(state in self.accepting) for state in states]
        pending = [0, 1]
        while pending:
            splitter = list(blocks[pending.pop()])
            for inverse in inverses:
                touched = defaultdict(set)
                for target in splitter:
                    for state in inverse.get(target, ()):
                        touched[block_of[state]].add(state)
                for number, inside in touched.items():
                    if len(inside) == len(blocks[number]):
                        continue
                    # The smaller half leaves. The other keeps its number, and so stays pending if it was.
                    smaller = inside if 2 * len(inside) <= len(blocks[number]) else blocks[number] - inside
                    blocks[number] -= smaller
                    for state in smaller:
                        block_of[state] = len(blocks)
                    pending.append(len(blocks))
                    blocks.append(smaller)
        return block_of


def _number(state: State, numbers: dict[State, int]) -> int:
    try:
        number = numbers.setdefault(state, len(numbers))
    except TypeError:
        raise InputError(f"automaton: the state {state!r} is not hashable; use a tuple or a frozenset") from None
    if number >= MAX_STATES:
        raise InputError(f"the automaton exceeds the limit of {MAX_STATES:,} states; bound what a state remembers")
    return number


def _check_table(table: Mapping[State, Mapping[str, State]], tokens: tuple[str, ...], named: list[State]) -> None:
    known = set(tokens)
    for state, row in table.items():
        if not isinstance(row, Mapping):
            raise InputError(f"automaton: state {state!r} needs a mapping from tokens to states, not {row!r}")
        for token in row:
            if token not in known:
                raise InputError(
                    f"automaton: state {state!r} has a transition on {token!r}, which is not in the alphabet; "
                    + suggest(str(token), tokens)
                )
        for token in tokens:
            if token not in row:
                raise InputError(
                    f"automaton: state {state!r} has no transition on {token!r}; add one, if need be to a dead state"
                )
    for state in [*named, *(target for row in table.values() for target in row.values())]:
        if not isinstance(state, Hashable) or state not in table:
            raise InputError(f"automaton: the table has no state {state!r}; {suggest(str(state), map(str, table))}")
