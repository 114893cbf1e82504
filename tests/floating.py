"""Compares a model's exact run with its run in float64, or on a grid."""

from contextlib import suppress
from random import Random

import numpy as np
import torch

from ahat import Engine, InputError, weights
from ahat.floats.dense import DenseTransformer
from constructions import Meant, Program


def some_words(model, n, count, seed=0):
    """With shares of the letters that differ from word to word."""
    rng, alphabet = Random(seed), weights(model).alphabet
    return [tuple(rng.choices(alphabet, [rng.random() for _ in alphabet], k=n)) for _ in range(count)]


def departures(model, words, bits=None):
    """The words on which the output differs, or any channel at any position by more than rounding explains."""
    model = weights(model)
    engine, module = Engine(model), DenseTransformer(model.rounded(bits) if bits else model)
    found = []
    for word, exact, rounded in zip(words, engine.run(words), module.run(words), strict=True):
        letters = torch.tensor([[model.alphabet.index(token) for token in word]], dtype=torch.int64)
        error = np.abs(engine.float_stream(word) - module.stream(letters)[0].numpy()).max(initial=0)
        if exact != rounded or error > (1e-2 if bits else 1e-4):
            found.append("".join(word))
    return found


class Lawful(Program):
    """A random program that meets the preconditions of its gadgets, with those whose proofs would be slow."""

    def grow(self, steps):
        super().grow(steps)
        for _ in range(2):
            with suppress(InputError):
                self.numbers.append(self.rng.choice([self.arithmetic, self.quotient, self.fetched, self.affine])())
            super().grow(1)
        with suppress(InputError):
            self.flags.append(self.grouped_mean())

    def hint(self, value, text):
        value.named(f"v{self.serial}")

    def made(self, value):
        return Meant(value.named(f"w{len(self.flags)}_{len(self.numbers)}"), self.numbers[0].term)

    def looked_up(self):
        value, query = self.pick(self.numbers).value, self.pick(self.numbers).value
        return self.made(self.m.lookup(value, query=query, among=self.pick(self.flags).value, default=-1))

    def arithmetic(self):
        gadget = self.rng.choice([self.m.add, self.m.subtract, self.m.multiply, lambda a, b: a % (self.m.length + 1)])
        return self.made(gadget(*(self.rng.choice(self.numbers[:2]).value for _ in range(2))))

    def quotient(self):
        count = self.m.total if self.mask == "none" else self.m.count
        top, bottom = (count(self.pick(self.flags).value) for _ in range(2))
        number = self.m.ratio(top, bottom + 1) if self.rng.random() < 0.5 else top / self.rng.randint(2, 3)
        self.flags.append(self.made(self.rng.choice([number.__eq__, number.__lt__])(self.pick(self.numbers).value)))
        return self.made(top)

    def fetched(self):
        key, ties = self.pick(self.numbers).value, self.rng.choice(["average", "leftmost", "rightmost"])
        return self.made(self.m.fetch(key if ties == "average" else self.m.position, key=key, ties=ties))

    def grouped_mean(self):
        mean = self.m.average(self.pick(self.flags).value, key=self.pick(self.numbers).value)
        return self.made(self.rng.choice([mean.__eq__, mean.__ge__])(self.rng.choice([1, 0.5, 0.2])))


def program_departures(seed, n, bits=None):
    model = Lawful(Random(seed)).model
    return departures(model, some_words(model, n, 3, seed), bits)
