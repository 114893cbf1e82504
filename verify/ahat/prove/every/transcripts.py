"""Guesses what a model that decodes will generate, as an automaton over the input. The guess needs no trust.

With its tokens given, a model that does not look ahead is a padded one, in which each must be the label before it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from ahat.errors import Undecided
from ahat.execute.engine import Engine
from ahat.kernel.expression import Expression
from ahat.kernel.formulas import Scope
from ahat.logic import build
from ahat.logic.formula import term_of
from ahat.logic.terms import Term
from ahat.transformer.model import Transformer

LENGTHS, WORDS = (3, 4, 7, 16, 33), 64
MOST_MOVES = 100
_STATE, CHOSEN = "decoding'state", "decoding'label"  # the kernel goes by the second name

Moves = Mapping[tuple[int, int], int]  # from a token and a letter, or -1 beyond the word, to the next token
Sample = tuple[list[int], list[int]]  # a word, and its generated tokens


class Guess:
    """n + `extra` tokens are generated. From `start` on, a state follows the letters; token t is state t - `delay`."""

    def __init__(self, model: Transformer, extra: int, delay: int, start: int, moves: Moves) -> None:
        assert model.generate
        self.model, self.steps, self.budget = model, f"n + {extra}", model.generate.steps
        self.padded = replace(model, padding=Expression(self.steps, ("n",), "steps"))

        def reads(letter: int) -> str:
            return "t >= n" if letter < 0 else f"Q[{json.dumps(model.alphabet[letter])}](t + 1)"

        step = "".join(f"if {_STATE}[t] = {x} and {reads(a)} then {y} else " for (x, a), y in moves.items() if x != y)
        *tokens, last = sorted({start, *moves.values()} - {len(model.readout)})
        state = f"{_STATE}[i + 1 - n - {delay + (model.eos is not None)}]"
        self.definitions = [
            f"{_STATE}[0] := {start}",
            f"{_STATE}[t+1] := {step}{_STATE}[t]",
            f"{CHOSEN}(i) := " + "".join(f"if {state} = {x} then {x} else " for x in tokens) + str(last),
        ]
        self.scope = Scope(model.alphabet)
        for text in self.definitions:
            self.scope = self.scope.define(text, "the guessed transcript")
        # The index of the label at position i, and of the token there.
        self.chosen, self.appended = (self.scope.read(f"{CHOSEN}({i})", "guess", "i") for i in ("i", "i - 1"))

    @property
    def token(self) -> Term:
        return term_of(self.appended, {"i": build.POSITION})

    def is_right(self, label: Term) -> Term:
        """From the prompt's last position on, each label is the next token, and the last one stops."""
        model, i = self.model, build.POSITION
        end = build.add(build.LENGTH, build.const(int(model.eos is not None)))
        stops = [build.const(k) for k, own in enumerate(model.readout) if model.answer(own) is not None]
        going = build.equal(label, term_of(self.chosen, {"i": i}))
        right = build.choose(build.less(i, build.LAST), going, build.any_of(build.equal(label, k) for k in stops))
        return build.implies(build.at_most(end, i), right)


def _moves(samples: Sequence[Sample], delay: int, start: int) -> Moves | None:
    moves: dict[tuple[int, int], int] = {}
    for word, tokens in samples:
        states = [start, *tokens[delay:]]
        if delay and tokens[0] != start:
            return None
        for t, (state, following) in enumerate(pairwise(states)):
            if moves.setdefault((state, word[t] if t < len(word) else -1), following) != following:
                return None
    return dict(sorted(moves.items()))


def guess(model: Transformer) -> Guess:
    if model.looks_ahead or model.padding.constant != 0:
        raise Undecided("a model with `generate` that looks ahead, or has padding, is proved one length at a time")
    decoding, random, samples = Engine(model).decoding, np.random.default_rng(0), list[Sample]()
    for n in LENGTHS:
        words = random.integers(len(model.alphabet), size=(WORDS, n), dtype=np.int32)
        samples += ((word, own[:-1]) for word, own in zip(words.tolist(), decoding.choices(words), strict=True))
        extra, *others = {len(tokens) - len(word) for word, tokens in samples}
        if others or extra < 0:
            raise Undecided("`generate` is proved for every length only if it takes n steps plus a constant")
    for delay, start in product((0, 1), [*sorted({k for _, own in samples for k in own}), len(model.readout)]):
        if (moves := _moves(samples, delay, start)) is not None and len(moves) <= MOST_MOVES:
            return Guess(model, extra, delay, start, moves)
    raise Undecided("`generate` is proved for every length only if its tokens are the states of a small automaton")
