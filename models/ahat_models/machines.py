"""Turing machines with one tape, and a plain simulator: in Python, and as the definitions of a claim."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from ahat import Expression, InputError

BLANK = "_"
MOVES = {"L": -1, "S": 0, "R": 1}


class Action(NamedTuple):
    state: str
    symbol: str  # that it writes
    move: int

    def __str__(self) -> str:
        return f"{self.state}/{self.symbol}/{'LSR'[self.move + 1]}"


@dataclass(frozen=True)
class Machine:
    """The input stands on the cells 1..n of a tape without ends, and the head starts on cell 1.

    It halts where no rule applies, and accepts if its state is then `accepting`. `time` bounds its steps, in n.
    """

    name: str
    alphabet: tuple[str, ...]
    rules: Mapping[tuple[str, str], Action]  # by the state and the symbol that is read
    start: str
    accepting: frozenset[str]
    time: str

    @classmethod
    def of(cls, name: str, alphabet: Sequence[str], rules: str, accepting: str, time: str) -> "Machine":
        """Each line of `rules` is STATE SYMBOL -> STATE SYMBOL MOVE, and the first has the starting state."""
        table: dict[tuple[str, str], Action] = {}
        for line in filter(str.strip, rules.splitlines()):
            match line.split():
                case [state, read, "->", target, written, move] if move in MOVES and "/" not in line:
                    if (state, read) in table:
                        raise InputError(f"{name}: the state {state} has two rules for {read}")
                    table[state, read] = Action(target, written, MOVES[move])
                case _:
                    raise InputError(f"{name}: {line.strip()!r} is not a rule, such as `carry 1 -> carry 0 L`")
        if not table:
            raise InputError(f"{name}: there is no rule")
        return cls(name, tuple(alphabet), table, next(iter(table))[0], frozenset(accepting.split()), time)

    @property
    def actions(self) -> dict[str, Action]:
        """By their tokens."""
        return {str(action): action for action in self.rules.values()}

    @property
    def labels(self) -> list[str]:
        return [*self.actions, "0", "1"]

    def run(self, word: Sequence[str], tape: dict[int, str] | None = None) -> Iterator[str]:
        """Each action, and then the verdict. A `tape` that is given is kept up to date."""
        tape = {} if tape is None else tape
        tape.update(enumerate(word, 1))
        state, head = self.start, 1
        while action := self.rules.get((state, tape.get(head, BLANK))):
            yield str(action)
            state, tape[head], head = action.state, action.symbol, head + action.move
        yield str(int(state in self.accepting))

    def transcript(self, word: Sequence[str]) -> list[str]:
        """The run, as far as its time allows."""
        return list(islice(self.run(word), Expression(self.time, ("n",), "time").whole(n=len(word)) + 1))

    def definitions(self) -> list[str]:
        """The simulator as states of a claim. After t steps, `action[t]` is the index of the next among `labels`."""
        actions = list(self.actions.values())
        states = [*dict.fromkeys([self.start, *(x for (x, _) in self.rules), *(x.state for x in actions)])]
        symbols = [*dict.fromkeys([BLANK, *self.alphabet, *(x for (_, x) in self.rules), *(x.symbol for x in actions)])]

        def cases(branches: Mapping[str, object], otherwise: object) -> str:
            return "(" + "".join(f"if {test} then {x} else " for test, x in branches.items()) + f"{otherwise})"

        def by_action(values: Sequence[object], otherwise: object) -> str:
            return cases({f"action[t] = {k}": x for k, x in enumerate(values)}, otherwise)

        rules = {
            f"state[t] = {states.index(state)} and scanned[t] = {symbols.index(symbol)}": actions.index(action)
            for (state, symbol), action in self.rules.items()
        }
        accepts = {f"state[t] = {k}": len(actions) + 1 for k, state in enumerate(states) if state in self.accepting}
        letters = {f"Q[{json.dumps(token)}](c)": symbols.index(token) for token in self.alphabet}
        writes = by_action([symbols.index(x.symbol) for x in actions], "tape[t](c)")
        return [
            "state[0] := 0",
            "at[0] := 1",
            f"tape[0](c) := {cases(letters, 0)}",
            "scanned[t] := tape[t](at[t])",
            f"action[t] := {cases(rules | accepts, len(actions))}",
            f"state[t+1] := {by_action([states.index(x.state) for x in actions], 'state[t]')}",
            f"at[t+1] := {by_action([f'at[t] + ({x.move})' for x in actions], 'at[t]')}",
            f"tape[t+1](c) := if c = at[t] then {writes} else tape[t](c)",
        ]


# The highest bit comes first. It accepts if the sum has no more bits than the input.
ADD_ONE = Machine.of(
    "add_one",
    "01",
    """
    right 0 -> right 0 R
    right 1 -> right 1 R
    right _ -> carry _ L
    carry 1 -> carry 0 L
    carry 0 -> fits 1 S
    carry _ -> longer 1 S
    """,
    accepting="fits",
    time="2*n + 2",
)

# It crosses the tape again and again, so it reads cells that it has written several times.
PALINDROMES = Machine.of(
    "palindromes",
    "ab",
    """
    take a -> has_a _ R
    take b -> has_b _ R
    has_a a -> has_a a R
    has_a b -> has_a b R
    has_a _ -> wants_a _ L
    has_b a -> has_b a R
    has_b b -> has_b b R
    has_b _ -> wants_b _ L
    wants_a a -> back _ L
    wants_a _ -> take _ S
    wants_b b -> back _ L
    wants_b _ -> take _ S
    back a -> back a L
    back b -> back b L
    back _ -> take _ R
    """,
    accepting="take",
    time="(n + 1) * (n + 2) // 2",
)
